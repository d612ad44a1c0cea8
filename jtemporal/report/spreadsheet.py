"""A timeline's relations as CSV."""

import csv
import io
import re

from jtemporal.data.timelines import Timeline
from jtemporal.report.wording import one_line

_COLUMNS = ("source", "source_text", "label", "target", "target_text", "confidence", "uncertainty", "step")
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@－＝＋＠]")


def render(timeline: Timeline) -> str:
    cells = {
        event.id: (_as_text(event.id), _as_text(one_line(event.text).strip())) for event in timeline.events
    }
    table = io.StringIO()
    table.write("\ufeff")  # without this mark, Excel does not read the file as UTF-8
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    writer.writerows(
        (*cells[row.source], row.label, *cells[row.target], row.confidence, row.uncertainty, row.step)
        for row in timeline.relations
    )
    return table.getvalue()


def _as_text(cell: str) -> str:
    """Quotes alone do not stop a spreadsheet from running a cell as a formula; an apostrophe does."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
