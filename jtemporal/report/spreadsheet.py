"""A timeline as a table: a row for each relation, or a row for each event in time order."""

import csv
import io
import re
from typing import Literal, NamedTuple

from jtemporal.chronology.ranking import in_time_order
from jtemporal.data.timelines import Timeline
from jtemporal.report.wording import one_line

View = Literal["relations", "chronology"]
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: list[tuple[str | float | None, ...]]


def table(timeline: Timeline, view: View) -> Table:
    if view == "chronology":
        return Table(
            ("rank", "id", "text", "clause", "earliest", "latest", "status", "follows"),
            [
                (
                    e.rank,
                    e.id,
                    _line(e.text),
                    _line(e.clause or ""),
                    e.earliest,
                    e.latest,
                    e.status,
                    " ".join(e.follows),
                )
                for e in in_time_order(timeline)
            ],
        )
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
