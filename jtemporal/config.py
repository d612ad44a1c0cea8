"""The one way in which settings are checked, whether they come from Python, a flag or a file.

A config is a dataclass. The types of its fields say what they may hold, and msgspec enforces them.
"""

import functools
import sys
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta

from jtemporal.errors import InputError

Config = TypeVar("Config")
_FINITE = sys.float_info.max

# Each description completes the sentence "NAME must be …".
Count = Annotated[int, Meta(ge=0, description="0 or more")]
PositiveCount = Annotated[int, Meta(ge=1, description="1 or more")]
Width = Annotated[int, Meta(ge=2, description="2 or more")]
Seed = Annotated[int, Meta(ge=0, lt=2**32, description="from 0 to below 2**32")]
Finite = Annotated[float, Meta(ge=-_FINITE, le=_FINITE, description="finite")]
NonNegative = Annotated[float, Meta(ge=0, le=_FINITE, description="0 or more")]
Positive = Annotated[float, Meta(gt=0, le=_FINITE, description="above 0")]
Share = Annotated[float, Meta(ge=0, le=1, description="from 0 to 1")]
ShareBelowOne = Annotated[float, Meta(ge=0, lt=1, description="from 0 to below 1")]
ShareAboveZero = Annotated[float, Meta(gt=0, le=1, description="above 0 and up to 1")]


class Checked:
    """A base for configs that are made in Python. It checks each field that has a range or choices."""

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, (hint, wanted) in _constrained_fields(kind).items():
            value = getattr(self, name)
            plain = value.item() if hasattr(value, "item") else value  # a NumPy or JAX number
            try:
                # 2.0 will do for a count, but "2" will not.
                msgspec.convert(plain, hint, strict=isinstance(plain, str))
            except msgspec.ValidationError:
                raise InputError(f"{name} must be {wanted}, not {plain!r}") from None


def read_config(kind: type[Config], record: dict[str, Any], path: Path | str) -> Config:
    """Builds the dataclass ``kind`` from a JSON object that was read from ``path``."""
    try:
        return msgspec.convert(record, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from error


@functools.cache
def _constrained_fields(kind: type) -> dict[str, tuple[Any, str]]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: (hint, wanted) for name, hint in hints.items() if (wanted := _description(hint))}


def _description(hint: Any) -> str | None:
    if get_origin(hint) is Literal:
        return f"one of {get_args(hint)}"
    if get_origin(hint) is Annotated:
        return hint.__metadata__[0].description
    return next(filter(None, map(_description, get_args(hint))), None)
