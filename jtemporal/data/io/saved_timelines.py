"""Reading back the JSON that ``jtemporal timeline`` writes."""

import math
import re
from collections import Counter
from typing import Any

import numpy as np

from jtemporal.config import read_config
from jtemporal.data.documents import DOCUMENT_DATE, Document
from jtemporal.data.timelines import VERSION, Timeline
from jtemporal.errors import require

_BOUND = re.compile(r"-?\d{4,5}-(0[1-9]|1[0-2])-[0-3]\d(T[0-2]\d:[0-5]\d(:[0-5]\d(\.\d+)?)?)?")


def is_a_timeline(record: Any) -> bool:
    return isinstance(record, dict) and {"text", "events", "relations"} <= record.keys()


def as_timeline(record: Any, place: str) -> Timeline:
    """As it was saved. ``chronology.storage`` brings one from an earlier release up to date."""
    require(
        is_a_timeline(record),
        f"{place}: is not a timeline that jtemporal saved. Save a text as .txt; give corrections as --known",
    )
    require_known_version(record, VERSION, place)
    timeline = read_config(Timeline, record, place)
    aside = timeline.set_aside
    every_event = tuple(sorted((*timeline.events, *aside.events), key=lambda event: event.start))
    for checked in timeline.events, every_event:
        Document(timeline.id, timeline.text, checked, origin=place, times=timeline.times)  # for the offsets
    for event in timeline.events:
        guessed = (event.estimate.earliest, event.estimate.latest) if event.estimate else ()
        for bound in filter(None, (event.earliest, event.latest, event.until, *guessed)):
            require(_is_a_date(bound), f"{place}: event {event.id} has the bound {bound!r}, which is no date")
        require(
            not event.estimate or 0 <= event.estimate.confidence <= 1,
            f"{place}: the estimate of event {event.id} has a confidence outside 0 to 1",
        )
    require(
        all(math.isfinite(relation.uncertainty) for relation in (*timeline.relations, *aside.relations)),
        f"{place}: has a relation whose uncertainty is not a finite number",
    )
    events, times = {event.id for event in timeline.events}, {time.id for time in timeline.times}
    every = {event.id for event in every_event}
    for links, sources, targets in (
        (timeline.relations, events, events),
        (timeline.time_links, events, times),
        (timeline.date_links, events, {DOCUMENT_DATE}),
        (aside.relations, every, every),
        (aside.links, every, {DOCUMENT_DATE, *times}),
    ):
        for link in links:
            is_whole = link.source in sources and link.target in targets and link.source != link.target
            require(
                is_whole, f"{place}: the link from {link.source} to {link.target} names what is not there"
            )
            require(
                0 <= link.confidence <= 1,
                f"{place}: the link from {link.source} to {link.target} has a confidence outside 0 to 1",
            )
    for relation in (*timeline.relations, *aside.relations):
        require(
            0 <= (relation.starts_first or 0) <= 1,
            f"{place}: the link from {relation.source} to {relation.target} has starts_first outside 0 to 1",
        )
    _require_whole_groups(timeline, every, place)
    return timeline


def _require_whole_groups(timeline: Timeline, every: set[str], place: str) -> None:
    """Checks the mentions of each event, and the documents."""
    standing = {event.id for event in timeline.events if event.same_as is None}
    for event in timeline.events:
        require(
            event.same_as is None or (event.same_as in standing and not event.main),
            f"{place}: event {event.id} is the same as {event.same_as}, which cannot stand for it",
        )
    chained = Counter(one.event for one in timeline.coreference)
    for one in timeline.coreference:
        require(
            one.event in every and chained[one.event] == 1 and 0 <= one.confidence <= 1,
            f"{place}: the chain {one.chain} names {one.event}, which is no event, or is in a chain already, "
            "or has a confidence outside 0 to 1",
        )
    offsets = [offset for source in timeline.documents for offset in (source.start, source.end)] or [0]
    require(
        offsets == sorted(offsets) and offsets[0] == 0 and offsets[-1] <= len(timeline.text),
        f"{place}: its documents do not follow each other through the text",
    )


def require_known_version(record: dict[str, Any], newest: int, place: str) -> None:
    version = record.get("version", 0)
    require(type(version) is int and version >= 0, f"{place}: {version!r} is not a format version")
    require(version <= newest, f"{place}: format version {version} is newer than this jtemporal; upgrade it")


def _is_a_date(bound: str) -> bool:
    try:
        return bool(_BOUND.fullmatch(bound)) and not np.isnat(np.datetime64(bound))
    except ValueError:
        return False
