"""All that follows from "no later than" and "earlier than" among points in time."""

import functools
import heapq
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from jtemporal.algebra.relations import LABELS, MEANING

UNSETTLED = -1


class Reach(NamedTuple):
    """Two sets of points, each as the bits of an integer."""

    weak: int  # those that are no earlier than a point, or in the reverse order no later
    strict: int


def arcs_of(sources: np.ndarray, targets: np.ndarray, labels: np.ndarray, *carried: np.ndarray) -> np.ndarray:
    """``[arcs, 3]`` for links between events, of which the kth starts at point 2k and ends at 2k + 1.

    Each of ``carried`` has a value for each link, and gives the arcs one more column.
    """
    points = np.stack([2 * sources, 2 * sources + 1, 2 * targets, 2 * targets + 1]).astype(int)
    parts = [
        np.stack([points[earlier], points[later], np.full(len(labels), int(strict)), *carried], -1)[
            labels == index
        ]
        for index, label in enumerate(LABELS)
        for earlier, later, strict in MEANING[label]
    ]
    return np.concatenate(parts)


class PointOrder:
    """``arcs`` is ``[arcs, 3]``: a point, one that is no earlier, and whether it is strictly later."""

    def __init__(self, points: int, arcs: np.ndarray) -> None:
        self.arcs = arcs
        self._graph = sparse.csr_array((np.ones(len(arcs)), (arcs[:, 0], arcs[:, 1])), shape=(points, points))
        # The points of one strong component must coincide.
        self._moment = csgraph.connected_components(self._graph, connection="strong")[1]
        self._within = self._moment[arcs[:, 0]] == self._moment[arcs[:, 1]]

    @property
    def tangled(self) -> np.ndarray:
        """Flags the arcs that are part of some contradiction."""
        moments = self._moment[self.arcs[:, 0]]
        return self._within & np.isin(moments, moments[self._within & (self.arcs[:, 2] > 0)])

    def cycle(self) -> list[tuple[int, int]]:
        """Steps by which a point would precede itself. There are none if the arcs can all hold."""
        impossible = self.arcs[self._within & (self.arcs[:, 2] > 0)]
        if not len(impossible):
            return []
        earlier, later, _ = impossible[0].tolist()
        _, previous = csgraph.breadth_first_order(self._graph, later)
        way_back = [earlier]
        while way_back[-1] != later:
            way_back.append(int(previous[way_back[-1]]))
        return list(itertools.pairwise([earlier, *way_back[::-1]]))

    def in_sequence(self, priorities: Sequence[float]) -> list[int]:
        """The points, earliest first. Where the arcs leave a choice, the lowest priority goes first."""
        return [point for moment in self._sorted(priorities) for point in self._members[moment]]

    @functools.cached_property
    def future(self) -> list[Reach]:
        return self._reach(self._steps, self._sorted([0] * len(self._moment))[::-1])

    @functools.cached_property
    def past(self) -> list[Reach]:
        return self._reach(self._steps[:, [1, 0, 2]], self._sorted([0] * len(self._moment)))

    def packed(self, points: int, room: int) -> np.ndarray:
        """``[room, 2, words]`` of 32 bits, among the first ``points``: bit q of ``[p, 0]`` says p ≤ q, and of
        ``[p, 1]`` that p < q."""
        size, own = 4 * -(-room // 32), (1 << points) - 1
        rows = b"".join(
            (bits & own).to_bytes(size, "little") for reach in self.future[:points] for bits in reach
        )
        return np.frombuffer(rows.ljust(2 * room * size, b"\0"), "<u4").reshape(room, 2, size // 4)

    def labels(self, events: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """For each pair of events, the index of the label that must hold, or ``UNSETTLED``."""
        bits, found = self.packed(2 * events, 2 * events), np.full(len(sources), UNSETTLED)
        points = 2 * sources, 2 * sources + 1, 2 * targets, 2 * targets + 1
        for index, label in enumerate(LABELS):
            holds = [
                bits[points[p], int(strict), points[q] // 32] >> (points[q] % 32) & 1
                for p, q, strict in MEANING[label]
            ]
            if holds:
                found[np.all(holds, 0)] = index
        return found

    @functools.cached_property
    def _members(self) -> dict[int, list[int]]:
        members: dict[int, list[int]] = {}
        for point, moment in enumerate(self._moment.tolist()):
            members.setdefault(moment, []).append(point)
        return members

    @functools.cached_property
    def _steps(self) -> np.ndarray:
        """The arcs between moments."""
        between = self.arcs[~self._within]
        return np.column_stack([self._moment[between[:, :2]], between[:, 2]])

    def _by_moment(self, steps: np.ndarray) -> list[list[list[int]]]:
        ordered = steps[np.argsort(steps[:, 0], kind="stable")]
        bounds = np.searchsorted(ordered[:, 0], np.arange(1, len(self._members)))
        return [part.tolist() for part in np.split(ordered[:, 1:], bounds)]

    def _sorted(self, priorities: Sequence[float]) -> list[int]:
        """Kahn's algorithm."""
        onward = self._by_moment(self._steps)
        waiting = np.bincount(self._steps[:, 1], minlength=len(self._members)).tolist()
        priority = {moment: min(priorities[p] for p in points) for moment, points in self._members.items()}
        ready, order = sorted((priority[m], m) for m in self._members if not waiting[m]), []
        while ready:
            _, moment = heapq.heappop(ready)
            order.append(moment)
            for following, _ in onward[moment]:
                waiting[following] -= 1
                if not waiting[following]:
                    heapq.heappush(ready, (priority[following], following))
        return order

    def _reach(self, steps: np.ndarray, furthest_first: list[int]) -> list[Reach]:
        onward, found = self._by_moment(steps), dict[int, Reach]()
        for moment in furthest_first:
            weak, strict = sum(1 << point for point in self._members[moment]), 0
            for following, is_strict in onward[moment]:
                beyond = found[following]
                weak, strict = weak | beyond.weak, strict | (beyond.weak if is_strict else beyond.strict)
            found[moment] = Reach(weak, strict)
        return [found[moment] for moment in self._moment.tolist()]
