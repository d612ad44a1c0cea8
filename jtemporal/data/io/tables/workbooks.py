"""Excel workbooks, as rows of cells."""

import datetime
import functools
import io
import re
from typing import Any

import python_calamine
from lxml import etree

from jtemporal.data.io import archives
from jtemporal.data.io.tables.rows import Row
from jtemporal.data.io.text import checked
from jtemporal.errors import damage_refused, require
from jtemporal.times.tokens import MONTHS

ENDINGS = (".xlsx", ".xlsm")
MOST_CELLS = 5_000_000
_MONTH_AND_YEAR = "17"  # the id of a format that is built in
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)[^<>]*(?<!/)>""")


def read_rows(content: bytes, name: str, sheet: str | None) -> list[Row]:
    """The rows of that sheet, or of the only visible one that is not empty."""
    with damage_refused(name, "an Excel workbook"):
        files = archives.unpacked(content, name)
        cells = sum(map(_area, files.values()))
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
        shows_months, sheets = any(map(_coarse, _number_formats(files.get("xl/styles.xml")))), {}
        for title in titles:
            values = book.get_sheet_by_name(title).to_python(skip_empty_area=False)
            if rows := _rows(_as_shown(values, content, title) if shows_months else values, name):
                sheets[title] = rows
    require(len(sheets) < 2, f"{name}: has several sheets; name one of {', '.join(sheets)} with --sheet")
    return next(iter(sheets.values()), [])


def _area(xml: bytes) -> int:
    """Calamine holds a sheet as one dense block, so a single far cell could take all the memory."""
    rows, widest = 0, b""
    for cell in _FILLED_CELL.finditer(xml):
        rows, widest = max(rows, int(cell[2])), max(widest, cell[1].upper(), key=lambda x: (len(x), x))
    return rows * functools.reduce(lambda number, letter: 26 * number + letter - ord("@"), widest[:9], 0)


def _number_formats(styles: bytes | None) -> list[str]:
    elements = [*etree.fromstring(styles, etree.XMLParser(resolve_entities=False)).iter()] if styles else []
    built_in = ["mmm-yy" for one in elements if one.get("numFmtId") == _MONTH_AND_YEAR]
    return [*built_in, *(one.get("formatCode", "") for one in elements)]


def _coarse(number_format: str | None) -> str | None:
    """How to write a date of which this format shows only the month or the year."""
    letters = re.sub(r'\[[^]]*\]|"[^"]*"|\\.', "", number_format or "").lower()
    if "y" not in letters or re.search("[dh]", letters):
        return None
    return "{month} {year}" if "m" in letters else "{year}"


def _as_shown(values: list[list[Any]], content: bytes, title: str) -> list[list[Any]]:
    """Excel stores "Mar-24" as 1 March. Only its format tells, which calamine does not give."""
    import openpyxl  # slower than calamine, and few workbooks need it

    sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[title]
    sheet.reset_dimensions()
    for row, cells in zip(values, sheet.iter_rows(), strict=False):
        for at, (value, cell) in enumerate(zip(row, cells, strict=False)):
            if isinstance(value, datetime.date) and (shown := _coarse(cell.number_format)):
                row[at] = shown.format(month=MONTHS[value.month - 1].title(), year=value.year)
    return values


def _rows(sheet: list[list[Any]], name: str) -> list[Row]:
    rows = []
    for number, values in enumerate(sheet, 1):
        place = f"{name}, row {number}"
        rows.append(Row(place, [value and checked(value, place).strip() for value in map(_as_text, values)]))
    return [row for row in rows if row.filled]


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat(" ") if isinstance(value, datetime.datetime) else str(value).replace("\u00a0", " ")
