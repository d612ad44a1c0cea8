"""A table that has an event in each row, perhaps with a date, a story or other columns beside it."""

import logging
from collections.abc import Sequence

from jtemporal.data.events import EventSequence, TableRow, as_events
from jtemporal.data.io.tables import columns as kinds
from jtemporal.data.io.tables.columns import Column, named
from jtemporal.data.io.tables.date_cells import DateOrder, has_a_year, is_date, read_column
from jtemporal.data.io.tables.rows import Row
from jtemporal.errors import InputError, require
from jtemporal.times.periods import Period

logger = logging.getLogger(__name__)

MOST_ROWS, MOST_COLUMNS = 100_000, 100
_ADVICE = "fill in the events, or name their column with --event-column"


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
    events = (
        _event_column(columns, name, event_column) if event_column else _found_events(columns, header, name)
    )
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


def _found_events(columns: list[Column], header: Row | None, name: str) -> Column:
    """Empty columns are gone, and another must not stand in for the one that was meant for the events."""
    filled = {column.key for column in columns}
    empty = [cell for cell in (header.cells if header else ()) if cell and kinds.key_of(cell) not in filled]
    proper = [key for key in kinds.EVENT_NAMES if key not in kinds.OPTIONAL_NAMES]
    meant = [cell for cell in empty if kinds.key_of(cell) in proper]
    if meant and not any(column.mostly(kinds.is_text) for column in named(columns, proper)):
        raise InputError(f"{name}: its event column is empty ({meant[0]}); {_ADVICE}")
    events = _event_column(columns, name, None)
    is_likely = events.key not in kinds.OTHER_NAMES
    require(is_likely or empty, f"{name}: has no column of events, unless it is {events.name}; {_ADVICE}")
    if empty and events.key not in kinds.EVENT_NAMES:
        cause = f"its column {empty[0]} is empty, and {events.name} holds no events"
        require(is_likely and events.mostly(kinds.is_clause), f"{name}: {cause}; {_ADVICE}")
        logger.warning(
            "%s: its column %s is empty, so the events are read from %s", name, empty[0], events.name
        )
    return events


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
