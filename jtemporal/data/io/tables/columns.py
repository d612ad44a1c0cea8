"""What each column of a table holds, going by its name and by its cells."""

import itertools
import logging
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jtemporal.data.io.tables.date_cells import is_date
from jtemporal.data.io.tables.rows import Row, header_index

logger = logging.getLogger(__name__)

# Names are compared in lower case, with only their letters and digits. The likeliest comes first.
EVENT_NAMES = """event events eventtext eventname eventdescription whathappened what sentence text action
    activity task step steps milestone description summary message details entry item title note
    notes""".split()
OPTIONAL_NAMES = (
    "step steps details entry item title note notes".split()
)  # these may also stand beside the events
OTHER_NAMES = """owner who assignee assignedto responsible author by user person team department status
    location where category""".split()
STORY_NAMES = """story storyid sequence sequenceid chain chainid scenario case caseid incident incidentid
    document documentid doc docid group""".split()
DATE_NAMES = "date eventdate datetime timestamp when startdate start day year".split()
POSITION_NAMES = "position order step stepno stepnumber sequence sequencenumber seq no number index".split()
_SAMPLE, _TITLE_ROWS = 200, 5  # rows
_NUMBER = re.compile(r"[#(]?\d+[.)]?0?")
_CLOCK = re.compile(r"\d\d?(?::\d\d){1,2}(?: ?[ap]\.?m\.?)?|\d\d? ?[ap]\.?m\.?", re.IGNORECASE)


class Column(NamedTuple):
    name: str  # as the header has it, or "column 2"
    cells: list[str]

    @property
    def key(self) -> str:
        return key_of(self.name)

    def mostly(self, test: Callable[[str], object]) -> bool:
        filled = [cell for cell in self.cells[:_SAMPLE] if cell]
        return sum(bool(test(cell)) for cell in filled) > len(filled) / 2


def key_of(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_clock_time(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def is_text(cell: str) -> bool:
    return bool(re.search(r"[^\W\d]", cell)) and not is_clock_time(cell) and not is_date(cell)


def is_clause(cell: str) -> bool:
    """As opposed to a name or a status, which is one word, or has a capital on each."""
    return any(word[0].islower() for word in cell.split()[1:]) and is_text(cell)


def is_label(cell: str) -> bool:
    return len(cell.split()) <= 4 and not re.search(r"\w{4}[.!]$", cell) and not is_value(cell)


def is_value(cell: str) -> bool:
    return is_number(cell) or is_clock_time(cell) or is_date(cell)


def named(columns: Sequence[Column], keys: Sequence[str]) -> list[Column]:
    return [column for key in keys for column in columns if column.key == key]


def find_header(rows: list[Row], event_column: str | None) -> int | None:
    """A row of labels that has a name we know, or that stands over a column of dates or numbers."""
    known = {key_of(event_column)} if event_column else {*EVENT_NAMES, *DATE_NAMES}

    def names_a_column(cells: list[str]) -> bool:
        return any(key_of(cell) in known for cell in cells) and all(map(is_label, cells))

    if all(row.filled == 1 for row in rows[:_SAMPLE]):  # here a title has as many cells as the header
        top = itertools.takewhile(lambda row: not row.trimmed[-1].endswith("."), rows[1:_TITLE_ROWS])
        names = known - set(DATE_NAMES)  # "Start" may be an event
        if below_a_title := [n for n, row in enumerate(top, 1) if key_of(row.trimmed[-1]) in names]:
            logger.warning(
                "%s: taken for the header, so the rows above it are left out", rows[below_a_title[0]].place
            )
            return below_a_title[0]
    if (index := header_index(rows, names_a_column)) is not None:
        # A row above the header may name groups of columns.
        following = rows[index + 1 : index + 2]
        return index + any(row.filled > rows[index].filled and names_a_column(row.cells) for row in following)
    index = header_index(rows, lambda cells: sum(map(bool, cells)) > 1)
    if index is None or not all(map(is_label, rows[index].cells)):
        return None
    below = as_columns(rows[index + 1 : index + _SAMPLE], None)
    return index if any(column.mostly(is_value) for column in below) else None


def as_columns(rows: Sequence[Row], header: Row | None) -> list[Column]:
    """Without the empty columns. Every column gets a name of its own."""
    names, columns = dict(enumerate(header.cells if header else ())), dict[str, Column]()
    for at in sorted({at for row in rows for at, cell in enumerate(row.cells) if cell}):
        name = names.get(at) or f"column {at + 1}"
        name = f"{name} (column {at + 1})" if name in columns else name
        columns[name] = Column(name, [row.cells[at] if at < len(row.cells) else "" for row in rows])
    return list(columns.values())
