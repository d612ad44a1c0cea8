"""Scores, and their uncertainty."""

from jtemporal.metrics.bootstrap import bootstrap_interval
from jtemporal.metrics.ordering import pairwise_accuracy
from jtemporal.metrics.relations import relation_scores

__all__ = ["bootstrap_interval", "pairwise_accuracy", "relation_scores"]
