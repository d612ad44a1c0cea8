"""A certificate that a plan is nearly optimal, by weak duality.

A feasible plan's cost bounds the optimum from above, and ⟨a, f⟩ + ⟨b, g⟩ with f + g ≤ C bounds it from below.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import inner, matvec, outer_sum, safe_divide, scale_matrix, select, vecmat
from jtemporal.ot.core.potentials import Potential, finite_row_minima, reduced_cost
from jtemporal.ot.core.problem import Problem, marginals
from jtemporal.ot.entropic.sweeps import sinkhorn_update
from jtemporal.ot.proximal.residuals import Residual, marginal_residual, rounding_error


class Criterion(NamedTuple):
    """The stopping criterion for a problem of unit mass, with the statistics of C that it needs."""

    tol: Array
    lowest: Array  # min C
    scale: Array  # the median of C − min C
    f: Array  # the row minima of C
    g: Array  # the column minima of C − f
    lower_bound: Array  # ⟨a, f⟩ + ⟨b, g⟩ − min C, a lower bound on the optimal ``cost_above_min``

    @staticmethod
    def of(problem: Problem, f: Array, g: Array, tol: Array, loops: bool = True) -> "Criterion":
        lowest = finite_row_minima(jnp.where(problem.a > 0, f, jnp.inf))
        lower_bound = inner(problem.a, f - lowest[..., None]) + inner(problem.b, g)
        scale = cost_scale(*lax.stop_gradient((problem, lowest)), loops)
        return Criterion(tol, lowest, scale, f, g, lower_bound)

    def cost_above_min(self, problem: Problem, plan: Array) -> Array:
        """⟨plan, C − min C⟩."""
        return jnp.where(plan > 0, plan * (problem.cost - self.lowest[..., None, None]), 0).sum((-2, -1))

    def allowed_gap(self, cost_above_min: Array) -> Array:
        """The duality gap to stop at: tol × min(cost above min C, scale), plus the cost's rounding."""
        return (
            self.tol * jnp.minimum(cost_above_min, self.scale)
            + rounding_error(cost_above_min) * cost_above_min
        )


class Rounding(NamedTuple):
    """What rounding a plan onto its marginals needs: its residual, and the cost that rounding may add."""

    residual: Residual
    allowed_gap: Array


class Certificate(NamedTuple):
    plan: Array
    f: Array  # f + g ≤ C
    g: Array
    error: Array  # the marginal error that is left
    proved: Array

    @staticmethod
    def empty(problem: Problem) -> "Certificate":
        zero = jnp.zeros_like(problem.regularisation)
        plan, f, g = (jnp.zeros_like(x) for x in (problem.cost, problem.a, problem.b))
        return Certificate(plan, f, g, zero, zero > 0)


def cost_scale(problem: Problem, lowest: Array, loops: bool = True) -> Array:
    """The median of C − min C over allowed pairs, rounded down by less than a quarter.

    If the median is zero, it is the smallest positive value instead, or 1 if all costs are equal.
    A sort would take longer than the solve, so the median is found by bisection on the float's leading bits.
    Without ``loops``, which a GPU runs from the host, it tries five bits at once.
    """
    above_min = jnp.where(problem.allowed, problem.cost - lowest[..., None, None], -1).astype(jnp.float32)

    def count_from(threshold: Array) -> Array:
        return (above_min >= threshold[..., None, None]).astype(jnp.float32).sum((-2, -1))

    def try_bit(step: int, bits: Array) -> Array:
        trial = (bits | (1 << (30 - step))).astype(jnp.int32)
        return jnp.where(count_from(lax.bitcast_convert_type(trial, jnp.float32)) > half, trial, bits)

    def try_five_bits(last_bit: int, bits: Array) -> Array:
        trials = bits | lax.expand_dims(jnp.arange(32, dtype=jnp.int32) << last_bit, range(1, bits.ndim + 1))
        return jnp.where(count_from(lax.bitcast_convert_type(trials, jnp.float32)) > half, trials, 0).max(0)

    half, bits = count_from(jnp.zeros_like(lowest, jnp.float32)) / 2, jnp.zeros_like(lowest, jnp.int32)
    bits = lax.fori_loop(0, 10, try_bit, bits) if loops else try_five_bits(21, try_five_bits(26, bits))
    median = lax.bitcast_convert_type(bits, jnp.float32)

    def or_smallest() -> Array:
        smallest = jnp.where(above_min > 0, above_min, jnp.inf).min((-2, -1))
        return jnp.where(median > 0, median, jnp.where(smallest < jnp.inf, smallest, 1))

    scale = lax.cond((median > 0).all(), lambda: median, or_smallest) if loops else or_smallest()
    return scale.astype(lowest.dtype)


