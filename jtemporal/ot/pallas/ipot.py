"""IPOT with adaptive steps, as in ``core.proximal.steps``, in one kernel. It takes no Newton steps."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.problem import Problem
from jtemporal.ot.pallas.certificate import ROUNDING, Goal, certify
from jtemporal.ot.pallas.launch import as_counter, solve_small
from jtemporal.ot.pallas.sweeps import ANSWER_KINDS, Answer, first_answer, run_stage
from jtemporal.ot.pallas.tile import SmallKernel, Tile, TileProblem, finite_or_zero
from jtemporal.ot.proximal.certificate import Criterion

_INITIAL_EPSILON = 0.05  # as a fraction of the typical cost
_COOLING, _WARMING = 3.0, 4.0  # the largest factors by which ε falls and rises between stages
_CERTIFY_BELOW = 20.0  # a certificate is tried once ε is at most this multiple of the allowed gap
_PATIENCE = 400  # a stage may take this many sweeps more than all before it
_SMALLEST = 1e-36  # keeps 1/ε finite


class _Settings(NamedTuple):
    goal: Goal
    min_beta: Array
    limit: Array


class _State(NamedTuple):
    answer: Answer  # with the potentials that the next stage begins from
    epsilon: Array
    previous_epsilon: Array  # the last ε that was solved; zero if ε has risen since
    g_change: Array  # in g since that stage
    slope: Array  # dg/dε, estimated from the last two solved stages
    momentum: Array
    allowed_gap: Array
    tol_factor: Array  # multiplies the marginal tolerance; it shrinks after each failure
    failures: Array  # stages in a row that were not solved
    limit: Array  # falls to zero once the plan is certified, or the sweeps are spent

    @property
    def certifiable(self) -> Array:
        return self.epsilon <= _CERTIFY_BELOW * self.allowed_gap


def solve(problem: Problem, criterion: Criterion, min_beta: Array, limit: Array) -> Answer:
    """For problems of unit mass. No stage raises 1/ε by more than 1/``min_beta``."""
    settings = _Settings(Goal.of(criterion), min_beta, as_counter(limit))
    return solve_small(SmallKernel(_steps, ANSWER_KINDS), problem, criterion.f, criterion.g, settings)


def _steps(tile: Tile, problem: TileProblem, settings: _Settings) -> Answer:
    goal = settings.goal

    def advance(state: _State) -> _State:
        epsilon, tol = state.epsilon, _marginal_tolerance(goal, state)
        patience = jnp.minimum(2 * state.answer.iterations + _PATIENCE, settings.limit)
        stage = run_stage(tile, problem, state.answer, epsilon, state.momentum, tol, patience)
        answer, solved, spent = stage.answer, stage.error <= tol, stage.answer.iterations >= settings.limit
        cost_above_min = goal.cost_above_min(tile, problem, answer.plan)
        allowed_gap = jnp.where(stage.error < 0.1, goal.allowed_gap(cost_above_min), state.allowed_gap)

        # A finite difference between the last two solved stages, damped as they were solved only roughly.
        g_change, drop = state.g_change + stage.column_step, state.previous_epsilon - epsilon
        measured = jnp.where(solved & (drop > 0), 1.0, 0.0)
        slope = (1 - measured) * state.slope - measured * 0.9 / jnp.maximum(drop, 0.4 * epsilon) * g_change

        # An unsolved stage is repeated: once at the same ε, and then at larger ones, where mass moves easily.
        warmed = ~solved & (state.failures > 0)
        cooled = _cooled(state, allowed_gap, settings.min_beta)
        next_epsilon = jnp.where(solved, cooled, jnp.where(warmed, _WARMING * epsilon, epsilon))
        next_epsilon = jnp.clip(next_epsilon, _SMALLEST, jnp.maximum(1e30, goal.scale))
        predicted = (next_epsilon - epsilon) * slope
        onward = answer._replace(g=answer.g.plus(predicted)), state.limit

        def attempt() -> tuple[Answer, Array]:
            # Potentials extrapolated to ε = 0 bound the optimum far better than those at ε.
            rounded, proved = certify(tile, problem, goal, answer._replace(g=answer.g.plus(-epsilon * slope)))
            return lax.cond(tile.holds(proved | spent), lambda: (rounded, 0 * state.limit), lambda: onward)

        near_bound = cost_above_min - goal.lower_bound <= 0.3 * allowed_gap
        kept, limit = lax.cond(tile.holds(state.certifiable | near_bound | spent), attempt, lambda: onward)
        return _State(
            answer=kept,
            epsilon=next_epsilon,
            previous_epsilon=jnp.where(solved, epsilon, jnp.where(warmed, 0.0, state.previous_epsilon)),
            g_change=jnp.where(solved, 0.0, 1.0) * g_change + predicted,
            slope=jnp.where(solved, 1.0, 0.5) * slope,
            momentum=jnp.where(solved, jnp.minimum(1 - 0.7 * (1 - stage.momentum), 0.7), stage.momentum),
            allowed_gap=allowed_gap,
            tol_factor=state.tol_factor * jnp.where((solved & state.certifiable) | warmed, 0.5, 1.0),
            failures=jnp.where(solved, 0.0, state.failures + 1),
            limit=limit,
        )

    # If most costs are huge, so is their median. The harmonic mean follows the small costs, and caps it.
    inverses = finite_or_zero(1 / (problem.cost - tile.from_rows(problem.f)))
    typical = jnp.minimum(goal.scale, 1e6 / tile.total(problem.a * tile.matvec(inverses, problem.b)))
    zero, zero_g = 0 * goal.tol, 0 * problem.b
    first = _State(
        answer=first_answer(tile, problem),
        epsilon=jnp.maximum(_INITIAL_EPSILON * typical, _SMALLEST),
        previous_epsilon=zero,
        g_change=zero_g,
        slope=zero_g,
        momentum=zero + 0.25,
        allowed_gap=goal.tol * typical,
        tol_factor=zero + 1,
        failures=zero,
        limit=settings.limit,
    )
    return lax.while_loop(lambda state: tile.holds(state.limit > 0), advance, first).answer


def _marginal_tolerance(goal: Goal, state: _State) -> Array:
    """Rounding moves this much mass at up to the typical cost, which must fit into the allowed gap."""
    early = jnp.minimum(3 / goal.scale, 0.1 / state.epsilon)
    tol = state.allowed_gap * jnp.where(state.certifiable, 1.5 / goal.scale, early)
    return jnp.maximum(state.tol_factor * jnp.minimum(tol, 0.05), 8 * ROUNDING)


def _cooled(state: _State, allowed_gap: Array, min_beta: Array) -> Array:
    """The next ε. It aims at one where most plans can be certified, and goes lower while that fails."""
    epsilon = state.epsilon
    approach = jnp.clip(0.6 * _CERTIFY_BELOW * allowed_gap, epsilon / _COOLING, epsilon / 2)
    cooled = jnp.where(state.certifiable, jnp.clip(0.03 * allowed_gap, epsilon / 2, epsilon), approach)
    return jnp.maximum(cooled, epsilon * (min_beta / (min_beta + epsilon)))
