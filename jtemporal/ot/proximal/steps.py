"""IPOT with adaptive step sizes.

Exact proximal steps β₁, β₂, … end at the entropic optimum with 1/ε = Σ 1/βₜ. So choosing the steps is
choosing a sequence of ε. Each stage solves for one ε, by Sinkhorn's sweeps and then, if those are too slow,
by Newton's method. ε falls until the duality gap certifies the plan.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import inner, matvec, safe_divide, scale_matrix, select
from jtemporal.ot.core.potentials import Potential, finite_row_minima, reduced_cost
from jtemporal.ot.core.problem import Problem
from jtemporal.ot.core.results import recorded
from jtemporal.ot.entropic import sweeps
from jtemporal.ot.proximal import newton
from jtemporal.ot.proximal.certificate import Certificate, Criterion, Rounding, certify
from jtemporal.ot.proximal.residuals import rounding_error

_INITIAL_EPSILON = 0.03  # as a fraction of the typical cost
_COOLING = 5.0  # the largest factor by which ε falls between stages
_CERTIFY_BELOW = 5.0  # a certificate is tried once ε is at most this multiple of the allowed gap
_MAX_NEWTON_STEPS = 12  # the most in one stage
_SWEEPS_PER_NEWTON_STEP = 20  # what a step counts as, against max_iters


class _State(NamedTuple):
    """Where the next stage begins. Its kernel is exp((f + g − C) / ε), up to a scaling of the rows."""

    f: Potential
    g: Potential
    epsilon: Array
    previous_epsilon: Array  # the last ε that was solved; zero if ε has risen since
    g_change: Array  # in g since that stage
    slope: Array  # dg/dε, estimated from the last two solved stages
    momentum: Array
    allowed_gap: Array  # as computed from the last solved stage's plan
    near_bound: Array  # whether that plan's cost was close to the lower bound from C's minima
    tol_factor: Array  # multiplies the marginal tolerance; it shrinks after each failure
    cooling: Array  # the largest factor by which ε may fall next
    warming: Array  # the factor by which ε rises if this stage is not solved
    iterations: Array
    certificate: Certificate
    history: Array | None

    @property
    def certifiable(self) -> Array:
        return self.near_bound | (self.epsilon <= _CERTIFY_BELOW * self.allowed_gap)


class _Stage(NamedTuple):
    scaled: newton.Scaled
    row_step: Array  # what f gains from this stage
    column_step: Array  # what g gains
    solved: Array
    momentum: Array
    iterations: Array
    history: Array | None


def adaptive_steps(
    problem: Problem,
    criterion: Criterion,
    min_beta: Array,
    limit: Array,
    init: Any = None,
    history: Any = None,
) -> tuple[Certificate, Array, Any]:
    """The last certificate that was tried, the sweeps spent and their errors, for problems of unit mass.

    No stage raises 1/ε by more than 1/``min_beta``. A problem whose ``limit`` is zero is skipped.
    """

    def unfinished(state: _State) -> Array:
        return ~state.certificate.proved & (state.iterations < limit)

    def advance(state: _State) -> _State:
        return _advance(problem, criterion, min_beta, state, jnp.where(unfinished(state), limit, 0))

    last = lax.while_loop(
        lambda state: unfinished(state).any(), advance, _start(problem, criterion, init, history)
    )
    return last.certificate, last.iterations, last.history


def _start(problem: Problem, criterion: Criterion, init: Any, history: Any) -> _State:
    # If most costs are huge, so is their median, and potentials of that size would leave no digits for the
    # other costs. The harmonic mean follows the small costs, and caps it.
    above = problem.cost - criterion.f[..., None]
    inverses = jnp.where(problem.unpadded & (above > 0), 1 / above, 0)
    harmonic_mean = 1 / inner(problem.a, matvec(inverses, problem.b))
    typical = jnp.minimum(criterion.scale, 1e6 * harmonic_mean)
    zero, zero_g = jnp.zeros_like(typical), jnp.zeros_like(criterion.g)
    # From good potentials the first stages can be left out. From bad ones, ε rises until a stage is solved.
    share = (
        _INITIAL_EPSILON if init is None else jnp.minimum(_CERTIFY_BELOW * criterion.tol, _INITIAL_EPSILON)
    )
    return _State(
        f=Potential.of(criterion.f),
        g=Potential.of(criterion.g if init is None else init),
        epsilon=_in_range(share * typical, criterion),
        previous_epsilon=zero,
        g_change=zero_g,
        slope=zero_g,
        momentum=zero + 0.25,
        allowed_gap=criterion.tol * typical,
        near_bound=zero > 0,
        tol_factor=zero + 1,
        cooling=zero + _COOLING,
        warming=zero + 1,
        iterations=zero.astype(jnp.int32),
        certificate=Certificate.empty(problem),
        history=history,
    )


def _advance(problem: Problem, criterion: Criterion, min_beta: Array, state: _State, limit: Array) -> _State:
    """Solves one stage, tries a certificate if it is likely to succeed, and chooses the next ε."""
    stage = _solve_stage(problem, state, _marginal_tolerance(criterion, state), limit)
    epsilon, solved, plan = state.epsilon, stage.solved, stage.scaled.plan
    cost_above_min = criterion.cost_above_min(problem, plan)
    allowed_gap = jnp.where(solved, criterion.allowed_gap(cost_above_min), state.allowed_gap)

    # A finite difference between the last two solved stages, damped because they were solved only roughly.
    g_change, epsilon_drop = state.g_change + stage.column_step, state.previous_epsilon - epsilon
    slope = select(
        solved & (epsilon_drop > 0),
        -0.9 * g_change / jnp.maximum(epsilon_drop, 0.4 * epsilon)[..., None],
        state.slope,
    )

    attempted = (state.iterations < limit) & ((solved & state.certifiable) | (stage.iterations >= limit))

    def attempt() -> Certificate:
        # Potentials extrapolated to ε = 0 bound the optimum far better than those at ε.
        g = state.g._replace(low=state.g.low + stage.column_step - epsilon[..., None] * slope)
        certificate = certify(
            problem, criterion, plan, state.f, g, Rounding(stage.scaled.residual, allowed_gap)
        )
        return select(attempted, certificate, state.certificate)

    # An unsolved stage is repeated: once at the same ε, and then at larger ones, where mass moves more
    # easily.
    cooled = jnp.maximum(_cooled(state, allowed_gap), epsilon * (min_beta / (min_beta + epsilon)))
    next_epsilon = _in_range(jnp.where(solved, cooled, epsilon * state.warming), criterion)
    warmed = next_epsilon > epsilon
    predicted = jnp.minimum(next_epsilon - epsilon, 3 * epsilon)[..., None] * slope
    return _State(
        f=state.f.plus(stage.row_step),
        g=state.g.plus(stage.column_step + predicted),
        epsilon=next_epsilon,
        previous_epsilon=jnp.where(solved, epsilon, jnp.where(warmed, 0, state.previous_epsilon)),
        g_change=jnp.where(solved[..., None], 0, g_change) + predicted,
        slope=jnp.where(solved[..., None], slope, 0.5 * slope),  # a bad slope may be why the stage failed
        momentum=jnp.minimum(1 - 0.7 * (1 - stage.momentum), 0.8),
        allowed_gap=allowed_gap,
        near_bound=solved & (cost_above_min - criterion.lower_bound <= 0.3 * allowed_gap),
        tol_factor=state.tol_factor * jnp.where(solved & ~state.certifiable, 1, 0.3),
        cooling=jnp.where(warmed, 2, jnp.minimum(1.1 * state.cooling, _COOLING)),
        warming=jnp.where(solved, 1, jnp.minimum(4 * state.warming, 1e4)),
        iterations=stage.iterations,
        certificate=lax.cond(attempted.any(), attempt, lambda: state.certificate),
        history=stage.history,
    )


def _marginal_tolerance(criterion: Criterion, state: _State) -> Array:
    """The marginal error that a stage may leave.

    Rounding the final plan moves that much mass at up to the typical cost, which must fit into the allowed
    gap. Earlier stages may leave no more, because a smaller ε could not move the misplaced mass far.
    """
    early = jnp.minimum(1 / criterion.scale, 0.02 / state.epsilon)
    tol = state.allowed_gap * jnp.where(state.certifiable, 1 / criterion.scale, early)
    return state.tol_factor * jnp.minimum(tol, 0.05)


def _cooled(state: _State, allowed_gap: Array) -> Array:
    """The next ε. It aims at one where most plans can be certified, and goes lower while that fails."""
    epsilon = state.epsilon
    approach = jnp.clip(0.9 * _CERTIFY_BELOW * allowed_gap, epsilon / state.cooling, epsilon / 2)
    # Once ε is far below the allowed gap, lowering it further does not help the certificate.
    return jnp.where(state.certifiable, jnp.clip(0.03 * allowed_gap, epsilon / 2, epsilon), approach)


def _in_range(epsilon: Array, criterion: Criterion) -> Array:
    """Clips ε, so that 1/ε and the potentials stay finite even if no plan is feasible and ε keeps rising."""
    limits = jnp.finfo(epsilon.dtype)
    return jnp.clip(epsilon, 1e2 * limits.tiny, jnp.maximum(1e-8 * limits.max, criterion.scale))


def _solve_stage(problem: Problem, state: _State, tol: Array, limit: Array) -> _Stage:
    a, b, epsilon = problem.a, problem.b, state.epsilon
    reduced = reduced_cost(problem, state.f, state.g)
    row_minima = finite_row_minima(reduced)
    kernel = jnp.exp((row_minima[..., None] - reduced) * (1 / epsilon)[..., None, None])

    # Sweeps get about the time of a few Newton steps, which grows with the effective number of points. In
    # float32 their error stalls near 1e-6, so they are not asked for less.
    points = 1 / jnp.maximum(jnp.maximum(inner(a, a), inner(b, b)), 1e-6)
    patience = jnp.minimum(state.iterations + 60 + (2 * points).astype(jnp.int32), limit)
    first = sweeps.Scaling(b, a, jnp.full_like(tol, jnp.inf), state.momentum, state.iterations, state.history)
    scaling = sweeps.scale_kernel(kernel, a, b, first, jnp.maximum(tol, 16 * rounding_error(tol)), patience)
    plan = scale_matrix(sweeps.sinkhorn_update(a, scaling.kernel_v), kernel, scaling.v)

    # A certificate needs the precise residual, which ``refine`` measures even if it takes no step.
    swept = scaling.error <= tol
    wanted = (state.iterations < limit) & (~swept | state.certifiable | (scaling.iterations >= limit))
    steps = jnp.minimum((limit - scaling.iterations) // _SWEEPS_PER_NEWTON_STEP, _MAX_NEWTON_STEPS)
    scaled = newton.refine(problem, plan, tol, steps, wanted)

    ratio, iterations = safe_divide(scaling.v, b), scaling.iterations + _SWEEPS_PER_NEWTON_STEP * scaled.steps
    return _Stage(
        scaled=scaled,
        row_step=row_minima,
        column_step=epsilon[..., None] * (jnp.log(jnp.where(ratio > 0, ratio, 1)) + scaled.log_v),
        solved=swept | (scaled.residual.error <= jnp.maximum(tol, rounding_error(tol))),
        momentum=scaling.momentum,
        iterations=iterations,
        history=recorded(scaling.history, scaling.iterations, iterations, scaled.residual.error),
    )
