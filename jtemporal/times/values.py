"""TIMEX3 values, and the stretch of the calendar that each one names.

Instants are NumPy's, since they reach back before the year 1. As in ISO 8601, 1 BC is the year 0.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jtemporal.times.periods import Period
from jtemporal.times.reading import Reading, TimeType, read

Instant = np.datetime64
Span = tuple[int, int]  # a start and an end that index a text
# The first month of each part of a year, and how many it has. The seasons are the northern ones.
# "Winter 2019" may be the one that began that year or the one that ended it, so it covers both.
PARTS = {f"Q{n}": (3 * n - 2, 3) for n in range(1, 5)} | {"H1": (1, 6), "H2": (7, 6)}
PARTS |= {"SP": (3, 3), "SU": (6, 3), "FA": (9, 3), "WI": (0, 15)}
SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800, "weekend": 604800}
_MONTHS = {"month": 1, "quarter": 3, "year": 12, "decade": 120, "century": 1200}
_HOURS = {"MO": (0, 12), "AF": (12, 18), "EV": (18, 24), "NI": (20, 24), "DT": (6, 18)}
_VALUE = re.compile(
    r"(?P<bc>BC)?(?P<year>\d{2,4})X*(?:-(?:(?P<part>[A-Z][A-Z1-4])|W(?P<week>\d\d?)(?P<weekend>-WE)?"
    r"|(?P<month>\d\d)(?:-(?P<day>\d\d)(?:T(?:(?P<hours>MO|AF|EV|NI|DT)"
    r"|(?P<clock>\d\d(?::\d\d){,2}(?:\.\d+)?)(?P<zone>Z|[+-]\d\d(?::?\d\d)?)?))?)?))?"
)


@dataclass(frozen=True)
class Time:
    """A time expression, as TIMEX3 has it. ``value`` is such as 2024-03-08 or P3D, and None if unknown."""

    id: str
    text: str
    start: int
    end: int
    type: TimeType = "DATE"
    value: str | None = None


class Day(NamedTuple):
    year: int
    month: int
    day: int


def month_start(year: int, month: int = 1) -> Instant:
    """``month`` may run past either end of the year."""
    return np.datetime64(12 * (year - 1970) + month - 1, "M")


def day_start(year: int, month: int, day: int) -> Instant | None:
    """None if there is no such day."""
    start = month_start(year, month) + np.timedelta64(day - 1, "D")
    return start if 1 <= month <= 12 and start.astype("M8[M]") == month_start(year, month) else None


def day_of(instant: Instant) -> Day:
    month = instant.astype("M8[M]")
    years, months = divmod(int(month.astype(int)), 12)
    return Day(1970 + years, months + 1, int((instant.astype("M8[D]") - month).astype(int)) + 1)


def weekday_of(instant: Instant) -> int:
    """Monday is 0."""
    return (int(instant.astype("M8[D]").astype(int)) + 3) % 7


def following(instant: Instant | str) -> Instant:
    """The start of the next year, day, minute or whichever unit ``instant`` is given in."""
    start = np.datetime64(instant)
    return start + np.timedelta64(1, np.datetime_data(start.dtype))  # type: ignore[arg-type]


def days(count: int) -> np.timedelta64:
    return np.timedelta64(count, "D")


def year_value(year: int) -> str:
    return f"{year:04}" if year > 0 else f"BC{1 - year:04}"


def day_value(instant: Instant) -> str:
    year, month, day = day_of(instant)
    return f"{year_value(year)}-{month:02}-{day:02}"


def shifted(instant: Instant, steps: int, unit: str) -> Instant:
    """A month after 31 January is the last day of February."""
    if unit in SECONDS:
        return instant + np.timedelta64(steps * SECONDS[unit], "s")
    month = instant.astype("M8[M]")
    later = month + np.timedelta64(steps * _MONTHS[unit], "M")
    return min(later + (instant - month), later + np.timedelta64(1, "M") - days(1))


def value_at(instant: Instant, unit: str) -> str:
    """The value of the day, month or other ``unit`` that holds the instant."""
    year, month, _ = day_of(instant)
    if unit in ("week", "weekend"):
        return _week_value(instant) + "-WE" * (unit == "weekend")
    if unit in SECONDS:
        clock = str(instant.astype("M8[s]")).partition("T")[2].removesuffix(":00")
        return day_value(instant) + f"T{clock}" * (unit != "day")
    rest = {"month": f"-{month:02}", "quarter": f"-Q{(month + 2) // 3}"}.get(unit, "")
    return year_value(year)[: {"decade": -1, "century": -2}.get(unit)] + rest


def _week_value(instant: Instant) -> str:
    """An ISO week belongs to the year of its Thursday."""
    thursday = instant.astype("M8[D]") + days(3 - weekday_of(instant))
    year = day_of(thursday).year
    return f"{year_value(year)}-W{(thursday - month_start(year)).astype(int) // 7 + 1:02}"


def period_of_value(value: str | None) -> Period | None:
    """None for a duration, a set, or anything else that is not on the calendar."""
    found = _VALUE.fullmatch(re.sub(r"(?:-W?XX|-QX)+(?:T.*)?$", "", value or ""))
    if not found:
        return None
    span = 10 ** (4 - len(found["year"]))
    year = int(found["year"]) * span
    year = 2 - year - span if found["bc"] else year
    if found["day"]:
        start = day_start(year, int(found["month"]), int(found["day"]))
        return None if start is None else _within_a_day(start, found)
    if int(found["month"] or 1) > 12 or int(found["week"] or 1) > 53:
        return None
    if found["week"]:
        fourth = month_start(year) + days(3)
        monday = fourth + days(7 * int(found["week"]) - 7 - weekday_of(fourth))
        return Period.between(monday + days(5 * bool(found["weekend"])), monday + days(7))
    first, months = (int(found["month"]), 1) if found["month"] else PARTS.get(found["part"], (1, 12 * span))
    return Period.between(month_start(year, first), month_start(year, first + months))


def _within_a_day(day: Instant, found: re.Match[str]) -> Period:
    if not found["clock"]:
        first, last = _HOURS.get(found["hours"], (0, 24))
        return Period.between(day + np.timedelta64(first, "h"), day + np.timedelta64(last, "h"))
    fields, (_, _, decimals) = found["clock"].split(":"), found["clock"].partition(".")
    seconds = sum(float(field) * 60 ** (2 - place) for place, field in enumerate(fields))
    if (zone := (found["zone"] or "Z").replace(":", "")) != "Z":
        seconds -= 3600 * int(zone[:3]) + 60 * int(zone[0] + (zone[3:] or "0"))
    start = day + np.timedelta64(round(seconds * 1e6), "us")
    length = 60 ** (3 - len(fields)) * 10 ** max(6 - len(decimals), 0)
    return Period.between(start, start + np.timedelta64(length, "us"))


def period_of(time: Time) -> Period | None:
    """The period of its value, corrected by the words that a TIMEX3 value leaves out."""
    return corrected(time.value, read(time.text))


def corrected(value: str | None, reading: Reading | None) -> Period | None:
    """ "Early", "mid" and "late" are thirds, and "about ten years ago" gains a year on each side.

    "Over ten years ago" and a fiscal year are nowhere in particular. A moment whose zone is unknown has only
    its day for a value, and gains a day on each side.
    """
    period = period_of_value(value)
    if period is None or reading is None or reading.blur == "bound":
        return None if reading else period
    start, end = period
    length = end - start
    unit = "Y" if length > days(3000) else "M" if length > days(170) else "D" if length > days(2) else "h"
    if length == days(1) and reading.is_a_moment:
        return Period.between(start - length, end + length)
    if reading.blur and (reading.steps or reading.offset) and not reading.clock and length >= days(1):
        return _rounded(start - length, end + length, unit)
    if reading.share is None or length < days(1):
        return period
    index, count = reading.share
    return _rounded(start + length * index // count, start + length * (index + 1) // count, unit)


def _rounded(start: Instant, end: Instant, unit: str) -> Period:
    half = {"Y": days(183), "M": days(15), "D": np.timedelta64(12, "h"), "h": np.timedelta64(30, "m")}[unit]
    return Period.between((start + half).astype(f"M8[{unit}]"), (end + half).astype(f"M8[{unit}]"))


def iso_bounds(earliest: Instant | None, end: Instant | None) -> tuple[str | None, str | None]:
    """The first and the last day before ``end``, in ISO 8601; or minute or second, if either needs that."""
    instants = [instant for instant in (earliest, end) if instant is not None]
    unit = next((u for u in ("D", "m", "s") if all(x == x.astype(f"M8[{u}]") for x in instants)), "ms")

    def written(instant: Instant) -> str:
        text = str(instant.astype(f"M8[{unit}]"))
        return re.sub(r"^-(\d{3})-", r"-0\1-", text)

    last = None if end is None else end - np.timedelta64(1, "us")
    return None if earliest is None else written(earliest), None if last is None else written(last)
