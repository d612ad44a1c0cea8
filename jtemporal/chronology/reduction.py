"""Which of a timeline's relations say something new, and which contradict those inserted before them."""

from jtemporal.algebra.growing_order import GrowingOrder, between
from jtemporal.algebra.relations import MEANING, Precedence
from jtemporal.data.timelines import Relation, Timeline


class TransitiveReduction:
    """Takes the relations in their order of insertion, so that of two that clash the more certain one wins.

    Attributes:
        informative: by their index, the relations that neither follow from nor contradict earlier ones.
        contradicted: the indices of those that cannot hold together with the informative ones before them.
    """

    def __init__(self, timeline: Timeline) -> None:
        self._index = {event.id: index for index, event in enumerate(timeline.events)}
        self._order = GrowingOrder(len(timeline.events))
        self.informative: dict[int, Relation] = {}
        self.contradicted: list[int] = []
        for index, relation in enumerate(timeline.relations):
            arcs = self._arcs(relation)
            if self._order.forbids(arcs):
                self.contradicted.append(index)
            elif not self._order.implies(arcs):
                self.informative[index] = relation
                self._order.add(arcs)

    def groups(self) -> list[list[str]]:
        """The events' ids, with those that are simultaneous together."""
        groups: dict[int, list[str]] = {}
        for name in self._index:
            groups.setdefault(self._start(name), []).append(name)
        return list(groups.values())

    def essential(self) -> list[Relation]:
        """The fewest relations between the groups from which all that are not contradicted follow."""
        kept: dict[frozenset[int], Relation] = {}
        for relation in self.informative.values():
            if any(arc.strict and self._order.is_direct(arc) for arc in self._arcs(relation)):
                kept.setdefault(frozenset(map(self._start, (relation.source, relation.target))), relation)
        return list(kept.values())

    def _arcs(self, relation: Relation) -> list[Precedence]:
        return between(self._index[relation.source], self._index[relation.target], MEANING[relation.label])

    def _start(self, event: str) -> int:
        return self._order.moment(2 * self._index[event])
