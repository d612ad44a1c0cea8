"""A timeline as plain text: a row for each event, in time order."""

from rich.cells import cell_len

from jtemporal.data.chronology import in_time_order
from jtemporal.data.documents import Mention
from jtemporal.data.skeleton import Skeleton
from jtemporal.data.timelines import Timeline
from jtemporal.report.wording import NO_EVENTS, contradiction_note, one_line, shortened, title, when

_CONTEXT = 40  # characters on each side of an event
_LONGEST_EVENT = 60
_MOST_PREDECESSORS = 3
_STATUS = {"negated": "(negated) ", "possible": "(possible) "}


def render(timeline: Timeline) -> str:
    """A row says what its event is known to follow. The rows above that it does not follow may be later."""
    heading = f"# {title(timeline)}"
    if not timeline.events:
        return f"{heading}\n{NO_EVENTS}"
    events = in_time_order(timeline)
    columns = [[when(event) for event in events], [one_line(event.id) for event in events]]
    columns = [column for column in columns if any(column)] + [[_told(timeline.text, e) for e in events]]
    widths = [max(map(cell_len, column)) for column in columns]
    lines = [heading]
    for event, *cells in zip(events, *columns, strict=True):
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        lines.append(f"{event.rank:>3}. {'  '.join(padded)}  {_predecessors(event)}".rstrip())
    if contradicted := Skeleton(timeline).contradicted:
        lines.append(contradiction_note(len(contradicted)))
    return "\n".join(lines)


def _told(text: str, event: Mention) -> str:
    """Its clause, with the event in brackets."""
    clause = event.clause or event.text
    start = text.find(clause, max(event.end - len(clause), 0), event.start + len(clause))
    start, end = (event.start, event.end) if start < 0 else (start, start + len(clause))
    left, right = one_line(text[start : event.start]), one_line(text[event.end : end])
    left = left if len(left) <= _CONTEXT else "…" + left[-_CONTEXT:].partition(" ")[2]
    right = right if len(right) <= _CONTEXT else right[:_CONTEXT].rpartition(" ")[0] + "…"
    return f"{_STATUS.get(event.status or '', '')}{left}[{shortened(event.text, _LONGEST_EVENT)}]{right}"


def _predecessors(event: Mention) -> str:
    names = [one_line(name) for name in event.follows]
    shown = names if len(names) <= _MOST_PREDECESSORS else ["…", *names[-_MOST_PREDECESSORS:]]
    return f"after {', '.join(shown)}" if names else ""
