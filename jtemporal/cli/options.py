"""Laying the command line's options over a preset."""

import dataclasses
from collections.abc import Mapping
from typing import Any


def overridden(config: Any, options: Mapping[str, Any]) -> Any:
    """``config``, with each of its fields that ``options`` gives a value other than None."""
    given = {field.name: options.get(field.name) for field in dataclasses.fields(config)}
    return dataclasses.replace(config, **{name: value for name, value in given.items() if value is not None})
