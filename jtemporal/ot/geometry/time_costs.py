"""Costs that know when events happened."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jtemporal.ot.core import precision
from jtemporal.ot.core.linalg import safe_divide
from jtemporal.ot.core.precision import Parts, leading, map_parts
from jtemporal.ot.core.problem import as_array
from jtemporal.ot.frontend.buckets import bucketed

_MICROSECONDS_PER_DAY = 86_400e6


def time_aware_cost(cost: ArrayLike, row_times: Any, column_times: Any, *, scale: ArrayLike = 1.0) -> Array:
    """C[i, j] + ((s[i] − t[j]) / scale)², so that events far apart in time cost more to match.

    Args:
        cost: ``[..., n, m]``, such as ``cosine_cost`` between the events.
        row_times: ``[..., n]`` positions, or dates: ``datetime64``, ``date``, ``datetime`` or ISO strings.
            An unknown time (NaN, NaT or None) adds nothing.
        column_times: ``[..., m]``, of the same kind.
        scale: the gap that adds 1 to the cost, in days for dates: one value, or one for each problem.
    """
    cost, scale = as_array(cost), as_array(scale)
    s, t = _Times.of(row_times), _Times.of(column_times)
    if {s.dates, t.dates} >= {True, False}:
        raise ValueError("times must be all positions or all dates")
    s_shape, t_shape = leading(s.parts).shape, leading(t.parts).shape
    if cost.shape[-2:] != (*s_shape[-1:], *t_shape[-1:]):
        raise ValueError(f"times of shapes {s_shape} and {t_shape} do not match a cost of shape {cost.shape}")
    if not isinstance(scale, jax.core.Tracer) and not (np.asarray(scale) > 0).all():
        raise ValueError(f"scale must be positive, not {scale}")
    unit = _MICROSECONDS_PER_DAY if s.dates or t.dates else 1.0
    return _with_gaps(_without_integers(cost), s.parts, t.parts, _without_integers(scale), unit)


def _without_integers(values: Array | np.ndarray) -> Array | np.ndarray:
    """NumPy integers become float64, because JAX would cast an int64 to int32 and overflow."""
    return (
        values.astype(np.float64) if isinstance(values, np.ndarray) and values.dtype.kind in "iu" else values
    )


@bucketed("nm", cost="nm", s="n", t="m", scale="", unit="")
def _with_gaps(cost: Array, s: Parts, t: Parts, scale: Array, unit: float) -> Array:
    dtype = jnp.result_type(cost, leading(s), leading(t), jnp.float32)
    known = ~jnp.isnan(leading(s))[..., :, None] & ~jnp.isnan(leading(t))[..., None, :]
    s, t = (
        map_parts(lambda part: jnp.where(jnp.isnan(part), 0, part).astype(dtype), times) for times in (s, t)
    )
    gaps = precision.outer_difference(s, t) / unit
    return cost + jnp.where(known, safe_divide(gaps, scale[..., None, None]), 0) ** 2


class _Times(NamedTuple):
    parts: Parts  # one float32 cannot hold a timestamp; the leading part is NaN if it is unknown
    dates: bool | None  # None if no time is known

    @staticmethod
    def of(times: Any) -> "_Times":
        if isinstance(times, Array):
            return _Times(precision.split(times), False)
        array = np.asarray(times)
        if array.dtype.kind in "iuf":
            return _Times(precision.split(array), False)
        unknown = array == None  # noqa: E711
        known = np.array(array[~unknown].tolist()) if array.dtype == object else array
        dates = known.dtype.kind not in "iuf"
        if dates:
            array = array.astype("datetime64[us]")
            unknown, numbers = np.isnat(array), array.astype(np.int64)
        else:
            numbers = np.where(unknown, 0, array).astype(known.dtype)
        high, *rest = precision.split(numbers)
        return _Times((np.where(unknown, np.nan, high), *rest), dates if known.size else None)
