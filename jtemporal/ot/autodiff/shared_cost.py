"""Derivatives for a batch that shares its cost. The plans are rebuilt from their factors, in chunks."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff.rules import Rule, tangents_by
from jtemporal.ot.core.linalg import outer_sum
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.core.potentials import PlanFactors
from jtemporal.ot.core.problem import Problem
from jtemporal.ot.entropic.shared_cost import ABSENT, EntropicResult
from jtemporal.ot.frontend.batching import chunk_size, map_in_chunks
from jtemporal.ot.solution import Solution


def tangents(
    rule: Rule, differentiable_plan: bool, problem: Problem, tangent: Problem, result: EntropicResult
) -> dict[str, Array]:
    """Applies ``rule``. With ``differentiable_plan`` the plans have derivatives too, for higher orders."""
    batch, shape = problem.regularisation.shape, problem.cost.shape[-2:]
    cost, cost_tangent = problem.cost.reshape(shape), tangent.cost.reshape(shape)

    @jax.checkpoint
    def of_chunk(
        chunk: Problem, tangent: Problem, solution: Solution, factors: PlanFactors
    ) -> dict[str, Array]:
        chunk, tangent = chunk._replace(cost=cost), tangent._replace(cost=cost_tangent)
        plan = lax.stop_gradient(factors.plan(cost, chunk.mass))
        if differentiable_plan:
            density = jnp.where(plan > 0, outer_sum(solution.f, solution.g) - cost, 0)
            weights = outer_sum(safe_log(chunk.a), safe_log(chunk.b))
            plan = _as_exponential_of(weights + density / chunk.regularisation[:, None, None], plan)
        return tangents_by(rule, chunk, tangent, solution._replace(plan=plan))

    arguments = jax.tree.map(
        lambda x: x.reshape(-1, *x.shape[len(batch) :]),
        (
            problem._replace(cost=ABSENT),
            tangent._replace(cost=ABSENT),
            result.solution._replace(plan=ABSENT),
            result.factors,
        ),
    )
    found = map_in_chunks(of_chunk, chunk_size(cost, problem.regularisation.size), *arguments)
    return jax.tree.map(lambda x: x.reshape(*batch, *x.shape[1:]), found)


@jax.custom_jvp
def _as_exponential_of(logs: Array, value: Array) -> Array:
    """Returns ``value``, and differentiates it as exp(``logs``), which it equals up to rounding."""
    return value


@_as_exponential_of.defjvp
def _exponential_tangent(
    primals: tuple[Array, Array], input_tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    value, (log_tangent, _) = _as_exponential_of(*primals), input_tangents
    return value, value * log_tangent
