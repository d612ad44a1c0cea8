"""Tells a user which settings a solver takes for a problem."""

import inspect
from collections.abc import Callable
from typing import Any

from jax import Array

from jtemporal.ot.defaults import rules
from jtemporal.ot.entropic.divergences import three_costs
from jtemporal.ot.solvers import barycenter, free_barycenter, grid_barycenter, sinkhorn_grid, soft_sort

# For each solver, its rule as a function of some of its own arguments.
_RULES: dict[str, Callable[..., rules.Settings]] = {
    "sinkhorn": rules.sinkhorn,
    "unbalanced": rules.unbalanced,
    "partial": rules.partial,
    "order_preserving": rules.order_preserving,
    "quadratic": rules.quadratic,
    "fused_gromov_wasserstein": rules.fused_gromov_wasserstein,
    "sinkhorn_points": rules.sinkhorn_points,
    "sinkhorn_divergence_points": rules.sinkhorn_divergence_points,
    "sinkhorn_divergence": lambda x, y, a, b, cost: rules.divergence(three_costs(x, y, a, b, cost), False),
    "unbalanced_divergence": lambda x, y, a, b, cost: rules.divergence(three_costs(x, y, a, b, cost), True),
    "sinkhorn_grid": lambda a, b, axes: rules.sinkhorn_grid(*sinkhorn_grid.prepared(a, b, axes)),
    "grid_barycenter": lambda histograms, weights, axes: rules.grid_barycenter(
        *grid_barycenter.prepared(histograms, weights, axes)
    ),
    "barycenter": lambda cost, histograms, weights: rules.barycenter(
        *barycenter.prepared(cost, histograms, weights)[:3]
    ),
    "free_barycenter": lambda x, y, a, b, weights: rules.free_barycenter(
        *free_barycenter.prepared(x, y, a, b, weights)[2:]
    ),
    "soft_rank": soft_sort.default_epsilon,
    "soft_sort": soft_sort.default_epsilon,
}


def default_settings(solver: Callable[..., Any], *arguments: Any, **options: Any) -> dict[str, Array]:
    """The defaults of ``epsilon``, ``rho`` and ``locality`` in the call ``solver(*arguments, **options)``.

    Nothing is solved. Each value is in the cost's units, with one for each problem of a batch, and has
    derivatives. Pass the result back as ``**settings`` to solve other problems with the same values.
    """
    name = getattr(solver, "__name__", "")
    if name not in _RULES or not solver.__module__.startswith("jtemporal.ot."):
        raise ValueError(
            f"solver must be one of {', '.join(f'ot.{known}' for known in _RULES)}, not {solver!r}"
        )
    call = inspect.signature(solver).bind(*arguments, **options)
    call.apply_defaults()
    return _RULES[name](*(call.arguments[wanted] for wanted in inspect.signature(_RULES[name]).parameters))
