"""The error that a user can mend."""

import math
from typing import get_args


class InputError(ValueError):
    """A file, setting or model cannot be used. The message names the place and the cause."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_at_least(config: object, least: int, *names: str) -> None:
    for name in names:
        value = getattr(config, name)
        require(least <= value < math.inf, f"{name} must be {least} or more, not {value}")


def require_among(config: object, name: str, choices: object) -> None:
    value = getattr(config, name)
    require(value in get_args(choices), f"{name} must be one of {get_args(choices)}, not {value!r}")
