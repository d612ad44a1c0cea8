"""Fast, differentiable optimal transport on padded batches. The contract is in docs/solvers.md.

- ``solvers/``: the public solvers. ``solution``: what they return.
- ``geometry/``: costs from a matrix, from points or from a grid, and the plans that store no matrix.
- ``entropic/``: Sinkhorn's iteration, for any marginals.
- ``proximal/``, ``simplex/``: unregularised transport, by IPOT and by the network simplex in Numba.
- ``nonconvex/``: the steps of low-rank transport and free barycenters. ``gromov/``: Gromov-Wasserstein.
- ``defaults/``: the ε and ρ that a solver takes when it is given none.
- ``frontend/``: padding, narrowing, batching and sharding.
- ``core/``, ``autodiff/``: checks, precise arithmetic, and implicit differentiation.
- ``toolkit/``: builds a solver from a regulariser's formulas. ``pallas/``: kernels for GPUs and TPUs.
- ``maps``, ``optimality``, ``testing``: where a plan sends points, its duality gap, and checks for a solver.
"""

from jtemporal.ot import testing
from jtemporal.ot.defaults.relative import relative_epsilon
from jtemporal.ot.defaults.settings import default_settings
from jtemporal.ot.geometry.costs import cosine_cost, pnorm_cost, sqeuclidean_cost
from jtemporal.ot.geometry.grid import Grid
from jtemporal.ot.geometry.plans import Plan
from jtemporal.ot.geometry.points import Points
from jtemporal.ot.geometry.time_costs import time_aware_cost
from jtemporal.ot.gromov.barycenter import GraphBarycenter, graph_barycenter
from jtemporal.ot.gromov.solver import fused_gromov_wasserstein, gromov_wasserstein
from jtemporal.ot.maps import barycentric_map
from jtemporal.ot.optimality import optimality_gap
from jtemporal.ot.solution import Solution
from jtemporal.ot.solvers.assignment import assignment
from jtemporal.ot.solvers.barycenter import Barycenter, barycenter
from jtemporal.ot.solvers.divergences import Divergence, sinkhorn_divergence, unbalanced_divergence
from jtemporal.ot.solvers.exact import exact
from jtemporal.ot.solvers.free_barycenter import FreeBarycenter, free_barycenter
from jtemporal.ot.solvers.ipot import ipot
from jtemporal.ot.solvers.low_rank import LowRankSolution, low_rank
from jtemporal.ot.solvers.order_preserving import order_preserving
from jtemporal.ot.solvers.partial import partial
from jtemporal.ot.solvers.quadratic import quadratic
from jtemporal.ot.solvers.short_forms import (
    CloudSolution,
    grid_barycenter,
    sinkhorn_divergence_points,
    sinkhorn_grid,
    sinkhorn_points,
)
from jtemporal.ot.solvers.sinkhorn import sinkhorn
from jtemporal.ot.solvers.sliced_wasserstein import sliced_wasserstein
from jtemporal.ot.solvers.soft_sort import soft_rank, soft_sort
from jtemporal.ot.solvers.unbalanced import unbalanced
from jtemporal.ot.solvers.wasserstein_1d import wasserstein_1d
from jtemporal.ot.toolkit.penalties import Penalty
from jtemporal.ot.toolkit.solver import implicit_solver

__all__ = [
    "Barycenter",
    "CloudSolution",
    "Divergence",
    "FreeBarycenter",
    "GraphBarycenter",
    "Grid",
    "LowRankSolution",
    "Penalty",
    "Plan",
    "Points",
    "Solution",
    "assignment",
    "barycenter",
    "barycentric_map",
    "cosine_cost",
    "default_settings",
    "exact",
    "free_barycenter",
    "fused_gromov_wasserstein",
    "graph_barycenter",
    "grid_barycenter",
    "gromov_wasserstein",
    "implicit_solver",
    "ipot",
    "low_rank",
    "optimality_gap",
    "order_preserving",
    "partial",
    "pnorm_cost",
    "quadratic",
    "relative_epsilon",
    "sinkhorn",
    "sinkhorn_divergence",
    "sinkhorn_divergence_points",
    "sinkhorn_grid",
    "sinkhorn_points",
    "sliced_wasserstein",
    "soft_rank",
    "soft_sort",
    "sqeuclidean_cost",
    "testing",
    "time_aware_cost",
    "unbalanced",
    "unbalanced_divergence",
    "wasserstein_1d",
]
