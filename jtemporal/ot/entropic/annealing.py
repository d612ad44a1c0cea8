"""ε-scaling with log-domain stabilisation (Schmitzer 2016): Sinkhorn at a falling sequence of ε.

Each stage builds the kernel exp((f + g − C) / ε) once, and sweeps on it. The next stage absorbs the scalings
into the potentials, lowers ε, and extrapolates g to the new ε.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import joint_max, safe_divide, scale_matrix, select
from jtemporal.ot.core.potentials import (
    Potential,
    finite_row_minima,
    gibbs_kernel,
    mean_reduced_cost,
    reduced_cost,
)
from jtemporal.ot.core.problem import Fault, Problem, row_and_column_minima
from jtemporal.ot.entropic.sweeps import MAX_MOMENTUM, Constraint, Scaling, scale_kernel

COOLING = 4.0  # the largest factor by which ε falls between stages
_INITIAL_EPSILON = 0.08  # the largest initial ε, as a fraction of the mean reduced cost
_MAX_SWEEPS_ON_GUESS = 200


class AnnealingState(NamedTuple):
    """The state of a batch. Its plan is diag(u) K diag(``scaling.v``), with the u that fits the rows."""

    f: Potential
    g: Potential
    row_offset: Array  # the kernel is exp((f + row_offset + g − C) / ε)
    scaling: Scaling
    epsilon: Array
    solved: Array  # whether the scaling met its tolerance at this epsilon
    g_change: Array  # in g since the previous stage was solved, not counting the current scalings
    previous_epsilon: Array  # the ε of that stage; zero if there is none
    low_magnitude: Array  # the largest low part of f and g, which limits their precision
    guessed: Array  # whether the kernel is ``initialisation.start``'s guess, and still untried
    fault: Array  # what is wrong with C, which is checked only if that guess fails


class Schedule(NamedTuple):
    """The target ε of each problem of a batch, its tolerances, and its budget of sweeps."""

    epsilon: Array
    tol: Array  # the marginal error that the last stage may keep
    early_tol: Array  # the same for the stages shortly before it
    limit: Array  # the most sweeps in all; a problem with zero is skipped
    patience: Array  # after this many sweeps, go straight to the last stage
    history: Array | None = None  # room for each sweep's error
    marginals: Any = None  # of the rows and of the columns, unless both are fixed

    def constraints(self, problem: Problem, state: AnnealingState) -> tuple[Constraint, Constraint]:
        if self.marginals is None:
            return problem.a, problem.b
        (rows, columns), f = self.marginals, state.f.plus(state.row_offset)
        return rows.constraint(f, state.epsilon), columns.constraint(state.g, state.epsilon)

    def for_stage(self, epsilon: Array, last: Array) -> tuple[Array, Array]:
        """A stage's tolerance, and its limit on sweeps."""
        # Only stages near the target ε get the loose tolerance. Mass that a much larger ε leaves misplaced
        # would take the later stages very many sweeps to move.
        loose = ~last & (epsilon < 20 * self.epsilon)
        tol = jnp.where(loose, self.early_tol, self.tol)
        reachable = jnp.maximum(tol, 16 * jnp.finfo(tol.dtype).eps)
        return jnp.where(last, tol, reachable), jnp.where(last, self.limit, self.patience)


def column_step(problem: Problem, state: AnnealingState) -> Array:
    """ε log(v / b): what g gains when it absorbs the column scalings."""
    ratio = safe_divide(state.scaling.v, problem.b)
    return state.epsilon[..., None] * jnp.log(jnp.where(ratio > 0, ratio, 1))


def extrapolation(problem: Problem, state: AnnealingState, epsilon: Array) -> Array:
    """The change in g from here to ``epsilon``, extrapolated linearly from the last two solved stages."""
    ratio = jnp.minimum(safe_divide(state.epsilon - epsilon, state.previous_epsilon - state.epsilon), 2.5)
    # The factor of 0.8 damps the step, because the stages were solved only roughly.
    return 0.8 * ratio[..., None] * (state.g_change + column_step(problem, state))


def lowest_epsilon(state: AnnealingState, target: Array) -> Array:
    """``target``, or the smallest ε that the potentials can resolve. Below it, the plan no longer changes."""
    return jnp.maximum(target, 20 * jnp.finfo(target.dtype).eps * state.low_magnitude)


def initial_epsilon(typical_cost: Array, target: Array) -> Array:
    """``target`` times a whole power of ``COOLING``, so that the last stage lands on the target."""
    stages = jnp.floor((jnp.log(_INITIAL_EPSILON * typical_cost) - jnp.log(target)) / math.log(COOLING))
    return jnp.where(stages >= 1, jnp.exp(jnp.log(target) + stages * math.log(COOLING)), target)


def initial_momentum(problem: Problem) -> float:
    """The over-relaxation to start with. Large problems converge faster, and need less of it."""
    return min(0.25, 3 / min(problem.cost.shape[-2:]) ** 0.5)


def plan_in_place(kernel: Array, u: Array, scaling: Scaling) -> Array:
    """diag(u) K diag(v), written over K's buffer.

    A loop of one iteration forces that. Without it, XLA may compute and store the plan twice. The loop waits
    for K v, or XLA would copy K for that product.
    """
    once = (~(scaling.kernel_v < 0)).any().astype(jnp.int32)
    return lax.fori_loop(0, once, lambda _, kernel: scale_matrix(u, kernel, scaling.v), kernel)


class _Carry(NamedTuple):
    state: AnnealingState
    kernel: Array
    active: Array  # the problems that are not finished


