"""A table's column of dates."""

import datetime
import logging
import re
from collections.abc import Sequence
from typing import Literal

from jtemporal.errors import require
from jtemporal.times.anchoring import stated_periods
from jtemporal.times.periods import Period, unsettled_groups
from jtemporal.times.reading import read

logger = logging.getLogger(__name__)

DateOrder = Literal["day-first", "month-first"]
_EXCEL_EPOCH = datetime.datetime(1899, 12, 30)
_MONTH = re.compile(r"^([A-Za-z]{3})-(\d\d)$")


def has_a_year(cell: str) -> bool:
    return bool((reading := read(cell)) and reading.year)


def is_date(cell: str) -> bool:
    """A bare number is not, since it is as likely an id or an amount."""
    return not re.fullmatch(r"[\d.]{,7}|\d+|\D*", cell) and has_a_year(cell)


def read_column(cells: Sequence[str], places: Sequence[str], order: DateOrder | None) -> list[Period | None]:
    """One way of reading serves the whole column. It must be named only if the choice changes the order."""
    readings = [*map(read, _spelled_out(cells))]
    shown = {reading.day_first for reading in readings if reading and not reading.either_way} - {None}
    is_open = any(reading and reading.either_way for reading in readings)
    ways = [order == "day-first"] if order else [*shown] if len(shown) == 1 else [True, False][: 1 + is_open]
    periods, *others = (stated_periods(readings, day_first) for day_first in ways)
    for other in (other for other in others if other != periods):
        first = next(index for index, period in enumerate(periods) if period != other[index])
        require(
            _ranks(periods) == _ranks(other),
            f"{places[first]}: cannot tell whether {cells[first]} has its day or its month first; "
            "pass --dates day-first or --dates month-first, or write the dates as 2024-03-08",
        )
    if unread := [index for index, cell in enumerate(cells) if cell and not periods[index]]:
        message = "%s: %r is not a date with a year, so its event counts as undated (%d such in all)"
        logger.warning(message, places[unread[0]], cells[unread[0]], len(unread))
    return periods


def _spelled_out(cells: Sequence[str]) -> Sequence[str]:
    """Undoes what Excel writes into a CSV file: a count of days for a date, and "Mar-70" for a month."""
    filled = [cell for cell in cells if cell]
    if all(re.fullmatch(r"[2-5]\d{4}(?:\.\d+)?", cell) for cell in filled):
        moments = (
            cell and _EXCEL_EPOCH + datetime.timedelta(seconds=round(float(cell) * 86400)) for cell in cells
        )
        return [str(moment).removesuffix(" 00:00:00") for moment in moments]
    # "Mar-24" alone may be a day.
    if any((month := _MONTH.fullmatch(cell)) and not 1 <= int(month[2]) <= 31 for cell in filled):
        return [_MONTH.sub(r"\1 '\2", cell) for cell in cells]
    return cells


def _ranks(periods: Sequence[Period | None]) -> tuple[list[bool], list[list[int]]]:
    return [bool(period) for period in periods], unsettled_groups([period for period in periods if period])
