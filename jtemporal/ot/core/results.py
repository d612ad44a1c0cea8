"""What a result carries beside its fields: the axes of each, and attributes such as a history of errors."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

Result = TypeVar("Result")

_AXES: dict[type, dict[str, str]] = {}


def with_axes(**axes: str) -> Callable[[type[Result]], type[Result]]:
    """Declares the axes that follow the batch's in a result's fields, so that padding can be cropped."""

    def declare(kind: type[Result]) -> type[Result]:
        _AXES[kind] = axes
        return kind

    return declare


def leaf_axes(result: Any, axes: str) -> list[str]:
    """The axes of each array in ``result``, whose own are ``axes``. Two of those stand for its n and m."""
    declared = next((_AXES[kind] for kind in type(result).__mro__ if kind in _AXES), None)
    renamed = str.maketrans("nm", axes if len(axes) == 2 else "nm")
    found = []
    for path, child in jax.tree.leaves_with_path(result, is_leaf=lambda x: x is not result):
        if not path:
            return [axes]
        found += leaf_axes(
            child, axes if declared is None else declared.get(path[0].name, "").translate(renamed)
        )
    return found


def extended(result: Result, **extras: Any) -> Result:
    """A named tuple with more attributes, but for any that is None. It keeps its type and its length."""
    extras = getattr(result, "__dict__", {}) | {name: x for name, x in extras.items() if x is not None}
    if not extras:
        return result
    given: Any = result
    longer = _extension(getattr(given, "_plain", given.__class__))(*given)
    vars(longer).update(sorted(extras.items()))
    return longer


@functools.cache
def _extension(plain: Any) -> type:
    class Extension(plain):
        _plain = plain

        def _replace(self, **fields: Any) -> Any:
            return extended(plain(*self)._replace(**fields), **vars(self))

        def __reduce__(self) -> tuple[Any, ...]:
            return functools.partial(extended, **vars(self)), (plain(*self),)

    def flatten(result: Any) -> tuple[list[tuple[Any, Any]], tuple[str, ...]]:
        named = result._asdict() | vars(result)
        return [(jax.tree_util.GetAttrKey(name), x) for name, x in named.items()], tuple(vars(result))

    def unflatten(names: tuple[str, ...], children: Any) -> Any:
        result: Any = Extension(*children[: len(plain._fields)])
        vars(result).update(zip(names, children[len(plain._fields) :], strict=True))
        return result

    Extension.__name__ = plain.__name__
    jax.tree_util.register_pytree_with_keys(Extension, flatten, unflatten)
    return Extension


def blank_history(like: Array, wanted: bool, length: int) -> Array | None:
    """Room for each iteration's error, if it is ``wanted``, for a batch ``like`` this one."""
    return jnp.zeros_like(like)[..., None] + jnp.full(length, jnp.nan, like.dtype) if wanted else None


def recorded(history: Array | None, start: Any, stop: Any, error: Array) -> Array | None:
    """``history``, with ``error`` for the iterations from ``start`` to ``stop``."""
    if history is None:
        return None
    index, start, stop = jnp.arange(history.shape[-1]), jnp.asarray(start), jnp.asarray(stop)
    return jnp.where((start[..., None] <= index) & (index < stop[..., None]), error[..., None], history)
