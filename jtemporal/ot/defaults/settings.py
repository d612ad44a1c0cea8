"""Tells a user which settings a solver takes for a problem."""

import inspect
from collections.abc import Callable
from typing import Any

from jax import Array

from jtemporal.ot.defaults import rules
from jtemporal.ot.gromov.solver import default_epsilon
from jtemporal.ot.solvers import barycenter, divergences, free_barycenter, soft_sort
from jtemporal.ot.solvers.short_forms import grid_of, points_of


def _barycenter(cost: Any, histograms: Any, weights: Any) -> rules.Settings:
    return rules.barycenter(*barycenter.prepared(cost, histograms, weights)[:4])


# For each solver, its rule as a function of some of its own arguments.
_RULES: dict[str, Callable[..., rules.Settings]] = {
    "sinkhorn": rules.sinkhorn,
    "unbalanced": rules.unbalanced,
    "partial": rules.partial,
    "order_preserving": rules.order_preserving,
    "quadratic": rules.quadratic,
    "fused_gromov_wasserstein": lambda cost, row_graph, column_graph, a, b, alpha: default_epsilon(
        row_graph, column_graph, a, b, cost, alpha
    ),
    "gromov_wasserstein": default_epsilon,
    "sinkhorn_divergence": lambda x, y, a, b, cost: rules.divergence(
        divergences.prepared(x, y, a, b, cost), False
    ),
    "unbalanced_divergence": lambda x, y, a, b, cost: rules.divergence(
        divergences.prepared(x, y, a, b, cost), True
    ),
    "barycenter": _barycenter,
    "sinkhorn_points": lambda x, y, a, b, metric: rules.sinkhorn(points_of(x, y, metric, None, None), a, b),
    "sinkhorn_divergence_points": lambda x, y, a, b, metric: rules.divergence(
        (points_of(x, y, metric, None, None), a, b), False
    ),
    "sinkhorn_grid": lambda a, b, axes: rules.sinkhorn(grid_of(a, axes), a, b),
    "grid_barycenter": lambda histograms, weights, axes: _barycenter(
        grid_of(histograms, axes, 1), histograms, weights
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
