"""What unbalanced and partial transport share on a stored kernel: the best plan of mass 1."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff.rules import Rule, differentiable
from jtemporal.ot.core.linalg import safe_divide
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.core.potentials import Potential
from jtemporal.ot.core.problem import Fault, Potentials, Problem, initial_potentials, row_and_column_minima
from jtemporal.ot.core.results import blank_history
from jtemporal.ot.entropic import annealing, initialisation
from jtemporal.ot.entropic.balanced import schedule_for
from jtemporal.ot.entropic.constraints import LOWEST_LOG_SCALING, SMALLEST_SUM, KLPenalty, UpperBound
from jtemporal.ot.entropic.optimum import Options
from jtemporal.ot.frontend.batching import natively_batched
from jtemporal.ot.solution import Solution

# Gives both marginals' constraints, from the potentials f and g that the kernel has absorbed, and ε.
Constraints = Callable[
    [Potential, Potential, Array], tuple[KLPenalty, KLPenalty] | tuple[UpperBound, UpperBound]
]


class RelaxedProblem(NamedTuple):
    """Like a ``Problem``, but its masses may differ."""

    cost: Array
    a: Array
    b: Array
    regularisation: Array
    setting: Any  # each side's ρ, or the mass to move

    def without_setting(self) -> Problem:
        return Problem(self.cost, self.a, self.b, self.regularisation)

    def reachable(self) -> Problem:
        """The problem in which every point without an allowed partner has become padding."""
        whole = lax.stop_gradient(self.without_setting())

        def reached() -> tuple[Array, Array]:
            open_pairs = whole.unpadded & ~jnp.isposinf(whole.cost)
            return open_pairs.any(-1), open_pairs.any(-2)

        def all_real() -> tuple[Array, Array]:
            rows, columns = whole.a > 0, whole.b > 0
            return rows & columns.any(-1, keepdims=True), columns & rows.any(-1, keepdims=True)

        rows, columns = lax.cond(jnp.isfinite(whole.cost.sum((-2, -1))).all(), all_real, reached)
        return Problem(
            self.cost, jnp.where(rows, self.a, 0), jnp.where(columns, self.b, 0), self.regularisation
        )


class UnitPlan(NamedTuple):
    """A plan of mass 1, which is a b exp((f + g − C) / ε) for weights of mass 1."""

    plan: Array
    f: Potential
    g: Potential
    iterations: Array
    fault: Array
    history: Array | None


def solved(
    solve: Callable[..., tuple[Solution, Array]],
    rules: tuple[Rule, Rule],
    problem: RelaxedProblem,
    tol: Array,
    init: Any,
    options: Options,
) -> tuple[Solution, Array]:
    """Runs ``solve(problem, tol, init, options)``, with the implicit or the envelope one of ``rules``."""
    tol = jnp.zeros_like(problem.regularisation) + jnp.asarray(tol, problem.cost.dtype)
    solver = functools.partial(natively_batched, lambda problem, given: solve(problem, *given, options))
    start = init and initial_potentials(init, problem.a, problem.b)
    return differentiable(solver, rules[options.gradient == "envelope"])(problem, (tol, start))


def normalised(problem: Problem) -> Problem:
    return problem._replace(
        a=safe_divide(problem.a, problem.a.sum(-1, keepdims=True)),
        b=safe_divide(problem.b, problem.b.sum(-1, keepdims=True)),
    )


def _schedule(
    unit: Problem, make_constraints: Constraints, tol: Array, limit: Array, history: Any
) -> annealing.Schedule:
    class Relaxed(annealing.Schedule):
        def constraints(
            self, problem: Problem, f: Potential, row_offset: Array, g: Potential, epsilon: Array
        ) -> tuple[KLPenalty, KLPenalty] | tuple[UpperBound, UpperBound]:
            return make_constraints(f.plus(row_offset), g, epsilon)

    return Relaxed(*schedule_for(unit.regularisation, tol, limit, history))


def unit_plan(
    unit: Problem, make_constraints: Constraints, tol: Array, init: Potentials | None, options: Options
) -> UnitPlan:
    fault = jnp.zeros_like(tol, jnp.int32) if init is None else row_and_column_minima(unit).fault
    limit = jnp.where((unit.mass > 0) & (fault == Fault.NONE), options.max_iters, 0).astype(jnp.int32)
    history = blank_history(tol, options.history, options.max_iters)
    schedule = _schedule(unit, make_constraints, tol, limit, history)
    state, kernel = initialisation.start(unit, schedule, init)
    state, kernel = annealing.anneal(unit, state, kernel, schedule)
    rows, _ = make_constraints(state.f.plus(state.row_offset), state.g, state.epsilon)
    log_u = rows.log_scaling(jnp.log(state.scaling.kernel_v + SMALLEST_SUM))
    # A column at the lowest scaling was clipped there. It gets no mass, in case its costs are huge.
    v = jnp.where(state.scaling.v > 10 * jnp.exp(LOWEST_LOG_SCALING) * unit.b, state.scaling.v, 0)
    plan = annealing.plan_in_place(
        kernel, jnp.where(unit.a > 0, jnp.exp(log_u), 0), state.scaling._replace(v=v)
    )
    f = state.f.plus(state.row_offset).plus(state.epsilon[..., None] * (log_u - safe_log(unit.a)))
    g = state.g.plus(annealing.column_step(unit, state))
    f, g = (Potential(*(jnp.where(w > 0, part, 0) for part in x)) for x, w in ((f, unit.a), (g, unit.b)))
    return UnitPlan(
        plan, f, g, state.scaling.iterations, jnp.maximum(fault, state.fault), state.scaling.history
    )
