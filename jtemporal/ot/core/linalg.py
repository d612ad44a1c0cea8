"""Batched array operations that the solvers share."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

# The default is bf16 on TPU and TF32 on GPU, both coarser than the default tolerance.
PRECISION = lax.Precision.HIGHEST

_BLOCK = 256  # a long sum is added up in blocks of this many terms

Tree = TypeVar("Tree")


def matvec(matrix: Array, vector: Array) -> Array:
    """``matrix @ vector``. On CPU a dot is several times faster than a multiply and a sum."""
    if _needs_blocks(matrix.shape[-1] // 4, matrix.shape[-2]):  # the sum along a row is split over SIMD lanes
        return vecmat(vector, matrix.mT)
    return jnp.einsum("...ij,...j->...i", matrix, vector, precision=PRECISION)


def vecmat(vector: Array, matrix: Array) -> Array:
    """``vector @ matrix``. A very long sum is taken in blocks, to keep it accurate."""

    def product(vector: Array, matrix: Array) -> Array:
        return jnp.einsum("...i,...ij->...j", vector, matrix, precision=PRECISION)

    n, m = matrix.shape[-2:]
    if not _needs_blocks(n, m):
        return product(vector, matrix)
    whole = n - n % _BLOCK
    blocks = product(
        vector[..., :whole].reshape(*vector.shape[:-1], -1, _BLOCK),
        matrix[..., :whole, :].reshape(*matrix.shape[:-2], -1, _BLOCK, m),
    )
    return vecmat(jnp.ones_like(blocks[..., 0]), blocks) + product(
        vector[..., whole:], matrix[..., whole:, :]
    )


def _needs_blocks(terms: int, sums: int) -> bool:
    """A dot product adds term by term, so a float32 sum of 100,000 similar terms can be off by 1e-3."""
    return terms > min(max(2048, 8 * sums), 16_384)


def matmul(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision=PRECISION)


def inner(x: Array, y: Array) -> Array:
    return jnp.einsum("...i,...i->...", x, y, precision=PRECISION)


def same_length(x: Array, y: Array) -> tuple[Array, Array]:
    """Pads the shorter with zeros, so that one reduction serves both. Each reduction is slow to compile."""
    length = max(x.shape[-1], y.shape[-1])

    def padded(z: Array) -> Array:
        widths = [(0, 0, 0)] * (z.ndim - 1) + [(0, length - z.shape[-1], 0)]
        return z if z.shape[-1] == length else lax.pad(z, z.dtype.type(0), widths)

    return padded(x), padded(y)


def joint_sum(x: Array, y: Array) -> Array:
    """Σ x + Σ y along the last axis."""
    return lax.add(*same_length(x, y)).sum(-1)


def joint_max(x: Array, y: Array) -> Array:
    """The largest of x and y along the last axis, for values that are not negative."""
    return lax.max(*same_length(x, y)).max(-1)


def outer_sum(rows: Array, columns: Array) -> Array:
    return rows[..., :, None] + columns[..., None, :]


def scale_matrix(rows: Array, matrix: Array, columns: Array) -> Array:
    """``diag(rows) @ matrix @ diag(columns)``."""
    return rows[..., :, None] * (matrix * columns[..., None, :])


def safe_divide(numerator: Array, denominator: Array) -> Array:
    """The quotient where the denominator is positive, else zero; its derivatives are finite too."""
    positive = denominator > 0
    return jnp.where(positive, numerator / jnp.where(positive, denominator, 1), 0)


def select(condition: Array, chosen: Tree, otherwise: Tree) -> Tree:
    """``jnp.where`` on two pytrees, with one ``condition`` for each problem of the batch."""

    def pick(x: Array, y: Array) -> Array:
        return jnp.where(condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim)), x, y)

    return jax.tree.map(pick, chosen, otherwise)


def normalised(weights: Array) -> Array:
    """Of mass 1, or all zero. What is no valid weight counts as zero."""
    weights = jnp.where((weights > 0) & (weights < jnp.inf), weights, 0)
    return safe_divide(weights, weights.sum(-1, keepdims=True))
