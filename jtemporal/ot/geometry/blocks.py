"""The kernel of two clouds: passes over their costs, a block of rows at a time, on one device or many."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import NamedSharding, PartitionSpec

from jtemporal.ot.core.branching import max_over_vmap, where_needed
from jtemporal.ot.core.linalg import inner, matmul, matvec, outer_sum, safe_divide, select, vecmat
from jtemporal.ot.core.logarithms import LOG_ZERO, Scaled
from jtemporal.ot.core.potentials import Potential
from jtemporal.ot.core.precision import Parts, leading
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.core.results import with_axes
from jtemporal.ot.geometry import skipping
from jtemporal.ot.geometry.base import EARLY_TOL, Coarser, Kernel, Tilt
from jtemporal.ot.pallas.points import row_log_sums

_BLOCK_ENTRIES = 2**21
_DIRECT_ARRAYS = 3  # times as many arrays as a block of products holds, so direct blocks are smaller
_OUTLIER = 25  # an outlier's squared distance from the centre is over this many times the mean
_SKIPPED = 0.02  # of tol


class Side(NamedTuple):
    points: Parts
    weights: Array
    base: Array  # the large part of the potential, if the costs are direct
    centred: Any  # this and the next are None unless the cost is a squared distance
    norms: Any  # what that has beside the product of the centred points


class Block(NamedTuple):
    """Some rows, and their columns. The rows' shares are ``terms`` / ``sums``."""

    x: Side
    y: Side
    logs: Array  # of K
    terms: Array
    sums: Array
    log_sums: Array


# Takes a block and its rows of some vectors. Gives a value for each row, and ``Scaled`` column sums or None.
OnBlock = Callable[..., tuple[Any, Any]]


