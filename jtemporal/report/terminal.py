"""A timeline as plain text."""

import re

from rich.cells import cell_len

from jtemporal.data.documents import Mention
from jtemporal.data.timelines import Timeline
from jtemporal.report.layout import Layout, Span
from jtemporal.report.wording import NO_EVENTS, contradiction_note, one_line, shortened, title

_CONTEXT = 28  # characters on each side of an event
_LONGEST_EVENT = 60
_WIDEST_BAR = 20


def render(timeline: Timeline) -> str:
    """The events by their starts. Those that share a number start together, or were not told apart."""
    heading = f"# {title(timeline)}"
    if not timeline.events:
        return f"{heading}\n{NO_EVENTS}"
    layout = Layout(timeline)
    spans = {timeline.events[0].id: (0, 1)} if len(timeline.events) == 1 else layout.spans
    length = max((end for _, end in spans.values()), default=0)
    starts = sorted({start for start, _ in spans.values()})
    numbers = {start: f"{number}." for number, start in enumerate(starts, 1)}
    id_width = max(cell_len(one_line(event.id)) for event in timeline.events)
    context_width = max(cell_len(_left_of(timeline.text, event)) for event in timeline.events)
    lines = [heading]
    for event in layout.rows:
        span = spans.get(event.id)
        name, left = one_line(event.id), _left_of(timeline.text, event)
        gap = " " * (id_width - cell_len(name) + 2 + context_width - cell_len(left))
        lines.append(
            f"{numbers[span[0]] if span else '? ':>4} {_bar(span, length)}  {name}{gap}"
            f"{left}[{shortened(event.text, _LONGEST_EVENT)}]{_right_of(timeline.text, event)}"
        )
    if layout.contradicted:
        lines.append(contradiction_note(len(layout.contradicted)))
    return "\n".join(lines)


def _bar(span: Span | None, length: int) -> str:
    width = min(length, _WIDEST_BAR)
    if span is None:
        return " " * width
    start = span[0] * width // length
    end = max(span[1] * width // length, start + 1)
    return "·" * start + "━" * (end - start) + "·" * (width - end)


def _left_of(text: str, event: Mention) -> str:
    left = one_line(text[max(event.start - 8 * _CONTEXT, 0) : event.start]).lstrip()
    return left if len(left) <= _CONTEXT else "…" + re.sub(r"^\S* (?=.)", "", left[-_CONTEXT:])


def _right_of(text: str, event: Mention) -> str:
    right = one_line(text[event.end : event.end + 8 * _CONTEXT]).rstrip()
    return right if len(right) <= _CONTEXT else re.sub(r"(?<=.) \S*$", "", right[:_CONTEXT]) + "…"
