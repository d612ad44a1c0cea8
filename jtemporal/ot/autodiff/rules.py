"""Derivatives of an optimum, from its optimality conditions. The iterations that found it play no part.

A rule maps a problem, the problem's tangent and its solution to the solution's tangents, by field name. Each
is written in terms of the solution, so differentiating the rule gives the higher orders.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff.linear_systems import solve_marginal_system
from jtemporal.ot.core.linalg import inner, outer_sum, safe_divide
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.core.problem import Problem, centred, marginals
from jtemporal.ot.solution import Solution

Solver = Callable[[Any, Any], tuple[Solution, Array]]  # takes a problem, and options that get no derivative
Rule = Callable[[Any, Any, Solution], dict[str, Array]]


def differentiable(solver: Solver, rule: Rule) -> Solver:
    """Attaches ``rule`` to ``solver`` as its JVP. A field that the rule leaves out has a zero tangent."""

    @jax.custom_jvp
    def in_floats(problem: Any, options: Any) -> tuple[Solution, Array]:
        # Under shard_map, a custom rule has no way to write the tangent of an integer.
        return jax.tree.map(lambda x: x.astype(problem.cost.dtype), solver(problem, options))

    @in_floats.defjvp
    def jvp(primals: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[Any, Any]:
        (problem, options), (tangent, _) = primals, tangents
        solution, fault = in_floats(problem, options)
        zeros, no_fault = jax.tree.map(jnp.zeros_like, (solution, fault))
        return (solution, fault), (zeros._replace(**tangents_by(rule, problem, tangent, solution)), no_fault)

    def solve(problem: Any, options: Any) -> tuple[Solution, Array]:
        solution, fault = in_floats(problem, options)
        iterations, converged = solution.iterations.astype(jnp.int32), solution.converged > 0
        return solution._replace(iterations=iterations, converged=converged), fault.astype(jnp.int32)

    return solve


def tangents_by(rule: Rule, problem: Any, tangent: Any, solution: Solution) -> dict[str, Array]:
    """Applies ``rule``, ignoring the cost's tangent wherever the plan is zero, as it is on padding."""
    return rule(problem, tangent._replace(cost=jnp.where(solution.plan > 0, tangent.cost, 0)), solution)


def linear_rule(problem: Problem, tangent: Problem, solution: Solution) -> dict[str, Array]:
    """d cost = ⟨T, dC⟩ + ⟨f, da⟩ + ⟨g, db⟩, the derivative of a linear programme's value."""
    value = through_cost(tangent, solution) + _through_weights(tangent, solution)
    return {"cost": value, "objective": value}


def envelope_rule(problem: Problem, tangent: Problem, solution: Solution) -> dict[str, Array]:
    """Holds the plan constant. By the envelope theorem the objective's first derivative is still exact."""
    epsilon, mass = problem.regularisation, problem.mass
    cost = through_cost(tangent, solution)
    divergence = (solution.plan * log_density_of(problem, solution)).sum((-2, -1)) + mass * (mass - 1)
    through_mass = epsilon * (mass - 1) * (tangent.a.sum(-1) + tangent.b.sum(-1))
    through_epsilon = divergence * tangent.regularisation
    return {
        "cost": cost,
        "objective": cost + _through_weights(tangent, solution) + through_mass + through_epsilon,
    }


def implicit_rule(problem: Problem, tangent: Problem, solution: Solution) -> dict[str, Array]:
    """The implicit function theorem on T = a b exp((f + g − C) / ε), T 1 = a and Tᵀ 1 = b.

    It gives ε dT = T ⊙ (x ⊕ y − dC − log(T / a⊗b) dε), with x = df + ε da / a and y = dg + ε db / b. The
    marginals of dT must be da and db, which is a linear system for x and y. The objective's tangent does not
    need that system, so the compiler drops the solve unless another tangent is used.
    """
    plan, epsilon = solution.plan, problem.regularisation[..., None]
    envelope = envelope_rule(problem, tangent, solution)
    log_density = log_density_of(problem, solution)
    cost_tangent = tangent.cost + log_density * tangent.regularisation[..., None, None]
    row_terms, column_terms = marginals(plan * cost_tangent)
    x, y = solve_marginal_system(plan, epsilon * tangent.a + row_terms, epsilon * tangent.b + column_terms)
    scaled_plan_tangent = plan * (outer_sum(x, y) - cost_tangent)

    df, dg = centred(
        problem,
        x - epsilon * safe_divide(tangent.a, problem.a),
        y - epsilon * safe_divide(tangent.b, problem.b),
    )
    shift = safe_divide(inner(tangent.a, solution.f) - inner(tangent.b, solution.g), 2 * problem.mass)[
        ..., None
    ]
    # ⟨dT, C⟩, with C written as f + g − ε log(T / a⊗b). This form stays precise if C has a large offset.
    through_plan = _through_weights(tangent, solution) - (scaled_plan_tangent * log_density).sum((-2, -1))
    return {
        "plan": scaled_plan_tangent / epsilon[..., None],
        "cost": envelope["cost"] + through_plan,
        "objective": envelope["objective"],
        "f": jnp.where(problem.a > 0, df - shift, 0),
        "g": jnp.where(problem.b > 0, dg + shift, 0),
    }


def through_cost(tangent: Any, solution: Solution) -> Array:
    """⟨T, dC⟩."""
    return (solution.plan * tangent.cost).sum((-2, -1))


def _through_weights(tangent: Problem, solution: Solution) -> Array:
    return inner(solution.f, tangent.a) + inner(solution.g, tangent.b)


def log_density_of(problem: Any, solution: Solution) -> Array:
    """log(T / a⊗b). Its value comes from the plan, which is precise; its derivative from (f + g − C) / ε."""
    in_support = solution.plan > 0
    precise = safe_log(solution.plan) - outer_sum(safe_log(problem.a), safe_log(problem.b))
    smooth = jnp.where(in_support, outer_sum(solution.f, solution.g) - problem.cost, 0)
    smooth = smooth / problem.regularisation[..., None, None]
    return jnp.where(in_support, lax.stop_gradient(precise) + (smooth - lax.stop_gradient(smooth)), 0)
