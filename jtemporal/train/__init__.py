"""Training that is handed a loss and batches, and knows no model. docs/training.md is its manual."""

from jtemporal.train.launch import join_cluster
from jtemporal.train.options import RunOptions

__all__ = ["RunOptions", "join_cluster"]
