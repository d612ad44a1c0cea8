"""A chronology as an Excel workbook."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

from jtemporal.chronology.rows import Selection
from jtemporal.data.timelines import Timeline
from jtemporal.report.tellings import tellings
from jtemporal.report.wording import notes_on, one_line, status_of, title

_WIDTHS = {
    "#": 6,
    "Date": 26,
    "Basis": 11,
    "Event": 16,
    "Sentence": 90,
    "Actors": 28,
    "Source": 22,
    "Order": 9,
}
_LONGEST_CELL = 32_767  # characters; Excel's limit


def render(timeline: Timeline, selection: Selection) -> bytes:
    """A date stays text, since it may be a range or a month, or lie before Excel's calendar."""
    from openpyxl import Workbook

    book, table = Workbook(), list[Sequence[str | int]]()
    for number, (row, date, basis, quotes) in enumerate(tellings(timeline, selection), 1):
        names = dict.fromkeys(quote.source for quote in quotes)
        sentences = (status_of(x.mention) + x.sentence + f" ({x.source})" * (len(names) > 1) for x in quotes)
        actors, order = one_line("; ".join(row.actors)), "sure" if row.sure_order else "unsure"
        table.append(
            (number, date, basis, quotes[0].words, "\n".join(sentences), actors, "\n".join(names), order)
        )
    _fill(book.create_sheet("Chronology"), _WIDTHS, table)
    book["Chronology"].auto_filter.ref = book["Chronology"].dimensions
    sources = [(one_line(source.id), one_line(source.date or "")) for source in timeline.documents]
    _fill(book.create_sheet("Sources"), {"Source": 40, "Date": 26}, sources)
    notes = [title(timeline), *notes_on(timeline, selection, len(table))]
    notes += [f"Conflict: {conflict}." for conflict in timeline.conflicts]
    _fill(book.create_sheet("Notes"), {"Note": 120}, [(one_line(note),) for note in notes])
    book.remove(book.worksheets[0])
    book.save(content := io.BytesIO())
    return content.getvalue()


def _fill(sheet: Any, widths: dict[str, int], rows: Iterable[Sequence[str | int]]) -> None:
    from openpyxl.styles import Alignment, Font

    wrapped = Alignment(wrap_text=True, vertical="top")
    for number, row in enumerate([list(widths), *rows], 1):
        for column, value in enumerate(row, 1):
            if isinstance(value, str) and len(value) > _LONGEST_CELL:
                value = value[: _LONGEST_CELL - 1] + "…"
            cell = sheet.cell(number, column, value)
            cell.alignment = wrapped
            if isinstance(value, str):  # or "=1+1" would be a formula, now or once the cell is edited
                cell.data_type, cell.quotePrefix = "s", True
    for cell, width in zip(sheet[1], widths.values(), strict=True):
        cell.font, sheet.column_dimensions[cell.column_letter].width = Font(bold=True), width
    sheet.freeze_panes = "A2"
