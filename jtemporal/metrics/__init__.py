"""Scores, and their uncertainty."""

from jtemporal.metrics.bootstrap import bootstrap_interval
from jtemporal.metrics.ordering import pairwise_accuracy

__all__ = ["bootstrap_interval", "pairwise_accuracy"]
