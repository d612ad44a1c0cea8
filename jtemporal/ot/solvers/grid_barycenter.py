"""The barycenter of images or volumes."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jtemporal.ot.autodiff.semidual import each_problem
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner
from jtemporal.ot.core.logdomain import safe_log
from jtemporal.ot.core.problem import Fault, Gradient
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic import log_domain as multiscale
from jtemporal.ot.frontend.buckets import sharded
from jtemporal.ot.frontend.histograms import UNEQUAL_MASSES, checked_histograms
from jtemporal.ot.frontend.narrowing import narrowed_weights
from jtemporal.ot.geometry.grid import BAD_AXES, GridProblem, checked_axes, flattened, usable_axes
from jtemporal.ot.solvers.barycenter import Barycenter, scaled_to_mass


def grid_barycenter(
    histograms: ArrayLike,
    weights: ArrayLike | None = None,
    axes: Sequence[ArrayLike] | None = None,
    *,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
) -> Barycenter:
    """Minimises Σ w (⟨T, C⟩ + ε Σ T log T) over plans from one p to each histogram (Solomon et al. 2015).

    This is ``barycenter`` for the squared distance C between the bins of a grid, with no matrix formed. The
    result is blurred over about √ε, and has the shape of one histogram.

    Args:
        histograms: ``[..., k, n₁, …, n_d]``, of equal mass.
        weights: ``[..., k]``, uniform by default, and scaled to sum to 1. A zero marks padding.
        axes: as for ``sinkhorn_grid``. By default, every axis of ``histograms`` but the first belongs to the
            grid, and goes from 0 to 1.

    The other arguments are ``sinkhorn``'s.
    """
    problems.check_options(tol, max_iters, gradient)
    problem = prepared(histograms, weights, axes)
    if epsilon is None:
        epsilon = defaults.grid_barycenter(*problem)["epsilon"]
    result, fault, axes_fault = _grid_barycenter(
        *problem, *problems.as_arrays(epsilon, tol), max_iters, gradient
    )
    problems.raise_if_known(axes_fault, "epsilon", BAD_AXES)
    problems.raise_if_known(fault, "epsilon", UNEQUAL_MASSES)
    return result


def prepared(
    histograms: ArrayLike, weights: ArrayLike | None, axes: Sequence[ArrayLike] | None
) -> tuple[Any, Any, tuple[Any, ...]]:
    """The flattened histograms, their weights, and the grid's axes."""
    given, weights = problems.as_arrays(histograms, weights)
    grid = checked_axes("histograms", given.shape[1:], axes)
    flat = flattened("histograms", given, grid)
    if flat.ndim < 2 or not flat.shape[-2]:
        raise ValueError(f"histograms must have shape [..., k, n₁, …, n_d] with k >= 1, not {given.shape}")
    return flat, narrowed_weights(weights), grid


@sharded(histograms="kn", weights="k", axes="d", epsilon="", tol="")
def _grid_barycenter(
    histograms: Array,
    weights: Array | None,
    axes: tuple[Array, ...],
    epsilon: Array,
    tol: Array,
    max_iters: int,
    gradient: str,
) -> tuple[Barycenter, Array, Array]:
    given = checked_histograms(histograms, weights, epsilon, problems.working_type(histograms, weights))
    axes, finite = usable_axes(axes, given.mass.dtype)
    axes_fault = jnp.where(finite, jnp.zeros_like(given.fault), Fault.SETTING)

    def solve(b: Array, weights: Array, epsilon: Array, tol: Array) -> Barycenter:
        found = multiscale.solve(GridProblem(axes, None, b, weights, epsilon), tol, max_iters, gradient)
        objective = found.value + epsilon * inner(weights, (b * safe_log(b)).sum(-1))
        histogram, converged = jnp.exp(found.rows.log_marginal), found.error <= tol
        return Barycenter(histogram, found.cost, objective, found.error, found.iterations, converged)

    tol = jnp.zeros_like(given.mass) + tol.astype(given.mass.dtype)
    unit = each_problem(solve, tol.shape, given.histograms, given.weights, given.epsilon, tol)
    result = scaled_to_mass(unit, given.mass, given.epsilon, jnp.maximum(given.fault, axes_fault), gradient)
    histogram = result.histogram.reshape(*tol.shape, *map(len, axes))
    return result._replace(histogram=histogram), given.fault, axes_fault
