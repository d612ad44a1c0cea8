"""Sinkhorn's update for a marginal that is not fixed, as in unbalanced and partial transport.

Each class gives the optimal scaling of one side, for a plan of mass 1. With the mass held at 1, no sweeps are
spent on a constant in the costs, or on a constant moved from f to g.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.logarithms import LOG_ZERO, safe_log
from jtemporal.ot.core.potentials import Potential, finite_row_minima

SMALLEST_SUM = 1e-25
LOWEST_LOG_SCALING = -60.0  # relative to the weight


class KLPenalty(NamedTuple):
    """A marginal p that is penalised by ρ KL(p | ``weights``)."""

    weights: Array
    offset: Array  # the potential that the kernel has absorbed, divided by ε
    softness: Array  # ε / (ρ + ε)

    @staticmethod
    def of(weights: Array, potential: Potential, epsilon: Array, rho: Array) -> "KLPenalty":
        """Offsets are taken from the lowest potential, since the points near it have most of the mass."""
        lowest = lax.stop_gradient(finite_row_minima(jnp.where(weights > 0, potential.high, jnp.inf)))
        offset = _relative_to(lowest, potential, weights)
        return KLPenalty(weights, offset / epsilon[..., None], epsilon / (rho + epsilon))

    def log_scaling(self, log_sums: Array) -> Array:
        """The optimal log u, given log(K v)."""
        log_marginal = safe_log(self.weights) + self.softness[..., None] * (log_sums - self.offset)
        return jax.nn.log_softmax(jnp.where(self.weights > 0, log_marginal, LOG_ZERO)) - log_sums


class UpperBound(NamedTuple):
    """A marginal that may be anything up to ``capacity`` × ``weights``."""

    weights: Array
    offset: Array
    capacity: Array
    origin: Array  # of the offsets

    @staticmethod
    def of(weights: Array, potential: Potential, epsilon: Array, capacity: Array) -> "UpperBound":
        """Offsets are taken from the point whose cap completes the mass: precision matters only near it."""
        keys, caps = lax.stop_gradient(
            (jnp.where(weights > 0, potential.high, jnp.inf), weights * capacity[..., None])
        )
        keys, caps = lax.sort((keys, caps), is_stable=False)
        needed = (jnp.cumsum(caps, -1) - caps < 1 - 1e-6) & (caps > 0)
        origin = -finite_row_minima(jnp.where(needed, -keys, jnp.inf))
        offset = _relative_to(origin, potential, weights) / epsilon[..., None]
        return UpperBound(weights, offset, capacity, origin)

    def log_scaling(self, log_sums: Array) -> Array:
        """The optimal log u, given log(K v)."""
        caps = self.weights * self.capacity[..., None]
        return jnp.minimum(safe_log(caps) - log_sums, self.level(log_sums)[..., None] - self.offset)

    def level(self, log_sums: Array) -> Array:
        """The potential, divided by ε, that all points below their caps share. This is water-filling.

        As the level rises, the points reach their caps in a known order. For each k, take the level at which
        the first k caps and the other points' uncapped mass add up to 1. The answer is the highest of these.
        """
        caps = self.weights * self.capacity[..., None]
        free = jnp.where(caps > 0, log_sums - self.offset, LOG_ZERO)
        _, caps, free = lax.sort((safe_log(caps) - free, caps, free), is_stable=False)
        remaining = 1 - (jnp.cumsum(caps, -1) - caps)
        levels = safe_log(remaining) - lax.cumlogsumexp(free, free.ndim - 1, reverse=True)
        return jnp.where((remaining > 4 * jnp.finfo(caps.dtype).eps) & (caps > 0), levels, LOG_ZERO).max(-1)


def _relative_to(reference: Array, potential: Potential, weights: Array) -> Array:
    """``potential`` − ``reference``, precise even if both are large; zero on padding."""
    return jnp.where(weights > 0, (potential.high - reference[..., None]) + potential.low, 0)


def exact_scaling(constraint: KLPenalty | UpperBound, sums: Array) -> Array:
    """The optimal u given ``sums`` = K v, clipped to the range of floats; zero on padding."""
    relative = constraint.log_scaling(jnp.log(sums + SMALLEST_SUM)) - safe_log(constraint.weights)
    return constraint.weights * jnp.exp(jnp.clip(relative, LOWEST_LOG_SCALING, 70))
