"""Entropic transport for a batch that shares its cost, with no array of one matrix for each problem.

The plans are kept as their factors, so the compiler drops them when they are not asked for.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import select
from jtemporal.ot.core.potentials import PlanFactors
from jtemporal.ot.core.problem import Fault, Problem, entropic_solution, potential_for_mass
from jtemporal.ot.entropic import shared_kernel
from jtemporal.ot.frontend.batching import chunk_size, map_in_chunks
from jtemporal.ot.solution import Solution

ABSENT: Any = None  # stands in for a shared matrix while a tuple is split by problem
_PROBLEMS_PER_PRODUCT = 64  # enough for a fast matrix product; few enough to converge at about the same time
_PATIENCE = 500  # after this many sweeps on the shared kernel, ε-scaling is likely to be faster


class EntropicResult(NamedTuple):
    solution: Solution
    fault: Array
    factors: PlanFactors  # of the plan, normalised to mass 1


# Its arguments: a problem, its tolerance, its limit on sweeps, and the potentials to start from or None.
Solver = Callable[[Problem, Array, Array, Any], EntropicResult]


def solve(
    solve_separately: Solver, problem: Problem, tol: Array, sweep_tol: Array, limit: Array, init: Any
) -> EntropicResult:
    """Sweeps on one kernel until the error is ``sweep_tol``, and solves what is left separately."""
    batch, cost = tol.shape, problem.cost.reshape(problem.cost.shape[-2:])
    problem, tol, sweep_tol, limit, init = jax.tree.map(
        lambda x: x.reshape(-1, *x.shape[len(batch) :]),
        (problem._replace(cost=ABSENT), tol, sweep_tol, limit, init),
    )
    kernel = shared_kernel.build_kernel(problem._replace(cost=cost))

    def on_shared_kernel(
        problem: Problem, tol: Array, sweep_tol: Array, limit: Array, init: Any
    ) -> tuple[EntropicResult, Array]:
        _, a, b, epsilon = problem.normalised()
        patience = jnp.where(limit > 2 * _PATIENCE, _PATIENCE, limit)
        plans = shared_kernel.solve(kernel, a, b, epsilon, init and init.g, sweep_tol, patience)
        mass, f = problem.mass, potential_for_mass(problem, plans.f)
        marginals = mass[:, None] * plans.rows, mass[:, None] * plans.columns
        solution = entropic_solution(
            problem, None, marginals, mass * plans.cost, f, plans.g, plans.iterations, tol
        )
        cut_short = (plans.error < jnp.inf) & (plans.iterations >= limit)
        done = (plans.error <= sweep_tol) | cut_short | (limit == 0)
        return EntropicResult(solution, jnp.zeros_like(limit), plans.factors), ~done

    def on_own_kernels(indices: Array, wanted: Array, spent: Array) -> EntropicResult:
        chunk, chunk_tol, chunk_limit, chunk_init = jax.tree.map(
            lambda x: x[indices], (problem, tol, limit, init)
        )
        spent = jnp.minimum(spent, chunk_limit - 1)
        chunk = chunk._replace(cost=cost + jnp.zeros_like(chunk_tol)[:, None, None])
        solution, fault, factors = solve_separately(
            chunk, chunk_tol, jnp.where(wanted, chunk_limit - spent, 0), chunk_init
        )
        result = EntropicResult(
            solution._replace(plan=ABSENT, iterations=solution.iterations + spent), fault, factors
        )
        # All problems add to the shared cost's gradient, so a faulty one is zeroed.
        blank = jax.tree.map(jnp.zeros_like, result)._replace(fault=fault)
        return select(fault == Fault.NONE, result, blank)

    result, unsolved = map_in_chunks(
        on_shared_kernel, _PROBLEMS_PER_PRODUCT, problem, tol, sweep_tol, limit, init
    )
    result = _with_fallback(on_own_kernels, result, unsolved, chunk_size(cost, tol.size, 2**18))
    plan = result.factors.plan(cost, problem.mass)
    result = result._replace(solution=result.solution._replace(plan=plan))
    return jax.tree.map(lambda x: x.reshape(*batch, *x.shape[1:]), result)


def _with_fallback(
    solve: Callable[[Array, Array, Array], EntropicResult], result: EntropicResult, unsolved: Array, size: int
) -> EntropicResult:
    """Solves the ``unsolved`` problems again, in chunks of ``size``, and puts their results in place."""
    count, spent = unsolved.size, result.solution.iterations
    queue = jnp.flatnonzero(unsolved, size=count + size, fill_value=count)

    def solve_chunk(index: Array, result: EntropicResult) -> EntropicResult:
        places = lax.dynamic_slice_in_dim(queue, index * size, size)
        indices = jnp.minimum(places, count - 1)
        found = solve(indices, places < count, spent[indices])
        return jax.tree.map(lambda whole, part: whole.at[places].set(part, mode="drop"), result, found)

    return lax.fori_loop(0, (unsolved.sum() + size - 1) // size, solve_chunk, result)
