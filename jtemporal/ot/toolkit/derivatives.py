"""Derivatives of a ``System``'s optimum, by the implicit function theorem (Blondel et al. 2022).

Each rule is written in terms of its own result, so differentiating it gives the higher orders.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jtemporal.ot.autodiff.linear_systems import solve_positive
from jtemporal.ot.core.linalg import inner
from jtemporal.ot.toolkit import fixed_point, newton
from jtemporal.ot.toolkit.system import Point, System


@functools.partial(jax.custom_jvp, nondiff_argnums=(2,))
def optimum(system: System, given: tuple[Array, Any, Any], max_iters: int) -> tuple[Point, Array, Any]:
    """The root of the system's residual, the iterations that found it as a float, and their errors.

    ``given`` holds the tolerance, and the potentials to start from and room for the errors, or None for
    those.
    """
    method = newton if system.formulas.step is None else fixed_point
    return method.solve(system, *given, max_iters)


@optimum.defjvp
def _optimum_jvp(max_iters: int, primals: tuple[System, Any], tangents: tuple[System, Any]) -> Any:
    (system, given), (tangent, _) = primals, tangents
    point, *counts = optimum(system, given, max_iters)
    direct = Point(jnp.zeros_like(point.potentials), -tangent.cost)  # with the potentials held fixed
    _, disturbance = jax.jvp(System.residual, (system, point), (tangent, direct))
    _, product, diagonal = system.linearised(point)
    response = solve_positive(product, -disturbance, diagonal)
    return (point, *counts), (direct.moved(response), *jax.tree.map(jnp.zeros_like, counts))


@jax.custom_jvp
def balanced_objective(system: System, plan: Array, potentials: Array) -> Array:
    """⟨T, C⟩ + Ω(T) at the optimum. By the envelope theorem, its derivative needs no linear system."""
    return objective(system, plan)


@balanced_objective.defjvp
def _balanced_objective_jvp(primals: tuple[System, Array, Array], tangents: tuple[System, Any, Any]) -> Any:
    (system, plan, potentials), (tangent, _, _) = primals, tangents
    _, direct = jax.jvp(lambda system: objective(system, plan), (system,), (tangent,))
    return balanced_objective(*primals), direct + inner(potentials, tangent.weights)


def objective(system: System, plan: Array) -> Array:
    return (plan * system.cost).sum() + system.penalty(plan)
