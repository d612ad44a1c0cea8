"""Reading back the JSON that ``jtemporal timeline`` writes."""

import os
import re
from typing import Any

from jtemporal import paths
from jtemporal.config import read_config
from jtemporal.data.documents import DOCUMENT_DATE, Document
from jtemporal.data.io.records import json_records
from jtemporal.data.io.text import name_of, read_text
from jtemporal.data.timelines import Timeline
from jtemporal.errors import require

_BOUND = re.compile(r"-?\d{4,5}-(0[1-9]|1[0-2])-[0-3]\d(T[0-2]\d:[0-5]\d(:[0-5]\d(\.\d+)?)?)?")


def read_timelines(file: str | os.PathLike[str]) -> list[Timeline]:
    path = paths.as_path(file)
    return [as_timeline(record, place) for place, record in json_records(read_text(path), name_of(path))]


def as_timeline(record: Any, place: str) -> Timeline:
    """Fields that an earlier release did not write get their defaults."""
    timeline = read_config(Timeline, record, place)
    Document(
        timeline.id, timeline.text, timeline.events, origin=place, times=timeline.times
    )  # checks the offsets
    for event in timeline.events:
        for bound in filter(None, (event.earliest, event.latest)):
            require(
                _BOUND.fullmatch(bound),
                f"{place}: event {event.id} has the bound {bound!r}, which is no date",
            )
    events, times = {event.id for event in timeline.events}, {time.id for time in timeline.times}
    for links, targets in (
        (timeline.relations, events),
        (timeline.time_links, times),
        (timeline.date_links, {DOCUMENT_DATE}),
    ):
        for link in links:
            is_whole = link.source in events and link.target in targets and link.source != link.target
            require(
                is_whole, f"{place}: the link from {link.source} to {link.target} names what is not there"
            )
    return timeline
