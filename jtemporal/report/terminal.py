"""A timeline as plain text."""

from collections import Counter

from jtemporal.algebra import contradictions, intervals
from jtemporal.algebra.relations import START_ORDER
from jtemporal.data.documents import Mention
from jtemporal.data.timelines import Timeline

_CONTEXT = 36  # characters on each side of an event


def render(timeline: Timeline) -> str:
    """The events by their starts. Those that share a number start together, or were not told apart."""
    starts = _starts(timeline)
    numbers = {start: number for number, start in enumerate(sorted(set(starts.values())), 1)}
    width = max((len(event.id) for event in timeline.events), default=0)
    lines = [
        f"{numbers[starts[event.id]]:>3}. {event.id:<{width}}  {_in_context(timeline.text, event)}"
        for event in sorted(timeline.events, key=lambda event: starts[event.id])
    ]
    return "\n".join([f"# {timeline.id}" + (f" ({timeline.date})" if timeline.date else ""), *lines])


def _starts(timeline: Timeline) -> dict[str, int]:
    links = [(relation.source, relation.target, relation.label) for relation in timeline.relations]
    ids = [event.id for event in timeline.events]
    if not contradictions(links):
        return {name: start for name, (start, _) in intervals(links, ids).items()}
    # No time line fits, so each event is placed by how many others are said to start before and after it.
    lateness = Counter(dict.fromkeys(ids, 0))
    for source, target, label in links:
        sign = {"before": -1, "after": 1}.get(START_ORDER[label], 0)
        lateness.update({source: sign, target: -sign})
    return dict(lateness)


def _in_context(text: str, event: Mention) -> str:
    start, end = max(event.start - _CONTEXT, 0), event.end + _CONTEXT
    left, right = text[start : event.start], text[event.end : end]
    left = "…" + left.partition(" ")[2] if start else left
    right = right.rpartition(" ")[0] + "…" if text[end:].strip() else right
    return " ".join(f"{left}[{event.text}]{right}".split())
