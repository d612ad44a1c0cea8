"""p-norms of the differences between two sets of points, with no array of n × m × d differences."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import outer_sum, safe_divide
from jtemporal.ot.core.powers import absolute_power, positive_power
from jtemporal.ot.core.precision import Parts, difference, leading, map_parts, outer_difference
from jtemporal.ot.geometry.distances import squared_distances

_FUSED = 16  # steps of a loop that share one pass over memory
_LARGEST_SAFE_P = 4  # higher powers of ordinary differences overflow or underflow, unless they are scaled


def norms_of_differences(x: Parts, y: Parts, p: float, power: float) -> Array:
    """‖x[i] − y[j]‖ₚ ** ``power``, for finite points ``[..., n, d]`` and ``[..., m, d]``."""
    if p == 2:
        return positive_power(squared_distances(x, y), power / 2)
    if p <= _LARGEST_SAFE_P:
        return positive_power(_sum_of_powers(x, y, None, p), power / p)
    largest = _fold(lambda most, gap: jnp.maximum(most, absolute_power(gap, 1)), x, y, 1)
    if p == math.inf:
        return positive_power(largest, power)
    unit = lax.stop_gradient(largest)
    return positive_power(unit * positive_power(_sum_of_powers(x, y, unit, p), 1 / p), power)


@functools.partial(jax.custom_jvp, nondiff_argnums=(3,))
def _sum_of_powers(x: Parts, y: Parts, unit: Array | None, p: float) -> Array:
    """Σ |(x − y) / unit|ᵖ. Without its custom rule, autodiff would store a matrix for each fused feature."""

    def add(total: Array, gap: Array) -> Array:
        size = jnp.abs(gap if unit is None else safe_divide(gap, unit))
        return total + size ** (int(p) if p % 1 == 0 else p)

    return _fold(add, x, y, _FUSED)


@_sum_of_powers.defjvp
def _sum_of_powers_jvp(p: float, primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    (x, y, unit), (dx, dy, _) = primals, tangents
    through_x = _through(x, leading(dx), y, None if unit is None else unit.mT, p).mT
    return _sum_of_powers(x, y, unit, p), through_x + _through(y, leading(dy), x, unit, p)


def _through(points: Parts, tangent: Array, others: Parts, unit: Array | None, p: float) -> Array:
    """The tangent of ``_sum_of_powers(others, points, unit)`` when only ``points`` move.

    It takes one of ``others`` at a time, so that the backward pass adds up whole arrays. That is several
    times faster than sums along an axis.
    """
    features, moves = lax.optimization_barrier(map_parts(jnp.matrix_transpose, points)), tangent.mT

    @jax.checkpoint
    def row(_: None, given: tuple[Parts, Array | None]) -> tuple[None, Array]:
        other, unit = given
        gaps = difference(features, map_parts(lambda part: part[..., None], other))
        slopes = jnp.where(gaps > 0, p, jnp.where(gaps < 0, -p, 0))
        if unit is not None:
            gaps, slopes = (safe_divide(z, unit[..., None, :]) for z in (gaps, slopes))
        return None, (slopes * absolute_power(gaps, p - 1) * moves).sum(-2)

    _, rows = lax.scan(
        row, None, jax.tree.map(lambda z: jnp.moveaxis(z, -2, 0), (others, unit)), unroll=_FUSED
    )
    return jnp.moveaxis(rows, 0, -2)


def _fold(combine: Callable[[Array, Array], Array], x: Parts, y: Parts, unroll: int) -> Array:
    """Combines the matrices of differences, feature by feature. The backward pass recomputes them."""

    @jax.checkpoint
    def step(total: Array, feature: tuple[Parts, Parts]) -> tuple[Array, None]:
        return combine(total, outer_difference(*feature)), None

    zeros = outer_sum(*(jnp.zeros_like(leading(points).sum(-1)) for points in (x, y)))
    features = lax.optimization_barrier(jax.tree.map(lambda part: jnp.moveaxis(part, -1, 0), (x, y)))
    total, _ = lax.scan(step, zeros, features, unroll=unroll)
    return total