@with_axes(x="n", y="m")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class CloudKernel(Kernel):
    """A squared distance has C' = −2 ⟨x, y⟩, a matrix product, unless that would lose too many digits.

    Otherwise the costs are *direct*: each comes from its two points, and C' is that less their ``base``.
    """

    x: Side
    y: Side
    closed_over: tuple[Any, ...]
    scale: Array
    form: Any = dataclasses.field(metadata={"static": True})
    direct: Any = None  # 1 or 0, or None if the form leaves no choice. Floats, so that there is a tangent
    cancels: Any = None  # whether the product loses many digits for the pairs that carry the mass
    fault: Any = None
    tree: skipping.Tree | None = None
    flipped: bool = dataclasses.field(default=False, metadata={"static": True})
    fused: bool = dataclasses.field(default=False, metadata={"static": True})

    @property
    def weights(self) -> tuple[Array, Array]:  # type: ignore[override]
        return self.x.weights, self.y.weights

    @property
    def offsets(self) -> tuple[Array, Array]:  # type: ignore[override]
        return self._either(lambda: (self.x.base, self.y.base), lambda: (self.x.norms, self.y.norms))

    @property
    def skipped(self) -> Any:  # type: ignore[override]
        return 0.0 if self.tree is None else self.tree.density

    @property
    def T(self) -> Self:
        tree = self.tree and skipping.Tree(self.tree.columns, self.tree.rows, self.tree.density)
        return dataclasses.replace(self, x=self.y, y=self.x, tree=tree, flipped=not self.flipped)

    def _either(self, if_direct: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if self.direct is None:
            return otherwise() if self.form.factor else if_direct()
        return select(self.direct > 0, if_direct(), otherwise())

    def _branch(self, run: Callable[["CloudKernel"], Any]) -> Any:
        """``run(self)``. The branch is taken outside any loop, where it would copy each block."""
        if self.direct is None:
            return run(self)
        by_products = dataclasses.replace(self, direct=None)
        return lax.cond(max_over_vmap(self.direct > 0), lambda: run(self), lambda: run(by_products))

    def costs(self, x: Side, y: Side) -> Array:
        if self.flipped and callable(self.form.cost):
            return self.form.costs(y.points, x.points, self.closed_over).T
        return self.form.costs(x.points, y.points, self.closed_over)

    def logs(self, x: Side, y: Side, epsilon: Array) -> Array:
        """log K between some rows and some columns."""

        def direct() -> Array:
            costs = self.costs(x, y)
            allowed = (y.weights > 0) & jnp.isfinite(costs)
            logs = jnp.where(allowed, outer_sum(x.base, y.base) - costs, 0) / epsilon
            return jnp.where(allowed, jnp.maximum(logs, LOG_ZERO), LOG_ZERO)

        return self._either(direct, lambda: matmul(x.centred * (2 * self.form.factor / epsilon), y.centred.T))

    def block(self, x: Side, y: Side, log_v: Array, epsilon: Array) -> Block:
        logs = self.logs(x, y, epsilon)
        top = lax.stop_gradient(logs + log_v).max(-1)
        terms = jnp.exp(logs + log_v - top[:, None])
        sums = matvec(terms, jnp.ones_like(log_v))
        return Block(x, y, logs, terms, sums, top + jnp.log(sums))

    def map_rows(self, function: Callable[..., tuple[Any, Any]], *per_row: Any) -> tuple[Any, Any]:
        """``function(x, *per_row)`` on each block of rows. The backward pass computes each block again."""
        (n, m), mesh = map(len, self.weights), self.form.mesh
        arrays = 1 if self.form.factor and self.direct is None else _DIRECT_ARRAYS
        arrays *= leading(self.y.points).shape[-1] if callable(self.form.cost) else 1
        most_rows, devices = self.form.block_size or max(_BLOCK_ENTRIES // m, 16), mesh.size if mesh else 1
        count = -(-n // (devices * -(-most_rows // arrays)))
        rows = -(-n // (devices * count))

        def split(mode: str, values: Array) -> Array:
            padding = [(0, devices * count * rows - n)] + [(0, 0)] * (values.ndim - 1)
            return jnp.pad(values, padding, mode).reshape(devices, count, rows, *values.shape[1:])

        def on_device(*parts: Any) -> tuple[Any, Any]:
            def add(total: Any, part: tuple[Any, ...]) -> tuple[Any, Any]:
                kept, summed = jax.checkpoint(function)(*part)
                return total if summed is None else total.plus(summed), kept

            return lax.scan(add, Scaled.zeros(self.y.weights), parts)

        # The last block is filled up with copies of a row, since a user's cost may be NaN at zero.
        parts = (
            jax.tree.map(functools.partial(split, "edge"), self.x),
            *jax.tree.map(functools.partial(split, "constant"), per_row),
        )
        if mesh is None:
            totals, kept = on_device(*jax.tree.map(lambda values: values[0], parts))
        else:
            by_device = NamedSharding(mesh, PartitionSpec(mesh.axis_names))
            totals, kept = jax.vmap(on_device)(*lax.with_sharding_constraint(parts, by_device))
            totals = totals.summed()
        return jax.tree.map(
            lambda values: values.reshape(-1, *values.shape[2 + bool(mesh) :])[:n], kept
        ), totals

    def scan(self, function: OnBlock, log_v: Array, epsilon: Array, *per_row: Array) -> tuple[Any, Any]:
        """``function(block, *per_row)`` on each block, for each plan."""
        if log_v.ndim > 1:
            each = (log_v, *(jnp.broadcast_to(x, (len(log_v), x.shape[-1])) for x in per_row))
            return lax.map(lambda one: self.scan(function, one[0], epsilon, *one[1:]), each)

        def run(kernel: CloudKernel) -> tuple[Any, Any]:
            if kernel.tree is not None:
                return skipping.scan(kernel, function, log_v, epsilon, *per_row)
            return kernel.map_rows(
                lambda x, *rest: function(kernel.block(x, kernel.y, log_v, epsilon), *rest), *per_row
            )

        return self._branch(run)

    @jax.jit  # so that each pass is traced once, however many derivatives use it
    def log_sums(self, log_v: Array, epsilon: Array) -> Array:
        def by_blocks() -> Array:
            return self.scan(lambda block: (block.log_sums, None), log_v, epsilon)[0]

        if not self.fused:
            return by_blocks()
        x = self.x.centred * (2 * self.form.factor / epsilon)
        return where_needed(
            self.direct > 0, by_blocks, row_log_sums(x, self.y.centred, log_v, self.form.mesh)
        )

    def log_row(self, index: Array, epsilon: Array) -> Array:
        row = jax.tree.map(lambda values: values[index, None], self.x)
        return self._branch(lambda kernel: kernel.logs(row, kernel.y, epsilon)[0])

    @jax.jit
    def sweep(self, log_v: Array, tilt: Tilt, epsilon: Array) -> tuple[Array, Array] | None:
        """Each block serves its rows and then its columns."""
        if self.fused:
            return None

        def both(block: Block, weights: Array, bias: Array) -> tuple[Array, Scaled]:
            logs = jnp.where(weights > 0, bias + tilt.softness * block.log_sums, LOG_ZERO)
            top = lax.stop_gradient(logs).max()
            return block.log_sums, Scaled(
                vecmat(weights * jnp.exp(logs - top) / block.sums, block.terms), top
            )

        log_sums, (columns, _) = self.scan(both, log_v, epsilon, tilt.weights, tilt.bias)
        # A column that has underflowed, or was skipped, counts as the most that it could be.
        return log_sums, _log(safe_divide(columns, columns.sum()) + (self.unseen * self.y.weights + 1e-37))

    def means(self, log_v: Array, values: Array, epsilon: Array) -> Array:
        return self.scan(
            lambda block: (matmul(block.terms, values) / block.sums[:, None], None), log_v, epsilon
        )[0]

    def transport_cost(self, log_v: Array, rows: Array, columns: Array, epsilon: Array) -> Array:
        """From direct costs, if the offsets would cancel."""

        def total(costs: Callable[[Block], Array]) -> Array:
            def mean(block: Block) -> tuple[Array, None]:
                return jnp.where(block.terms > 0, block.terms * costs(block), 0).sum(-1) / block.sums, None

            return inner(rows, jnp.where(rows > 0, self.scan(mean, log_v, epsilon)[0], 0))

        direct = functools.partial(total, lambda block: self.costs(block.x, block.y))
        if self.cancels is None or self.tree is not None:
            return direct()

        def by_products() -> Array:
            return (
                total(lambda block: -epsilon * block.logs)
                + inner(rows, self.x.norms)
                + inner(columns, self.y.norms)
            )

        return lax.cond(max_over_vmap(self.cancels > 0), direct, by_products)

    def surveyed(self) -> Self:
        """With the fault, the scale and the reachable points of a cost that nothing is known about."""
        fixed, b = lax.stop_gradient(self), self.y.weights

        def survey(x: Side) -> tuple[Any, Scaled]:
            costs = jnp.where((x.weights[:, None] > 0) & (b > 0), fixed.costs(x, fixed.y), jnp.inf)
            lowest, allowed = jnp.where(jnp.isnan(costs), -jnp.inf, costs).min(-1), jnp.isfinite(costs)
            above = jnp.where(allowed, costs - lowest[:, None], 0)
            # A huge cost usually forbids a pair. The harmonic mean follows the others.
            typical = jnp.minimum(matvec(above, b), 100 / matvec(safe_divide(jnp.ones_like(b), above), b))
            return (lowest, typical), Scaled(allowed.any(0).astype(b.dtype), 0 * self.scale)

        (lowest, typical), (reached, _) = fixed.map_rows(survey)
        x = self.x._replace(weights=jnp.where(jnp.isfinite(lowest), self.x.weights, 0))
        return dataclasses.replace(
            self,
            x=x,
            y=self.y._replace(weights=jnp.where(reached > 0, b, 0)),
            scale=inner(x.weights, jnp.where(x.weights > 0, typical, 0)),
            fault=jnp.where(jnp.isneginf(lowest).any(), Fault.COST, Fault.NONE).astype(b.dtype),
        )

    def _minima(self, potential: Array) -> Array:
        """The row minima of C − ``potential``, from direct costs."""

        def lowest(x: Side) -> tuple[Array, None]:
            return jnp.where(self.y.weights > 0, self.costs(x, self.y) - potential, jnp.inf).min(-1), None

        minima, _ = dataclasses.replace(self, direct=1).map_rows(lowest)
        return jnp.where((self.x.weights > 0) & jnp.isfinite(minima), minima, 0)

    def started(self, g: Potential | None) -> tuple[Self, Array]:
        """An outlier starts at the cost to its nearest partner. Sweeps would be slow to raise it so far."""
        b, zeros = self.y.weights, jnp.zeros_like(self.x.weights)

        def where_direct(compute: Callable[[], Array], otherwise: Array) -> Array:
            if self.direct is None:
                return self._either(compute, lambda: otherwise)
            return where_needed(self.direct > 0, compute, otherwise)

        if g is None:
            base = where_direct(lambda: self.T._minima(zeros), 0 * b)
            rest = self._either(lambda: 0 * b, self._guess)
        else:
            base = self._either(lambda: jnp.where(b > 0, _mean(g.value), 0), lambda: 0 * b)
            rest = (g.high - self._either(lambda: base, lambda: self.y.norms)) + g.low
        rest = jnp.where(b > 0, rest, 0)
        x = self.x._replace(base=where_direct(lambda: self._minima(base), zeros))
        kernel = dataclasses.replace(self, x=x, y=self.y._replace(base=base))
        return kernel, rest - inner(rest, b)[..., None]

    def _guess(self) -> Array:
        """The potential that is zero for the squared distances between the centred clouds."""
        norms = self.form.factor * (self.y.centred**2).sum(-1)
        x, y = (side._replace(points=(side.centred,)) for side in (self.x, self.y))
        nearest = functools.partial(dataclasses.replace(self, x=y, y=x)._minima, jnp.zeros_like(x.weights))
        return where_needed(norms.max() > _OUTLIER * inner(y.weights, norms), nearest, 0 * norms) - norms

    def absorbed(self, wanted: Array, f: Array, g: Array) -> tuple[Self, Array]:
        def into_bases() -> tuple[Array, Array, Array]:
            total = Potential.of(self.y.base).plus(_mean(g))
            return self.x.base + _mean(f), total.high, total.low + (g - _mean(g))

        same = self.x.base, self.y.base, g
        x, y, g = select(wanted, self._either(into_bases, lambda: same), same)
        return dataclasses.replace(self, x=self.x._replace(base=x), y=self.y._replace(base=y)), g

    def like(self, other: Self) -> Self:
        return dataclasses.replace(
            self, x=self.x._replace(base=other.x.base), y=self.y._replace(base=other.y.base)
        )

    def early_tol(self, tol: Array) -> Any:
        """Mass left in the wrong one of two distant clusters would take very many sweeps to move later."""
        return self._either(lambda: 0 * tol + 1e-5 if self.form.factor else tol, lambda: 0 * tol + EARLY_TOL)

    def precise(self) -> Self:
        x, y = (side._replace(base=jnp.zeros_like(side.base)) for side in (self.x, self.y))
        return dataclasses.replace(
            self, x=x, y=y, direct=None if self.direct is None else 0 * self.direct + 1
        )

    def quick(self, tol: Array) -> Self:
        if self.form.backend == "pallas":
            return dataclasses.replace(self, fused=True)
        if not skipping.pays(self):
            return self
        rows, columns = (skipping.tree_order(side.centred, side.weights > 0) for side in (self.x, self.y))
        return dataclasses.replace(self, tree=skipping.Tree(rows, columns, _SKIPPED * jnp.minimum(tol, 1e-3)))

    def coarser(self) -> Coarser | None:
        if self.tree is None:
            return None
        sides = (self.x, self.tree.rows), (self.y, self.tree.columns)
        (x, pool_x, blur_x), (y, pool_y, blur_y) = (skipping.merged(*side) for side in sides)
        coarse = CloudKernel(x, y, (), self.scale, self.form)
        # Products must resolve it too.
        epsilon = jnp.maximum(
            self.form.factor * (blur_x + blur_y) / 2, 1e3 * jnp.finfo(x.base.dtype).eps * self.scale
        )
        bridge = dataclasses.replace(coarse, x=self.y, y=x)
        return Coarser(coarse.quick(self.skipped / _SKIPPED), bridge, pool_x, pool_y, epsilon, again=True)


def _mean(potentials: Array) -> Array:
    """Over the plans, if there are several. They share the offsets."""
    return potentials.reshape(-1, potentials.shape[-1]).mean(0)


def _log(sums: Array) -> Array:
    """With derivatives that never square ``sums``, which could underflow."""
    size = lax.stop_gradient(sums)
    return jnp.log(size) + jnp.log(sums * (1 / size))
