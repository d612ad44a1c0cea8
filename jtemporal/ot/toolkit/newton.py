"""Damped, semismooth Newton's method on the dual (Lorenz, Manns and Meyer 2021), with conjugate gradients.

It needs only the dual's gradient and Hessian products. Near the optimum, float32 could not resolve the
changes of the dual's value, so the line search reads its slope instead.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.sparse.linalg import cg

from jtemporal.ot.core.linalg import inner, safe_divide
from jtemporal.ot.core.results import recorded
from jtemporal.ot.toolkit.system import Point, System

_LINEAR_TOL, _LINEAR_STEPS = 0.2, 100
_SEARCH_STEPS = 30
_BISECTIONS = 11
_STAGE_FACTOR, _STAGE_TOL, _MOST_STAGES = 4.0, 0.03, 10
_EASY_COST = 100  # a mean cost of this many times the inverse curvature needs no earlier stage


class _State(NamedTuple):
    point: Point
    error: Array
    damping: Array  # relative to the mean curvature
    iterations: Array
    history: Array | None


def solve(system: System, tol: Array, init: Any, history: Any, max_iters: int) -> tuple[Point, Array, Any]:
    """The optimum, the number of steps taken, and their errors.

    A weak regulariser is reached in stages, from costs that are scaled down: the same as annealing its ε.
    Penalties are reached by the proximal point method (Rockafellar 1976), with a new centre in each stage.
    """

    def run_stage(carry: tuple[Array, System, _State]) -> tuple[Array, System, _State]:
        stage, system, last = carry
        scaled, goal = system.scaled(_STAGE_FACTOR**-stage), jnp.where(stage > 0, _STAGE_TOL, tol)
        point = scaled.at(last.point.potentials)
        error = scaled.error(point)
        goal = jnp.maximum(goal / 3, jnp.minimum(error / 10, _STAGE_TOL)) if system.penalised else goal
        end = lax.while_loop(
            lambda state: (state.error > goal) & (state.iterations < max_iters),
            functools.partial(_step, scaled),
            _State(point, error, jnp.maximum(last.damping, 0.01), last.iterations, last.history),
        )
        again = jnp.zeros_like(stage, bool)
        if system.penalised:
            stepped, count = scaled.with_steps(end.point), jnp.minimum(end.iterations + 1, max_iters)
            error = dataclasses.replace(stepped, centres=None).error(end.point)
            end = end._replace(
                error=error, iterations=count, history=recorded(end.history, count - 1, count, error)
            )
            centres = scaled.proximal(scaled.centres, end.point.potentials)
            system = dataclasses.replace(system, steps=stepped.steps, centres=centres)
            again = (stage == 0) & (error > tol) & (count < max_iters)
        potentials = jnp.where(stage > 0, _STAGE_FACTOR, 1) * end.point.potentials
        return stage - ~again, system, end._replace(point=end.point._replace(potentials=potentials))

    first_stage = zero = jnp.zeros_like(system.mass)
    if system.penalised:
        start = system.at(0 * system.weights if init is None else init)
        centres = system.weights if init is None else system.sums_at(start)
        system = dataclasses.replace(system.with_steps(start), centres=centres)
    if init is None:
        level = _right_level(system, _BISECTIONS)
        above = level + 0.1 * jnp.abs(level) * system.penalised  # where the plan is not empty
        first_stage = _stages_needed(system, system.at(above))
        first = system.scaled(_STAGE_FACTOR**-first_stage)
        init = jnp.where(
            first_stage > 0, _right_level(first, jnp.where(first_stage > 0, _BISECTIONS, 0)), level
        )
    state = _State(system.at(init), zero, zero + 0.1, zero, history)
    _, _, end = lax.while_loop(lambda carry: carry[0] >= 0, run_stage, (first_stage, system, state))
    return end.point, end.iterations, end.history


def _stages_needed(system: System, point: Point) -> Array:
    """From the dual's curvature, whose inverse is ε in Sinkhorn's problem."""
    _, _, diagonal = system.quickly_linearised(point)
    stages = jnp.log(system.mean_cost() * diagonal.sum() / 2 / _EASY_COST) / math.log(_STAGE_FACTOR)
    return jnp.where(stages > 0, jnp.minimum(jnp.ceil(stages), _MOST_STAGES), 0)


def _step(system: System, state: _State) -> _State:
    residual, product, diagonal = system.quickly_linearised(state.point)
    # Damping bounds the step of a point that carries no mass yet, where the Hessian is singular.
    real = system.weights > 0
    curvature = diagonal.mean(where=real)
    if system.penalised:  # with an empty plan, flat penalties would leave none
        curvature = jnp.maximum(curvature, system.steps.mean(where=real) / (4 * system.mass))
    ridge = state.damping * 2 * curvature * real
    direction, _ = cg(
        lambda x: product(x) + ridge * x,
        -residual,
        M=lambda x: safe_divide(x, diagonal + ridge),
        tol=_LINEAR_TOL,
        maxiter=_LINEAR_STEPS,
    )
    direction = jnp.where(jnp.isfinite(direction).all(), direction, 0)
    length, error = _line_search(system, state.point, direction, residual)
    damping = state.damping * jnp.where(length == 1, 0.25, jnp.where(length < 0.2, 2, 1))
    count, history = (
        state.iterations + 1,
        recorded(state.history, state.iterations, state.iterations + 1, error),
    )
    return _State(state.point.moved(length * direction), error, damping.clip(1e-7, 1e3), count, history)


def _right_level(system: System, bisections: int | Array) -> Array:
    """Constant potentials that minimise the dual. Their scale is unknown, so their logarithm is bisected."""
    real = (system.weights > 0).astype(system.a.dtype)

    def potentials(exponent: Array) -> Array:
        return 1e-15 * jnp.sinh(exponent) * real

    def halve(count: Array, low: Array) -> Array:
        middle = low + 70 * 0.5 ** count.astype(low.dtype)
        return jnp.where(system.residual(system.at(potentials(middle))).sum() < 0, middle, low)

    return potentials(lax.fori_loop(0, bisections, halve, jnp.zeros_like(system.mass) - 70))


class _Bracket(NamedTuple):
    low: Array  # the longest step that is known to descend
    error: Array  # at ``low``
    high: Array
    trial: Array
    steps_left: Array


def _line_search(system: System, point: Point, direction: Array, residual: Array) -> tuple[Array, Array]:
    """A step length of at most 1 at which the dual's slope has flattened, and the error there."""
    steepness = -inner(residual, direction)

    def narrow(last: _Bracket) -> _Bracket:
        found = system.residual(point.moved(last.trial * direction))
        slope = inner(found, direction)
        too_far = ~(slope <= 0.2 * steepness) | ~jnp.isfinite(slope)
        done = ~too_far & ((last.trial == 1) | (slope >= -0.7 * steepness))
        low, high = jnp.where(too_far, last.low, last.trial), jnp.where(too_far, last.trial, last.high)
        error = jnp.where(too_far, last.error, system.norm(found))
        trial = jnp.where(low > 0, (low + high) / 2, high / 3)
        return _Bracket(low, error, high, trial, jnp.where(done, 0, last.steps_left - 1))

    zero = jnp.zeros_like(steepness)
    start = _Bracket(zero, system.norm(residual), zero + 1, zero + 1, zero + _SEARCH_STEPS)
    end = lax.while_loop(lambda bracket: bracket.steps_left > 0, narrow, start)
    return end.low, end.error
