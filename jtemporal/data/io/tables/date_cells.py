"""A table's column of dates."""

import datetime
import functools
import logging
import re
from collections.abc import Sequence
from typing import Any, Literal

from dateutil import parser
from dateutil.relativedelta import relativedelta

from jtemporal.errors import require
from jtemporal.times.periods import Period, unsettled_groups

logger = logging.getLogger(__name__)

DateOrder = Literal["day-first", "month-first"]
_NUMERIC = re.compile(r"(?<![\d:./-])(?P<a>\d\d?)([./-])(?P<b>\d\d?)\2(?P<year>\d{4}|\d\d)(?![\d./])")
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)|^[12]\d{7}(?!\d)|\b\d\d?[ -][A-Za-z]{3,9}[ -]\d\d\b(?!:)")
_QUARTER = re.compile(r"Q(?P<number>[1-4])[ /-]*(?P<year>\d{4})", re.IGNORECASE)
_LONGEST = 50  # characters
# Every field differs between these two, so a field that comes out the same from both was in the text.
_DEFAULTS = datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 2, 1, 1, 1)
_FIELDS = ("year", "month", "day", "hour", "minute", "second")
_HOURS_FROM_UTC = {"GMT": 0, "UTC": 0, "CET": 1, "CEST": 2, "EST": -5, "EDT": -4, "PST": -8, "PDT": -7}


def is_date(cell: str) -> bool:
    """A bare number is not, since it is as likely an id or an amount."""
    return not re.fullmatch(r"[\d.]{,7}|\d+", cell) and any(
        period_of(cell, day_first) for day_first in (True, False)
    )


@functools.lru_cache(maxsize=4096)
def period_of(cell: str, day_first: bool) -> Period | None:
    """None unless the cell is a date with its year. ``day_first`` says how to read 03/04/2024."""
    if len(cell) > _LONGEST or not (_YEAR.search(cell) or _NUMERIC.search(cell)):
        return None
    try:
        if quarter := _QUARTER.fullmatch(re.sub(r"^(\d{4})[ /-]*([Qq]\d)$", r"\2 \1", cell)):
            start = datetime.datetime(int(quarter["year"]), 3 * int(quarter["number"]) - 2, 1)
            return Period.between(start, start + relativedelta(months=3))
        # Left to itself, dateutil would swap the day and the month of one cell in silence.
        spelled = _NUMERIC.sub(functools.partial(_as_iso, day_first=day_first), cell)
        start, other = (parser.parse(spelled, default=default, tzinfos=_offset) for default in _DEFAULTS)
        given = [field for field in _FIELDS if getattr(start, field) == getattr(other, field)]
        if not given or given != list(_FIELDS[: len(given)]):
            return None
        start = start.replace(tzinfo=None) - (start.utcoffset() or datetime.timedelta())
        one: dict[str, Any] = {"microseconds" if start.microsecond else f"{given[-1]}s": 1}
        return Period.between(start, start + relativedelta(**one))
    except (ValueError, ArithmeticError):
        return None


def _as_iso(match: re.Match[str], day_first: bool) -> str:
    day, month = (match["a"], match["b"]) if day_first else (match["b"], match["a"])
    year = match["year"] if len(match["year"]) == 4 else datetime.datetime.strptime(match["year"], "%y").year
    return datetime.date(int(year), int(month), int(day)).isoformat()


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if seconds is None and zone and zone not in _HOURS_FROM_UTC:
        raise ValueError(f"{zone} is not a time zone")
    return 3600 * _HOURS_FROM_UTC[zone] if seconds is None and zone else seconds


def read_column(cells: Sequence[str], places: Sequence[str], order: DateOrder | None) -> list[Period | None]:
    """One way of reading serves the whole column. It must be named only if the choice changes the order."""
    ways = [order == "day-first"] if order else [True, False]
    readings = [[period_of(cell, day_first) for cell in cells] for day_first in ways]
    fewest_unread = min(reading.count(None) for reading in readings)
    periods, *others = (reading for reading in readings if reading.count(None) == fewest_unread)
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


def _ranks(periods: Sequence[Period | None]) -> tuple[list[bool], list[list[int]]]:
    return [bool(period) for period in periods], unsettled_groups([period for period in periods if period])
