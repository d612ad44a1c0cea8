"""What a plan of mass 1 must do, or pay, on one of its sides.

The methods take a side's soft minima s = −ε log(K v), or its potential g, each less the kernel's ``offset``.

- ``update``: the logarithm of the best marginal p, which minimises ⟨p, s⟩ + ε KL(p | ``reference``) +
  penalty.
- ``constraint``: the same for the sweeps on a stored kernel, which has absorbed a ``potential``.
- ``tilt``: the same in a form that needs no other row's s, for a geometry that sweeps in one pass.
- ``value``: that minimum.
- ``conjugate``: the minimum of ⟨p, g⟩ + penalty, which is the side's term in the dual.
- ``residual``: zero if these ``sums`` are that minimiser, for a side that is ``held`` near its optimum.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff.semidual import differentiated_as
from jtemporal.ot.core.linalg import inner, safe_divide, vecmat
from jtemporal.ot.core.logarithms import LOG_ZERO, masked_log, safe_log
from jtemporal.ot.core.potentials import Potential, finite_row_minima
from jtemporal.ot.entropic.constraints import KLPenalty, UpperBound
from jtemporal.ot.geometry.base import Tilt


class Fixed(NamedTuple):
    """The marginal is ``weights``. Its offsets only add a constant to the dual, which is left out here."""

    weights: Array

    @property
    def reference(self) -> Array:
        return self.weights

    def update(self, s: Array, offset: Any, epsilon: Array) -> Array:
        return masked_log(self.weights)

    def tilt(self, offset: Any, epsilon: Array) -> Tilt:
        return Tilt(self.weights, jnp.zeros_like(self.weights), 0)

    def value(self, s: Array, offset: Any, epsilon: Array) -> Array:
        return inner(self.weights, s)

    def conjugate(self, g: Array, offset: Any) -> Array:
        return inner(self.weights, g)

    def residual(self, g: Array, offset: Any, sums: Array) -> Array:
        return sums - self.weights


class Penalised(NamedTuple):
    """The marginal pays ρ KL(p | ``weights``). An infinite ρ fixes it."""

    weights: Array
    rho: Array

    @property
    def reference(self) -> Array:
        return self.weights

    @property
    def exact(self) -> Array:
        return jnp.isinf(self.rho)

    def constraint(self, potential: Potential, epsilon: Array) -> KLPenalty:
        return KLPenalty.of(self.weights, potential, epsilon, self.rho)

    def update(self, s: Array, offset: Any, epsilon: Array) -> Array:
        return self.constraint(_total(s, offset), epsilon).log_scaling(0 * s)

    def tilt(self, offset: Any, epsilon: Array) -> Tilt:
        _, above_lowest, softness = self.constraint(_total(0 * self.weights, offset), epsilon)
        return Tilt(self.weights, -softness * above_lowest, softness)

    def value(self, s: Array, offset: Any, epsilon: Array) -> Array:
        return soft_minimum(s + offset, self.weights, self.rho + epsilon)

    def conjugate(self, g: Array, offset: Any) -> Array:
        return soft_minimum(g + offset, self.weights, self.rho)

    def residual(self, g: Array, offset: Any, sums: Array) -> Array:
        best = jax.nn.softmax(masked_log(self.weights) - (g + offset) / self.rho)
        return sums - jnp.where(self.weights > 0, best, 0)


class Bounded(NamedTuple):
    """The marginal is at most ``capacity`` × ``weights``. Points below that share the top potential."""

    weights: Array
    capacity: Array
    free: Any = None  # at the optimum, each point's share of the mass of those that are below their caps
    empty: Any = None  # 1 for those that get no mass. They may be outliers, whose potentials have no digits

    @property
    def reference(self) -> Array:
        return jnp.sign(lax.stop_gradient(self.weights))

    @property
    def exact(self) -> Array:
        return jnp.zeros_like(self.capacity, bool)

    def constraint(self, potential: Potential, epsilon: Array) -> UpperBound:
        return UpperBound.of(self.weights, potential, epsilon, self.capacity)

    def update(self, s: Array, offset: Any, epsilon: Array) -> Array:
        log_p = self.constraint(_total(s, offset), epsilon).log_scaling(0 * s)
        return jnp.where(self.weights > 0, log_p, LOG_ZERO)

    def best(self, s: Array, offset: Any, epsilon: Array) -> Array:
        """The potential for ``update``, offset included. An outlier's huge offset does not enter its own."""
        bound = self.constraint(_total(s, offset), epsilon)
        capped = safe_log(self.capacity * self.weights) + bound.offset
        return bound.origin + epsilon * jnp.minimum(capped, bound.level(0 * s))

    def total(self, g: Array, offset: Any) -> Array:
        """g + offset, with one value for the free points once they are known."""
        if self.free is None:
            return g + offset
        total = jnp.where(
            self.empty > 0, self.level(jnp.where(self.empty > 0, -jnp.inf, g + offset)), g + offset
        )
        return jnp.where(self.free > 0, inner(self.free, total), total)

    def value(self, s: Array, offset: Any, epsilon: Array) -> Array:
        return self.conjugate(self.best(s, offset, epsilon), 0)

    def conjugate(self, g: Array, offset: Any) -> Array:
        level = self.level(total := self.total(g, offset))
        return level - self.capacity * inner(self.weights, level - total)

    def level(self, potential: Array) -> Array:
        return -finite_row_minima(jnp.where(self.weights > 0, -potential, jnp.inf))

    def residual(self, g: Array, offset: Any, sums: Array) -> Array:
        excess = jnp.where(self.free > 0, 0, sums - self.capacity * self.weights)
        return excess - self.free * excess.sum()

    def held(self, g: Array, offset: Any, sums: Array, epsilon: Array) -> "Bounded":
        """With the points that are below their caps at this optimum."""
        room = 1 - safe_divide(sums, self.capacity * self.weights)
        empty = ((sums <= 1e-20) & (room > 0.5)).astype(g.dtype)
        total = self._replace(free=0 * g, empty=empty).total(g, offset)
        below = (self.weights > 0) & (room >= (self.level(total) - total) / epsilon)
        free = lax.stop_gradient(jnp.where(below, sums + 1e-30, 0))
        return self._replace(free=safe_divide(free, free.sum()), empty=empty)

    def tied(self, g: Array, offset: Any) -> Array:
        """``g``, with derivatives in which the free points' potentials move together."""
        return differentiated_as(self.total(g, offset) - offset, g)


