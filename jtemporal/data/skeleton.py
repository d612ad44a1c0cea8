"""Which of a timeline's relations say something new, and which contradict those inserted before them."""

from collections.abc import Iterator

from jtemporal.algebra.relations import MEANING, Precedence
from jtemporal.data.timelines import Relation, Timeline


class Skeleton:
    """Takes the relations in their order of insertion, so that of two that clash the more certain one wins.

    Attributes:
        informative: by their index, the relations that neither follow from nor contradict earlier ones.
        contradicted: the indices of those that cannot hold together with the informative ones before them.
    """

    def __init__(self, timeline: Timeline) -> None:
        # Event k starts at point 2k and ends at 2k + 1. A set of points is the bits of an integer.
        self._start = {event.id: 2 * index for index, event in enumerate(timeline.events)}
        self._no_earlier = [1 << point for point in range(2 * len(timeline.events))]
        self._no_later = list(self._no_earlier)
        for start in self._start.values():
            self._add(start, start + 1)
        self.informative: dict[int, Relation] = {}
        self.contradicted: list[int] = []
        for index, relation in enumerate(timeline.relations):
            arcs = self._arcs(relation)
            if any(self._forbids(arc) for arc in arcs):
                self.contradicted.append(index)
            elif not all(self._leads(arc.earlier, arc.later) for arc in arcs):
                self.informative[index] = relation
                for arc in arcs:
                    self._add(arc.earlier, arc.later)

    def groups(self) -> list[list[str]]:
        """The events' ids, with those that are simultaneous together."""
        groups: dict[int, list[str]] = {}
        for name, start in self._start.items():
            groups.setdefault(self._moment(start), []).append(name)
        return list(groups.values())

    def essential(self) -> list[Relation]:
        """The fewest relations between the groups from which all that are not contradicted follow."""
        kept: dict[frozenset[int], Relation] = {}
        for relation in self.informative.values():
            if any(arc.strict and self._is_direct(arc) for arc in self._arcs(relation)):
                starts = self._start[relation.source], self._start[relation.target]
                kept.setdefault(frozenset(map(self._moment, starts)), relation)
        return list(kept.values())

    def _arcs(self, relation: Relation) -> list[Precedence]:
        source, target = self._start[relation.source], self._start[relation.target]
        points = source, source + 1, target, target + 1
        return [Precedence(points[p], points[q], strict) for p, q, strict in MEANING[relation.label]]

    def _leads(self, earlier: int, later: int) -> bool:
        return bool(self._no_earlier[earlier] >> later & 1)

    def _forbids(self, arc: Precedence) -> bool:
        return self._leads(arc.later, arc.earlier) and (arc.strict or not self._leads(arc.earlier, arc.later))

    def _moment(self, point: int) -> int:
        return self._no_earlier[point] & self._no_later[point]

    def _is_direct(self, arc: Precedence) -> bool:
        between = self._no_earlier[arc.earlier] & self._no_later[arc.later]
        return between == self._moment(arc.earlier) | self._moment(arc.later)

    def _add(self, earlier: int, later: int) -> None:
        past, future = self._no_later[earlier], self._no_earlier[later]
        gains_future, gains_past = past & ~self._no_later[later], future & ~self._no_earlier[earlier]
        for point in _members(gains_future):
            self._no_earlier[point] |= future
        for point in _members(gains_past):
            self._no_later[point] |= past


def _members(points: int) -> Iterator[int]:
    while points:
        point = points.bit_length() - 1
        points ^= 1 << point
        yield point
