"""Functions that build a geometry, and call its solver."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from jax import Array
from jax.sharding import Mesh
from jax.typing import ArrayLike

from jtemporal.ot.core.problem import Gradient, as_array
from jtemporal.ot.core.results import extended
from jtemporal.ot.geometry.grid import Grid
from jtemporal.ot.geometry.points import Points
from jtemporal.ot.pallas.choice import Backend
from jtemporal.ot.solution import Solution
from jtemporal.ot.solvers.barycenter import Barycenter, barycenter
from jtemporal.ot.solvers.divergences import Divergence, sinkhorn_divergence
from jtemporal.ot.solvers.sinkhorn import sinkhorn

Metric = Literal["sqeuclidean", "cosine"]


class CloudSolution(NamedTuple):
    """A ``Solution``'s other fields, and its ``history`` or None. The ``Plan`` is the attribute ``plan``."""

    cost: Array
    objective: Array
    f: Array
    g: Array
    error: Array
    iterations: Array
    converged: Array
    history: Array | None


def _as_cloud_solution(solution: Solution) -> CloudSolution:
    plan, *rest = solution
    return extended(CloudSolution._make((*rest, getattr(solution, "history", None))), plan=plan)


def points_of(
    x: ArrayLike, y: ArrayLike, metric: Metric, block_size: int | None, mesh: Mesh | None
) -> Points:
    if metric not in ("sqeuclidean", "cosine"):
        raise ValueError(f"metric must be 'sqeuclidean' or 'cosine', not {metric!r}")
    return Points(x, y, metric, block_size=block_size, mesh=mesh)


def grid_of(histograms: ArrayLike, axes: Sequence[ArrayLike] | None, first_axis: int = 0) -> Grid:
    return Grid(
        [np.linspace(0, 1, n) for n in as_array(histograms).shape[first_axis:]] if axes is None else axes
    )


def sinkhorn_points(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    metric: Metric = "sqeuclidean",
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
    block_size: int | None = None,
    mesh: Mesh | None = None,
    backend: Backend = "xla",
) -> CloudSolution:
    """``sinkhorn(Points(x, y, metric, block_size=block_size, mesh=mesh), a, b, …)``."""
    options: dict = {
        "tol": tol,
        "max_iters": max_iters,
        "gradient": gradient,
        "init": init,
        "history": history,
    }
    clouds = points_of(x, y, metric, block_size, mesh)
    return _as_cloud_solution(sinkhorn(clouds, a, b, epsilon=epsilon, backend=backend, **options))


def sinkhorn_divergence_points(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    metric: Metric = "sqeuclidean",
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    block_size: int | None = None,
    mesh: Mesh | None = None,
) -> Divergence:
    """``sinkhorn_divergence(Points(x, y, metric, …), a, b, …)``, whose solutions are ``CloudSolution``s."""
    clouds = points_of(x, y, metric, block_size, mesh)
    found = sinkhorn_divergence(
        clouds, a=a, b=b, epsilon=epsilon, tol=tol, max_iters=max_iters, gradient=gradient
    )
    return Divergence._make((*found[:3], *map(_as_cloud_solution, found[3:])))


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
    """``sinkhorn(Grid(axes), a, b, …)``. By default the grid has all of ``a``'s axes, from 0 to 1."""
    found = sinkhorn(grid_of(a, axes), a, b, epsilon=epsilon, tol=tol, max_iters=max_iters, gradient=gradient)
    return _as_cloud_solution(found)


def grid_barycenter(
    histograms: ArrayLike,
    weights: ArrayLike | None = None,
    axes: Sequence[ArrayLike] | None = None,
    *,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    debiased: bool = False,
) -> Barycenter:
    """``barycenter(Grid(axes), histograms, weights, …)``.

    By default every axis of ``histograms`` but the first is the grid's, and goes from 0 to 1.
    """
    grid = grid_of(histograms, axes, 1)
    return barycenter(
        grid,
        histograms,
        weights,
        epsilon=epsilon,
        tol=tol,
        max_iters=max_iters,
        gradient=gradient,
        debiased=debiased,
    )
