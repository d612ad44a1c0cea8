"""One entropic problem of mass 1 on any geometry, as a function of its columns' potential g.

The rows always get their best marginal for g, so the dual is Cuturi and Peyré's (2018) semi-dual. A
barycenter has k plans, and its g and ``columns`` lead with k.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jtemporal.ot.core.logarithms import LOG_ZERO, masked_log
from jtemporal.ot.core.precision import accurate_inner
from jtemporal.ot.entropic.marginals import Barycentric, Bounded, Fixed, Marginal, Penalised
from jtemporal.ot.geometry.base import Coarser, Kernel


class Sweep(NamedTuple):
    """The plan for some g."""

    s: Array  # the rows' soft minima, −ε log(K v)
    log_rows: Array  # the marginals
    log_columns: Array

    @property
    def rows(self) -> Array:
        return jnp.exp(self.log_rows)

    @property
    def columns(self) -> Array:
        return jnp.exp(jnp.minimum(self.log_columns, 30))


class Transport(NamedTuple):
    """Its potentials leave out the kernel's offsets."""

    kernel: Kernel
    rows: Marginal | Barycentric
    columns: Marginal
    epsilon: Array

    @property
    def shares(self) -> Any:
        """Of the plans in the objective."""
        return self.rows.shares if isinstance(self.rows, Barycentric) else jnp.ones_like(self.epsilon)

    @property
    def real(self) -> Array:
        return self.columns.weights > 0

    def coarser(self) -> Coarser | None:
        return self.kernel.coarser()

    def tied(self, g: Array) -> Array:
        held = isinstance(self.columns, Bounded) and self.columns.free is not None
        return self.columns.tied(g, self.kernel.offsets[1]) if held else g  # type: ignore[union-attr]

    def log_v(self, g: Array) -> Array:
        return self.tied(g) / self.epsilon + masked_log(self.columns.reference)

    def log_u(self, sweep: Sweep) -> Array:
        return jnp.where(self.rows.weights > 0, sweep.log_rows + sweep.s / self.epsilon, LOG_ZERO)

    def soft_minima(self, log_sums: Array) -> Array:
        real = (self.rows.weights > 0) & self.real.any(-1, keepdims=True)
        return jnp.where(real, -self.epsilon * log_sums, 0)

    def fitted_rows(self, g: Array, log_sums: Array | None = None) -> Sweep:
        """Half a sweep, with no columns."""
        s = self.soft_minima(
            self.kernel.log_sums(self.log_v(g), self.epsilon) if log_sums is None else log_sums
        )
        return Sweep(s, self.rows.update(s, self.kernel.offsets[0], self.epsilon), g)

    def sweep(self, g: Array) -> Sweep:
        log_v, both = self.log_v(g), None
        if isinstance(self.rows, Fixed | Penalised):
            both = self.kernel.sweep(
                log_v, self.rows.tilt(self.kernel.offsets[0], self.epsilon), self.epsilon
            )
        half = self.fitted_rows(g, None if both is None else both[0])
        log_columns = log_v + self.column_log_sums(half) if both is None else both[1]
        return half._replace(log_columns=jnp.where(self.real, log_columns, LOG_ZERO))

    def column_log_sums(self, half: Sweep) -> Array:
        """log(Kᵀ u)."""
        return self.kernel.T.log_sums(self.log_u(half), self.epsilon)

    def fitted_columns(self, log_sums: Array, offset: Any) -> Array:
        """The logarithm of the columns' best marginal, given log(Kᵀ u)."""
        return self.columns.update(jnp.where(self.real, -self.epsilon * log_sums, 0), offset, self.epsilon)

    def best_g(self, log_sums: Array, offset: Any) -> Array:
        """The best potential, given log(Kᵀ u)."""
        log_v = self.fitted_columns(log_sums, offset) - log_sums
        return jnp.where(self.real, self.epsilon * (log_v - masked_log(self.columns.reference)), 0)

    def step(self, g: Array, sweep: Sweep) -> tuple[Array, Array]:
        """What Sinkhorn's update adds to g / ε, and the marginal that the columns then have."""
        log_best = self.fitted_columns(sweep.log_columns - self.log_v(g), self.kernel.offsets[1])
        return jnp.where(self.real, log_best - sweep.log_columns, 0), jnp.where(
            self.real, jnp.exp(log_best), 0
        )

    def dual_terms(self, g: Array, s: Array) -> tuple[Array, Array]:
        """The rows' and the columns'. They lack the offsets of a fixed side."""
        p, q = self.kernel.offsets
        terms = self.rows.value(s, p, self.epsilon), self.columns.conjugate(self.tied(g), q)
        return terms[0], (self.shares * terms[1]).sum()

    def dual(self, g: Array, s: Array | None = None) -> Array:
        weights, offsets = [], []
        for marginal, offset in zip((self.rows, self.columns), self.kernel.offsets, strict=True):
            if isinstance(marginal, Fixed) and jnp.ndim(offset):
                weights.append((self.shares[..., None] * marginal.weights).reshape(-1, len(offset)).sum(0))
                offsets.append(offset)
        constant = accurate_inner(jnp.concatenate(weights), jnp.concatenate(offsets)) if weights else 0
        rows, columns = self.dual_terms(g, self.fitted_rows(g).s if s is None else s)
        return rows + columns + constant

    def residual(self, g: Array, sweep: Sweep | None = None) -> Array:
        """Minus the gradient of ``dual``."""
        sums = (self.sweep(g) if sweep is None else sweep).columns
        return self.shares[..., None] * self.columns.residual(g, self.kernel.offsets[1], sums)
