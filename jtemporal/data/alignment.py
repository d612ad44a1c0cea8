"""Matching the events and times that a system found to the gold ones, by their places in the text."""

from collections.abc import Sequence

from jtemporal.data.documents import DOCUMENT_DATE, Document, Mention, Time, TLink
from jtemporal.data.io.timeml import tlinks_of
from jtemporal.data.timelines import Timeline


def aligned(gold: Sequence[Mention | Time], found: Sequence[Mention | Time]) -> dict[str, str]:
    """The gold id for each found one whose span overlaps it. Each gold span is used once."""
    ids: dict[str, str] = {}
    for true in gold:
        overlapping = (one.id for one in found if one.start < true.end and true.start < one.end)
        if name := next((name for name in overlapping if name not in ids), None):
            ids[name] = true.id
    return ids


def aligned_tlinks(gold: Document, timeline: Timeline) -> list[TLink]:
    """The timeline's links, with each event and time under the id of the gold one at its place."""
    ids = aligned(gold.events, timeline.events) | aligned(gold.times, timeline.times)
    ids[DOCUMENT_DATE] = DOCUMENT_DATE
    return [
        TLink(ids.get(source, f"unmatched {source}"), ids.get(target, f"unmatched {target}"), relation)
        for source, target, relation in tlinks_of(timeline)
    ]