class Barycentric(NamedTuple):
    """The rows of k plans share one marginal, which is free. Only the signs of ``weights`` count."""

    weights: Array
    shares: Array  # of the k plans in the objective
    bias: Any = None  # a cost for each row, which debiases the barycenter

    def _logits(self, s: Array, offset: Any, epsilon: Array) -> Array:
        offset = offset if self.bias is None else offset + self.bias
        return jnp.where(self.weights > 0, -(vecmat(self.shares, s) + offset) / epsilon, LOG_ZERO)

    def update(self, s: Array, offset: Any, epsilon: Array) -> Array:
        log_p = jax.nn.log_softmax(self._logits(s, offset, epsilon))
        return jnp.where(self.weights > 0, log_p, LOG_ZERO)

    def value(self, s: Array, offset: Any, epsilon: Array) -> Array:
        return jnp.where(self.weights.any(), -epsilon * jax.nn.logsumexp(self._logits(s, offset, epsilon)), 0)


Marginal = Fixed | Penalised | Bounded


def _total(reduced: Array, offset: Any) -> Potential:
    return Potential.of(reduced).plus(jnp.zeros_like(reduced) + offset)


def finite(rho: Array) -> Array:
    """ρ, or 1 in place of infinity, which would put NaN into derivatives even where it is not selected."""
    return jnp.where(jnp.isinf(rho), 1, rho)


def kl_conjugate(potential: Array, rho: Array) -> Array:
    """ρ (1 − exp(−potential / ρ)), the penalty's term in the dual. For an infinite ρ it is the potential."""
    return jnp.where(jnp.isinf(rho), potential, -finite(rho) * jnp.expm1(-potential / rho))


def soft_minimum(values: Array, weights: Array, rho: Array) -> Array:
    """−ρ log Σ w exp(−values / ρ), for weights of mass 1. It is precise for any ρ up to infinity."""
    least = lax.stop_gradient(finite_row_minima(jnp.where(weights > 0, values, jnp.inf)))
    exponents = jnp.where(weights > 0, least[..., None] - values, 0) / rho[..., None]
    lost, kept = inner(weights, jnp.expm1(exponents)), inner(weights, jnp.exp(exponents))
    logs = jnp.where(lost > -0.5, jnp.log1p(jnp.maximum(lost, -0.6)), jnp.log(jnp.where(kept > 0, kept, 1)))
    return jnp.where(jnp.isinf(rho), inner(weights, values), least - finite(rho) * logs)
