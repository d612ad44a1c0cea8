"""What the user's links and the calendar settle, before the model guesses anything.

Event k starts at point 2k and ends at 2k + 1. The points after those are the calendar's: each instant at
which some time of the text begins or ends, in order.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jtemporal.algebra import LABELS
from jtemporal.algebra.point_order import UNSETTLED, PointOrder, arcs_of
from jtemporal.chronology import corrections
from jtemporal.data.documents import DOCUMENT_DATE, Document, Link
from jtemporal.data.timelines import Dates, Relation, TimeLink
from jtemporal.times import values

_START, _END, _TIME_BEGINS, _TIME_ENDS = range(4)
_IN_THE_TIME = [(_TIME_BEGINS, _START), (_END, _TIME_ENDS)]
# The points that a link puts in order, by its label and the part of the event that it is about.
_MEANING = {
    ("is_included", "whole"): _IN_THE_TIME,
    ("simultaneous", "whole"): _IN_THE_TIME,
    ("is_included", "start"): [(_TIME_BEGINS, _START), (_START, _TIME_ENDS)],
    ("is_included", "end"): [(_TIME_BEGINS, _END), (_END, _TIME_ENDS)],
    ("includes", "whole"): [(_START, _TIME_ENDS), (_TIME_BEGINS, _END)],
    ("before", "whole"): [(_END, _TIME_BEGINS)],
    ("before", "end"): [(_END, _TIME_ENDS)],
    ("after", "whole"): [(_TIME_ENDS, _START)],
    ("after", "start"): [(_TIME_BEGINS, _START)],
}
_ALL_FAR_PAIRS_UP_TO = 450  # dated events, which make 100,000 pairs
_NEIGHBOURS = 20  # past that, each is related to so many of those that follow it in time


class Pairs(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray


class ConstraintNetwork:
    """A date gives way to the user's links, and to a date that is more certain; ``dates.conflicts`` says so.

    Attributes:
        dates: without the links that gave way.
        instants: those of the calendar's points.
    """

    def __init__(self, document: Document, dates: Dates, known: Sequence[Link] = ()) -> None:
        self._document, self._index = document, {event.id: n for n, event in enumerate(document.events)}
        checked = corrections.checked(known, document, dates.times)
        self._known = [link for link in checked if link.target in self._index]
        told = [
            TimeLink(link.source, link.target, link.label)
            for link in checked
            if link.target not in self._index
        ]
        redated = {link.source for link in told}
        links = told + [link for link in (*dates.time_links, *dates.date_links) if link.source not in redated]

        periods = {time.id: values.period_of(time) for time in dates.times}
        periods[DOCUMENT_DATE] = values.period_of_value((document.date or "").partition("T")[0])
        self._periods = {link.target: period for link in links if (period := periods[link.target])}
        self.instants = sorted({instant for period in self._periods.values() for instant in period})
        self._points = {instant: 2 * len(self._index) + n for n, instant in enumerate(self.instants)}

        self._of_known = self.order_with(self._known_arcs())
        self.order, kept, conflicts = self._without_conflicts(
            links, {time.id: time.text for time in dates.times}
        )
        self.dates = Dates(
            dates.times,
            tuple(link for link in kept if link.target != DOCUMENT_DATE),
            tuple(link for link in kept if link.target == DOCUMENT_DATE),
            (*dates.conflicts, *conflicts),
        )

    def order_with(self, arcs: np.ndarray) -> PointOrder:
        return PointOrder(2 * len(self._index) + len(self.instants), arcs)

    def labels(self, pairs: Pairs) -> np.ndarray:
        """For each pair, the index of its label, or ``UNSETTLED``. A pair's source is first in the text."""
        found, count = self.order.labels(len(self._index), *pairs), len(self._index)
        vague = self._pairs_of([link for link in self._known if link.label == "vague"])
        found[np.isin(pairs.sources * count + pairs.targets, vague.sources * count + vague.targets)] = (
            len(LABELS) - 1
        )
        return found

    def relations(self, pairs: Pairs, *, far_too: bool) -> list[Relation]:
        """Those among ``pairs``, the known ones first. ``far_too`` adds all between dated or known events."""
        if far_too:
            both = np.concatenate(
                [np.array(part) for part in (pairs, self._far_pairs(), self._pairs_of(self._known))], 1
            )
            pairs = Pairs(
                *np.divmod(np.unique(both[0] * len(self._index) + both[1]), max(len(self._index), 1))
            )
        labels = self.labels(pairs)
        pairs, labels = Pairs(*(ends[labels != UNSETTLED] for ends in pairs)), labels[labels != UNSETTLED]
        is_known = (self._of_known.labels(len(self._index), *pairs) == labels) | (labels == len(LABELS) - 1)
        ids, sureness = list(self._index), np.ones(len(self._index))
        for link in (
            *self.dates.date_links,
            *self.dates.time_links,
        ):  # an event's own time counts, if it has one
            sureness[self._index[link.source]] = link.confidence
        confidence = np.where(is_known, 1.0, sureness[pairs.sources] * sureness[pairs.targets]).round(4)
        order = np.lexsort((-confidence, ~is_known))
        columns = (column[order].tolist() for column in (*pairs, labels, confidence, is_known))
        return [
            Relation(ids[source], ids[target], LABELS[label], sure, 0.0, 0, "known" if known else "dates")
            for source, target, label, sure, known in zip(*columns, strict=True)
        ]

    def _pairs_of(self, links: Sequence[Link]) -> Pairs:
        ends = np.array([(self._index[link.source], self._index[link.target]) for link in links], int)
        return Pairs(*np.sort(ends.reshape(-1, 2)).T)

    def _far_pairs(self) -> Pairs:
        named = [link.source for link in self.dates.time_links if link.target in self._periods]
        chosen = {
            self._index[name] for name in (*named, *(x for k in self._known for x in (k.source, k.target)))
        }
        starts = self.order.in_sequence(range(len(self.order.future)))
        events = np.array([point // 2 for point in starts if point % 2 == 0 and point // 2 in chosen], int)
        reach = len(events) if len(events) <= _ALL_FAR_PAIRS_UP_TO else _NEIGHBOURS
        ends = [np.stack([events[:-gap], events[gap:]]) for gap in range(1, reach)]
        return Pairs(*np.sort(np.concatenate([np.zeros((2, 0), int), *ends], 1), 0))

    def _known_arcs(self) -> np.ndarray:
        """With those that always hold: an event starts before it ends, and the calendar runs on."""
        columns = [(self._index[x.source], self._index[x.target], LABELS.index(x.label)) for x in self._known]
        always = [(2 * n, 2 * n + 1, 1) for n in self._index.values()]
        always += [(p, q, 1) for p, q in itertools.pairwise(self._points.values())]
        return np.concatenate(
            [np.array(always, int).reshape(-1, 3), arcs_of(*np.array(columns, int).reshape(-1, 3).T)]
        )

    def _arcs(self, link: TimeLink) -> Iterator[tuple[int, int]]:
        if period := self._periods.get(link.target):
            start = 2 * self._index[link.source]
            points = start, start + 1, self._points[period.start], self._points[period.end]
            yield from ((points[p], points[q]) for p, q in _MEANING.get((link.label, link.point), ()))

    def _without_conflicts(
        self, links: list[TimeLink], words: dict[str, str]
    ) -> tuple[PointOrder, list[TimeLink], list[str]]:
        def told(link: TimeLink) -> str:
            event = self._document.events[self._index[link.source]]
            return f"{words.get(link.target, self._document.date)!r} for {event.id} ({event.text!r})"

        arcs, conflicts = {link: list(self._arcs(link)) for link in links}, list[str]()
        while True:
            dated = np.array([(p, q, 1) for own in arcs.values() for p, q in own], int).reshape(-1, 3)
            order = self.order_with(np.concatenate([self._of_known.arcs, dated]))
            if not (cycle := set(order.cycle())):
                return order, list(arcs), conflicts
            involved = [link for link, own in arcs.items() if cycle.intersection(own)]
            weakest = min(
                reversed(involved), key=lambda link: (link.target != DOCUMENT_DATE, link.confidence)
            )
            del arcs[weakest]
            if weakest.target != DOCUMENT_DATE:  # a mere tense that gives way is not worth a word
                others = [told(link) for link in involved if link != weakest]
                others += ["the known links"] * (len({link.source for link in involved}) > 1)
                conflicts.append(f"{told(weakest)} conflicts with {' and '.join(others)}, and is not used")
