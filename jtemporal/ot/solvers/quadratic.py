"""Optimal transport with a quadratic regulariser, whose plan is sparse."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jtemporal.ot.core.problem import Gradient
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.geometry.base import Geometry
from jtemporal.ot.solution import Solution
from jtemporal.ot.toolkit.solver import implicit_solver


def quadratic(
    cost: ArrayLike | Geometry,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 1000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
) -> Solution:
    """Minimises ⟨T, C⟩ + ε/2 ‖T‖² over plans T with marginals a and b (Blondel, Seguy and Rolet 2018).

    The optimum is T = max(f ⊕ g − C, 0) / ε, so most of its entries are exactly zero. ``max_iters`` and
    ``iterations`` count Newton steps; with ``gradient="unrolled"``, sweeps that fit the rows and then the
    columns. The other arguments are ``sinkhorn``'s.
    """
    if epsilon is None:
        epsilon = defaults.quadratic(cost, a, b)["epsilon"]
    solver = _by_sweeps if gradient == "unrolled" else _by_newton
    options: Any = {"tol": tol, "max_iters": max_iters, "gradient": gradient, "init": init}
    return solver(cost, a, b, epsilon=epsilon, history=history, **options)


def _plan(slack: Array, a: Array, b: Array, epsilon: Array) -> Array:
    return jnp.maximum(slack, 0) / epsilon


def _regulariser(plan: Array, a: Array, b: Array, epsilon: Array) -> Array:
    return epsilon / 2 * plan**2


def _sweep(f: Array, g: Array, cost: Array, a: Array, b: Array, epsilon: Array) -> tuple[Array, Array]:
    f = _level(cost - g, epsilon * a)
    return f, _level(cost.T - f, epsilon * b)


def _level(costs: Array, totals: Array) -> Array:
    """For each row, the t with Σ max(t − costs, 0) = its total, as in a projection onto the simplex."""
    counts = jnp.arange(1, costs.shape[1] + 1, dtype=costs.dtype)
    return ((jnp.cumsum(jnp.sort(costs), 1) + totals[:, None]) / counts).min(1)


_by_newton = implicit_solver(_plan, _regulariser, separable=True, epsilon=1.0)
_by_sweeps = implicit_solver(_plan, _regulariser, step=_sweep, epsilon=1.0)
