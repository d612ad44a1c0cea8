"""A table that has an event in each row, perhaps with a date, a story or other columns beside it."""

import logging
from collections.abc import Sequence

from jtemporal.data.events import EventSequence, TableRow, as_events
from jtemporal.data.io.tables import columns as kinds
from jtemporal.data.io.tables.columns import Column, named
from jtemporal.data.io.tables.date_cells import DateOrder, has_a_year, is_date, read_column
from jtemporal.data.io.tables.rows import Row
from jtemporal.errors import require
from jtemporal.times.periods import Period

logger = logging.getLogger(__name__)

MOST_ROWS, MOST_COLUMNS = 100_000, 100


def parse(
    header: Row | None, rows: list[Row], name: str, event_column: str | None, dates: DateOrder | None
) -> list[EventSequence]:
    rows = [row for row in rows if header is None or row.trimmed != header.trimmed]
    if not rows:
        return []
    require(len(rows) <= MOST_ROWS, f"{name}: has more than {MOST_ROWS:,} rows of events; split it")
    width = len(header.trimmed) if header else MOST_COLUMNS
    require(width <= MOST_COLUMNS, f"{name}: has more than {MOST_COLUMNS} columns; remove some")
    for row in rows:
        require(
            len(row.trimmed) <= width,
            f"{row.place}: has more than {width} cells; name each column, and quote delimiters in events",
        )
    columns = kinds.as_columns(rows, header)
    # Empty columns are gone, and another must not stand in for this one.
    headed = header is not None and any(kinds.key_of(cell) in ("event", "events") for cell in header.cells)
    require(
        not headed or event_column or named(columns, kinds.EVENT_NAMES), f"{name}: its event column is empty"
    )
    events = _event_column(columns, name, event_column)
    others = [column for column in columns if column is not events]
    if empty := [row for row, text in zip(rows, events.cells, strict=True) if not text]:
        logger.warning("%s: has no event, and is left out (%d such in all)", empty[0].place, len(empty))

    periods, positions = _periods(others, rows, dates), _positions(others)
    stories: dict[str, list[int]] = {}
    for index, story in enumerate(_story_ids(others, len(rows))):
        if events.cells[index]:
            stories.setdefault(story, []).append(index)

    def table_row(index: int) -> TableRow:
        cells = {column.name: column.cells[index] for column in others}
        return TableRow(cells, periods[index], positions.get(index))

    return [
        EventSequence(
            story,
            as_events([events.cells[index] for index in members], name),
            rows[members[0]].place if len(stories) > 1 else name,
            rows=tuple(map(table_row, members)),
        )
        for story, members in stories.items()
    ]


def _event_column(columns: list[Column], name: str, chosen: str | None) -> Column:
    listing = ", ".join(column.name for column in columns)
    if chosen:
        found = named(columns, [kinds.key_of(chosen), f"column{chosen}"])
        require(found, f"{name}: has no column {chosen!r}; its columns are {listing}")
        return found[0]
    texts = [column for column in columns if column.mostly(kinds.is_text)]
    clauses = [column for column in texts if column.mostly(kinds.is_clause)]
    # "Step" or "Event" may also head a column of codes, such as E1.
    worded = [column for column in texts if column.mostly(lambda cell: " " in cell or cell.isalpha())]
    candidates = named(worded, kinds.EVENT_NAMES)[:1] or clauses or worded or texts
    require(candidates, f"{name}: has no column of text, so there are no events")
    require(
        len(candidates) == 1,
        f"{name}: cannot tell which column holds the events; name it with --event-column, or head it "
        f'"event". The columns are {listing}',
    )
    return candidates[0]


def _story_ids(columns: list[Column], count: int) -> list[str]:
    """A blank cell continues the story above it, as under a merged cell."""
    for column in named(columns, [*kinds.STORY_NAMES, "id"]):
        ids = ["1"]
        for cell in column.cells:
            ids.append(cell or ids[-1])
        counts_rows = column.key in ("id", "sequence") and len(set(ids[1:])) == count
        if not counts_rows:
            return ids[1:]
    return ["1"] * count


def _positions(columns: list[Column]) -> dict[int, int]:
    numbered = [column for column in named(columns, kinds.POSITION_NAMES) if column.mostly(kinds.is_number)]
    cells = enumerate(numbered[0].cells if numbered else ())
    return {index: int(cell) for index, cell in cells if cell.isdecimal() and len(cell) < 20}


def _periods(columns: list[Column], rows: Sequence[Row], order: DateOrder | None) -> list[Period | None]:
    by_name = named(columns, kinds.DATE_NAMES)
    readable = [column for column in by_name if any(map(has_a_year, column.cells))]
    candidates = readable + [
        column for column in columns if column not in readable and column.mostly(is_date)
    ]
    if not candidates and not by_name:
        return [None] * len(rows)
    dates = (candidates or by_name)[0]
    if len(candidates) > 1:
        logger.warning("%s: of the columns of dates, only %s is used", rows[0].place, dates.name)
    cells, places = dates.cells, [row.place for row in rows]
    for column in (column for column in columns if column.mostly(kinds.is_clock_time)):
        if column.key in ("time", "starttime") or column.name.startswith("column "):
            pairs = zip(cells, column.cells, strict=True)
            cells = [
                f"{day} {time}" if day and ":" not in day and kinds.is_clock_time(time) else day
                for day, time in pairs
            ]
            break
    return read_column(cells, places, order)
