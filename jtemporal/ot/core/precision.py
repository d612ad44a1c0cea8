"""Numbers that one float32 cannot hold, as floating-point expansions: tuples of floats that add up to them.

Unless its 64-bit mode is on, JAX rounds a float64 and truncates an int64. Split into parts, they lose
nothing.
"""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jtemporal.ot.core.linalg import inner
from jtemporal.ot.core.problem import AnySolution, as_array

Parts = tuple[Any, ...]  # arrays of one shape, the largest first; only that one has derivatives


def is_narrowed(values: Array | np.ndarray) -> bool:
    """Whether these are floats that JAX would round."""
    return values.dtype.kind == "f" and jax.dtypes.canonicalize_dtype(values.dtype) != values.dtype


def rounded_the_other_way(values: Array | np.ndarray) -> Array | np.ndarray:
    """Each value rounded to its farther float32 neighbour, to measure what rounding changes."""
    if not is_narrowed(values):
        return values
    high = leading(split(values))
    return np.nextafter(
        high, np.select([values > high, values < high], [np.inf, -np.inf], high).astype(high.dtype)
    )


def split(values: Any) -> Parts:
    """Floats that add up to ``values`` exactly. NumPy input is split in NumPy, which compiles nothing."""
    values = as_array(values)
    if values.dtype.kind in "iu" and values.dtype.itemsize >= 4:
        return (_split_integers if isinstance(values, np.ndarray) else jax.jit(_split_integers))(values)
    if not is_narrowed(values):
        return (values,)
    with np.errstate(over="ignore", invalid="ignore"):
        high = values.astype(np.float32)
        return high, *_split_rest(np.where(np.isfinite(high), values - high, 0))


def _split_integers(values: Any) -> Parts:
    wide = np.float64 if isinstance(values, np.ndarray) or values.dtype.itemsize > 4 else np.float32
    high, last_bits = values.astype(np.float32), values % 4096
    return high, *_split_rest(
        ((values - last_bits).astype(wide) - high.astype(wide)) + last_bits.astype(wide)
    )


def _split_rest(rest: Any) -> Parts:
    # Clearing three bits makes the difference of two middle parts exact when the high parts are adjacent
    # floats.
    middle = (rest.astype(np.float32).view(np.int32) & ~7).view(np.float32)
    return middle, (rest - middle).astype(np.float32)


def minus(values: np.ndarray, *offsets: np.ndarray) -> np.ndarray:
    """``values`` less some finite floats. A 64-bit integer is rounded only after the subtraction."""
    if values.dtype.kind not in "iu" or values.dtype.itemsize < 8:
        return functools.reduce(
            operator.sub, offsets, values.astype(np.promote_types(values.dtype, np.float64))
        )
    high, low = (half.astype(np.float64) for half in np.divmod(values, 2**32))
    for offset in offsets:
        offset_high, offset_low = np.divmod(offset, 2.0**32, dtype=np.float64)
        high, low = high - offset_high, low - offset_low
    return high * 2.0**32 + low


def leading(parts: Parts) -> Any:
    """The largest part: the value, rounded to one float."""
    return parts[0]


def sum_parts(parts: Parts) -> Array:
    return functools.reduce(operator.add, parts)


def difference(x: Parts, y: Parts) -> Array:
    """x − y, with a small relative error even where they nearly cancel."""
    return sum_parts(tuple(p - q for p, q in itertools.zip_longest(x, y, fillvalue=0)))


def outer_difference(x: Parts, y: Parts) -> Array:
    """x[i] − y[j], from ``[..., n]`` and ``[..., m]``."""
    return difference(
        map_parts(lambda part: part[..., :, None], x), map_parts(lambda part: part[..., None, :], y)
    )


def map_parts(function: Callable[[Array], Array], parts: Parts) -> Parts:
    return tuple(map(function, parts))


def accurate_inner(x: Array, y: Array) -> Array:
    """⟨x, y⟩ to about twice the working precision, for large terms that cancel."""
    plain, (x, y) = inner(x, y), lax.stop_gradient((x, y))
    digits = jnp.finfo(x.dtype).nmant

    def halves(values: Array) -> tuple[Array, Array]:
        integers = jnp.dtype(f"int{8 * values.dtype.itemsize}")
        high = (values.view(integers) & -(1 << (digits + 2) // 2)).view(values.dtype)
        return high, values - high

    # Products of halves are exact (Dekker 1971). Each is split into a multiple of ``unit``, whose sum is
    # exact too, and a remainder so small that its sum's rounding does not matter.
    terms = jnp.concatenate([p * q for p in halves(x) for q in halves(y)], -1)
    _, exponent = jnp.frexp(jnp.abs(terms).sum(-1, keepdims=True) + 1e-20)
    unit = jnp.ldexp(jnp.ones_like(terms[..., :1]), exponent - digits)
    whole = jnp.round(terms / unit) * unit
    return whole.sum(-1) + (terms - whole).sum(-1) + (plain - lax.stop_gradient(plain))


def unconverged_if_not_finite(solution: AnySolution) -> AnySolution:
    """Marks a solution as not converged if its value overflowed, even if its marginals are right."""
    finite = jnp.isfinite(solution.cost) & jnp.isfinite(solution.objective)
    return solution._replace(
        error=jnp.where(finite, solution.error, jnp.inf), converged=finite & solution.converged
    )
