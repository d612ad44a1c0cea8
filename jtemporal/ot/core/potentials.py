"""Dual potentials in twice the working precision (double-float arithmetic).

The kernel needs C − f − g to within a fraction of ε. Plain float32 cannot give that once ε is below about
1e-6 of the costs, or of a constant added to them. So each potential is kept as two floats, ``high`` +
``low``.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jtemporal.ot.core.linalg import outer_sum, safe_divide, scale_matrix
from jtemporal.ot.core.problem import Problem


class Potential(NamedTuple):
    high: Array
    low: Array

    @staticmethod
    def of(value: Array) -> "Potential":
        return Potential(value, jnp.zeros_like(value))

    @property
    def value(self) -> Array:
        return self.high + self.low

    def plus(self, step: Array) -> "Potential":
        high, error = _two_sum(self.high, step)
        return Potential(*_two_sum(high, error + self.low))


class PlanFactors(NamedTuple):
    """The plan diag(u) exp((f + row_offset + g − C) / ε) diag(v), with no matrix stored."""

    f: Potential
    g: Potential
    row_offset: Array
    epsilon: Array
    u: Array
    v: Array

    def plan(self, cost: Array, mass: Array) -> Array:
        problem = Problem(cost, self.u, self.v, self.epsilon)
        kernel = gibbs_kernel(problem, self.f, self.g, self.row_offset, self.epsilon)
        return mass[..., None, None] * scale_matrix(self.u, kernel, self.v)


def reduced_cost(problem: Problem, f: Potential, g: Potential) -> Array:
    """C − f − g, with a small relative error even where the terms cancel; infinite on padding."""
    total, rest = _outer_sum(problem, f, g)
    return jnp.where(jnp.isnan(total), jnp.inf, (problem.cost - total) - rest)


def gibbs_kernel(problem: Problem, f: Potential, g: Potential, row_offset: Array, epsilon: Array) -> Array:
    """exp((f + row_offset + g − C) / ε); zero on padding."""
    # This does not reuse ``reduced_cost``: XLA's older CPU emitter would not vectorise the in-place loop.
    total, rest = _outer_sum(problem, f, g)
    exponent = (row_offset[..., :, None] + ((total - problem.cost) + rest)) * (1 / epsilon)[..., None, None]
    return jnp.where(jnp.isnan(total), 0, jnp.exp(exponent))


def _outer_sum(problem: Problem, f: Potential, g: Potential) -> tuple[Array, Array]:
    """f + g in two floats, the first of which is NaN on padding."""
    # Padding is marked by NaN in the vectors. XLA would hoist a mask out of the loop, and store it as a
    # matrix.
    f_high, g_high = jnp.where(problem.a > 0, f.high, jnp.nan), jnp.where(problem.b > 0, g.high, jnp.nan)
    total, error = _two_sum(f_high[..., :, None], g_high[..., None, :])
    return total, error + outer_sum(f.low, g.low)


def mean_reduced_cost(problem: Problem, f: Array, g: Array, target: Array) -> Array:
    """The mean of C − f − g under a⊗b, which sets the initial ε.

    Huge entries are capped, because potentials of their size would leave no digits for the other costs.
    """
    reduced = problem.cost - f[..., :, None] - g[..., None, :]
    pairs = problem.a[..., :, None] * problem.b[..., None, :]
    counted = (pairs > 0) & (reduced > 0) & (reduced < jnp.inf)
    harmonic_mean = safe_divide(jnp.ones_like(target), jnp.where(counted, pairs / reduced, 0).sum((-2, -1)))
    cap = jnp.maximum(1e11 * target, 1e4 * harmonic_mean)[..., None, None]
    return jnp.where(counted, pairs * jnp.minimum(reduced, cap), 0).sum((-2, -1))


def finite_row_minima(matrix: Array) -> Array:
    """The minima along the last axis, with 0 in place of any that is not finite."""
    minima = matrix.min(-1)
    return jnp.where(jnp.isfinite(minima), minima, 0)


def _two_sum(x: Array, y: Array) -> tuple[Array, Array]:
    """Knuth's error-free addition: the rounded sum, and exactly what rounding lost."""
    total = x + y
    y_part = total - x
    return total, (x - (total - y_part)) + (y - y_part)
