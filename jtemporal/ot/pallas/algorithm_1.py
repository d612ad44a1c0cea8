"""Algorithm 1 of Zhou et al. 2022 in one kernel. ``solvers/ipot.py`` has its steps beside their lines."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.logarithms import LOG_ZERO
from jtemporal.ot.core.problem import Problem
from jtemporal.ot.pallas.certificate import Goal, certify
from jtemporal.ot.pallas.launch import as_counter, solve_small
from jtemporal.ot.pallas.sweeps import ANSWER_KINDS, Answer, first_answer
from jtemporal.ot.pallas.tile import SmallKernel, Tile, TileProblem, finite_or_zero
from jtemporal.ot.proximal.certificate import Criterion

_STEPS_BETWEEN_CERTIFICATES = 10


class _Settings(NamedTuple):
    goal: Goal
    beta: Array
    inner_iters: Array
    limit: Array


class _Iterate(NamedTuple):
    log_plan: Array
    log_sigma: Array


class _State(NamedTuple):
    iterate: _Iterate
    answer: Answer
    limit: Array  # falls to zero once the plan is certified


def solve(problem: Problem, criterion: Criterion, inner_iters: int, limit: Array) -> Answer:
    """For problems of unit mass. Where ``tol`` is zero, it takes ``limit`` steps and rounds nothing."""
    settings = _Settings(
        Goal.of(criterion), problem.regularisation, jnp.float32(inner_iters), as_counter(limit)
    )
    return solve_small(SmallKernel(_steps, ANSWER_KINDS), problem, criterion.f, criterion.g, settings)


def _steps(tile: Tile, problem: TileProblem, settings: _Settings) -> Answer:
    log_a, log_b = (finite_or_zero(jnp.log(weights)) for weights in (problem.a, problem.b))
    start = first_answer(tile, problem)

    def masked(x: Array) -> Array:
        return jnp.where(problem.cost < jnp.inf, jnp.maximum(x, LOG_ZERO), 2 * LOG_ZERO)

    def step(_: Array, iterate: _Iterate) -> _Iterate:
        log_Q = iterate.log_plan + (tile.from_rows(problem.f) - problem.cost) * (1 / settings.beta)

        def sweep(_: Array, last: _Iterate) -> _Iterate:
            terms = masked(log_Q + tile.from_columns(last.log_sigma))
            top = tile.per_row(terms, jnp.max)
            log_delta = log_a - (top + jnp.log(tile.per_row(jnp.exp(terms - tile.from_rows(top)))))
            terms = masked(log_Q + tile.from_rows(jnp.where(problem.a > 0, log_delta, 0.0)))
            top = tile.per_column(terms, jnp.max)
            terms -= tile.from_columns(top)
            log_share = log_b - jnp.log(tile.per_column(jnp.exp(terms)))
            log_sigma = jnp.where(problem.b > 0, log_share - top, 0.0)
            return _Iterate(masked(terms + tile.from_columns(log_share)), log_sigma)

        return lax.fori_loop(0, tile.control(settings.inner_iters), sweep, iterate)

    def attempt(state: _State) -> _State:
        steps = jnp.minimum(state.limit - state.answer.iterations, _STEPS_BETWEEN_CERTIFICATES)
        iterate = lax.fori_loop(0, tile.control(steps), step, state.iterate)
        g = start.g._replace(high=settings.beta * iterate.log_sigma)
        answer = Answer(jnp.exp(iterate.log_plan), start.f, g, state.answer.iterations + steps)

        def certified() -> _State:
            rounded, proved = certify(tile, problem, settings.goal, answer)
            return _State(iterate, rounded, jnp.where(proved, 0.0, state.limit))

        return lax.cond(
            tile.holds(settings.goal.tol > 0), certified, lambda: _State(iterate, answer, state.limit)
        )

    first = _State(_Iterate(start.plan, 0 * problem.b), start, settings.limit)
    return lax.while_loop(
        lambda state: tile.holds(state.answer.iterations < state.limit), attempt, first
    ).answer
