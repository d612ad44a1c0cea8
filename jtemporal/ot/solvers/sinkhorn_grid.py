"""Sinkhorn between images or volumes."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.autodiff.semidual import each_problem
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import safe_divide
from jtemporal.ot.core.logdomain import safe_log
from jtemporal.ot.core.precision import unconverged_if_not_finite
from jtemporal.ot.core.problem import Fault, Gradient, Problem
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic import log_domain as multiscale
from jtemporal.ot.frontend.buckets import sharded
from jtemporal.ot.geometry.grid import BAD_AXES, GridProblem, checked_axes, flattened, usable_axes
from jtemporal.ot.solvers.sinkhorn_points import CloudSolution


def sinkhorn_grid(
    a: ArrayLike,
    b: ArrayLike,
    axes: Sequence[ArrayLike] | None = None,
    *,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
) -> CloudSolution:
    """Minimises ⟨T, C⟩ + ε KL(T | a⊗b), for the squared distance C between the bins of a grid.

    The kernel exp(−C / ε) is a product over the axes (Solomon et al. 2015), so neither C nor T is formed. The
    potentials ``f`` and ``g`` have the shape of the histograms.

    Args:
        a: ``[..., n₁, …, n_d]``, a histogram on the grid.
        b: another, of the same mass.
        axes: d vectors, the bins' coordinates along each axis, which the whole batch shares. They need not be
            evenly spaced. By default, every axis of ``a`` belongs to the grid, and goes from 0 to 1.

    The other arguments are ``sinkhorn``'s.
    """
    problems.check_options(tol, max_iters, gradient)
    first, second, grid = prepared(a, b, axes)
    if epsilon is None:
        epsilon = defaults.sinkhorn_grid(first, second, grid)["epsilon"]
    solution, fault = _sinkhorn_grid(
        first, second, grid, *problems.as_arrays(epsilon, tol), max_iters, gradient
    )
    problems.raise_if_known(fault, "epsilon", BAD_AXES)
    return solution


def prepared(
    a: ArrayLike, b: ArrayLike, axes: Sequence[ArrayLike] | None
) -> tuple[Any, Any, tuple[Any, ...]]:
    """The flattened histograms, and the grid's axes."""
    first, second = problems.as_arrays(a, b)
    grid = checked_axes("a", first.shape, axes)
    return flattened("a", first, grid), flattened("b", second, grid), grid


@sharded(a="n", b="n", axes="d", epsilon="", tol="")
def _sinkhorn_grid(
    a: Array, b: Array, axes: tuple[Array, ...], epsilon: Array, tol: Array, max_iters: int, gradient: str
) -> tuple[CloudSolution, Array]:
    dtype, tolerance = problems.working_type(a, b), problems.mass_tolerance(a, b)
    a, b, epsilon = (x.astype(dtype) for x in (a, b, epsilon))
    zero = problems.batch_zeros(dtype, a[..., 0], b[..., 0], epsilon)
    a, b, epsilon, fault = problems.validated(a + zero[..., None], b + zero[..., None], epsilon + zero)
    a, b, mass_fault = problems.balanced(a, b, tolerance)
    axes, finite = usable_axes(axes, dtype)
    fault = jnp.where(finite, jnp.maximum(fault, mass_fault), Fault.SETTING)

    def solve(a: Array, b: Array, epsilon: Array, tol: Array) -> CloudSolution:
        mass = a.sum()
        weight = (mass > 0).astype(dtype)[None]
        problem = GridProblem(axes, safe_divide(a, mass), safe_divide(b, b.sum())[None], weight, epsilon)
        found = multiscale.solve(problem, tol, max_iters, gradient)
        (log_sums,), (g,) = found.rows.log_sums, found.g
        objective = mass * (found.value - epsilon * safe_log(mass)) + epsilon * mass * (mass - 1)
        f, g = problems.centred(Problem(zero, a, b, epsilon), -epsilon * (log_sums + safe_log(mass)), g)
        if gradient == "envelope":
            f, g, mass = lax.stop_gradient((f, g, mass))
        f, g = (x.reshape(*map(len, axes)) for x in (f, g))
        converged = found.error <= tol
        return CloudSolution(
            mass * found.cost, objective, f, g, found.error, found.iterations, converged, None
        )

    solution = each_problem(solve, zero.shape, a, b, epsilon, zero + tol.astype(dtype))
    return problems.mark_faults(unconverged_if_not_finite(solution), fault), fault
