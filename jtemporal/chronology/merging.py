"""One timeline from those of several documents."""

import dataclasses
import itertools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jtemporal.chronology.assembly import document_of, recomputed, text_dates
from jtemporal.data.documents import Coreference, Source
from jtemporal.data.timelines import Timeline
from jtemporal.errors import require
from jtemporal.files import distinct_names

MOST_EVENTS = 20_000
_BETWEEN = "\n\n"
_NAMED = re.compile(r"\S+(?= \(['\"])")  # an id in a conflict's sentence


def require_few_enough(events: int) -> None:
    require(events <= MOST_EVENTS, f"these texts have more than {MOST_EVENTS:,} events; merge fewer at once")


def merged(timelines: Sequence[Timeline], chains: Sequence[dict[int, float]]) -> Timeline:
    """Events and times are numbered anew. ``chains`` have their events' indices, counted through all."""
    sources, parts, start = list[Source](), list[Timeline](), 0
    events, times = itertools.count(1), itertools.count(1)
    for name, one in zip(distinct_names([one.id for one in timelines]), timelines, strict=True):
        require(len(one.documents) < 2, f"{one.id}: is merged already; merge the texts themselves")
        sources.append(Source(name, start, start + len(one.text), one.date))
        ids = {event.id: f"e{next(events)}" for event in document_of(one).events}
        parts.append(_moved(one, sources[-1], ids | {time.id: f"t{next(times)}" for time in one.times}))
        start += len(one.text) + len(_BETWEEN)
    fields = "events", "relations", "times", "time_links", "date_links", "conflicts", "corrections"
    joined: dict[str, Any] = {
        name: tuple(x for part in parts for x in getattr(part, name)) for name in fields
    }
    corrections = joined.pop("corrections")
    whole = Timeline("merged", _BETWEEN.join(one.text for one in timelines), None, **joined)
    coreference = as_coreference([event.id for event in whole.events], chains)
    return recomputed(replace(whole, documents=tuple(sources), coreference=coreference), corrections)


def as_coreference(ids: Sequence[str], chains: Sequence[dict[int, float]]) -> tuple[Coreference, ...]:
    """A chain is named after its first mention."""
    return tuple(
        Coreference(ids[index], ids[min(chain)], round(confidence, 4))
        for chain in sorted((chain for chain in chains if len(chain) > 1), key=min)
        for index, confidence in chain.items()
    )


def _moved(timeline: Timeline, source: Source, ids: dict[str, str]) -> Timeline:
    """With what its corrections set aside back in place, since they are applied anew."""

    def marks(own: Sequence[Any]) -> Any:
        return [replace(x, id=ids[x.id], start=x.start + source.start, end=x.end + source.start) for x in own]

    def links(own: Sequence[Any]) -> Any:
        return [replace(x, source=ids[x.source], target=ids.get(x.target, x.target)) for x in own]

    dates, own = text_dates(timeline), [r for r in timeline.relations if r.basis != "known"]
    conflicts = (_NAMED.sub(lambda name: ids.get(name[0], name[0]), words) for words in dates.conflicts)
    return dataclasses.replace(
        timeline,
        events=marks(document_of(timeline).events),
        relations=links([*own, *timeline.set_aside.relations]),
        times=marks(dates.times),
        time_links=links(dates.time_links),
        date_links=links(dates.date_links),
        conflicts=tuple(f"in {source.id}, {words}" for words in conflicts),
        corrections=links(timeline.corrections),
    )
