"""Plans that store no matrix, and apply themselves."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.autodiff.semidual import each_problem, with_derivatives_of
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import matmul, matvec, safe_divide, vecmat
from jtemporal.ot.core.results import with_axes
from jtemporal.ot.geometry.base import Kernel

_ENTRIES = 2**21  # in the rows that exist at once


class Plan:
    """A batch of transport plans, ``[..., n, m]``. It is a pytree whose arrays all lead with the batch.

    ``plan @ v`` and ``u @ plan`` are as for a matrix. On a grid, an image in place of a vector gives an
    image.
    """

    __array_ufunc__ = None  # so that NumPy leaves ``u @ plan`` to the plan
    rows: Array  # the sums
    columns: Array
    grid: tuple[int, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.rows.shape, self.columns.shape[-1])

    @property
    def T(self) -> Self:
        """The plans from the columns to the rows. The batch's axes stay as they are."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"Plan(shape={self.shape})"

    @property
    def mT(self) -> Self:
        return self.T

    def sum(self, axis: int | None = None) -> Array:
        """The row sums for ``axis=-1``, the column sums for −2, and without an axis the mass of all plans."""
        if axis is None:
            return self.rows.sum()
        if axis not in (-1, -2, self.rows.ndim, self.rows.ndim - 1):
            raise ValueError(f"a plan sums only over its rows or its columns, not over axis {axis}")
        return self.rows if axis in (-1, self.rows.ndim) else self.columns

    def __matmul__(self, values: ArrayLike) -> Array:
        values, grid = jnp.asarray(values, self.rows.dtype), self.grid
        if len(grid) > 1 and values.shape[-len(grid) :] == grid:
            pushed = self.times(values.reshape(*values.shape[: -len(grid)], math.prod(grid), 1))
            return pushed.reshape(*pushed.shape[:-2], *grid)
        if not values.ndim or values.shape[max(-2, -values.ndim)] != self.shape[-1]:
            raise ValueError(f"a plan of shape {self.shape} cannot multiply an array of shape {values.shape}")
        return self.times(values[:, None])[..., 0] if values.ndim == 1 else self.times(values)

    def __rmatmul__(self, values: ArrayLike) -> Array:
        values = jnp.asarray(values)
        is_vector = values.ndim < 2 or (len(self.grid) > 1 and values.shape[-len(self.grid) :] == self.grid)
        return self.T @ values if is_vector else (self.T @ values.mT).mT

    @jax.jit
    def times(self, values: Array) -> Array:
        """The product with ``[..., m, c]``."""
        batch, rank = jnp.broadcast_shapes(self.shape[:-2], values.shape[:-2]), len(self.shape) - 2
        plan = jax.tree.map(lambda x: jnp.broadcast_to(x, (*batch, *x.shape[rank:])), self)
        return plan._each(type(plan)._times, jnp.broadcast_to(values, (*batch, *values.shape[-2:])))

    @jax.jit
    def todense(self) -> Array:
        """The matrices."""
        return self._each(lambda plan: plan._map_rows(lambda row: row, jnp.arange(plan.shape[0])))

    @functools.partial(jax.jit, static_argnames="k")
    def top_k(self, k: int) -> tuple[Array, Array]:
        """Each row's k largest masses, from the largest, and their columns: both ``[..., n, k]``."""
        problems.check_count("k", k)
        if k > self.shape[-1]:
            raise ValueError(f"k must be at most the number of columns, {self.shape[-1]}, not {k}")
        return self._each(lambda plan: plan._top_k(k))

    @functools.partial(jax.jit, static_argnames="count")
    def sample(self, key: Array, count: int) -> tuple[Array, Array]:
        """The rows and columns of pairs that are drawn in proportion to their mass: both ``[..., count]``."""
        problems.check_count("count", count)
        uniform = jax.random.uniform(key, (*self.shape[:-2], 2, count), self.rows.dtype)
        return lax.stop_gradient(self)._each(lambda plan, uniform: plan._sample(uniform), uniform)

    def _each(self, function: Callable[..., Any], *arrays: Array) -> Any:
        return each_problem(function, self.shape[:-2], self, *arrays)

    # The rest is for one problem.

    def _times(self, values: Array) -> Array:
        raise NotImplementedError

    def _row(self, index: Array) -> Array:
        raise NotImplementedError

    def _map_rows(self, function: Callable[..., Any], indices: Array, *rest: Array) -> Any:
        one = jax.checkpoint(lambda given: function(self._row(given[0]), *given[1:]))
        return lax.map(one, (indices, *rest), batch_size=max(_ENTRIES // self.shape[1], 1))

    def _top_k(self, k: int) -> tuple[Array, Array]:
        return self._map_rows(lambda row: tuple(lax.top_k(row, k)), jnp.arange(self.shape[0]))

    def _sample(self, uniform: Array) -> tuple[Array, Array]:
        rows = drawn(self.rows, uniform[0])
        return rows, self._map_rows(drawn, rows, uniform[1])


def drawn(masses: Array, uniform: Array) -> Array:
    """The indices that these uniform numbers pick. Rounding in the sums never picks one with no mass."""
    levels = lax.cummax(jnp.where(masses > 0, jnp.cumsum(masses), 0))
    return jnp.searchsorted(levels, (1 - uniform) * levels[-1])


@with_axes(kernel="nm", log_u="n", log_v="m", rows="n", columns="m")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class GibbsPlan(Plan):
    """An entropic plan: proportional to diag(u) K diag(v), for a geometry's kernel K."""

    kernel: Kernel
    epsilon: Array
    log_u: Array
    log_v: Array
    rows: Array
    columns: Array
    grid: tuple[int, ...] = dataclasses.field(default=(), metadata={"static": True})

    @property
    def T(self) -> "GibbsPlan":  # type: ignore[override]
        return GibbsPlan(
            self.kernel.T, self.epsilon, self.log_v, self.log_u, self.columns, self.rows, self.grid
        )

    def matrix(self, stored: Array | None) -> Array:
        """For one problem on a matrix. A ``stored`` plan spares computing anything but derivatives."""
        if stored is None:
            return self._row(...)
        return with_derivatives_of(lambda plan, _: plan._row(...), stored, self, self.epsilon)

    def _times(self, values: Array) -> Array:
        means = self.kernel.means(self.log_v, values, self.epsilon)
        return jnp.where(self.rows[:, None] > 0, self.rows[:, None] * means, 0)

    def _row(self, index: Any) -> Array:
        shares = jax.nn.softmax(self.kernel.log_row(index, self.epsilon) + self.log_v)
        return jnp.where(self.rows[index, None] > 0, self.rows[index, None] * shares, 0)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class FactoredPlan(Plan):
    """Q diag(1 / ``masses``) Rᵀ."""

    q: Array
    r: Array
    masses: Array

    @property
    def rows(self) -> Array:  # type: ignore[override]
        return matvec(self.q, safe_divide(self.r.sum(-2), self.masses))

    @property
    def columns(self) -> Array:  # type: ignore[override]
        return self.T.rows

    @property
    def T(self) -> "FactoredPlan":  # type: ignore[override]
        return FactoredPlan(self.r, self.q, self.masses)

    def _times(self, values: Array) -> Array:
        return matmul(self.q, safe_divide(matmul(self.r.T, values), self.masses[:, None]))

    def _row(self, index: Array) -> Array:
        return vecmat(safe_divide(self.q[index], self.masses), self.r.T)
