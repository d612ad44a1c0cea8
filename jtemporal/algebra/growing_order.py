"""An order of points that is kept closed while precedences are added, one at a time."""

from collections.abc import Iterator, Sequence

from jtemporal.algebra.relations import Precedence


class GrowingOrder:
    """Interval k starts at point 2k and ends at 2k + 1. A set of points is the bits of an integer.

    A precedence that is not strict must come with its reverse: two points are in order, or they coincide.
    """

    def __init__(self, intervals: int) -> None:
        self._no_earlier = [1 << point for point in range(2 * intervals)]
        self._no_later = list(self._no_earlier)
        self.add([Precedence(start, start + 1) for start in range(0, 2 * intervals, 2)])

    def forbids(self, arcs: Sequence[Precedence]) -> bool:
        return any(self._leads(q, p) and (strict or not self._leads(p, q)) for p, q, strict in arcs)

    def implies(self, arcs: Sequence[Precedence]) -> bool:
        return all(self._leads(p, q) and not (strict and self._leads(q, p)) for p, q, strict in arcs)

    def add(self, arcs: Sequence[Precedence]) -> None:
        for earlier, later, _ in arcs:
            past, future = self._no_later[earlier], self._no_earlier[later]
            gains_future, gains_past = past & ~self._no_later[later], future & ~self._no_earlier[earlier]
            for point in _members(gains_future):
                self._no_earlier[point] |= future
            for point in _members(gains_past):
                self._no_later[point] |= past

    def moment(self, point: int) -> int:
        """The points that coincide with it."""
        return self._no_earlier[point] & self._no_later[point]

    def is_direct(self, arc: Precedence) -> bool:
        between = self._no_earlier[arc.earlier] & self._no_later[arc.later]
        return between == self.moment(arc.earlier) | self.moment(arc.later)

    def _leads(self, earlier: int, later: int) -> bool:
        return bool(self._no_earlier[earlier] >> later & 1)


def between(source: int, target: int, meaning: Sequence[Precedence]) -> list[Precedence]:
    """A relation's ``meaning``, for two intervals."""
    points = 2 * source, 2 * source + 1, 2 * target, 2 * target + 1
    return [Precedence(points[p], points[q], strict) for p, q, strict in meaning]


def _members(points: int) -> Iterator[int]:
    while points:
        point = points.bit_length() - 1
        points ^= 1 << point
        yield point
