"""A timeline as a table: a row for each relation, or a row for each event in time order."""

import csv
import dataclasses
import io
import re
from typing import Literal, NamedTuple

from jtemporal.chronology.assembly import in_time_order
from jtemporal.data.documents import Mention
from jtemporal.data.timelines import Timeline
from jtemporal.report.wording import one_line

View = Literal["relations", "chronology"]
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")
_OF_AN_EVENT = (
    *("rank", "id", "text", "clause", "earliest", "latest", "status", "follows", "date_basis", "until"),
    *("estimate_earliest", "estimate_latest", "estimate_confidence", "sure_order"),
)


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: list[tuple[str | float | None, ...]]


def table(timeline: Timeline, view: View) -> Table:
    if view == "chronology":
        return Table(_OF_AN_EVENT, [_row(event) for event in in_time_order(timeline)])
    named = {event.id: (event.id, _line(event.text)) for event in timeline.events}
    return Table(
        (
            "source",
            "source_text",
            "label",
            "target",
            "target_text",
            "confidence",
            "uncertainty",
            "step",
            "basis",
        ),
        [
            (*named[r.source], r.label, *named[r.target], r.confidence, r.uncertainty, r.step, r.basis)
            for r in timeline.relations
        ],
    )


def _row(event: Mention) -> tuple[str | float | None, ...]:
    named = event.rank, event.id, _line(event.text), _line(event.clause or "")
    facts = event.earliest, event.latest, event.status, " ".join(event.follows), event.date_basis, event.until
    estimate = dataclasses.astuple(event.estimate) if event.estimate else (None, None, None)
    return *named, *facts, *estimate, event.sure_order


def render(timeline: Timeline, view: View = "relations") -> str:
    columns, rows = table(timeline, view)
    text = io.StringIO()
    text.write("\ufeff")  # without this mark, Excel does not read the file as UTF-8
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows([_as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue()


def _line(text: str) -> str:
    return one_line(text).strip()


def _as_text(cell: str) -> str:
    """Quotes alone do not stop a spreadsheet from running a cell as a formula; an apostrophe does."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
