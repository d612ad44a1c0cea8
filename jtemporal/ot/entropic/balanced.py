"""Sinkhorn on a cost matrix: chooses among the stored kernel, a shared one, Pallas and unrolled sweeps."""

import functools
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff import primitive, rules
from jtemporal.ot.autodiff import shared_cost as shared_rules
from jtemporal.ot.core import logarithms
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import matvec, safe_divide, select, vecmat
from jtemporal.ot.core.potentials import PlanFactors, mean_reduced_cost
from jtemporal.ot.core.problem import Fault, Potentials, Problem
from jtemporal.ot.core.results import blank_history, extended
from jtemporal.ot.entropic import annealing, initialisation, shared_cost
from jtemporal.ot.entropic.shared_cost import EntropicResult
from jtemporal.ot.entropic.sweeps import sinkhorn_update
from jtemporal.ot.frontend.batching import chunk_shared_cost, shares_cost
from jtemporal.ot.frontend.buckets import MATRIX_AXES, bucketed
from jtemporal.ot.pallas import sinkhorn as sinkhorn_kernel
from jtemporal.ot.pallas.choice import Backend, Choice, run_choice
from jtemporal.ot.solution import Solution


@bucketed(**MATRIX_AXES, epsilon="", init=("n", "m"))
def solution_and_fault(
    cost: Array,
    a: Array | None,
    b: Array | None,
    epsilon: Array,
    tol: Array,
    init: Any,
    max_iters: int,
    gradient: str,
    backend: Choice,
    history: bool,
) -> tuple[Solution, Array]:
    """``sinkhorn`` without raising: bad values give a ``Fault``, and NaN in the solution."""

    def solve(
        cost: Array, a: Array | None, b: Array | None, epsilon: Array, tol: Array
    ) -> tuple[Solution, Array]:
        problem, fault = problems.build(cost, a, b, epsilon)
        tol = jnp.zeros_like(problem.mass) + jnp.asarray(tol, problem.cost.dtype)
        start = init and problems.initial_potentials(init, problem.a, problem.b)
        if gradient == "unrolled":
            solution, cost_fault = _unrolled(problem, tol, start, max_iters, history)
        else:
            given = lax.broadcast_to_rank(cost.astype(tol.dtype), problem.cost.ndim)
            method = _method(max_iters, gradient, backend, history)
            found = primitive.solved(method, problem._replace(cost=given), (tol, start))
            solution, cost_fault = found.solution, found.fault
        fault = jnp.maximum(fault, cost_fault)
        return problems.mark_faults(solution, fault), fault

    if gradient == "unrolled" and init is None:
        return chunk_shared_cost(solve, cost, a, b, epsilon, tol)
    return solve(cost, a, b, epsilon, tol)


@functools.cache  # JAX reuses a trace only for the same function
def _method(max_iters: int, gradient: str, backend: Choice, history: bool) -> primitive.Method:
    rule = rules.implicit_rule if gradient == "implicit" else rules.envelope_rule

    def solve(problem: Problem, options: tuple[Array, Any]) -> EntropicResult:
        tol, init = options
        limit = jnp.where(problem.mass > 0, max_iters, 0).astype(jnp.int32)
        if backend != "pallas" and shares_cost(problem.cost, tol.shape) and not history:
            sweep_tol = schedule_for(problem.regularisation, tol, limit).tol
            return shared_cost.solve(_checked, problem, tol, sweep_tol, limit, init)
        problem = problem._replace(cost=problem.cost + jnp.zeros_like(tol)[..., None, None])

        def with_backend(name: Backend) -> EntropicResult:
            if name == "pallas":
                return _in_one_kernel(problem, tol, limit, init)
            return _checked(problem, tol, limit, init, blank_history(tol, history, max_iters))

        return run_choice(backend, with_backend)

    def tangents(problem: Problem, tangent: Problem, result: EntropicResult) -> dict[str, Array]:
        if backend != "pallas" and shares_cost(problem.cost, result.fault.shape):
            return shared_rules.tangents(rule, gradient == "implicit", problem, tangent, result)
        return rules.tangents_by(rule, problem, tangent, result.solution)

    return primitive.Method(solve, tangents)


def _checked(problem: Problem, tol: Array, limit: Array, init: Any, history: Any = None) -> EntropicResult:
    """``annealed``, which here checks C for a warm start too."""
    if init is None:
        return annealed(problem, tol, limit, None, history)
    fault = problems.row_and_column_minima(problem).fault
    return annealed(problem, tol, jnp.where(fault == Fault.NONE, limit, 0), init, history)._replace(
        fault=fault
    )


def _in_one_kernel(problem: Problem, tol: Array, limit: Array, init: Potentials | None) -> EntropicResult:
    """``annealed`` as a Pallas kernel, with no loop or branch around it."""
    unit, epsilon = problem.normalised(), problem.regularisation
    f, g, fault = problems.row_and_column_minima(unit)
    first_epsilon = (
        epsilon if init else annealing.initial_epsilon(mean_reduced_cost(unit, f, g, epsilon), epsilon)
    )
    schedule = schedule_for(epsilon, tol, jnp.where(fault == Fault.NONE, limit, 0))
    answer = sinkhorn_kernel.solve(unit, init or Potentials(f, g), first_epsilon, schedule)
    f, g = _refined_for_large_epsilon(unit, answer.f.value, answer.g.value, unroll=True)
    plan, f = answer.plan * problem.mass[..., None, None], problems.potential_for_mass(problem, f)
    cost, iterations = problems.transport_cost(plan, problem.cost), answer.iterations.astype(limit.dtype)
    solution = problems.entropic_solution(
        problem, plan, problems.marginals(plan), cost, f, g, iterations, tol
    )
    # Only a shared cost's factors are read, but every path that vmap may choose must give the same arrays.
    unused = PlanFactors(answer.f, answer.g, problem.a, epsilon, problem.a, problem.b)
    return EntropicResult(solution, fault, unused)


