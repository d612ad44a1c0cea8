"""Starting a run from a trained model, as ``init`` and ``--init`` ask."""

import dataclasses
import os
from typing import Any, TypeVar

from jtemporal.errors import require

Init = str | os.PathLike[str]  # a model's folder, or "shipped"
Config = TypeVar("Config")


def folder_of(init: Init) -> Init | None:
    """What ``load`` takes. A folder that is itself named shipped can be given as ``./shipped``."""
    return None if init == "shipped" else init


def other_base(base: str, default: str) -> str | None:
    """The copy of the base model that the user names, if any. Loading checks that it has the same weights."""
    return None if base == default else base


def inherited(config: Config, init: Init, **trained: Any) -> Config:
    """``config`` with the settings that give the model in ``init`` its shape.

    Raises:
        InputError: if ``config`` has changed one of them from its default to something else.
    """
    defaults = type(config)()
    for name, value in trained.items():
        asked = getattr(config, name)
        require(
            asked in (value, getattr(defaults, name)),
            f"{init}: was trained with {name} {value!r}, so it cannot go on with {asked!r}",
        )
    return dataclasses.replace(config, **trained)  # type: ignore[type-var]
