"""Fast, differentiable optimal transport on padded batches. The contract is in docs/solvers.md."""

from jtemporal.ot.costs import cosine_cost, sqeuclidean_cost
from jtemporal.ot.entropic import sinkhorn
from jtemporal.ot.proximal import ipot
from jtemporal.ot.solution import Solution

__all__ = ["Solution", "cosine_cost", "ipot", "sinkhorn", "sqeuclidean_cost"]
