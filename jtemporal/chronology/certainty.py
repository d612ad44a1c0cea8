"""Where a guess ends. The thresholds are chosen on dev, with ``experiments/ship/timeline_scores.py``."""

from jtemporal.algebra.relations import START_ORDER
from jtemporal.data.documents import DOCUMENT_DATE
from jtemporal.data.timelines import Relation, TimeLink

SURE = 0.8  # the confidence that a relation, or a link to a time, needs in order to count as sure
LEAST_FOR_AN_ESTIMATE = 0.75  # the product of the confidences along its chain


def chance_of_starting_first(relation: Relation) -> float:
    """That of its source. If the relation does not say, its label and confidence must serve."""
    if relation.starts_first is not None:
        return relation.starts_first
    return 0.5 + relation.confidence * {"before": 0.5, "after": -0.5}.get(START_ORDER[relation.label], 0)


def is_sure(link: Relation | TimeLink) -> bool:
    if isinstance(link, TimeLink) and (link.target, link.point) == (DOCUMENT_DATE, "start"):
        return False  # what lies ahead in a quotation or a history may be over by the document's date
    return link.confidence >= SURE and link.label != "vague"
