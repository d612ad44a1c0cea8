"""A ``System`` on a geometry. Each pass forms a few rows of it at a time, as a ``System`` of their own."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import matmul, outer_sum
from jtemporal.ot.core.logarithms import LOG_ZERO
from jtemporal.ot.geometry.plans import Plan
from jtemporal.ot.toolkit.system import Point, System

_ENTRIES = 2**18  # in a block


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BlockSystem(System):
    """Its ``cost`` is a ``Kernel`` and the offsets to take from its rows and columns. No slack is stored."""

    def part(self, indices: Array, a: Array, transposed: bool = False) -> System:
        """These rows, with the weights ``a``; or these columns."""
        (kernel, *offsets), order = self.cost, -1 if transposed else 1
        (p, q), b = [x - y for x, y in zip(kernel.offsets, offsets, strict=True)][::order], self.b
        logs = jax.vmap((kernel.T if transposed else kernel).log_row, (0, None))(indices, self.mass**0)
        cost = self.strength * (outer_sum(p[indices], q) - logs)
        if transposed:
            cost, logs, a, b = cost.T, logs.T, self.a, a
        allowed = (logs > LOG_ZERO) & (a[:, None] > 0) & (b > 0)
        return System(self.formulas, jnp.where(allowed, cost, 0), allowed, a, b, self.parameters, None)

    def scan(self, function: Callable[[System, Point], Any], point: Point, join: Any = jnp.add) -> Any:
        """``function`` gives a value for each row of a block, and one to ``join`` over the blocks."""
        (f, g), n = self.split(point.potentials), len(self.a)
        count = -(-n // max(_ENTRIES // len(g), 1))
        blocks = jnp.arange(-(-n // count) * count).reshape(count, -1)

        @jax.checkpoint
        def run(indices: Array) -> Any:
            real = jnp.minimum(indices, n - 1)
            part = self.part(real, jnp.where(indices < n, self.a[real], 0))
            return function(part, part.at(jnp.concatenate([f[real], g])))

        def add(total: Array, indices: Array) -> tuple[Array, Array]:
            rows, more = run(indices)
            return join(total, more), rows

        none = jnp.zeros_like(self.mass, shape=jax.eval_shape(run, blocks[0])[1].shape)
        total, rows = lax.scan(add, none if join is jnp.add else none + jnp.inf, blocks)
        return rows.ravel()[:n], total

    def at(self, potentials: Array) -> Point:
        return Point(potentials, None)

    def scaled(self, factor: Array) -> Self:
        return dataclasses.replace(self, strength=factor)

    def total(self, function: Callable[[System, Point], Array], point: Point) -> Array:
        return self.scan(lambda part, point: (part.a, function(part, point)), point)[1]

    def sums_at(self, point: Point) -> Array:
        return jnp.concatenate(self.scan(lambda part, point: part.split(part.sums_at(point)), point))

    def quickly_linearised(self, point: Point) -> tuple[Array, Callable[[Array], Array], Array]:
        return self.linearised(point)

    def reduced(self) -> tuple[Self, Array, Array]:
        """Less the minima of its rows, and then those of its columns, which it also returns."""
        system, zero = lax.stop_gradient(self), self.at(0 * self.weights)

        def minima(part: System, _: Point) -> tuple[Array, Array]:
            cost = jnp.where(part.allowed, part.cost, jnp.inf)
            rows = jnp.nan_to_num(cost.min(1), posinf=0)
            return rows, (cost - rows[:, None]).min(0)

        f, g = (jnp.nan_to_num(x, posinf=0) for x in system.scan(minima, zero, jnp.minimum))
        return dataclasses.replace(self, cost=(self.cost[0], f, g)), f, g


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class FormulaPlan(Plan):
    """The user's formula for the plan, at the optimal potentials."""

    system: BlockSystem
    potentials: Array
    rows: Array
    columns: Array
    grid: tuple[int, ...] = dataclasses.field(default=(), metadata={"static": True})
    transposed: bool = dataclasses.field(default=False, metadata={"static": True})

    @property
    def T(self) -> Self:
        return dataclasses.replace(self, rows=self.columns, columns=self.rows, transposed=not self.transposed)

    def _row(self, index: Array) -> Array:
        system, own = self.system, index[None]
        f, g = system.split(self.potentials)
        part = system.part(own, (system.b if self.transposed else system.a)[own], self.transposed)
        return part.plan(part.at(jnp.concatenate([f, g[own]] if self.transposed else [f[own], g]))).ravel()

    def _times(self, values: Array) -> Array:
        values = jnp.where(self.columns[:, None] > 0, values, 0)
        return self._map_rows(lambda row: matmul(row, values), jnp.arange(len(self.rows)))
