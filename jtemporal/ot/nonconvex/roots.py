"""Derivatives of a root whose Jacobian need not be symmetric."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax import Array
from jax.flatten_util import ravel_pytree

from jtemporal.ot.autodiff.linear_systems import solve_general
from jtemporal.ot.autodiff.semidual import each_problem


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 3))
def as_root(residual: Callable[[Any, Any], Any], problem: Any, root: Any, batch: tuple[int, ...]) -> Any:
    """Returns ``root``, and differentiates it as the zero of ``residual(problem, root)``."""
    return root


@as_root.defjvp
def _as_root_jvp(
    residual: Callable[[Any, Any], Any], batch: tuple[int, ...], primals: Any, tangents: Any
) -> Any:
    def response(problem: Any, tangent: Any, root: Any) -> Any:
        flat, unflatten = ravel_pytree(root)

        def flat_residual(problem: Any, flat: Array) -> Array:
            return ravel_pytree(residual(problem, unflatten(flat)))[0]

        _, disturbance = jax.jvp(lambda problem: flat_residual(problem, flat), (problem,), (tangent,))
        _, apply = jax.linearize(functools.partial(flat_residual, problem), flat)
        return unflatten(-solve_general(apply, disturbance))

    root = as_root(residual, *primals, batch)
    return root, each_problem(response, batch, primals[0], tangents[0], root)
