"""A timeline as a table: a row for each relation, or a row for each mention in time order."""

import csv
import dataclasses
import io
import re
from typing import Literal, NamedTuple

from jtemporal.chronology.assembly import with_chronology
from jtemporal.chronology.rows import Selection, rows_of
from jtemporal.data.documents import Mention, Source, source_at
from jtemporal.data.timelines import Timeline
from jtemporal.report.wording import one_line

View = Literal["relations", "chronology"]
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")
_OF_A_RELATION = ("confidence", "uncertainty", "step", "basis", "starts_first")
_OF_AN_EVENT = (
    *("rank", "id", "text", "clause", "earliest", "latest", "status", "follows", "date_basis", "until"),
    *("estimate_earliest", "estimate_latest", "estimate_confidence", "sure_order"),
    *("main", "same_as", "actors", "document"),
)


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: list[tuple[str | float | None, ...]]


def table(timeline: Timeline, view: View, actor: str | None = None) -> Table:
    if view == "chronology":
        timeline = with_chronology(timeline)
        events = (row.event for row in rows_of(timeline, Selection(True, actor)))
        return Table(_OF_AN_EVENT, [_row(event, source_at(timeline.documents, event)) for event in events])
    named = {event.id: (event.id, _line(event.text)) for event in timeline.events}
    rows: list[tuple[str | float | None, ...]] = [
        (*named[r.source], r.label, *named[r.target], *(getattr(r, name) for name in _OF_A_RELATION))
        for r in timeline.relations
    ]
    return Table(("source", "source_text", "label", "target", "target_text", *_OF_A_RELATION), rows)


def _row(event: Mention, source: Source) -> tuple[str | float | None, ...]:
    named = event.rank, event.id, _line(event.text), _line(event.clause or "")
    facts = event.earliest, event.latest, event.status, " ".join(event.follows), event.date_basis, event.until
    estimate = dataclasses.astuple(event.estimate) if event.estimate else (None, None, None)
    rest = event.main, event.same_as, _line("; ".join(event.actors)), _line(source.id)
    return *named, *facts, *estimate, event.sure_order, *rest


def render(timeline: Timeline, view: View = "relations", actor: str | None = None) -> str:
    return "\ufeff" + as_csv(
        table(timeline, view, actor)
    )  # without this mark, Excel does not read it as UTF-8


def as_csv(content: Table) -> str:
    (columns, rows), text = content, io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()


def _line(text: str) -> str:
    return one_line(text).strip()


def _as_text(cell: str) -> str:
    """Quotes alone do not stop a spreadsheet from running a cell as a formula; an apostrophe does."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
