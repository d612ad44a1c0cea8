"""The one way in which a table's text becomes rows of cells."""

import csv
import io
import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from jtemporal.errors import InputError

_SAMPLE = 50_000  # characters that show the delimiter
_TITLE_ROWS = 10
_QUOTED_CELL = r'(?<![^,;\t\n])"(?:[^"\t]|"")*+"(?![^,;\t\n])'
_PUNCTUATION = r",(?=[ \t;])|;(?=[ \t,])"
_NUMBER = r"(?<=\d),(?=\d{3}(?![\d-])|\d+[;\t])|(?<=[;\t])-?\d+,\d"  # 1,200, or 1,5 beside another delimiter
_PROSE = re.compile(rf'(?:{_QUOTED_CELL}|"[^"\n\t]*"|{_PUNCTUATION}|{_NUMBER}|[^,;\t\n])+')
_NUMBERED = re.compile(r"\W*\d*\W*\t[^\t]*$")


class Row(NamedTuple):
    place: str
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def trimmed(self) -> list[str]:
        """Without the empty cells at its end."""
        return self.cells[: max(index for index, cell in enumerate(self.cells) if cell) + 1]


def split_rows(text: str, name: str, suggested: str) -> list[Row]:
    """The rows that are not empty. The text may show another delimiter than the ``suggested`` one."""
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's hint
        text, delimiter = text[declared.end() - 1 :], declared[1]
    else:
        spaced = suggested == "," and text.count("; ") > max(text.count(","), text.strip().count("\n"))
        delimiter = sniffed_delimiter(text) or (";" if spaced else suggested)
    if delimiter != "\t":
        return _split(text, name, delimiter, csv.QUOTE_MINIMAL)
    # Spreadsheets quote the cells of a TSV, most other programs do not. Then quotes do not pair up by cell.
    try:
        rows = _split(text, name, delimiter, csv.QUOTE_MINIMAL)
        if not any("\t" in cell for row in rows for cell in row.cells):
            return rows
    except InputError:
        pass
    return _split(text, name, delimiter, csv.QUOTE_NONE)


def header_index(rows: list[Row], is_header: Callable[[list[str]], bool]) -> int | None:
    """Any rows above a header are a title, and have fewer cells."""
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        if is_header(row.cells) and all(above.filled < row.filled for above in rows[:index]):
            return index
    return None


def is_table(text: str) -> bool:
    """Whether a text with no file ending is: all lines but a title have the delimiter, and it is no list."""
    lines, delimiter = _outline(text), sniffed_delimiter(text)
    title = len(lines) > 2
    is_list = all(_NUMBERED.match(line) for line in text[:_SAMPLE].strip().split("\n")[title:])
    return delimiter is not None and not is_list and all(delimiter in line for line in lines[title:100])


def sniffed_delimiter(text: str) -> str | None:
    """None if most rows have no mark but those of prose."""
    lines = _outline(text)
    marks = [mark for mark in ",;\t" if sum(mark in line for line in lines) > len(lines) / 2]
    if not marks:
        return None
    import clevercsv  # slow to import, and only tables need it

    dialect = clevercsv.Detector().detect("\n".join(lines), marks, method="consistency")
    return dialect.delimiter or None if dialect else None


def _outline(text: str) -> list[str]:
    """The first rows, with an x for each run of prose, whose commas a sniffer would take for delimiters."""
    return re.findall(r".+", _PROSE.sub("x", text[:_SAMPLE]))


def _split(text: str, name: str, delimiter: str, quoting: Literal[0, 3]) -> list[Row]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=True
    )
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append(Row(f"{name}, line {line}", [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: cannot split the row; check its quotes ({error})") from error
    return [row for row in rows if row.filled]
