"""Unbalanced transport with a strength ρ for each point.

The plan is still solved at mass 1, and g only up to a constant λ. With one ρ for a side, λ and the true mass
have closed forms. Here each sweep finds the λ at which the rows and the columns ask for the same mass.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import inner, safe_divide
from jtemporal.ot.core.logarithms import LOG_ZERO, masked_log, safe_log
from jtemporal.ot.entropic.marginals import kl_conjugate
from jtemporal.ot.entropic.transport import Sweep, Transport


class PerPoint(NamedTuple):
    """The marginal p pays Σ ρ KL(p | ``mass`` × ``weights``). An infinite ρ fixes its point's."""

    weights: Array
    rho: Array
    mass: Array

    @property
    def reference(self) -> Array:
        return self.weights

    def log_marginal(self, potential: Array, rho: Array) -> Array:
        return jnp.where(self.weights > 0, safe_log(self.mass * self.weights) - potential / rho, LOG_ZERO)


class Balance(NamedTuple):
    s: Array  # the rows' soft minima and the columns' potential, both for the true weights
    g: Array
    log_mass: Array
    log_rows: Array  # the marginals that the two sides ask for, divided by the mass
    log_columns: Array


class PerPointTransport(Transport):
    rows: Any
    columns: Any

    def coarser(self) -> None:
        """The strengths cannot be pooled as the weights are."""

    def balance(self, g: Array, s: Array) -> Balance:
        kernel, rows, columns, epsilon = self.kernel, self.rows, self.columns, self.epsilon
        real = rows.weights > 0
        s = jnp.where(real, s + kernel.offsets[0], 0)
        g = jnp.where(self.real, g + kernel.offsets[1] - epsilon * safe_log(columns.mass), 0)

        def asked(shift: Array) -> tuple[Array, Array]:
            return rows.log_marginal(s - shift, rows.rho + epsilon), columns.log_marginal(
                g + shift, columns.rho
            )

        def excess(shift: Array) -> Array:
            supply, demand = map(jax.nn.logsumexp, asked(shift))
            return jnp.where(real.any(), supply - demand, shift)

        shift = lax.custom_root(excess, 0 * epsilon, _rising_root, lambda line, y: y / line(jnp.ones_like(y)))
        log_rows, log_columns = asked(shift)
        log_mass = jnp.where(real.any(), jax.nn.logsumexp(log_rows), 0)
        return Balance(s - shift, g + shift, log_mass, log_rows - log_mass, log_columns - log_mass)

    def fitted_rows(self, g: Array, log_sums: Array | None = None) -> Sweep:
        s = self.soft_minima(self.kernel.log_sums(self.log_v(g), self.epsilon))
        return Sweep(s, self.balance(g, s).log_rows, g)

    def step(self, g: Array, sweep: Sweep) -> tuple[Array, Array]:
        gap = self.balance(g, sweep.s).log_columns - sweep.log_columns
        step = jnp.where(self.real, gap / (1 + self.epsilon / self.columns.rho), 0)
        return step, jnp.exp(sweep.log_columns + step)

    def dual_terms(self, g: Array, s: Array) -> tuple[Array, Array]:
        """Divided by the rows' mass."""
        rows, columns, epsilon, found = self.rows, self.columns, self.epsilon, self.balance(g, s)
        by_columns = safe_divide(columns.mass, rows.mass) * inner(
            columns.weights, kl_conjugate(found.g, columns.rho)
        )
        return inner(rows.weights, kl_conjugate(found.s, rows.rho + epsilon) - epsilon), by_columns

    def residual(self, g: Array, sweep: Sweep | None = None) -> Array:
        sweep = self.sweep(g) if sweep is None else sweep
        return sweep.columns - jnp.exp(self.balance(g, sweep.s).log_columns)

    def potentials(self, g: Array, sweep: Sweep) -> tuple[Array, Array, Array]:
        """Each side's best potential for the other's, and the plan's mass."""
        rows, columns, epsilon, found = self.rows, self.columns, self.epsilon, self.balance(g, sweep.s)
        moved = found.log_mass + sweep.log_columns - masked_log(columns.mass * columns.weights)
        f, g = found.s / (1 + epsilon / rows.rho), (found.g - epsilon * moved) / (1 + epsilon / columns.rho)
        return f, g, jnp.where(rows.mass > 0, jnp.exp(found.log_mass), 0)


def _rising_root(function: Callable[[Array], Array], start: Array) -> Array:
    """By Newton's method, which bisects instead when it would leave the bracket."""

    def advance(state: Any) -> Any:
        x, low, high, _, count = state
        value, slope = jax.value_and_grad(function)(x)
        low, high = jnp.where(value < 0, x, low), jnp.where(value > 0, x, high)
        newton, middle = x - value / slope, jnp.sinh((jnp.arcsinh(low) + jnp.arcsinh(high)) / 2)
        x_next = jnp.where((low <= newton) & (newton <= high), newton, middle)
        return x_next, low, high, jnp.where(x_next == x, 0, jnp.abs(value)), count + 1

    def unfinished(state: tuple[Array, ...]) -> Array:
        return (state[3] > 100 * jnp.finfo(start.dtype).eps) & (state[4] < 60)

    return lax.while_loop(unfinished, advance, (start, start - 1e30, start + 1e30, start + 1, 0 * start))[0]
