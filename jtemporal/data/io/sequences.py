"""Which reader a file of events gets."""

import os
import re

from jtemporal import paths
from jtemporal.data.events import EventSequence
from jtemporal.data.io import archives, lines, records
from jtemporal.data.io.tables import layouts, workbooks
from jtemporal.data.io.tables.date_cells import DateOrder
from jtemporal.data.io.tables.rows import is_table
from jtemporal.data.io.text import STANDARD_INPUT, name_of, read_bytes, read_text
from jtemporal.errors import require

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
TABLES = (*_DELIMITERS, *workbooks.ENDINGS)
ENDINGS = (".txt", ".jsonl", ".json", *TABLES)
_FENCED = re.compile(r"\A```\w*(\n.*\n)```\s*\Z", re.DOTALL)  # as copied from Markdown
_JSON = re.compile(r'[\s[]*\{|\s*\[[\s[]*"')


def read_sequences(
    file: str | os.PathLike[str],
    *,
    layout: layouts.Layout | None = None,
    event_column: str | None = None,
    dates: DateOrder | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> list[EventSequence]:
    """Reads a ``.txt``, ``.jsonl``, ``.json``, ``.csv``, ``.tsv`` or ``.xlsx`` file; ``-`` is standard input.

    The events stay in the file's order. The options are needed only where a table leaves the matter open.

    Args:
        layout: whether a row holds one event, or a whole sequence.
        event_column: the name or number of the column that holds the events.
        dates: how to read a date such as 03/04/2024.
        sheet: which of a workbook's sheets to read.
        encoding: such as ``iso-8859-2``, for a text that is not Unicode.

    Raises:
        InputError: naming the file, the line and the cause, also if there are no events.
    """
    path, options = paths.as_path(file), layouts.Options(layout, event_column, dates)
    name, ending = name_of(path), path.suffix.lower()
    require(ending in ("", *ENDINGS), f"{name}: cannot read {ending} files; use one of {', '.join(ENDINGS)}")
    require(
        ending in workbooks.ENDINGS or not sheet, f"{name}: is not a workbook, so it has no sheet {sheet!r}"
    )
    if ending in workbooks.ENDINGS:
        rows = workbooks.read_rows(read_bytes(path, archives.MOST_BYTES), name, sheet)
        sequences = layouts.from_rows(rows, name, options)
    else:
        sequences = _parse(read_text(path, encoding), name, "" if path == STANDARD_INPUT else ending, options)
    require(sequences, f"{name}: there are no events")
    return sequences


def _parse(text: str, name: str, ending: str, options: layouts.Options) -> list[EventSequence]:
    text = _FENCED.sub(r"\1", text.replace("\u00a0", " "))
    if ending in (".json", ".jsonl") or (not ending and _JSON.match(text)):
        return records.parse(text, name)
    if ending in _DELIMITERS or options != layouts.Options() or (not ending and is_table(text)):
        return layouts.parse(text, name, _DELIMITERS.get(ending, ","), options)
    return lines.parse(text, name)
