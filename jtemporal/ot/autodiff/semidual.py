"""Implicit derivatives for solvers of the semi-dual, which keep only the potential g."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff.linear_systems import solve_positive
from jtemporal.ot.core.linalg import inner, safe_divide

Function = Callable[[Any, Any], Array]  # takes one problem and its potential


def as_optimum(residual: Function, curvature: Callable[[Any], Array], problem: Any, g: Array) -> Array:
    """Returns ``g``, and differentiates it as the root of ``residual``, by the implicit function theorem.

    ``residual`` is the gradient in g of a convex function that a constant added to g leaves unchanged.
    ``curvature`` approximates the diagonal of that function's Hessian.
    """

    @jax.custom_jvp
    def optimum(problem: Any, g: Array) -> Array:
        return g

    @optimum.defjvp
    def jvp(primals: tuple[Any, Array], tangents: tuple[Any, Array]) -> tuple[Array, Array]:
        (problem, g), (problem_tangent, _) = primals, tangents
        g = optimum(problem, g)
        diagonal = curvature(problem)
        _, product = jax.linearize(lambda g: residual(problem, g), g)

        def hessian(flat: Array) -> Array:
            direction = flat.reshape(g.shape)
            # The Hessian is singular along a constant. This rank-one term makes it definite.
            shift = safe_divide(inner(diagonal, direction), diagonal.sum(-1))[..., None]
            return (product(direction) + diagonal * shift).ravel()

        _, residual_tangent = jax.jvp(lambda problem: residual(problem, g), (problem,), (problem_tangent,))
        return g, -solve_positive(hessian, residual_tangent.ravel(), diagonal.ravel()).reshape(g.shape)

    return optimum(problem, lax.stop_gradient(g))


def as_optimal_value(dual: Function, problem: Any, g: Any, value: Array) -> Array:
    """Returns ``value``, and differentiates it as ``dual`` at its optimum g, by the envelope theorem."""
    return with_derivatives_of(dual, value, problem, g, through_g=False)


def with_derivatives_of(
    function: Callable[[Any, Array], Any], value: Any, problem: Any, g: Array, through_g: bool = True
) -> Any:
    """Returns ``value``, and differentiates it as ``function(problem, g)``, which it must equal."""

    @jax.custom_jvp
    def known(problem: Any, g: Array, value: Any) -> Any:
        return value

    @known.defjvp
    def jvp(primals: tuple[Any, Array, Any], tangents: tuple[Any, Array, Any]) -> tuple[Any, Any]:
        (problem, g, value), (problem_tangent, g_tangent, _) = primals, tangents
        value = known(problem, g, value)
        if through_g:
            _, tangent = jax.jvp(function, (problem, g), (problem_tangent, g_tangent))
        else:
            _, tangent = jax.jvp(lambda problem: function(problem, g), (problem,), (problem_tangent,))
        return value, tangent

    return known(problem, g, lax.stop_gradient(value))


def as_value_less(regulariser: Function, problem: Any, g: Any, value: Array, cost: Array) -> Array:
    """Returns ``cost``, and differentiates it as the optimal ``value`` less ``regulariser(problem, g)``.

    The plain derivative, ⟨dT, C⟩, magnifies any rounding in dT by C / ε, which is large between far clusters.
    """
    return differentiated_as(
        value - with_derivatives_of(regulariser, jnp.zeros_like(value), problem, g), cost
    )


def differentiated_as(surrogate: Array, value: Array) -> Array:
    """Returns ``value``, with the derivatives of ``surrogate``."""
    return lax.stop_gradient(value) + (surrogate - lax.stop_gradient(surrogate))


def each_problem(solve: Callable[..., Any], batch: tuple[int, ...], *arguments: Any) -> Any:
    """Applies a solver of one problem to a batch."""
    for _ in batch:
        solve = jax.vmap(solve)
    return solve(*arguments)
