"""Derivatives of a ``System``'s optimum, by the implicit function theorem (Blondel et al. 2022).

Each rule is written in terms of its own result, so differentiating it gives the higher orders.
"""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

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
    slack = None if point.slack is None else -tangent.cost
    direct = Point(jnp.zeros_like(point.potentials), slack)  # with the potentials held fixed
    residual = _symmetric(system, point) if system.penalised else System.residual
    _, disturbance = jax.jvp(residual, (system, point), (tangent, direct))
    _, product, diagonal = system.linearised(point, residual)
    response = solve_positive(product, -disturbance, diagonal)
    return (point, *counts), (direct.moved(response), *jax.tree.map(jnp.zeros_like, counts))


def _symmetric(system: System, point: Point) -> Any:
    """The residual for penalties, with each entry scaled so that its Jacobian is symmetric."""
    fixed, point = lax.stop_gradient((system.with_steps(point), point))
    sums, little = fixed.sums_at(point), jnp.finfo(fixed.a.dtype).eps ** (2 / 3)
    _, slopes = jax.jvp(lambda x: fixed.proximal(x, point.potentials), (sums,), (jnp.ones_like(sums),))

    def residual(system: System, point: Point) -> Array:
        sums = system.sums_at(point)
        wanted = dataclasses.replace(system, steps=fixed.steps).proximal(sums, point.potentials)
        # Where a sum is free, the slope is 1. A little of the sum keeps the scale finite there.
        return (sums - wanted + little * sums) / (1 - slopes + little)

    return residual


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
    return (plan * system.cost).sum() + system.regulariser(plan)
