"""One order for the events of several documents: each is ranked alone, and those orders are interleaved."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.chronology.mentions import span_of
from jtemporal.chronology.ranking import Place, places
from jtemporal.data import sentences
from jtemporal.data.documents import DOCUMENT_DATE, Mention, Source, source_of
from jtemporal.data.timelines import Dates, Relation
from jtemporal.times.values import period_of_value

_Path = tuple[int, ...]  # sorts as a decimal number does, so that there is always room before and after it


def interleaved_places(
    network: ConstraintNetwork, events: Sequence[Mention], relations: Sequence[Relation]
) -> list[Place]:
    """``events`` have their bounds and ``same_as``. A guess across documents is never binding."""
    by_id, home = (
        {event.id: event for event in events},
        {e.id: source_of(network.document, e) for e in events},
    )
    within: dict[Source, list[Relation]] = {source: [] for source in home.values()}
    for relation in relations:
        if home[relation.source] is home[relation.target]:
            within[home[relation.source]].append(relation)
    paths, of_events = dict[str, _Path](), dict[str, _Path]()
    days = {source: _day_of(source) for source in within}
    last = max((day for day in days.values() if day is not None), default=None)
    for number, source in enumerate(sorted(within, key=lambda x: (days[x] is None, days[x] or 0))):
        own = _alone(network, source)
        ranks = [place.rank for place in places(own, within[source])]
        told = [event.id for _, event in sorted(zip(ranks, own.document.events, strict=True))]
        ordered = [by_id[by_id[name].same_as or name] for name in told]
        moments = _moments(
            [by_id[name] for name in told], ordered, last if days[source] is None else days[source]
        )
        for name, event, path in zip(told, ordered, _paths(number, ordered, moments, of_events), strict=True):
            paths[name] = of_events.setdefault(event.id, path)
    preferred = sorted(range(len(events)), key=lambda index: paths[events[index].id])
    across = [r for r in relations if r.basis != "model" and home[r.source] is not home[r.target]]
    return places(network, [*across, *itertools.chain(*within.values())], np.array(preferred, int))


def _day_of(source: Source) -> int | None:
    """In microseconds. A TimeML file may have a date that cannot be read."""
    period = period_of_value((source.date or "").partition("T")[0])
    return int(period.start.astype("M8[us]").astype(int)) if period else None


def _alone(network: ConstraintNetwork, source: Source) -> ConstraintNetwork:
    """The text stays whole, so that no offset moves."""
    whole, given = network.document, network.given
    events = tuple(event for event in whole.events if source.start <= event.start < source.end)
    times = tuple(time for time in given.times if source.start <= time.start < source.end)
    names = {DOCUMENT_DATE, *(event.id for event in events), *(time.id for time in times)}
    starts = (source.start + start for start in sentences.starts_in(whole.text[source.start : source.end]))
    document = dataclasses.replace(
        whole,
        events=events,
        date=source.date,
        sentences=(*starts, source.end),
        sources=(),
        links=(),
        times=(),
    )
    links = (tuple(x for x in part if x.source in names) for part in (given.time_links, given.date_links))
    known = [x for x in network.corrections if x.source in names and (x.label == "date" or x.target in names)]
    return ConstraintNetwork(document, Dates(times, *links), known)  # type: ignore[arg-type]


def _moments(mentions: Sequence[Mention], events: Sequence[Mention], written: int | None) -> list[int]:
    """A likely start for each of a document's mentions, which are in time order and stand for ``events``.

    One that has no date goes with the dated one before or after it, whichever is nearer in the text. After
    the last date, the first report and all that follows it go with the day of writing.
    """
    dated = [n for n, event in enumerate(events) if event.earliest and event.date_basis != "derived"]
    day = written or 0
    moments = [span_of(event)[0] if number in dated else day for number, event in enumerate(events)]
    for before, after in itertools.pairwise([-1, *dated, len(events)]):
        has_moved_on = before < 0
        for number in range(before + 1, after):
            start = mentions[number].start
            if after < len(events):
                has_moved_on |= abs(start - mentions[after].start) < abs(start - mentions[before].start)
                moments[number] = moments[after if has_moved_on else before]
            elif before >= 0:
                has_moved_on |= mentions[number].event_class == "REPORTING"
                moments[number] = (
                    max(day, moments[before]) if has_moved_on and written is not None else moments[before]
                )
    return moments


def _paths(
    source: int, events: Sequence[Mention], moments: Sequence[int], placed: dict[str, _Path]
) -> list[_Path]:
    """Within one moment, a document's events go just after, or else just before, those that are placed."""
    found = []
    for moment, group in itertools.groupby(range(len(events)), moments.__getitem__):
        numbers = list(group)
        shared = {n: path for n in numbers if (path := placed.get(events[n].id)) and path[0] == moment}
        beside: _Path = (*next(iter(shared.values()))[:-1], -1) if shared else (moment,)
        for number in numbers:
            beside = (*shared[number][:-1], 1) if number in shared else beside
            found.append((*beside, source, number, 0))
    return found
