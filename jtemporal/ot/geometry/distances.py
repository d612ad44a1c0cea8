"""Squared distances, each to a small relative error, with no array of n × m × d differences.

‖x‖² + ‖y‖² − 2 ⟨x, y⟩ runs at the speed of a matrix product, but cancels where two points are much closer to
each other than to the origin. Those entries are computed again, by subtracting first.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.branching import max_over_vmap
from jtemporal.ot.core.linalg import PRECISION, matmul, matvec, outer_sum, safe_divide, vecmat
from jtemporal.ot.core.precision import Parts, difference, leading, map_parts, outer_difference, sum_parts

_FEW_FEATURES = 8  # up to here, subtracting first is as fast as a product
CANCELLED = 1 / 32  # an entry below this fraction of ‖x‖² + ‖y‖² has lost over five bits to cancellation
_LONGEST_PRODUCT = 16_384  # a product adds term by term, so a longer one loses digits
_REPAIRS_PER_ROW = 4  # if a row has more such entries, the whole matrix is computed by differences


def squared_distances(x: Parts, y: Parts) -> Array:
    """‖x[i] − y[j]‖², for finite points ``[..., n, d]`` and ``[..., m, d]`` of one floating type."""
    if 0 in (leading(x).size, leading(y).size):
        return by_differences(x, y)
    if leading(x).shape[-1] <= _FEW_FEATURES:
        return _in_one_pass(x, y)
    real_x, real_y = (sum_parts(x) != 0).any(-1), (sum_parts(y) != 0).any(-1)
    origin = central_point(x, real_x.astype(leading(x).dtype))
    p, q = difference(x, origin), difference(y, origin)
    norms = outer_sum((p * p).sum(-1), (q * q).sum(-1))
    squared = norms - 2 * matmul(p, q.mT)
    # Padding is usually zero vectors. Their distance is known to be 0, so they need no repair.
    both_zero = ~real_x[..., :, None] & ~real_y[..., None, :]
    cancelled = ~(squared >= CANCELLED * norms) & ~both_zero
    squared -= lax.stop_gradient(jnp.where(both_zero, squared, 0))
    ones = jnp.ones(squared.shape[-1], squared.dtype)
    most = max_over_vmap(matvec(cancelled.astype(ones.dtype), ones).max().astype(jnp.int32))
    return lax.switch(
        (most > 0).astype(jnp.int32) + (most > _REPAIRS_PER_ROW),
        [
            lambda: squared,
            lambda: _repaired(squared, cancelled, most, x, y),
            lambda: by_differences(x, y),
        ],
    )


def precisely(x: Parts, y: Parts) -> Array:
    """``squared_distances`` to the last digit, by subtracting every pair of points."""
    return (_in_one_pass if 0 < leading(x).shape[-1] <= _FEW_FEATURES else by_differences)(x, y)


def central_point(points: Parts, weights: Array) -> Parts:
    """The point nearest to the mean, as ``[..., 1, d]``. Unlike the mean, it does not follow an outlier."""
    points, weights = lax.stop_gradient((points, weights))
    rounded = sum_parts(points)
    mean = vecmat(safe_divide(weights, weights.sum(-1, keepdims=True)), rounded)
    index = jnp.where(weights > 0, jnp.abs(rounded - mean[..., None, :]).sum(-1), jnp.inf).argmin(-1)
    return map_parts(lambda part: jnp.take_along_axis(part, index[..., None, None], -2), points)


def by_differences(x: Parts, y: Parts) -> Array:
    """Σ (x − y)², one feature at a time. The backward pass recomputes the differences, and stores none."""

    @jax.checkpoint
    def add(squared: Array, feature: tuple[Parts, Parts]) -> tuple[Array, None]:
        return squared + _gaps(*feature) ** 2, None

    zeros = outer_sum(*(jnp.zeros_like(leading(points).sum(-1)) for points in (x, y)))
    squared, _ = lax.scan(add, zeros, jax.tree.map(lambda part: jnp.moveaxis(part, -1, 0), (x, y)))
    return squared


@jax.custom_jvp
def _gaps(x: Parts, y: Parts) -> Array:
    """``outer_difference``, whose gradient sums by matrix products. Plain sums are far slower on a CPU."""
    return outer_difference(x, y)


@_gaps.defjvp
def _gaps_jvp(points: tuple[Parts, Parts], tangents: tuple[Parts, Parts]) -> tuple[Array, Array]:
    rows, columns = map(sum_parts, tangents)
    if max(rows.shape[-1], columns.shape[-1]) > _LONGEST_PRODUCT:
        return _gaps(*points), outer_sum(rows, -columns)
    across, down = (jnp.ones(side.shape[-1], side.dtype) for side in (columns, rows))
    tangent = jnp.einsum("...i,j->...ij", rows, across, precision=PRECISION)
    tangent -= jnp.einsum("i,...j->...ij", down, columns, precision=PRECISION)
    return _gaps(*points), tangent


@jax.custom_jvp
def _in_one_pass(x: Parts, y: Parts) -> Array:
    """``by_differences``, unrolled. Without its custom rule, autodiff would store d matrices."""
    features = lax.optimization_barrier(jax.tree.map(lambda part: jnp.moveaxis(part, -1, 0), (x, y)))
    rows, columns = (zip(*parts, strict=True) for parts in features)
    return sum_parts(tuple(outer_difference(p, q) ** 2 for p, q in zip(rows, columns, strict=True)))


@_in_one_pass.defjvp
def _in_one_pass_jvp(points: tuple[Parts, Parts], tangents: tuple[Parts, Parts]) -> tuple[Array, Array]:
    squared = _in_one_pass(*points)
    _, tangent = jax.jvp(by_differences, points, tangents)
    return squared, tangent


def _repaired(squared: Array, cancelled: Array, most: Array, x: Parts, y: Parts) -> Array:
    """Recomputes the ``cancelled`` entries from differences. No row has more than ``most`` of them."""
    places = jnp.arange(1, squared.shape[-1] + 1, dtype=squared.dtype)  # floats, since their max is faster

    def find(k: Array, found: Array) -> Array:
        return found.at[k + 1].set(jnp.where(cancelled & (places < found[k][..., None]), places, 0).max(-1))

    none = jnp.zeros_like(cancelled[..., 0], places.dtype)
    found = lax.fori_loop(0, most, find, jnp.stack([none + jnp.inf] + [none] * _REPAIRS_PER_ROW))
    columns = found[1:].astype(jnp.int32) - 1

    @jax.checkpoint
    def replaced(squared: Array, x: Parts, y: Parts) -> Array:
        y = map_parts(lambda part: jnp.broadcast_to(part, (*squared.shape[:-2], *part.shape[-2:])), y)
        for column in columns[..., None]:
            partners = tuple(jnp.take_along_axis(part, column, -2, mode="clip") for part in y)
            exact = (difference(x, partners) ** 2).sum(-1, keepdims=True)
            squared = jnp.where(jnp.arange(squared.shape[-1]) == column, exact, squared)
        return squared

    return replaced(squared, x, y)
