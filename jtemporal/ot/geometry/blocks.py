"""Passes over the cost between two point clouds, a block of rows at a time, on one device or many."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jtemporal.ot.core.branching import max_over_vmap
from jtemporal.ot.core.linalg import Tree, matmul, matvec, outer_sum, select
from jtemporal.ot.core.logdomain import LOG_ZERO, masked_log
from jtemporal.ot.core.precision import Parts
from jtemporal.ot.geometry import distances

_BLOCK_ENTRIES = 2**21
_ARRAYS_BY_DIFFERENCES = 3  # times as many arrays as a block by products holds, so its blocks are smaller


class Clouds(NamedTuple):
    """One problem of mass 1, with the cost −⟨x, y⟩. The rest of ‖x − y‖² only shifts the potentials.

    If those inner products would lose too many digits, ``by_differences`` is 1. The cost is then ‖x − y‖² −
    ``base``, computed from the original points.
    """

    x: Array
    y: Array
    a: Array
    b: Array
    epsilon: Array
    x_points: Parts
    y_points: Parts
    base: Array  # the large part of the columns' potential, kept apart so that g stays precise
    by_differences: Array  # 1 or 0, as a float so that the tuple has a tangent


class Block(NamedTuple):
    """Some rows of the problem. Their part of the plan is ``kernel`` × ``a`` / ``sums``."""

    products: Array  # ⟨x, y⟩
    kernel: Array
    sums: Array
    f: Array
    a: Array
    points: Parts
    base: Array  # the large part of the rows' potential, if the cost is by differences


class Scanned(NamedTuple):
    per_row: Any = ()  # joined over the blocks
    summed: Any = ()  # added up over the blocks


@dataclass(frozen=True)
class Blocks:
    rows: int
    mesh: Mesh | None

    def scan(self, clouds: Clouds, g: Array, function: Callable[..., Scanned], *per_row: Array) -> Scanned:
        """Calls ``function(block, *per_row)`` on each block of rows, and gathers the results.

        The backward pass computes each block again, so none is stored.
        """
        # The branch is taken outside the loop. Inside, it would copy each block and prevent its fusion.
        scan = functools.partial(self._scan, clouds, g, function, per_row)
        return lax.cond(max_over_vmap(clouds.by_differences > 0), lambda: scan(True), lambda: scan(False))

    def _scan(
        self,
        clouds: Clouds,
        g: Array,
        function: Callable[..., Scanned],
        per_row: tuple[Array, ...],
        some_by_differences: bool,
    ) -> Scanned:
        (n, _), devices = clouds.x.shape, self.mesh.size if self.mesh else 1
        most_rows = -(-self.rows // _ARRAYS_BY_DIFFERENCES) if some_by_differences else self.rows
        count = -(-n // (devices * most_rows))
        rows = -(-n // (devices * count))
        y, bias = clouds.y / clouds.epsilon, g / clouds.epsilon + masked_log(clouds.b)

        def split(values: Array) -> Array:
            padding = [(0, devices * count * rows - n)] + [(0, 0)] * (values.ndim - 1)
            return jnp.pad(values, padding).reshape(devices, count, rows, *values.shape[1:])

        def by_differences(points: Parts) -> tuple[Array, Array]:
            cost, real = distances.by_differences(points, clouds.y_points), clouds.b > 0
            base = lax.stop_gradient(jnp.where(real, cost - clouds.base, -LOG_ZERO).min(-1))
            return jnp.where(real, outer_sum(base, clouds.base) - cost, 0) / clouds.epsilon, base

        @jax.checkpoint
        def on_block(x: Array, points: Parts, a: Array, *rest: Array) -> Scanned:
            scaled, base = matmul(x, y.T), jnp.zeros_like(a)
            if some_by_differences:
                scaled, base = select(clouds.by_differences > 0, by_differences(points), (scaled, base))
            top = lax.stop_gradient(scaled + bias).max(-1)
            kernel = jnp.exp(scaled + bias - top[:, None])
            sums = matvec(kernel, jnp.ones_like(g))
            f = -clouds.epsilon * (top + jnp.log(sums))
            return function(Block(scaled * clouds.epsilon, kernel, sums, f, a, points, base), *rest)

        def on_device(*parts: Any) -> tuple[Any, Any]:
            def add(total: Any, part: tuple[Any, ...]) -> tuple[Any, Any]:
                kept, summed = on_block(*part)
                return jax.tree.map(jnp.add, total, summed), kept

            shapes = jax.eval_shape(on_block, *_first(parts)).summed
            return lax.scan(add, jax.tree.map(jnp.zeros_like, shapes), parts)

        parts = jax.tree.map(split, (clouds.x, clouds.x_points, clouds.a, *per_row))
        if self.mesh is None:
            totals, kept = on_device(*_first(parts))
        else:
            by_device = NamedSharding(self.mesh, PartitionSpec(self.mesh.axis_names))
            totals, kept = jax.vmap(on_device)(*lax.with_sharding_constraint(parts, by_device))
            totals = jax.tree.map(lambda total: total.sum(0), totals)
        return Scanned(jax.tree.map(lambda values: values.reshape(-1)[:n], kept), totals)


def rows_in_block(block_size: int | None, columns: int) -> int:
    return block_size or max(_BLOCK_ENTRIES // columns, 16)


def _first(arrays: Tree) -> Tree:
    return jax.tree.map(lambda values: values[0], arrays)
