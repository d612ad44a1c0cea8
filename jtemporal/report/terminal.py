"""A timeline as plain text: a row for each event, in time order."""

from rich.cells import cell_len

from jtemporal.chronology.ranking import in_time_order
from jtemporal.chronology.reduction import TransitiveReduction
from jtemporal.data.documents import Mention
from jtemporal.data.timelines import Timeline
from jtemporal.report.wording import NO_EVENTS, clause_parts, contradiction_note, one_line, title, when

_CONTEXT = 40  # characters on each side of an event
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
    if contradicted := TransitiveReduction(timeline).contradicted:
        lines.append(contradiction_note(len(contradicted)))
    return "\n".join(lines)


def _told(text: str, event: Mention) -> str:
    """Its clause, with the event in brackets."""
    left, words, right = clause_parts(text, event, _CONTEXT)
    return f"{_STATUS.get(event.status or '', '')}{left}[{words}]{right}"


def _predecessors(event: Mention) -> str:
    names = [one_line(name) for name in event.follows]
    shown = names if len(names) <= _MOST_PREDECESSORS else ["…", *names[-_MOST_PREDECESSORS:]]
    return f"after {', '.join(shown)}" if names else ""