def certify(
    problem: Problem, criterion: Criterion, plan: Array, f: Potential, g: Potential, rounding: Rounding | None
) -> Certificate:
    """Rounds a plan of unit mass onto its marginals, makes the potentials feasible, and checks the gap.

    If ``rounding`` is None, the plan is checked as it is.
    """
    f, g, slack = _c_transforms(problem, f, g)
    if rounding is not None:
        plan = _rounded_onto_marginals(problem, plan, slack, rounding)
    residual, cost_above_min = marginal_residual(problem, plan), criterion.cost_above_min(problem, plan)

    # The gap is ⟨T, C − f − g⟩, plus what the remaining marginal error can change: residual × potentials.
    residual_term = inner(residual.rows, _deviation(f, problem.a)) + inner(
        residual.columns, _deviation(g, problem.b)
    )
    gap = (plan * slack).sum((-2, -1)) + jnp.abs(residual_term)
    # C's minima are feasible potentials too. For nearly identical clouds they are the better ones, because
    # they have no error from the iteration.
    minima_gap = jnp.abs(cost_above_min - criterion.lower_bound)
    best_f, best_g, gap = select(
        minima_gap < gap, (criterion.f, criterion.g, minima_gap), (f.value, g.value, gap)
    )
    # An infeasible plan can cost less than the optimum, so only a marginal error at rounding level is
    # accepted.
    feasible = residual.error <= jnp.minimum(criterion.tol, rounding_error(gap))
    return Certificate(
        plan, best_f, best_g, residual.error, feasible & (gap <= criterion.allowed_gap(cost_above_min))
    )


def _deviation(potential: Potential, weights: Array) -> Array:
    """The potential minus its weighted mean."""
    return (potential.high - inner(weights, potential.high)[..., None]) + potential.low


def _c_transforms(problem: Problem, f: Potential, g: Potential) -> tuple[Potential, Potential, Array]:
    """Two c-transforms, which make f + g ≤ C, and a finite upper bound on the slack C − f − g."""
    reduced = reduced_cost(problem, f, g)
    row_minima = finite_row_minima(reduced)
    column_minima = (reduced - row_minima[..., None]).min(-2)
    column_minima = jnp.where(jnp.isfinite(column_minima), column_minima, 0)
    slack = (reduced - row_minima[..., None]) - column_minima[..., None, :]
    slack = jnp.minimum(slack + rounding_error(slack) * jnp.abs(reduced), jnp.finfo(slack.dtype).max)
    return f._replace(low=f.low + row_minima), g._replace(low=g.low + column_minima), slack


def _rounded_onto_marginals(problem: Problem, plan: Array, slack: Array, rounding: Rounding) -> Array:
    """Rounds a plan onto its marginals, after Algorithm 2 of Altschuler, Weed and Rigollet 2017.

    It scales down the rows and columns that have too much mass, and then adds the mass that is missing. They
    add a rank-one matrix, which pays the typical cost, and that may be far above the optimum. Here the added
    mass is weighted by exp(−rate × slack), so that it stays on the pairs that the allowed gap can pay for.
    """
    residual = rounding.residual

    def surplus(weights: Array, missing: Array) -> Array:
        return safe_divide(jnp.maximum(-missing, 0), weights - missing)

    # A little mass is removed from every row, so that a point that lacks mass always finds a partner.
    share = 0.05 * residual.error[..., None]
    cut = outer_sum(surplus(problem.a, residual.rows) + share, surplus(problem.b, residual.columns))
    removed = plan * jnp.minimum(cut, 1)
    rows, columns = marginals(removed)
    rate = residual.error / (2 * rounding.allowed_gap + 1e-37)
    kernel = jnp.exp(-slack * (rate[..., None, None] + 1e-36))
    needed = residual.error > rounding_error(plan)
    added = _sinkhorn_scaled(
        kernel, jnp.maximum(residual.rows + rows, 0), jnp.maximum(residual.columns + columns, 0), needed
    )
    return select(needed, plan + (added - removed), plan)


class _Sweep(NamedTuple):
    iterations: int
    u: Array
    v: Array
    kernel_v: Array


def _sinkhorn_scaled(kernel: Array, a: Array, b: Array, needed: Array) -> Array:
    """``kernel``, scaled towards the marginals a and b by at most 30 plain sweeps."""

    def sweep(state: _Sweep) -> _Sweep:
        u = sinkhorn_update(a, state.kernel_v)
        v = sinkhorn_update(b, vecmat(u, kernel))
        return _Sweep(state.iterations + 1, u, v, matvec(kernel, v))

    def unfinished(state: _Sweep) -> Array:
        count, error = state.iterations, jnp.abs(state.u * state.kernel_v - a).sum(-1)
        return (count < 1) | (count < 30) & (needed & (error > rounding_error(a) / 4)).any()

    end = lax.while_loop(unfinished, sweep, _Sweep(0, a, b, jnp.ones_like(a)))
    return jnp.nan_to_num(scale_matrix(end.u, kernel, end.v), posinf=0)
