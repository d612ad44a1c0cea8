"""Scores, and their uncertainty."""

from typing import TYPE_CHECKING

from jtemporal.lazy import on_first_use
from jtemporal.metrics.bootstrap import bootstrap_interval
from jtemporal.metrics.ordering import pairwise_accuracy

if TYPE_CHECKING:
    from jtemporal.metrics.awareness import temporal_awareness
    from jtemporal.metrics.coreference import coreference_scores
    from jtemporal.metrics.relations import relation_scores
    from jtemporal.metrics.times import time_scores

__getattr__ = on_first_use(
    __name__,
    temporal_awareness="awareness",
    coreference_scores="coreference",
    relation_scores="relations",
    time_scores="times",
)

__all__ = [
    "bootstrap_interval",
    "coreference_scores",
    "pairwise_accuracy",
    "relation_scores",
    "temporal_awareness",
    "time_scores",
]
