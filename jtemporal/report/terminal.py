"""A timeline as plain text: a row for each event, in time order."""

from rich.cells import cell_len

from jtemporal.chronology.assembly import in_time_order
from jtemporal.chronology.reduction import TransitiveReduction
from jtemporal.data.documents import Mention
from jtemporal.data.timelines import Timeline
from jtemporal.report.wording import (
    NO_EVENTS,
    clause_parts,
    contradiction_note,
    guessed,
    one_line,
    title,
    when,
)

_WIDEST_PADDING = 60  # one long clause does not push every row's notes aside
_MOST_PREDECESSORS = 3


def render(timeline: Timeline) -> str:
    """The column of dates holds only established ones. An estimate stands at the end of its row."""
    heading = f"# {title(timeline)}"
    if not timeline.events:
        return f"{heading}\n{NO_EVENTS}"
    events = in_time_order(timeline)
    columns = [
        ["" if event.sure_order else "?" for event in events],
        [when(event) + " (yours)" * (event.date_basis == "known") for event in events],
        [one_line(event.id) for event in events],
        [_told(timeline.text, event) for event in events],
        [_predecessors(event) for event in events],
        [guessed(event) for event in events],
    ]
    notes = [
        *["? The order is unsure: this event need not come after the one above."] * any(columns[0]),
        *["~ The model's guess, which the text does not establish."] * any(columns[-1]),
    ]
    columns = [column for column in columns if any(column)]
    widths = [min(max(map(cell_len, column)), _WIDEST_PADDING) for column in columns]
    lines = [heading]
    for event, *cells in zip(events, *columns, strict=True):
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        lines.append(f"{event.rank:>3}. {'  '.join(padded)}".rstrip())
    if contradicted := TransitiveReduction(timeline).contradicted:
        lines.append(contradiction_note(len(contradicted)))
    return "\n".join([*lines, *notes])


def _told(text: str, event: Mention) -> str:
    """Its clause, with the event in brackets."""
    left, words, right = clause_parts(text, event)
    status = "" if event.status in (None, "stated") else f"({event.status}) "
    return f"{status}{left}[{words}]{right}"


def _predecessors(event: Mention) -> str:
    names = [one_line(name) for name in event.follows]
    shown = names if len(names) <= _MOST_PREDECESSORS else ["…", *names[-_MOST_PREDECESSORS:]]
    return f"after {', '.join(shown)}" if names else ""
