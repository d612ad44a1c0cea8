"""Excel workbooks, as rows of cells."""

import datetime
import functools
import io
import re

import python_calamine

from jtemporal.data.io import archives
from jtemporal.data.io.tables.rows import Row
from jtemporal.data.io.text import checked
from jtemporal.errors import damage_refused, require

ENDINGS = (".xlsx", ".xlsm")
MOST_CELLS = 5_000_000
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)[^<>]*(?<!/)>""")


def read_rows(content: bytes, name: str, sheet: str | None) -> list[Row]:
    """The rows of that sheet, or of the only visible one that is not empty."""
    with damage_refused(name, "an Excel workbook"):
        cells = sum(map(_area, archives.unpacked(content, name).values()))
        require(
            cells <= MOST_CELLS, f"{name}: spans more than {MOST_CELLS:,} cells; delete any stray far cell"
        )
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        listing = ", ".join(book.sheet_names)
        require(
            sheet in (None, *book.sheet_names), f"{name}: has no sheet {sheet!r}; its sheets are {listing}"
        )
        visible = python_calamine.SheetVisibleEnum.Visible
        titles = [sheet] if sheet else [each.name for each in book.sheets_metadata if each.visible == visible]
        sheets = {title: rows for title in titles if (rows := _rows(book.get_sheet_by_name(title), name))}
    require(len(sheets) < 2, f"{name}: has several sheets; name one of {', '.join(sheets)} with --sheet")
    return next(iter(sheets.values()), [])


def _area(xml: bytes) -> int:
    """Calamine holds a sheet as one dense block, so a single far cell could take all the memory."""
    rows, widest = 0, b""
    for cell in _FILLED_CELL.finditer(xml):
        rows, widest = max(rows, int(cell[2])), max(widest, cell[1].upper(), key=lambda x: (len(x), x))
    return rows * functools.reduce(lambda number, letter: 26 * number + letter - ord("@"), widest[:9], 0)


def _rows(sheet: python_calamine.CalamineSheet, name: str) -> list[Row]:
    rows = []
    for number, values in enumerate(sheet.to_python(skip_empty_area=False), 1):
        place = f"{name}, row {number}"
        rows.append(Row(place, [value and checked(value, place).strip() for value in map(_as_text, values)]))
    return [row for row in rows if row.filled]


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat(" ") if isinstance(value, datetime.datetime) else str(value)