def schedule_for(epsilon: Array, tol: Array, limit: Array, history: Any = None) -> annealing.Schedule:
    # The sweeps aim a little below tol, because forming and measuring the plan adds rounding error.
    margin = jnp.minimum(0.01 * tol + 2 * jnp.finfo(tol.dtype).eps, tol / 2)
    early_tol = jnp.minimum(10 * tol, jnp.maximum(tol, 0.01))
    # The last quarter of the sweeps is kept for the target ε, so that even an unconverged plan is for that ε.
    return annealing.Schedule(epsilon, tol - margin, early_tol, limit, limit // 4 * 3, history)


def annealed(
    problem: Problem, tol: Array, limit: Array, init: Potentials | None = None, history: Any = None
) -> EntropicResult:
    """Solves by ε-scaling, in at most ``limit`` sweeps. From ``init`` it skips ε-scaling, and C's check."""
    unit, epsilon = problem.normalised(), problem.regularisation
    schedule = schedule_for(epsilon, tol, limit, history)
    state, kernel = initialisation.start(unit, schedule, init)
    state, kernel = annealing.anneal(unit, state, kernel, schedule)
    solvable = (state.fault == Fault.NONE) & (problem.mass > 0)
    u = sinkhorn_update(unit.a, state.scaling.kernel_v)
    plan = annealing.plan_in_place(kernel, u * problem.mass[..., None], state.scaling)
    f = state.f.value + (
        state.row_offset + state.epsilon[..., None] * logarithms.safe_log(safe_divide(u, unit.a))
    )
    g = state.g.value + annealing.column_step(unit, state)
    maybe_flat = solvable & (epsilon > 10 * initialisation.sampled_costs(unit, epsilon).typical)
    f, g = lax.cond(maybe_flat.any(), _refined_for_large_epsilon, lambda _, f, g: (f, g), unit, f, g)
    f = problems.potential_for_mass(problem, f)

    cost = problems.quick_transport_cost(plan, problem.cost)
    # The sweeps have summed the rows already, which spares a pass.
    sums = u * state.scaling.kernel_v * problem.mass[..., None], vecmat(jnp.ones_like(u), plan)
    solution = problems.entropic_solution(problem, plan, sums, cost, f, g, state.scaling.iterations, tol)
    factors = PlanFactors(state.f, state.g, state.row_offset, state.epsilon, u, state.scaling.v)
    return EntropicResult(extended(solution, history=state.scaling.history), state.fault, factors)


def _refined_for_large_epsilon(
    problem: Problem, rough_f: Array, rough_g: Array, unroll: bool = False
) -> tuple[Array, Array]:
    """Recomputes the potentials of any problem whose ε is far above its costs.

    There the kernel rounds to 1, and ε log u is noise. These sweeps work on K − 1, by expm1, and stay
    precise.
    """
    cost, a, b, epsilon = problem
    epsilon = epsilon[..., None]
    base = matvec(jnp.where(problem.unpadded, cost, 0), b)
    kernel_minus_one = jnp.where(
        problem.unpadded, jnp.expm1((base[..., :, None] - cost) / epsilon[..., None]), 0
    )

    def sweep(_: int, sums: tuple[Array, Array]) -> tuple[Array, Array]:
        """``sums`` holds K v − 1 and Kᵀ u − 1."""
        rows, columns = sums
        rows = ((kernel_minus_one - columns[..., None, :]) * (b / (1 + columns))[..., None, :]).sum(-1)
        return rows, ((kernel_minus_one - rows[..., :, None]) * (a / (1 + rows))[..., :, None]).sum(-2)

    rows, columns = lax.fori_loop(0, 4, sweep, (jnp.zeros_like(a), jnp.zeros_like(b)), unroll=unroll)
    flat = jnp.where(jnp.abs(kernel_minus_one) < 0.1, 0, jnp.ones_like(kernel_minus_one)).sum((-2, -1)) == 0
    return select(flat, (base - epsilon * _log1p(rows), -epsilon * _log1p(columns)), (rough_f, rough_g))


def _log1p(x: Array) -> Array:
    """log(1 + x) for |x| < 0.2, by the series of 2 atanh(x / (2 + x)). It compiles far faster than log1p."""
    z = x / (2 + x)
    terms = 4 if z.dtype == jnp.float32 else 8
    return 2 * sum((z ** (2 * k + 1) / (2 * k + 1) for k in range(1, terms)), z)


def _unrolled(
    problem: Problem, tol: Array, init: Any, max_iters: int, history: bool
) -> tuple[Solution, Array]:
    epsilon = problem.regularisation[..., None]
    shift, _, fault = problems.row_and_column_minima(lax.stop_gradient(problem))
    log_a, log_b = logarithms.safe_log(problem.a), logarithms.safe_log(problem.b)
    columns = log_b if init is None else log_b + init.g / epsilon
    logs, errors = logarithms.sweeps(problem, logarithms.log_kernel(problem, shift), columns, max_iters)
    f, g = shift + epsilon * (logs.log_u - log_a), epsilon * (logs.log_v - log_b)
    plan = jnp.exp(logs.log_plan)
    cost = problems.transport_cost(plan, problem.cost)
    iterations = jnp.full_like(fault, max_iters)
    solution = problems.entropic_solution(
        problem, plan, problems.marginals(plan), cost, f, g, iterations, tol
    )
    return extended(solution, history=errors if history else None), fault
