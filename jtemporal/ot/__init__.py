"""Fast, differentiable optimal transport on padded batches. The contract is in docs/solvers.md.

- ``solvers/``: a file for each public solver.
- ``solution``, ``costs``, ``time_costs``: what a solver returns, and cost matrices to give it.
- ``defaults/``: the ε and ρ that a solver takes when it is given none.
- ``maps``: where a plan sends each point.
- ``optimality``, ``testing``: a bound on any solution's duality gap, and checks for a solver of your own.
- ``toolkit/``: builds a solver from a regulariser's formulas.
- ``core/``: the iterations and the input checks that the solvers share.
- ``autodiff/``: implicit differentiation.
- ``kernels/``: the network simplex in Numba, and the Pallas kernels.
"""

from jtemporal.ot import testing
from jtemporal.ot.defaults.relative import relative_epsilon
from jtemporal.ot.defaults.settings import default_settings
from jtemporal.ot.geometry.costs import cosine_cost, pnorm_cost, sqeuclidean_cost
from jtemporal.ot.geometry.time_costs import time_aware_cost
from jtemporal.ot.maps import barycentric_map
from jtemporal.ot.optimality import optimality_gap
from jtemporal.ot.solution import Solution
from jtemporal.ot.solvers.assignment import assignment
from jtemporal.ot.solvers.barycenter import Barycenter, barycenter
from jtemporal.ot.solvers.exact import exact
from jtemporal.ot.solvers.free_barycenter import FreeBarycenter, free_barycenter
from jtemporal.ot.solvers.grid_barycenter import grid_barycenter
from jtemporal.ot.solvers.gromov_wasserstein import fused_gromov_wasserstein
from jtemporal.ot.solvers.ipot import ipot
from jtemporal.ot.solvers.low_rank import LowRankSolution, low_rank
from jtemporal.ot.solvers.order_preserving import order_preserving
from jtemporal.ot.solvers.partial import partial
from jtemporal.ot.solvers.quadratic import quadratic
from jtemporal.ot.solvers.sinkhorn import sinkhorn
from jtemporal.ot.solvers.sinkhorn_divergence import Divergence, sinkhorn_divergence
from jtemporal.ot.solvers.sinkhorn_divergence_points import sinkhorn_divergence_points
from jtemporal.ot.solvers.sinkhorn_grid import sinkhorn_grid
from jtemporal.ot.solvers.sinkhorn_points import CloudSolution, sinkhorn_points
from jtemporal.ot.solvers.sliced_wasserstein import sliced_wasserstein
from jtemporal.ot.solvers.soft_sort import soft_rank, soft_sort
from jtemporal.ot.solvers.unbalanced import unbalanced
from jtemporal.ot.solvers.unbalanced_divergence import unbalanced_divergence
from jtemporal.ot.solvers.wasserstein_1d import wasserstein_1d
from jtemporal.ot.toolkit.solver import implicit_solver

__all__ = [
    "Barycenter",
    "CloudSolution",
    "Divergence",
    "FreeBarycenter",
    "LowRankSolution",
    "Solution",
    "assignment",
    "barycenter",
    "barycentric_map",
    "cosine_cost",
    "default_settings",
    "exact",
    "free_barycenter",
    "fused_gromov_wasserstein",
    "grid_barycenter",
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
