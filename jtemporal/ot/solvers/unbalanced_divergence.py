"""The Sinkhorn divergence between point clouds whose masses may differ."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jtemporal.ot.core.problem import Gradient
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic.divergences import LAYOUT, spoiled_by_rounding, three_costs, verdict
from jtemporal.ot.frontend.buckets import bucketed
from jtemporal.ot.geometry.costs import sqeuclidean_cost
from jtemporal.ot.solution import Solution
from jtemporal.ot.solvers.sinkhorn_divergence import Divergence
from jtemporal.ot.solvers.unbalanced import BAD_RHO, solved


def unbalanced_divergence(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    cost: Callable[[ArrayLike, ArrayLike], Array] = sqeuclidean_cost,
    epsilon: ArrayLike | None = None,
    rho: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
) -> Divergence:
    """S = OT(x, y) − ½ OT(x, x) − ½ OT(y, y) + ε/2 (Σ a − Σ b)² (Séjourné et al. 2019).

    OT is ``unbalanced``'s objective. S is zero between equal clouds of equal weights. An outlier adds at most
    about ρ times its weight, however far away it lies.

    Args:
        rho: what creating or destroying mass costs. Both sides share it, since S must be symmetric.

    The other arguments are ``sinkhorn_divergence``'s, but the masses may differ.
    """
    clouds = three_costs(x, y, a, b, cost)
    epsilon, rho = defaults.completed(lambda: defaults.divergence(clouds, True), epsilon=epsilon, rho=rho)
    solutions = [
        solved((matrix, *pair), epsilon, (rho, rho), tol, max_iters, gradient, BAD_RHO, with_prior=False)
        for matrix, pair in zip(clouds.costs, ((a, b), (a, a), (b, b)), strict=True)
    ]
    value, error, converged, spoiled, objectives = _combined(solutions, *clouds, epsilon)
    clouds.raise_if_known(spoiled)
    whole = (solution._replace(objective=x) for solution, x in zip(solutions, objectives, strict=True))
    return Divergence(value, error, converged, *whole)


@bucketed(**LAYOUT, epsilon="")
def _combined(
    solutions: list[Solution],
    costs: list[Array],
    rerounded: Array | None,
    a: Array | None,
    b: Array | None,
    epsilon: Array,
) -> tuple[Array, Array, Array, Array, list[Array]]:
    """The divergence, its error, whether it converged or rounding spoiled it, and the whole objectives."""
    (between, within_x, within_y), (cost_xy, _, _) = solutions, costs
    dtype = between.f.dtype
    mass_a, mass_b = (1 if w is None else jnp.where(w > 0, w, 0).sum(-1, dtype) for w in (a, b))
    epsilon = jnp.asarray(epsilon, dtype)
    # The terms ε Σa Σb that the objectives lack would cancel against ε/2 (Σa − Σb)².
    value = between.objective - (within_x.objective + within_y.objective) / 2
    priors = mass_a * mass_b, mass_a**2, mass_b**2
    objectives = [s.objective + epsilon * prior for s, prior in zip(solutions, priors, strict=True)]
    spoiled = spoiled_by_rounding(between.plan, cost_xy, rerounded, jnp.abs(value) + epsilon * mass_a)
    error, converged = verdict(solutions, value)
    return value, error, converged & ~spoiled, spoiled, objectives
