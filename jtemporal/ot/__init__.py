"""Fast, differentiable optimal transport on padded batches. The contract is in docs/solvers.md."""

from jtemporal.ot import testing
from jtemporal.ot.barycenters import Barycenter, barycenter
from jtemporal.ot.costs import cosine_cost, sqeuclidean_cost
from jtemporal.ot.divergence import Divergence, sinkhorn_divergence
from jtemporal.ot.entropic import sinkhorn
from jtemporal.ot.gromov import fused_gromov_wasserstein
from jtemporal.ot.partial_transport import partial
from jtemporal.ot.point_clouds import CloudSolution, sinkhorn_points
from jtemporal.ot.proximal import ipot
from jtemporal.ot.solution import Solution
from jtemporal.ot.temporal import order_preserving, time_aware_cost
from jtemporal.ot.unbalanced_transport import unbalanced

__all__ = [
    "Barycenter",
    "CloudSolution",
    "Divergence",
    "Solution",
    "barycenter",
    "cosine_cost",
    "fused_gromov_wasserstein",
    "ipot",
    "order_preserving",
    "partial",
    "sinkhorn",
    "sinkhorn_divergence",
    "sinkhorn_points",
    "sqeuclidean_cost",
    "testing",
    "time_aware_cost",
    "unbalanced",
]
