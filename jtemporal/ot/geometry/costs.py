"""Cost matrices between two sets of points."""

import math
import numbers

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core import precision
from jtemporal.ot.core.linalg import outer_sum, safe_divide
from jtemporal.ot.core.powers import checked_order
from jtemporal.ot.core.precision import Parts, leading, map_parts, sum_parts
from jtemporal.ot.core.problem import as_array
from jtemporal.ot.frontend.buckets import bucketed
from jtemporal.ot.geometry.distances import squared_distances
from jtemporal.ot.geometry.norms import norms_of_differences


def cosine_cost(x: ArrayLike, y: ArrayLike) -> Array:
    """C[i, j] = 1 − cos(x[i], y[j]), from ``[..., n, d]`` and ``[..., m, d]`` to ``[..., n, m]``.

    It is half the squared distance between the unit vectors, so small angles keep their digits. A zero vector
    is at cost 1 from everything.
    """
    return _cost(split_directions(x), split_directions(y), "cosine")


def sqeuclidean_cost(x: ArrayLike, y: ArrayLike) -> Array:
    """C[i, j] = ‖x[i] − y[j]‖², from ``[..., n, d]`` and ``[..., m, d]`` to ``[..., n, m]``.

    Every entry has a relative error of about 1e-5 at most, wherever the points lie. NumPy arrays and lists
    of float64 or int64 are subtracted before they are rounded.
    """
    return _cost(precision.split(x), precision.split(y), (2.0, 2.0))


def pnorm_cost(x: ArrayLike, y: ArrayLike, p: float = 2, power: float = 1) -> Array:
    """C[i, j] = ‖x[i] − y[j]‖ₚ ** ``power``, from ``[..., n, d]`` and ``[..., m, d]`` to ``[..., n, m]``.

    ``p`` is from 1 to infinity and ``power`` is positive; both are static under ``jit``. Where x[i] = y[j],
    the cost and its gradient are zero. The precision is ``sqeuclidean_cost``'s.
    """
    if not isinstance(power, numbers.Real) or not 0 < power < math.inf:
        raise ValueError(f"power must be a positive, finite number (static under jit), not {power!r}")
    return _cost(precision.split(x), precision.split(y), (checked_order(p, math.inf), float(power)))


@bucketed("nm", x="nd", y="md")
def _cost(x: Parts, y: Parts, metric: str | tuple[float, float]) -> Array:
    """``metric`` is "cosine", or a norm's p and power.

    A point that is not finite gets NaN costs. It may be padding, so it is kept out of the gradients.
    """
    check_shapes(leading(x), leading(y))
    dtype = jnp.result_type(leading(x), leading(y), jnp.float32)
    finite_x, finite_y = (jnp.isfinite(leading(points)).all(-1, keepdims=True) for points in (x, y))
    x = map_parts(lambda part: jnp.where(finite_x, part.astype(dtype), 0), x)
    y = map_parts(lambda part: jnp.where(finite_y, part.astype(dtype), 0), y)
    if isinstance(metric, str):
        x, y = unit_length(x), unit_length(y)
        cost = (squared_distances(x, y) + outer_sum(is_zero(x), is_zero(y))) / 2
    else:
        cost = norms_of_differences(x, y, *metric)
    return jnp.where(finite_x & finite_y.mT, cost, jnp.nan)


def check_shapes(x: Array | np.ndarray, y: Array | np.ndarray) -> None:
    if min(x.ndim, y.ndim) < 2 or x.shape[-1] != y.shape[-1]:
        raise ValueError(f"points must have shapes [..., n, d] and [..., m, d], not {x.shape} and {y.shape}")


def split_directions(points: ArrayLike) -> Parts:
    """The input of ``unit_length``. 64-bit NumPy points are normalised here, before they are rounded."""
    array = as_array(points)
    wide = precision.is_narrowed(array) or (array.dtype.kind in "iu" and isinstance(array, np.ndarray))
    if not wide or array.ndim < 2:
        return (array,)
    with np.errstate(invalid="ignore"):
        array = array.astype(np.float64)
        array = array / np.maximum(np.abs(array).max(-1, keepdims=True), 1e-300)
        return precision.split(array / np.maximum(np.linalg.norm(array, axis=-1, keepdims=True), 1e-300))


def unit_length(points: Parts) -> Parts:
    """Normalises points from ``split_directions``. Those in several parts are normalised already."""
    if len(points) > 1:
        return points
    x = leading(points)
    x = safe_divide(x, lax.stop_gradient(jnp.abs(x).max(-1, keepdims=True)))  # so that no square overflows
    squared_norm = (x * x).sum(-1, keepdims=True)
    return (x * lax.rsqrt(jnp.where(squared_norm > 0, squared_norm, 1)),)


def is_zero(points: Parts) -> Array:
    """1 for a zero vector, else 0.

    A zero vector's squared distance from a unit vector is 1. Adding this makes it 2, twice its cosine cost.
    """
    return (sum_parts(points) == 0).all(-1).astype(leading(points).dtype)
