"""A table that has a sequence in each row, with or without a header."""

import logging
import re

from jtemporal.data.events import EventSequence, as_events
from jtemporal.data.io.tables.columns import key_of
from jtemporal.data.io.tables.rows import Row, header_index
from jtemporal.errors import require

logger = logging.getLogger(__name__)

_EVENT_COLUMN = re.compile(r"(?:input)?(?:event|sentence|sent|step|e|s)(?P<number>\d+)")
_LIKE_COLUMN_NAME = re.compile(r"\w*(?: \d+)?|(?:\w+ )?(?:event|sentence|step)(?: \w+)?", re.IGNORECASE)
_ID_COLUMNS = ("id", "storyid", "inputstoryid", "sequenceid")
_TITLE_COLUMNS = ("title", "storytitle")
_CLOZE_ANSWER, _CLOZE_ENDING = "answerrightending", "randomfifthsentencequiz"


def parse(rows: list[Row], trusted: bool) -> list[EventSequence]:
    """If the layout is ``trusted``, every cell of a table without a header is an event."""
    if (index := header_index(rows, is_header)) is not None:
        return _under_header(rows[index], rows[index + 1 :])
    if not trusted:
        _refuse_doubtful_start(rows)
    return [_sequence(str(number), row.cells, row.place) for number, row in enumerate(rows, 1)]


def is_header(cells: list[str]) -> bool:
    numbered = [cell for cell in cells if _EVENT_COLUMN.fullmatch(key_of(cell)) and not cell.endswith(".")]
    others = {key_of(cell) for cell in cells if cell not in numbered}
    known = {"", *_ID_COLUMNS, *_TITLE_COLUMNS}
    return len(numbered) > 1 or bool(numbered and (others <= known or _CLOZE_ANSWER in others))


def _refuse_doubtful_start(rows: list[Row]) -> None:
    """Refuses a table in which a title, an unknown header or a column of ids would be read as events."""
    if len(rows) < 2:
        return
    first, cells_below = rows[0], [cell for row in rows[1:] for cell in row.cells[1:] if cell]
    sentences_below = sum(" " in cell for cell in cells_below) > len(cells_below) / 2
    advice = "remove it, give the file a header such as id,event1,event2, or pass --layout"
    like_ids = sentences_below and all(re.fullmatch(r"\S*\d\S*", row.cells[0]) for row in rows)
    require(
        not like_ids, f"{first.place}: cannot tell whether the first column holds events or ids; {advice}"
    )
    like_title = first.filled == 1 and all(row.filled > 1 for row in rows[-2:] if row is not first)
    like_header = sentences_below and all(_LIKE_COLUMN_NAME.fullmatch(cell) for cell in first.cells)
    require(
        not (like_title or like_header),
        f"{first.place}: cannot tell whether this row holds events or is a title or header; {advice}",
    )


def _under_header(header: Row, rows: list[Row]) -> list[EventSequence]:
    keys = [key_of(cell) for cell in header.cells]
    matches = [match for key in keys if (match := _EVENT_COLUMN.fullmatch(key))]
    by_number = {int(match["number"]): match.string for match in matches}
    require(len(by_number) == len(matches), f"{header.place}: two event columns have the same number")
    event_keys = [by_number[number] for number in sorted(by_number)]
    known = {"", *event_keys, *_ID_COLUMNS, *_TITLE_COLUMNS}
    if _CLOZE_ANSWER in keys:
        known |= {_CLOZE_ANSWER, f"{_CLOZE_ENDING}1", f"{_CLOZE_ENDING}2"}
    if unknown := [cell for cell, key in zip(header.cells, keys, strict=True) if key not in known]:
        logger.warning("%s: these columns are not read as events: %s", header.place, ", ".join(unknown))

    width = len(header.trimmed)
    sequences = []
    for number, row in enumerate((row for row in rows if row.cells != header.cells), 1):
        require(
            not any(row.cells[width:]),
            f"{row.place}: has more cells than the header's {width}; quote any delimiter in an event",
        )
        cells = dict(zip(keys, row.cells, strict=False))
        texts = [cells.get(key, "") for key in event_keys]
        if _CLOZE_ANSWER in keys:
            ending = cells.get(_CLOZE_ENDING + cells.get(_CLOZE_ANSWER, "").removesuffix(".0"), "")
            require(
                ending, f"{row.place}: AnswerRightEnding must be 1 or 2, and name an ending that is there"
            )
            texts.append(ending)
        identifier = next((cells[key] for key in _ID_COLUMNS if cells.get(key)), str(number))
        sequences.append(_sequence(identifier, texts, row.place))
    return sequences


def _sequence(identifier: str, cells: list[str], place: str) -> EventSequence:
    return EventSequence(identifier, as_events([cell for cell in cells if cell], place), place)
