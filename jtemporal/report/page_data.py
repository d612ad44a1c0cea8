"""What the page's script is given. An event is named by its row in the chronology."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from jtemporal.algebra import LABELS
from jtemporal.chronology.ranking import in_time_order
from jtemporal.data.documents import Mention
from jtemporal.data.timelines import Basis, Relation, Timeline
from jtemporal.report.prose import pieces
from jtemporal.report.wording import clause_parts, one_line, shortened, when, with_era
from jtemporal.times.values import iso_bounds, period_of

_CONTEXT = 60  # characters on each side of an event
_REPORTING = {"said", "say", "says", "told", "added", "reported"}  # for events that have no class


def page_data(timeline: Timeline, contradicted: list[int]) -> dict[str, Any]:
    """Relations are columns of small integers, to keep the page light."""
    events, relations, bases = in_time_order(timeline), timeline.relations, get_args(Basis)
    rows, dated = {event.id: row for row, event in enumerate(events)}, _dating_words(timeline)
    instants = sorted({instant for event in events for instant in _bounds(event) if instant is not None})
    ticks = {instant: tick for tick, instant in enumerate(instants)}
    return {
        "events": [
            {
                "id": event.id,
                "name": shortened(event.id, 12),
                "clause": clause_parts(timeline.text, event, _CONTEXT),
                "status": event.status or "stated",
                "reporting": _is_reporting(event),
                "when": when(event),
                "earliest": event.earliest,
                "latest": event.latest,
                "dated": dated.get(event.id, "") if event.earliest or event.latest else "",
                "ticks": [None if instant is None else ticks[instant] for instant in _bounds(event)],
            }
            for event in events
        ],
        "ticks": _tick_labels(instants),
        "pieces": pieces(timeline.text, events),
        "labels": LABELS,
        "bases": bases,
        "source": [rows[relation.source] for relation in relations],
        "target": [rows[relation.target] for relation in relations],
        "label": [LABELS.index(relation.label) for relation in relations],
        "basis": [bases.index(relation.basis) for relation in relations],
        "percent": [round(100 * relation.confidence) for relation in relations],
        "centinats": [round(100 * relation.uncertainty) for relation in relations],
        "contradicted": contradicted,
        "rounds": _rounds(relations),
    }


def _is_reporting(event: Mention) -> bool:
    return event.event_class == "REPORTING" if event.event_class else event.text.lower() in _REPORTING


def _dating_words(timeline: Timeline) -> dict[str, str]:
    words = {time.id: one_line(time.text) for time in timeline.times if period_of(time)}
    found: dict[str, list[str]] = {}
    for link in (link for link in timeline.time_links if link.target in words):
        found.setdefault(link.source, []).append(words[link.target])
    return {event: " … ".join(times) for event, times in found.items()}


def _bounds(event: Mention) -> tuple[np.datetime64 | None, np.datetime64 | None]:
    """Its ``latest`` is inclusive, so the range ends a day or a minute after that."""
    first = np.datetime64(event.earliest).astype("M8[us]") if event.earliest else None
    if not event.latest:
        return first, None
    last = np.datetime64(event.latest)
    step = np.timedelta64(1, np.datetime_data(last.dtype))  # type: ignore[arg-type]
    return first, (last + step).astype("M8[us]")


def _tick_labels(instants: Sequence[np.datetime64]) -> list[str]:
    """Days, or times of day if they are all within one."""
    written = [(iso_bounds(instant, None)[0] or "").partition("T") for instant in instants]
    if len({day for day, _, _ in written}) == 1:
        return [clock or "00:00" for _, _, clock in written]
    return [with_era(day.removesuffix("-01-01")) for day, _, _ in written]


def _rounds(relations: Sequence[Relation]) -> list[dict[str, Any]]:
    """The replay's steps, each with the number of relations that are in by its end."""
    last = 1 + max((relation.step for relation in relations), default=0)
    names = [f"round {r.step + 1} of {last}" if r.basis == "model" else "known and dated" for r in relations]
    ends = [end for end in range(1, len(names) + 1) if end == len(names) or names[end] != names[end - 1]]
    return [{"name": "the start", "end": 0}, *({"name": names[end - 1], "end": end} for end in ends)]
