"""Scores, and their uncertainty."""

from jtemporal.metrics.awareness import temporal_awareness
from jtemporal.metrics.bootstrap import bootstrap_interval
from jtemporal.metrics.coreference import coreference_scores
from jtemporal.metrics.ordering import pairwise_accuracy
from jtemporal.metrics.relations import relation_scores
from jtemporal.metrics.times import time_scores

__all__ = [
    "bootstrap_interval",
    "coreference_scores",
    "pairwise_accuracy",
    "relation_scores",
    "temporal_awareness",
    "time_scores",
]
