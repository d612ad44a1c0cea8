"""Sinkhorn with ε-scaling, as ``core.annealing`` schedules it, in one kernel."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.problem import Potentials, Problem
from jtemporal.ot.entropic import annealing
from jtemporal.ot.entropic.sweeps import MAX_MOMENTUM
from jtemporal.ot.pallas.launch import as_counter, solve_small
from jtemporal.ot.pallas.sweeps import ANSWER_KINDS, Answer, first_answer, run_stage
from jtemporal.ot.pallas.tile import SmallKernel, Tile, TileProblem

_EPS = float(jnp.finfo(jnp.float32).eps)


class _Settings(NamedTuple):
    first_epsilon: Array
    epsilon: Array
    tol: Array
    early_tol: Array
    limit: Array
    patience: Array
    momentum: Array


class _State(NamedTuple):
    answer: Answer
    epsilon: Array  # of the next stage
    previous_epsilon: Array  # of the last stage that was solved; zero if there is none
    g_change: Array  # in g since that stage
    predicted: Array  # the change in g that the next ε is expected to bring
    momentum: Array
    limit: Array  # falls to zero once the last stage is solved


def solve(problem: Problem, start: Potentials, first_epsilon: Array, schedule: annealing.Schedule) -> Answer:
    """For problems of unit mass."""
    settings = _Settings(
        first_epsilon,
        schedule.epsilon,
        schedule.tol,
        schedule.early_tol,
        as_counter(schedule.limit),
        as_counter(schedule.patience),
        jnp.float32(annealing.initial_momentum(problem)),
    )
    return solve_small(SmallKernel(_anneal, ANSWER_KINDS), problem, start.f, start.g, settings)


def _anneal(tile: Tile, problem: TileProblem, settings: _Settings) -> Answer:
    def lowest_epsilon(answer: Answer) -> Array:
        """The target, or the smallest ε that the potentials can resolve."""
        low_f, low_g = (tile.total(jnp.abs(potential.low), jnp.max) for potential in (answer.f, answer.g))
        return jnp.maximum(settings.epsilon, 20 * _EPS * jnp.maximum(low_f, low_g))

    def advance(state: _State) -> _State:
        epsilon, floor = state.epsilon, lowest_epsilon(state.answer)
        last = epsilon <= floor
        early_tol = jnp.where(epsilon < 20 * settings.epsilon, settings.early_tol, settings.tol)
        tol = jnp.where(last, settings.tol, jnp.maximum(early_tol, 16 * _EPS))
        limit = jnp.where(last, settings.limit, settings.patience)
        start = state.answer._replace(g=state.answer.g.plus(state.predicted))
        stage = run_stage(tile, problem, start, epsilon, state.momentum, tol, limit)

        solved, out_of_patience = stage.error <= tol, stage.answer.iterations >= settings.patience
        cooled = epsilon / annealing.COOLING
        cooled = jnp.where(out_of_patience | (cooled < 1.001 * floor), floor, cooled)
        cooling = ~last & (solved | out_of_patience)
        g_change, drop = state.g_change + stage.column_step, state.previous_epsilon - epsilon
        ratio = jnp.where(cooling & (drop > 0), jnp.minimum((epsilon - cooled) / drop, 2.5), 0.0)
        predicted = 0.8 * ratio * g_change
        return _State(
            answer=stage.answer,
            epsilon=jnp.where(cooling, cooled, epsilon),
            previous_epsilon=jnp.where(cooling, epsilon, state.previous_epsilon),
            g_change=jnp.where(cooling, 0.0, 1.0) * g_change + predicted,
            predicted=predicted,
            momentum=jnp.where(
                cooling, jnp.minimum(1 - 0.7 * (1 - stage.momentum), MAX_MOMENTUM), stage.momentum
            ),
            limit=jnp.where(last & solved, 0.0, state.limit),
        )

    answer, zero_g = first_answer(tile, problem), 0 * problem.b
    first = _State(
        answer, settings.first_epsilon, 0 * settings.tol, zero_g, zero_g, settings.momentum, settings.limit
    )
    return lax.while_loop(
        lambda state: tile.holds(state.answer.iterations < state.limit), advance, first
    ).answer
