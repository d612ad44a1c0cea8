"""Where a timeline's events lie on an axis that shows order, not clock time."""

from jtemporal.algebra import intervals
from jtemporal.data.documents import Mention
from jtemporal.data.skeleton import Skeleton
from jtemporal.data.timelines import Timeline

Span = tuple[int, int]


class Layout:
    """Each event is as early as the relations allow. One that only ``vague`` relations name has no span.

    Attributes:
        contradicted: the indices of the relations that are set aside so that a time line fits.
        rows: the events by their starts, the longer first; then those without a span.
    """

    def __init__(self, timeline: Timeline) -> None:
        skeleton = Skeleton(timeline)
        self._informative = skeleton.informative
        self.contradicted = skeleton.contradicted
        self.spans = self.spans_after(len(timeline.relations))
        self.length = max((end for _, end in self.spans.values()), default=0)
        self.rows = sorted(timeline.events, key=self._rank)

    def spans_after(self, count: int) -> dict[str, Span]:
        """The spans when only the first ``count`` relations are in."""
        return intervals(
            (relation.source, relation.target, relation.label)
            for index, relation in self._informative.items()
            if index < count
        )

    def _rank(self, event: Mention) -> tuple[int, int]:
        start, end = self.spans.get(event.id, (self.length, self.length))
        return start, -end
