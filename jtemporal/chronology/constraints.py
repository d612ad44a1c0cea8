"""What the user's corrections and the calendar settle, before the model guesses anything.

Event k starts at point 2k and ends at 2k + 1. The points after those are the calendar's: each instant at
which some time of the text, or some date of the user's, begins or ends, in order.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jtemporal.algebra import LABELS
from jtemporal.algebra.point_order import UNSETTLED, PointOrder, arcs_of
from jtemporal.chronology.certainty import SURE, is_sure
from jtemporal.chronology.corrections import as_a_relation, checked, connected, contradiction, meaning_of_date
from jtemporal.data.documents import DOCUMENT_DATE, Document, Link, source_of, sources_of
from jtemporal.data.timelines import Correction, Dates, Relation, TimeLink
from jtemporal.times import values
from jtemporal.times.periods import Period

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
    """A date gives way to the user's corrections, and to a surer date; ``dates.conflicts`` says so.

    Attributes:
        given: the text's dates, as they came.
        dates: without the links that gave way, and with the user's links to the text's times.
        links: all that hold to times, the user's dates among them.
        told: the user's links to times and dates, and the correction that each comes from.
        instants: those of the calendar's points.
        order: all that follows from the corrections and ``links``, however weak some of those are.

    Raises:
        InputError: if the corrections contradict each other.
    """

    def __init__(self, document: Document, dates: Dates, known: Iterable[Correction | Link] = ()) -> None:
        self.document, self.given = document, dates
        self.index = {event.id: n for n, event in enumerate(document.events)}
        self.corrections = checked(known, document, dates.times)

        periods = {time.id: values.period_of(time) for time in dates.times}
        days = {x: values.period_of_value((x.date or "").partition("T")[0]) for x in sources_of(document)}
        self._written = {event.id: days[source_of(document, event)] for event in document.events}
        periods[DOCUMENT_DATE] = None if document.sources else next(iter(days.values()))
        self.told: dict[TimeLink, Correction] = {}
        for one in self.corrections:
            if one.label == "date":
                for value, label, point in meaning_of_date(str(one.target)):
                    periods[f"date {value}"] = values.period_of_value(value)
                    self.told[TimeLink(one.source, f"date {value}", label, 1.0, point)] = one
            elif one.target in periods:
                self.told[TimeLink(one.source, one.target, one.label)] = one  # type: ignore[arg-type]
        redated = {link.source for link in self.told}
        links = [*self.told, *(x for x in (*dates.time_links, *dates.date_links) if x.source not in redated)]

        self.periods = {link.target: period for link in links if (period := periods[link.target])}
        self.instants = sorted({instant for link in links for instant in self.period(link) or ()})
        self._known = self._known_relations(links)
        self._points = {instant: 2 * len(self.index) + n for n, instant in enumerate(self.instants)}

        self.of_known = self.order_with(self._known_arcs())
        words = {time.id: time.text for time in dates.times}
        self.order, self.links, conflicts = self._without_conflicts(links, words)
        self.dates = Dates(
            dates.times,
            tuple(link for link in self.links if link.target in words and link.target != DOCUMENT_DATE),
            tuple(link for link in self.links if link.target == DOCUMENT_DATE),
            (*dates.conflicts, *conflicts),
        )

    @functools.cached_property
    def sure_links(self) -> list[TimeLink]:
        return [link for link in self.links if self.period(link) and is_sure(link)]

    @functools.cached_property
    def facts(self) -> PointOrder:
        """What follows from the corrections and the sure links alone."""
        return self._order_of(arc for link in self.sure_links for arc in self.arcs(link))

    def period(self, link: TimeLink) -> Period | None:
        """That of its target. In a merged text, the document's date is that of the event's own source."""
        return self._written[link.source] if link.target == DOCUMENT_DATE else self.periods.get(link.target)

    def order_with(self, arcs: np.ndarray) -> PointOrder:
        return PointOrder(2 * len(self.index) + len(self.instants), arcs)

    def columns(self, links: Sequence[Relation | Correction]) -> np.ndarray:
        """``[3, links]``: the indices of their sources, targets and labels."""
        rows = [(self.index[x.source], self.index[str(x.target)], LABELS.index(x.label)) for x in links]  # type: ignore[arg-type]
        return np.array(rows, int).reshape(-1, 3).T

    def labels(self, pairs: Pairs) -> np.ndarray:
        """For each pair, the index of its label, or ``UNSETTLED``. A pair's source is first in the text."""
        found, count = self.order.labels(len(self.index), *pairs), len(self.index)
        vague = self.pairs_of([link for link in self._known if link.label == "vague"])
        found[np.isin(pairs.sources * count + pairs.targets, vague.sources * count + vague.targets)] = (
            len(LABELS) - 1
        )
        return found

    def relations(self, pairs: Pairs, *, far_too: bool) -> list[Relation]:
        """Those among ``pairs``, the known ones first. ``far_too`` adds all between dated or known events."""
        if far_too:
            both = np.concatenate(
                [np.array(part) for part in (pairs, self._far_pairs(), self.pairs_of(self._known))], 1
            )
            pairs = Pairs(*np.divmod(np.unique(both[0] * len(self.index) + both[1]), max(len(self.index), 1)))
        labels = self.labels(pairs)
        pairs, labels = Pairs(*(ends[labels != UNSETTLED] for ends in pairs)), labels[labels != UNSETTLED]
        is_known = (self.of_known.labels(len(self.index), *pairs) == labels) | (labels == len(LABELS) - 1)
        confidence = np.where(is_known, 1.0, self._confidence(pairs, labels)).round(4)
        ids, order = list(self.index), np.lexsort((-confidence, ~is_known))
        columns = (column[order].tolist() for column in (*pairs, labels, confidence, is_known))
        return [
            Relation(ids[source], ids[target], LABELS[label], sure, 0.0, 0, "known" if known else "dates")
            for source, target, label, sure, known in zip(*columns, strict=True)
        ]

    def pairs_of(self, links: Sequence[Relation | Correction]) -> Pairs:
        return Pairs(*np.sort(self.columns(links)[:2], 0))

    def arcs(self, link: TimeLink) -> Iterator[tuple[int, int]]:
        if period := self.period(link):
            start = 2 * self.index[link.source]
            points = start, start + 1, self._points[period.start], self._points[period.end]
            yield from ((points[p], points[q]) for p, q in _MEANING.get((link.label, link.point), ()))

    def _confidence(self, pairs: Pairs, labels: np.ndarray) -> np.ndarray:
        """The product of those of the two events' links to times."""
        count = len(self.index)
        own = np.ones(count)
        for link in sorted(self.links, key=lambda link: link.target != DOCUMENT_DATE):
            own[self.index[link.source]] = link.confidence  # an event's own time counts, if it has one
        # Known links hand a date on, so an event is only as surely dated as the weakest that it is tied to.
        groups, weakest = connected(count, np.transpose(self.pairs_of(self._known))), np.ones(count)
        np.minimum.at(weakest, groups, own)
        sure, weak = np.maximum(own, SURE), weakest[groups]
        is_a_fact = self.facts.labels(count, *pairs) == labels
        return np.where(
            is_a_fact, sure[pairs.sources] * sure[pairs.targets], weak[pairs.sources] * weak[pairs.targets]
        )

    def _far_pairs(self) -> Pairs:
        named = [x.source for x in self.links if x.target in self.periods and x.target != DOCUMENT_DATE]
        chosen = {*(self.index[name] for name in named), *np.ravel(self.pairs_of(self._known)).tolist()}
        starts = self.order.in_sequence(range(len(self.order.future)))
        events = np.array([point // 2 for point in starts if point % 2 == 0 and point // 2 in chosen], int)
        reach = len(events) if len(events) <= _ALL_FAR_PAIRS_UP_TO else _NEIGHBOURS
        ends = [np.stack([events[:-gap], events[gap:]]) for gap in range(1, reach)]
        return Pairs(*np.sort(np.concatenate([np.zeros((2, 0), int), *ends], 1), 0))

    def _known_relations(self, links: Sequence[TimeLink]) -> list[Correction]:
        """Joined mentions are not tied if the text's dates for them disagree, so that both dates are kept."""
        known = [x for x in self.corrections if x.label != "date" and x.target in self.index]
        if not (joins := [as_a_relation(x) for x in known if x.label == "join"]):
            return known
        groups, own = connected(len(self.index), self.columns(joins)[:2].T), dict[int, list[Period]]()
        for link in links:
            is_its_start = (
                link.label == "is_included" and link.point != "end" and link.target != DOCUMENT_DATE
            )
            if is_its_start and is_sure(link) and (period := self.period(link)):
                own.setdefault(groups[self.index[link.source]], []).append(period)
        disputed = {n for n, its in own.items() if max(x.start for x in its) >= min(x.end for x in its)}
        disputed -= {groups[self.index[link.source]] for link in self.told}
        tied = (x for x in known if x.label != "join" or groups[self.index[x.source]] not in disputed)
        return [as_a_relation(x) for x in tied]

    def _known_arcs(self) -> np.ndarray:
        """With those that always hold: an event starts before it ends, and the calendar runs on."""
        always = [(2 * n, 2 * n + 1, 1) for n in self.index.values()]
        always += [(p, q, 1) for p, q in itertools.pairwise(self._points.values())]
        return np.concatenate([np.array(always, int).reshape(-1, 3), arcs_of(*self.columns(self._known))])

    def _order_of(self, to_times: Iterable[tuple[int, int]]) -> PointOrder:
        dated = np.array([(p, q, 1) for p, q in to_times], int).reshape(-1, 3)
        return self.order_with(np.concatenate([self.of_known.arcs, dated]))

    def _without_conflicts(
        self, links: list[TimeLink], words: dict[str, str]
    ) -> tuple[PointOrder, list[TimeLink], list[str]]:
        def named(link: TimeLink) -> str:
            event = self.document.events[self.index[link.source]]
            date = self.told[link].target if is_a_users_date(link) else words.get(link.target)
            return f"{date or source_of(self.document, event).date!r} for {event.id} ({event.text!r})"

        def is_a_users_date(link: TimeLink) -> bool:
            return link in self.told and self.told[link].label == "date"

        arcs, conflicts = {link: list(self.arcs(link)) for link in links}, list[str]()
        while True:
            order = self._order_of(arc for own in arcs.values() for arc in own)
            if not (cycle := set(order.cycle())):
                return order, list(arcs), conflicts
            involved = [link for link, own in arcs.items() if cycle.intersection(own)]
            if all(map(is_a_users_date, involved)):
                causes = [*dict.fromkeys(self.told[link] for link in involved), *self._known_in(cycle)]
                raise contradiction(causes, self.document, self.given.times)
            weakest = min(
                (link for link in reversed(involved) if not is_a_users_date(link)),
                key=lambda link: (link in self.told, link.target != DOCUMENT_DATE, link.confidence),
            )
            del arcs[weakest]
            # A mere tense that gives way is not worth a word.
            if weakest.target != DOCUMENT_DATE or weakest in self.told:
                others = [named(link) for link in involved if link != weakest]
                others += ["the known links"] * (len({link.source for link in involved}) > 1)
                conflicts.append(f"{named(weakest)} conflicts with {' and '.join(others)}, and is not used")

    def _known_in(self, cycle: set[tuple[int, int]]) -> list[Correction]:
        return [
            link
            for link in self._known
            if cycle.intersection(map(tuple, arcs_of(*self.columns([link]))[:, :2].tolist()))
        ]
