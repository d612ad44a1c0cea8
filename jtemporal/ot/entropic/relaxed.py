"""What unbalanced and partial transport share: the optimal plan of mass 1 with relaxed marginals."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff.rules import Rule, differentiable
from jtemporal.ot.core.linalg import safe_divide
from jtemporal.ot.core.logdomain import LOG_ZERO, log_kernel, safe_log
from jtemporal.ot.core.problem import Problem, row_and_column_minima
from jtemporal.ot.entropic import annealing, initialisation
from jtemporal.ot.entropic.marginals import LOWEST_LOG_SCALING, SMALLEST_SUM, KLPenalty, UpperBound
from jtemporal.ot.entropic.potentials import Potential
from jtemporal.ot.frontend.batching import natively_batched
from jtemporal.ot.solution import Solution
from jtemporal.ot.solvers.sinkhorn import schedule_for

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


def solved(
    solve: Callable[..., tuple[Solution, Array]],
    implicit: Rule,
    envelope: Rule,
    problem: RelaxedProblem,
    tol: Array,
    max_iters: int,
    gradient: str,
) -> tuple[Solution, Array]:
    """Runs ``solve(problem, tol, method, max_iters)``, and differentiates it as ``gradient`` says."""
    tol = jnp.zeros_like(problem.regularisation) + jnp.asarray(tol, problem.cost.dtype)
    if gradient == "unrolled":
        return solve(problem, tol, _unrolled, max_iters)
    solver = functools.partial(
        natively_batched, functools.partial(solve, method=_annealed, max_iters=max_iters)
    )
    return differentiable(solver, implicit if gradient == "implicit" else envelope)(problem, tol)


def normalised(problem: Problem) -> Problem:
    return problem._replace(
        a=safe_divide(problem.a, problem.a.sum(-1, keepdims=True)),
        b=safe_divide(problem.b, problem.b.sum(-1, keepdims=True)),
    )


def _schedule(unit: Problem, make_constraints: Constraints, tol: Array, limit: Array) -> annealing.Schedule:
    class Relaxed(annealing.Schedule):
        def constraints(
            self, problem: Problem, f: Potential, row_offset: Array, g: Potential, epsilon: Array
        ) -> tuple[KLPenalty, KLPenalty] | tuple[UpperBound, UpperBound]:
            return make_constraints(f.plus(row_offset), g, epsilon)

    return Relaxed(*schedule_for(unit.regularisation, tol, limit))


def _annealed(unit: Problem, make_constraints: Constraints, tol: Array, max_iters: int) -> UnitPlan:
    limit = jnp.where(unit.mass > 0, max_iters, 0).astype(jnp.int32)
    schedule = _schedule(unit, make_constraints, tol, limit)
    state, kernel = initialisation.start(unit, schedule)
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
    return _unit_plan(unit, plan, f, g, state.scaling.iterations, state.fault)


def _unrolled(unit: Problem, make_constraints: Constraints, _: Array, max_iters: int) -> UnitPlan:
    """Plain sweeps in the log domain, which autodiff can follow."""
    epsilon, log_a, log_b = unit.regularisation[..., None], safe_log(unit.a), safe_log(unit.b)
    shift, _, fault = row_and_column_minima(lax.stop_gradient(unit))
    kernel = log_kernel(unit, shift)
    row_constraint, column_constraint = make_constraints(
        Potential.of(shift), Potential.of(jnp.zeros_like(unit.b)), unit.regularisation
    )

    def scaling(constraint: KLPenalty | UpperBound, logits: Array, axis: int) -> Array:
        log_sums = jax.nn.logsumexp(jnp.where(unit.allowed, logits, LOG_ZERO), axis)
        return jnp.where(
            constraint.weights > 0, constraint.log_scaling(jnp.where(constraint.weights > 0, log_sums, 0)), 0
        )

    @jax.checkpoint
    def sweep(_: int, columns: Array) -> Array:
        rows = scaling(row_constraint, kernel + columns[..., None, :], -1)
        return scaling(column_constraint, kernel + rows[..., :, None], -2)

    columns = lax.fori_loop(0, max_iters, sweep, log_b)
    rows = scaling(row_constraint, kernel + columns[..., None, :], -1)
    plan = jnp.exp(jnp.where(unit.allowed, kernel + rows[..., :, None] + columns[..., None, :], LOG_ZERO))
    f, g = Potential.of(shift).plus(epsilon * (rows - log_a)), Potential.of(epsilon * (columns - log_b))
    return _unit_plan(unit, plan, f, g, jnp.full_like(fault, max_iters), fault)


def _unit_plan(
    unit: Problem, plan: Array, f: Potential, g: Potential, iterations: Array, fault: Array
) -> UnitPlan:
    f, g = (Potential(*(jnp.where(w > 0, part, 0) for part in x)) for x, w in ((f, unit.a), (g, unit.b)))
    return UnitPlan(plan, f, g, iterations, fault)