def anneal(
    problem: Problem, state: AnnealingState, kernel: Array, schedule: Schedule
) -> tuple[AnnealingState, Array]:
    """Runs stages on problems of unit mass, until the last is solved or the sweeps are spent."""

    def unfinished(state: AnnealingState) -> Array:
        converged = state.solved & (state.epsilon <= lowest_epsilon(state, schedule.epsilon))
        return ~converged & (state.scaling.iterations < schedule.limit)

    def stage(carry: _Carry) -> _Carry:
        state, kernel, active = carry

        def rebuild(_: int, last: tuple[AnnealingState, Array]) -> tuple[AnnealingState, Array]:
            last_state, _kernel = last
            return _next_stage(problem, last_state, schedule, active)

        floor = lowest_epsilon(state, schedule.epsilon)
        # A guessed kernel is tried as it is. The condition is written as a loop of 0 or 1 iterations, because
        # ``lax.cond`` would copy the kernel.
        rebuilds = (~state.guessed.any()).astype(jnp.int32)
        state, kernel = lax.fori_loop(0, rebuilds, rebuild, (state, kernel))
        tol, limit = schedule.for_stage(state.epsilon, state.epsilon <= floor)
        sweeps = jnp.where(state.guessed, jnp.minimum(limit, _MAX_SWEEPS_ON_GUESS), limit)
        constraints = schedule.constraints(problem, state)
        scaling = scale_kernel(kernel, *constraints, state.scaling, tol, jnp.where(active, sweeps, 0))

        sums = scaling.kernel_v
        in_range = ~state.guessed | ((problem.a == 0) | ((sums > 1e-12) & (sums < 1e20))).all(-1)
        solved = jnp.where(active, in_range & (scaling.error <= tol), state.solved)
        guess_unsolved = state.guessed & active & ~solved
        state = state._replace(scaling=scaling, solved=solved, guessed=jnp.zeros_like(solved))

        def restart() -> AnnealingState:
            cut_short = in_range & jnp.isfinite(scaling.error) & (scaling.iterations >= limit)
            return _restarted(problem, state, schedule, guess_unsolved & ~cut_short)

        state = lax.cond(guess_unsolved.any(), restart, lambda: state)
        return _Carry(state, kernel, unfinished(state))

    end = lax.while_loop(lambda carry: carry.active.any(), stage, _Carry(state, kernel, unfinished(state)))
    return end.state, end.kernel


def _next_stage(
    problem: Problem, state: AnnealingState, schedule: Schedule, active: Array
) -> tuple[AnnealingState, Array]:
    """Absorbs the scalings, lowers ε if they were solved, and builds the kernel."""
    floor = lowest_epsilon(state, schedule.epsilon)
    out_of_patience = state.scaling.iterations >= schedule.patience
    cooled = state.epsilon / COOLING
    cooled = jnp.where(out_of_patience | (cooled < floor * 1.001), jnp.minimum(floor, state.epsilon), cooled)
    epsilon = jnp.where(active & (state.solved | out_of_patience), cooled, state.epsilon)
    cooling = epsilon < state.epsilon

    absorbed = jnp.where(active[..., None], column_step(problem, state), 0)
    predicted = extrapolation(problem, state, epsilon)
    g = state.g.plus(absorbed + predicted)
    f = state.f.plus(jnp.where(active[..., None], state.row_offset, 0))
    # For a finished problem this rebuilds the same kernel, bit for bit. That is cheaper than keeping the old
    # kernel beside the new one.
    row_offset = select(active, finite_row_minima(reduced_cost(problem, f, g)), state.row_offset)
    kernel = gibbs_kernel(problem, f, g, row_offset, epsilon)

    momentum = state.scaling.momentum
    scaling = state.scaling._replace(
        v=select(active, problem.b, state.scaling.v),
        error=jnp.where(active, jnp.inf, state.scaling.error),
        momentum=jnp.where(cooling, jnp.minimum(1 - 0.7 * (1 - momentum), MAX_MOMENTUM), momentum),
    )
    state = state._replace(
        f=f,
        g=g,
        row_offset=row_offset,
        scaling=scaling,
        epsilon=epsilon,
        g_change=jnp.where(cooling[..., None], predicted, state.g_change + absorbed),
        previous_epsilon=jnp.where(cooling, state.epsilon, state.previous_epsilon),
        low_magnitude=joint_max(jnp.abs(f.low), jnp.abs(g.low)),
    )
    return state, kernel


def _restarted(problem: Problem, guess: AnnealingState, schedule: Schedule, failed: Array) -> AnnealingState:
    """Checks C. A problem whose guess has ``failed`` starts again from C's row and column minima."""
    f, g, fault = row_and_column_minima(problem)
    epsilon = initial_epsilon(mean_reduced_cost(problem, f, g, schedule.epsilon), schedule.epsilon)
    # A valid problem is left at least one sweep, so that its kernel is rebuilt. A faulty one is left none.
    valid = fault == Fault.NONE
    spent = jnp.where(valid, jnp.minimum(guess.scaling.iterations, schedule.limit - 1), schedule.limit)
    restarting, scaling = failed | ~valid, guess.scaling
    scaling = scaling._replace(
        v=select(restarting, problem.b, scaling.v),
        momentum=jnp.where(restarting, initial_momentum(problem), scaling.momentum),
        iterations=jnp.where(restarting, spent, scaling.iterations),
    )
    return guess._replace(
        f=guess.f._replace(high=select(restarting, f, guess.f.high)),
        g=guess.g._replace(high=select(restarting, g, guess.g.high)),
        scaling=scaling,
        epsilon=jnp.where(restarting, epsilon, guess.epsilon),
        fault=fault,
    )
