"""Names that a package imports on first use, so that a command loads only what it needs."""

import importlib
import sys
import time
from collections.abc import Callable
from typing import Any

IMPORTED_AT = time.time()  # this is the first of the package's modules to be imported


def on_first_use(package: str, **modules: str) -> Callable[[str], Any]:
    """A ``__getattr__`` for ``package``. Each keyword is a name, and its value the submodule that has it."""

    def attribute(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(importlib.import_module(f"{package}.{modules[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return attribute
