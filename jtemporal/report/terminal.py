"""A timeline as plain text: a row for each main event, or for each mention, in time order."""

from collections.abc import Iterator

from rich.cells import cell_len

from jtemporal.chronology.assembly import with_chronology
from jtemporal.chronology.reduction import TransitiveReduction
from jtemporal.chronology.rows import MAIN_EVENTS, Row, Selection, rows_of
from jtemporal.data.documents import Mention, source_at
from jtemporal.data.timelines import Timeline
from jtemporal.report import wording
from jtemporal.report.wording import guessed, one_line, when

_WIDEST_PADDING = 60  # one long clause does not push every row's notes aside
_MOST_PREDECESSORS = 3
_MOST_QUOTED = 6  # of an event's other mentions


def render(timeline: Timeline, selection: Selection = MAIN_EVENTS) -> str:
    """The column of dates holds only established ones. An estimate stands at the end of its row."""
    timeline = with_chronology(timeline)
    rows = rows_of(timeline, selection)
    table = [line for number, row in enumerate(rows, 1) for line in _lines(timeline, number, row)]
    columns = [column for column in zip(*table, strict=True) if any(column)]
    widths = [min(max(map(cell_len, column)), _WIDEST_PADDING) for column in columns]
    lines = [f"# {wording.title(timeline)}"]
    for cells in zip(*columns, strict=True):
        number, *rest = (x + " " * (width - cell_len(x)) for x, width in zip(cells, widths, strict=True))
        lines.append(f"{number} {'  '.join(rest)}".rstrip())
    if contradicted := TransitiveReduction(timeline).contradicted:
        lines.append(wording.contradiction_note(len(contradicted)))
    lines += [wording.UNSURE_ORDER] * any(not row.sure_order for row in rows)
    lines += ["~ The model's guess, which the text does not establish."] * any(line[-1] for line in table)
    lines += ["= The same event, told again."] * any(line[0].endswith("=") for line in table)
    lines += ["! Its mentions disagree on its date."] * any(row.disputed for row in rows)
    remedy = "" if selection.all_mentions else " --all lists them."
    return "\n".join([*lines, *wording.notes_on(timeline, selection, len(rows), remedy)])


def _lines(timeline: Timeline, number: int, row: Row) -> Iterator[tuple[str, ...]]:
    def named(event: Mention) -> tuple[str, str, str]:
        left, words, right = wording.clause_parts(timeline.text, event)
        source = wording.shortened(source_at(timeline.documents, event).id, 24) * (
            len(timeline.documents) > 1
        )
        return one_line(event.id), source, f"{wording.status_of(event)}{left}[{words}]{right}"

    def date(event: Mention) -> str:
        return when(event) + " (yours)" * (event.date_basis == "known") + " !" * (event in row.disputed)

    event, *others = row.mentions
    links = [f"same as {one_line(event.same_as or '')}"] * bool(event.same_as) + _predecessors(row)
    yield (
        f"{number:>3}.",
        "" if row.sure_order else "?",
        date(event),
        *named(event),
        ", ".join(links),
        guessed(event),
    )
    quoted = [other for place, other in enumerate(others) if place < _MOST_QUOTED or other in row.disputed]
    for other in quoted:
        yield "   =", "", date(other) * (other.date_basis == "text"), *named(other), "", ""
    if len(quoted) < len(others):
        yield "   =", "", "", "", "", f"and {len(others) - len(quoted)} more", "", ""


def _predecessors(row: Row) -> list[str]:
    names = [one_line(name) for name in row.follows]
    shown = names if len(names) <= _MOST_PREDECESSORS else ["…", *names[-_MOST_PREDECESSORS:]]
    return [f"after {', '.join(shown)}"] if names else []
