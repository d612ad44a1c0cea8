"""Whole graphs of links: whether they fit on a time line, and what follows from them."""

import graphlib
import itertools
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from jtemporal.algebra.relations import MEANING, Label, checked

Name = TypeVar("Name", bound=Hashable)
Triple = tuple[Name, Name, Label]


class _Points(Generic[Name]):
    """Event k starts at point 2k and ends at 2k + 1. An arc leads to a point that is no earlier."""

    def __init__(self, links: Iterable[Triple[Name]], events: Iterable[Name] = ()) -> None:
        triples = [(source, target, checked(label)) for source, target, label in links]
        self.events = list(dict.fromkeys([*events, *(name for link in triples for name in link[:2])]))
        first = {name: 2 * index for index, name in enumerate(self.events)}
        self.strict = {(start, start + 1) for start in first.values()}
        self.causes: dict[tuple[int, int], Triple[Name] | None] = dict.fromkeys(self.strict)
        for source, target, label in triples:
            points = first[source], first[source] + 1, first[target], first[target] + 1
            for earlier, later, strict in MEANING[label]:
                arc = points[earlier], points[later]
                if arc not in (self.strict if strict else self.causes):
                    self.causes[arc] = source, target, label
                if strict:
                    self.strict.add(arc)
        ends = np.array(list(self.causes), np.int32).reshape(-1, 2).T
        self.arcs = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(2 * len(first),) * 2)
        # The points of one strong component must coincide.
        self.moment = csgraph.connected_components(self.arcs, connection="strong")[1].tolist()

    def impossible(self) -> dict[int, tuple[int, int]]:
        """For each moment that would have to precede itself, an arc that says so."""
        return {self.moment[p]: (p, q) for p, q in sorted(self.strict) if self.moment[p] == self.moment[q]}

    def cycles(self) -> list[list[Triple[Name]]]:
        return [_without_detours(self._cycle_through(*arc)) for arc in self.impossible().values()]

    def _cycle_through(self, earlier: int, later: int) -> list[Triple[Name]]:
        previous, way_back = csgraph.breadth_first_order(self.arcs, later)[1], [earlier]
        while way_back[-1] != later:
            way_back.append(int(previous[way_back[-1]]))
        causes = (self.causes[arc] for arc in itertools.pairwise([earlier, *way_back[::-1]]))
        return list(dict.fromkeys(cause for cause in causes if cause))

    def predecessors(self) -> dict[int, set[int]]:
        """The moments that each one directly follows, earliest first."""
        if cycles := self.cycles():
            raise ValueError(f"these links contradict each other: {cycles[0]}")
        direct: dict[int, set[int]] = {moment: set() for moment in self.moment}
        for earlier, later in self.strict:
            direct[self.moment[later]].add(self.moment[earlier])
        return {moment: direct[moment] for moment in graphlib.TopologicalSorter(direct).static_order()}

    def spans(self) -> dict[Name, tuple[int, int]]:
        return dict(zip(self.events, zip(self.moment[::2], self.moment[1::2], strict=True), strict=True))


def _without_detours(cycle: list[Triple[Name]]) -> list[Triple[Name]]:
    for link in tuple(cycle):
        rest = [other for other in cycle if other != link]
        cycle = rest if _Points(rest).impossible() else cycle
    return cycle


def contradictions(links: Iterable[Triple[Name]]) -> list[list[Triple[Name]]]:
    """Groups of ``(source, target, label)`` links that cannot all hold, one from each tangle of the graph.

    Every link of a group is needed. The list is empty exactly if the links are consistent: if all events can
    be given a start and an end.
    """
    return _Points(links).cycles()


def intervals(links: Iterable[Triple[Name]], events: Iterable[Name] = ()) -> dict[Name, tuple[int, int]]:
    """A start and an end for each linked event and each of ``events``, as early as the links allow.

    Raises:
        ValueError: naming links that contradict each other.
    """
    points, times = _Points(links, events), dict[int, int]()
    for moment, earlier in points.predecessors().items():
        times[moment] = 1 + max((times[other] for other in earlier), default=-1)
    return {name: (times[start], times[end]) for name, (start, end) in points.spans().items()}


def closure(links: Iterable[Triple[Name]]) -> dict[tuple[Name, Name], Label]:
    """Every label other than ``vague`` that follows from the links, for both directions of each pair.

    Raises:
        ValueError: naming links that contradict each other.
    """
    points, past = _Points(links), dict[int, set[int]]()
    for moment, earlier in points.predecessors().items():
        past[moment] = earlier.union(*(past[other] for other in earlier))
    entailed: dict[tuple[Name, Name], Label] = {}
    for (source, first), (target, second) in itertools.permutations(points.spans().items(), 2):
        at = (*first, *second)
        for label, precedences in MEANING.items():
            holds = (at[p] in past[at[q]] if strict else at[p] == at[q] for p, q, strict in precedences)
            if precedences and all(holds):
                entailed[source, target] = label
    return entailed
