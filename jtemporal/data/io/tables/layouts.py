"""Which of two layouts a table has: an event in each row, or a whole sequence in each."""

import logging
from dataclasses import dataclass
from typing import Literal, get_args

from jtemporal.data.events import EventSequence
from jtemporal.data.io.tables import columns as kinds
from jtemporal.data.io.tables import event_rows, sequence_rows
from jtemporal.data.io.tables.date_cells import DateOrder
from jtemporal.data.io.tables.rows import Row, header_index, sniffed_delimiter, split_rows
from jtemporal.errors import require

logger = logging.getLogger(__name__)

Layout = Literal["event-a-row", "sequence-a-row"]
_SAMPLE = 200  # rows
_ASK = "pass --layout event-a-row or --layout sequence-a-row, or give the file a header"


@dataclass(frozen=True)
class Options:
    """What a user may settle about a table. ``None`` leaves it to the table."""

    layout: Layout | None = None
    event_column: str | None = None
    dates: DateOrder | None = None

    def __post_init__(self) -> None:
        for name, choices in (("layout", get_args(Layout)), ("dates", get_args(DateOrder))):
            require(getattr(self, name) in (None, *choices), f"{name} must be one of {choices}")
        require(
            not (self.event_column and self.layout == "sequence-a-row"),
            "--event-column is for a table that has an event in each row",
        )


def parse(text: str, name: str, delimiter: str, options: Options) -> list[EventSequence]:
    """``delimiter`` is the one that the file's ending suggests; the text may show another."""
    rows = split_rows(text, name, delimiter)
    if delimiter == "," and not sniffed_delimiter(text) and _is_one_column(rows, options):
        joint = "; " if text.count("; ") > text.count(",") else ", "
        rows = [Row(row.place, [joint.join(row.trimmed)]) for row in rows]
    return from_rows(rows, name, options)


def _is_one_column(rows: list[Row], options: Options) -> bool:
    """Whether the commas that split these rows were punctuation, in events that nobody quoted."""
    split = [row for row in rows[:_SAMPLE] if row.filled > 1]
    if not split or options.layout == "sequence-a-row" or sequence_rows.is_header(split[0].cells):
        return False
    if (
        any(map(kinds.is_value, split[-1].cells))
        or kinds.find_header(split, options.event_column) is not None
    ):
        return False
    runs_on = all(row.cells[0][:1].isupper() and not any(map(str.istitle, _openings(row))) for row in split)
    whole_rows = any(row.filled == 1 for row in rows[1:_SAMPLE]) or rows[0].trimmed[0].endswith(".")
    if whole_rows and (runs_on or len(split) < len(rows[:_SAMPLE]) / 2):
        return True
    require(
        options.layout or not runs_on,
        f"{split[0].place}: cannot tell whether the comma is part of an event or separates two; {_ASK}",
    )
    return options.layout == "event-a-row"


def _openings(row: Row) -> list[str]:
    return [cell[:1] for cell in row.cells[1:]]


def from_rows(rows: list[Row], name: str, options: Options) -> list[EventSequence]:
    if not rows:
        return []
    layout = options.layout or ("event-a-row" if options.event_column else None)
    numbered = header_index(rows, sequence_rows.is_header)
    if layout == "sequence-a-row" or (layout is None and numbered is not None):
        return sequence_rows.parse(rows, trusted=layout is not None)
    header = kinds.find_header(rows, options.event_column) if numbered is None else numbered
    body = _below_title(rows) if header is None else rows[header + 1 :]
    if layout is None and not _has_an_event_a_row(body, None if header is None else rows[header]):
        return sequence_rows.parse(rows, trusted=False)
    return event_rows.parse(
        None if header is None else rows[header], body, name, options.event_column, options.dates
    )


def _below_title(rows: list[Row]) -> list[Row]:
    """A title is a lone cell or two, above wider rows or above sentences, with no full stop of its own."""
    for count, row in enumerate(rows[: min(len(rows) - 2, 2)], 1):
        if row.filled > 1 or row.trimmed[-1].endswith("."):
            break
        rest = rows[count:_SAMPLE]
        wider = all(one.filled > 1 for one in rest) and any(
            kinds.is_value(c) for one in rest for c in one.cells
        )
        if wider or all(one.filled == 1 and one.trimmed[-1].endswith(".") for one in rest):
            for title in rows[:count]:
                logger.warning(
                    "%s: taken for a title or header, and left out: %s", title.place, title.trimmed[-1]
                )
            return rows[count:]
    return rows


def _has_an_event_a_row(rows: list[Row], header: Row | None) -> bool:
    """Refuses a table that could have either layout."""
    sample = rows[:_SAMPLE]
    if all(row.filled == 1 for row in sample):
        return True
    if max(len(row.trimmed) for row in sample) > event_rows.MOST_COLUMNS:
        return header is not None
    columns = kinds.as_columns(sample, header)
    values = [column for column in columns if column.mostly(kinds.is_value)]
    texts = [column for column in columns if column not in values]
    clauses = [column for column in texts if column.mostly(kinds.is_clause)]
    if kinds.named(columns, [*kinds.EVENT_NAMES, *kinds.DATE_NAMES]) or (
        values and 1 in (len(clauses), len(texts))
    ):
        return True
    beside_one = len(clauses) == 1 < len(sample) and not any(
        kinds.is_clause(cell) or cell.endswith(".") for c in texts if c not in clauses for cell in c.cells
    )
    require(
        not (beside_one or any(column.mostly(kinds.is_date) for column in values)),
        f"{(header or rows[0]).place}: cannot tell whether a row holds one event or a sequence; {_ASK}",
    )
    return False
