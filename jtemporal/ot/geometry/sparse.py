"""A plan that is a list of its entries."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.results import with_axes
from jtemporal.ot.geometry.plans import Plan, drawn


@with_axes(rows="n", columns="m")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SparsePlan(Plan):
    """Entry k moves ``masses[..., k]`` from row ``sources[..., k]`` to column ``targets[..., k]``.

    There are n + m entries. Those with mass come first, and are distinct pairs.
    """

    sources: Array
    targets: Array
    masses: Array
    rows: Array
    columns: Array
    grid: tuple[int, ...] = dataclasses.field(default=(), metadata={"static": True})

    @property
    def T(self) -> "SparsePlan":  # type: ignore[override]
        return SparsePlan(self.targets, self.sources, self.masses, self.columns, self.rows, self.grid)

    def _times(self, values: Array) -> Array:
        masses = self.masses[:, None]
        moved = masses * jnp.where(masses > 0, values[self.targets], 0)
        return jax.ops.segment_sum(moved, self.sources, len(self.rows))

    def _row(self, index: Array) -> Array:
        return jnp.zeros_like(self.columns).at[self.targets].add((self.sources == index) * self.masses)

    def _top_k(self, k: int) -> tuple[Array, Array]:
        """A row with fewer than k entries is filled up with zero masses in column 0."""
        n = len(self.rows)
        sources = jnp.where(self.masses > 0, self.sources, n)
        sources, negated, targets = lax.sort((sources, -self.masses, self.targets), num_keys=2)
        rank = jnp.arange(len(sources)) - jnp.searchsorted(sources, sources)
        masses, columns = (
            jnp.zeros((n, k), x.dtype).at[sources, rank].set(x, mode="drop") for x in (-negated, targets)
        )
        return masses, columns

    def _sample(self, uniform: Array) -> tuple[Array, Array]:
        entries = drawn(self.masses, uniform[0])
        return self.sources[entries], self.targets[entries]
