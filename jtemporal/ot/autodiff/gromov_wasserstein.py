"""Derivatives of a local minimum of fused Gromov-Wasserstein."""

import jax
import jax.numpy as jnp
from jax import Array

from jtemporal.ot.autodiff import rules
from jtemporal.ot.autodiff.linear_systems import solve_marginal_system, solve_positive
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import outer_sum
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.nonconvex.graphs import Graphs
from jtemporal.ot.solution import Solution


def envelope_rule(graphs: Graphs, tangent: Graphs, solution: Solution) -> dict[str, Array]:
    def value(cost: Array, alpha: Array, x: Array, y: Array) -> Array:
        return graphs._replace(cost=cost, alpha=alpha, x=x, y=y).value(solution.plan)

    primals, tangents = ((side.cost, side.alpha, side.x, side.y) for side in (graphs, tangent))
    _, cost = jax.jvp(value, primals, tangents)
    weights_alone = tangent.with_cost(jnp.zeros_like(tangent.cost))
    linear = rules.envelope_rule(graphs.linearised(solution.plan), weights_alone, solution)
    return {"cost": cost, "objective": cost + linear["objective"]}


def implicit_rule(graphs: Graphs, tangent: Graphs, solution: Solution) -> dict[str, Array]:
    """Sinkhorn's implicit derivative for the linearised problem, whose cost also depends on the plan."""
    plan, epsilon = solution.plan, graphs.regularisation[..., None, None]
    linear, direct = jax.jvp(lambda graphs: graphs.linearised(plan), (graphs,), (tangent,))
    root = jnp.where(plan > 0, jnp.exp(safe_log(plan) / 2), 0)

    def through_sinkhorn(gradient_tangent: Array) -> tuple[dict[str, Array], Array]:
        masked = direct._replace(cost=jnp.where(plan > 0, gradient_tangent, 0))
        return rules.implicit_rule(linear, masked, solution), rules.through_cost(masked, solution)

    def projected(scaled: Array) -> Array:
        """The orthogonal projection onto the perturbations w for which √T ⊙ w keeps the marginals."""
        x, y = solve_marginal_system(plan, *problems.marginals(root * scaled))
        return scaled - root * outer_sum(x, y)

    def hessian(perturbation: Array) -> Array:
        return (projected(root * graphs.quadratic_gradient(perturbation)) / epsilon).reshape(
            *plan.shape[:-2], -1
        )

    at_fixed_plan, _ = through_sinkhorn(direct.cost)
    first = at_fixed_plan["plan"]
    target = -hessian(first)
    correction = solve_positive(
        lambda w: w + hessian(root * projected(w.reshape(plan.shape))),
        target,
        jnp.ones_like(plan).reshape(target.shape),
    )
    tangents, through_gradient = through_sinkhorn(
        direct.cost + graphs.quadratic_gradient(first + root * correction.reshape(plan.shape))
    )
    envelope = envelope_rule(graphs, tangent, solution)
    return tangents | envelope | {"cost": envelope["cost"] + tangents["cost"] - through_gradient}
