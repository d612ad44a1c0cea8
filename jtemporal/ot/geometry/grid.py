"""The squared distances between the bins of a grid, which are a sum over its axes."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import PRECISION, safe_divide
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.geometry.base import Arrays, Coarser, Geometry, Kernel
from jtemporal.ot.geometry.convolution import log_convolve

_COARSENING = 4
_FEWEST_BINS = 32  # a shorter axis is not coarsened


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Grid(Geometry):
    """The squared distances between the bins of a grid, in place of a cost matrix.

    Weights and potentials then end in the grid's shape. A plan's rows and columns are the bins, flattened.

    Attributes:
        axes: for each axis, the vector of its bins' coordinates. They need not be evenly spaced.
    """

    axes: Sequence[ArrayLike]

    def parts(self) -> tuple[Arrays, "GridForm"]:
        axes = [problems.as_array(x) for x in self.axes]
        if not axes or any(x.ndim != 1 or not x.size or x.dtype.kind not in "iufV" for x in axes):
            raise ValueError("axes must hold a vector of coordinates for each axis of the grid")
        # Only differences matter, so they are taken before JAX rounds or truncates the coordinates.
        with np.errstate(invalid="ignore"):
            axes = [(x - x.min()).astype(np.float64) if isinstance(x, np.ndarray) else x for x in axes]
        return Arrays(shared=tuple(axes)), GridForm(tuple(map(len, axes)))


class GridForm(NamedTuple):
    grid: tuple[int, ...]

    def checked(self, arrays: Arrays, a: Any, b: Any, *settings: Array) -> tuple[Arrays, Array, Array, Array]:
        dtype = problems.working_type(a, b)
        a, b = (problems.given_or_uniform("weights", w, math.prod(self.grid), dtype) for w in (a, b))
        zero = problems.batch_zeros(dtype, a[..., 0], b[..., 0], *settings)
        finite = jnp.stack([jnp.isfinite(x).all() for x in arrays.shared]).all()
        wide = (x if x.dtype.itemsize >= 4 else x.astype(dtype) for x in arrays.shared)
        axes = tuple(jnp.where(finite, x - lax.stop_gradient(x).min(), 0).astype(dtype) for x in wide)
        fault = jnp.where(finite, jnp.zeros_like(zero, jnp.int32), Fault.AXES)
        return Arrays(shared=axes), a + zero[..., None], b + zero[..., None], fault

    def kernel(self, arrays: Arrays, a: Array, b: Array, epsilon: Array, tol: Array) -> "GridKernel":
        return GridKernel(arrays.shared, arrays.shared, lax.stop_gradient((a, b)))


def coordinates(axes: Sequence[Array]) -> Array:
    """The bins as points."""
    return jnp.stack(jnp.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class GridKernel(Kernel):
    rows: tuple[Array, ...]  # the axes
    columns: tuple[Array, ...]
    weights: tuple[Array, Array]
    differentiable: bool = dataclasses.field(default=True, metadata={"static": True})

    offsets = 0.0, 0.0

    @property
    def scale(self) -> Array:  # type: ignore[override]
        return jnp.stack([jnp.ptp(x) ** 2 for x in self.rows]).sum() / 6

    @property
    def T(self) -> Self:
        return dataclasses.replace(self, rows=self.columns, columns=self.rows, weights=self.weights[::-1])

    def log_sums(self, log_v: Array, epsilon: Array) -> Array:
        sources, targets = ([x * lax.rsqrt(epsilon) for x in axes] for axes in (self.columns, self.rows))
        images = log_v.reshape(-1, *map(len, sources))
        return log_convolve(images, sources, targets, self.differentiable).reshape(*log_v.shape[:-1], -1)

    def log_row(self, index: Array, epsilon: Array) -> Array:
        return -((coordinates(self.rows)[index] - coordinates(self.columns)) ** 2).sum(-1) / epsilon

    def quick(self, tol: Array) -> Self:
        return dataclasses.replace(self, differentiable=False)

    def coarser(self) -> Coarser | None:
        """Each bin's mass is split between its neighbours on a coarser grid, in shares that keep its mean."""
        if max(map(len, self.rows)) < _FEWEST_BINS:
            return None
        axes, shares, epsilon = list(self.rows), {}, jnp.zeros_like(self.scale)
        for index, x in enumerate(self.rows):
            if len(x) >= _FEWEST_BINS:
                axes[index], spacing = jnp.linspace(x.min(), x.max(), len(x) // _COARSENING, retstep=True)
                near = jnp.maximum(1 - safe_divide(jnp.abs(x[:, None] - axes[index]), spacing), 0)
                shares[index - len(axes)] = near / near.sum(-1, keepdims=True)
                epsilon = jnp.maximum(epsilon, spacing**2)
        pool, coarse = functools.partial(_pooled, tuple(map(len, self.rows)), shares), tuple(axes)
        a, b = map(pool, self.weights)
        kernel = dataclasses.replace(self, rows=coarse, columns=coarse, weights=(a, b))
        return Coarser(
            kernel, dataclasses.replace(kernel, rows=self.columns), pool, pool, epsilon, again=False
        )


def _pooled(grid: tuple[int, ...], shares: dict[int, Array], weights: Array) -> Array:
    masses = weights.reshape(*weights.shape[:-1], *grid)
    for axis, matrix in shares.items():
        masses = jnp.moveaxis(
            jnp.tensordot(masses, matrix, (masses.ndim + axis, 0), precision=PRECISION), -1, axis
        )
    return masses.reshape(*weights.shape[:-1], -1)
