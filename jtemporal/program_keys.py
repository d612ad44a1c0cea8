"""Everything that decides what a function compiles to, spelled out so that another process can compare it."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.metadata
import os
import platform
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jtemporal.lazy import IMPORTED_AT

_SOURCE = Path(__file__).parent
_LIBRARIES = ("jax", "jaxlib", "flax", "jraph", "numpy")  # whose code runs while a model is traced
_VARIABLES = ("XLA_", "FLAX_", "LIBTPU_", "NVIDIA_", "NPROC")  # how those begin that the libraries read


def key(*parts: Any) -> str | None:
    """A name for ``parts`` in this environment. None if the source on disk is not the one that is running."""
    if _source() is None:
        return None
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_VARIABLES))
    return hashlib.sha256(repr((_source(), _machine(), variables, parts)).encode()).hexdigest()[:32]


def settings() -> tuple[tuple[str, Any], ...]:
    """All of JAX's, with any that a ``with`` block has changed, such as the precision of products."""
    return tuple(jax.config.values.items())


def array_type(x: Any) -> tuple[Any, ...]:
    if isinstance(x, jax.Array):
        return x.shape, x.dtype, jax.typeof(x).weak_type, x.committed and x.sharding
    return (x.shape, x.dtype) if isinstance(x, np.ndarray | np.generic) else (type(x),)


class _NotOurs(Exception):
    """A value may run code that is not in this package."""


def spelled(function: Callable[..., Any], static: Any) -> str | None:
    """The function and its static arguments. None unless they are all plain values or the package's own."""
    try:
        return repr((_name(function), _plain(static)))
    except _NotOurs:
        return None


def _name(thing: Any) -> str:
    """A function inside another may hold values that its name does not tell."""
    if not thing.__module__.startswith(f"{__package__}.") or "<" in thing.__qualname__:
        raise _NotOurs
    return f"{thing.__module__}.{thing.__qualname__}"


def _plain(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str) or isinstance(value, np.dtype):
        return value
    if isinstance(value, type) and (issubclass(value, np.generic) or type(value) is type(jnp.float32)):
        return np.dtype(value)
    if type(value) is tuple:
        return tuple(map(_plain, value))
    if dataclasses.is_dataclass(value):
        return _name(type(value)), [_plain(getattr(value, field.name)) for field in dataclasses.fields(value)]
    raise _NotOurs


def source_is_as_imported() -> bool:
    """A file that was edited since then may no longer be the code that this process runs."""
    try:
        return not any(IMPORTED_AT < path.stat().st_mtime <= time.time() for path in _files())
    except OSError:  # another version is being checked out or installed
        return False


@functools.cache
def _files() -> list[Path]:
    return sorted(_SOURCE.rglob("*.py"))


@functools.cache
def _source() -> str | None:
    digest = hashlib.sha256()
    for path in _files():
        with contextlib.suppress(OSError):  # which the check below then finds
            digest.update(str(path).removeprefix(str(_SOURCE)).encode() + b"\0" + path.read_bytes())
    return digest.hexdigest() if source_is_as_imported() else None


@functools.cache
def _machine() -> Any:
    """A home folder may be shared by machines, and code for one processor can crash on another."""
    details = Path("/proc/cpuinfo")
    if details.exists():
        lines = re.findall(
            r"^(?:model name|flags|Features|CPU part)\s*:.*", details.read_text(), re.MULTILINE
        )
        processor: Any = sorted(set(lines)), len(os.sched_getaffinity(0))  # XLA splits loops among the cores
    else:
        processor = platform.node(), os.cpu_count()
    devices = [(device.device_kind, device.client.platform_version) for device in jax.devices()]
    return (
        sys.version,
        platform.machine(),
        processor,
        devices,
        list(map(importlib.metadata.version, _LIBRARIES)),
    )
