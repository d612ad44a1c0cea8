"""The value of one reading, counted from the day of writing or from the times that the story has named."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jtemporal.times import values
from jtemporal.times.periods import Period
from jtemporal.times.reading import Reading
from jtemporal.times.values import day_of, day_value, days, period_of_value, weekday_of, year_value

SURELY = 0.8
TODAY = Reading(steps=0, unit="day")
# In days: the vaguest time that each unit can be counted from.
VAGUEST = {"day": 1, "weekend": 7, "week": 7, "month": 31, "quarter": 92, "year": 460, "decade": 3653}
VAGUEST |= {"century": 36525}
_USUAL_DAYS_AWAY = 100  # how fast a date gets less likely, the further it is from another
_SHORT_YEARS_FROM = 2020  # with no date to go by, '40 is 2040 and '41 is 1941


class Context(NamedTuple):
    today: Period | None = None  # the date of the document, or of the entry or quoted mail
    is_history: bool = True
    named: Sequence[Period] = ()  # the story's times so far, the last one last
    around: Sequence[tuple[Period, float]] = ()  # times nearby, with weights that are negative for later ones
    future: float = 0.5  # the probability that the time lies after today
    follows_closely: bool = False  # whether its own sentence named the last time

    def rules_out(self, period: Period, likely: float = 1 - SURELY) -> bool:
        """What has happened is not dated after the day of writing."""
        return bool(self.today and period.start >= self.today.end and self.future < likely)

    def last(self, unit: str) -> Period | None:
        """The time to count from, unless it is too vague for ``unit``."""
        return self.named[-1] if self.named and self.named[-1].length <= days(VAGUEST.get(unit, 1)) else None


def value_of(reading: Reading, context: Context) -> str | None:
    if reading.either_way or (reading.unit and reading.steps is None):
        return None
    if reading.blur == "bound" and (reading.offset or (reading.from_text and reading.unit != "year")):
        return None  # "less than a week after 10 May" is not the 17th
    if context.is_history and context.named and reading == TODAY:
        return "PRESENT_REF"  # "nowadays"
    value = _date(reading, context)
    if reading.offset and reading.offset[1] in VAGUEST:
        is_a_day = reading.is_exact and whole_day(value) is not None  # as in "a year ago today"
        value = _at(counted(period_of_value(value), *reading.offset, is_a_day), reading.clock)
    elif reading.offset:
        value = counted(period_of_value(_at(value, reading.clock)), *reading.offset)
    else:
        value = _at(value, reading.clock)
    period, is_inferred = period_of_value(value), reading.year is None and not reading.counts_from_today
    is_inferred |= reading.steps == 0 and not reading.offset  # "this August" may be the one that is over
    is_inferred &= reading.day is None or reading.weekday is None  # together they leave no choice of year
    likely = 0.5 if reading.from_text else 1 - SURELY
    return None if period and is_inferred and context.rules_out(period, likely) else value


def whole_day(value: str | None) -> Period | None:
    period = period_of_value((value or "").partition("T")[0])
    return period if period and period.length == days(1) else None


def counted(anchor: Period | None, steps: int, unit: str, is_a_day: bool = False) -> str | None:
    """As finely as the anchor and the unit allow. A week after a day is a day."""
    if anchor and unit == "hour" and steps % 24 == 0 and anchor.length == days(1):
        steps, unit = steps // 24, "day"
    longest = days(VAGUEST[unit]) if unit in VAGUEST else np.timedelta64(1, "h")
    if anchor is None or anchor.length > longest or abs(steps) * VAGUEST.get(unit, 4) > 4e6:
        return None
    instant = values.shifted(anchor.start + days(31 if anchor.length > days(366) else 0), steps, unit)
    unit = "day" if is_a_day or (unit == "week" and steps and anchor.length <= days(1)) else unit
    return values.value_at(instant, unit) if -9998 <= day_of(instant).year <= 9999 else None


def _at(date: str | None, clock: str | None) -> str | None:
    if not (clock and (day := whole_day(date))) or clock == "XX":
        return date
    if clock[0].isdigit() and clock > "24:00":  # the small hours of a night
        return f"{day_value(day.end)}T{int(clock[:2]) - 24:02}{clock[2:]}"
    return f"{date}T{clock}"


def _date(reading: Reading, context: Context) -> str | None:
    if reading.number is not None:  # a year such as 499, in a text that is about such years
        year = day_of(context.named[-1].start).year if context.named else 9999
        is_near = abs(abs(year) - reading.number) <= 200
        return year_value(reading.number if year > 0 else 1 - reading.number) if is_near else None
    if reading.year is not None:
        return _in_year(_full_year(reading, context), reading)
    if reading.unit:
        return _from_anchor(reading, context)
    if reading.month or reading.part:
        return _nearest(reading, context)
    if reading.day or reading.weekday is not None:
        return _nearest_day(reading, context)
    return _day_of_a_clock(reading, context) if reading.clock not in (None, "XX") else None


def _full_year(reading: Reading, context: Context) -> int:
    last = context.named[-1] if context.is_history and context.named else context.today
    year, now = reading.year or 0, day_of(last.start).year if last else _SHORT_YEARS_FROM
    if reading.bc or (reading.bc is None and now <= 0 and year < 1000):
        return 1 - year
    latest = now + (20 if reading.digits == 4 else 9)
    return latest - (latest - year) % 100 if reading.lacks_century else year


def _in_year(year: int, reading: Reading) -> str | None:
    if reading.digits < 4:  # the first centuries AD and BC are 00 and BC00
        return year_value(year)[: reading.digits - 4] if year not in (0, 1) else "BC" * year + "00"
    if reading.month is not None and reading.day is not None:
        start = values.day_start(year, reading.month, reading.day)
        return None if start is None else day_value(start)
    part = f"{reading.month:02}" if reading.month else reading.part
    return f"{year_value(year)}-{part}" if part else year_value(year)


def _from_anchor(reading: Reading, context: Context) -> str | None:
    """As in "three years ago", "the next day" and "May of last year"."""
    steps, unit = reading.steps or 0, reading.unit or ""
    # In news, "the end of the year" is this year's, unless its sentence is about another.
    is_current = not (steps or context.is_history or context.follows_closely) and reading.share
    anchor = context.last(unit) if reading.from_text and not is_current else context.today
    value = counted(anchor, 0 if (unit, steps) == ("weekend", -1) and context.future > 0.5 else steps, unit)
    if not (period := period_of_value(value)):
        return None
    year, month, _ = day_of(period.start)
    if unit == "week" and reading.weekday is not None:
        return day_value(period.start + days(reading.weekday - weekday_of(period.start)))
    if reading.month or reading.part or reading.day:
        return _in_year(year, reading._replace(month=reading.month or (reading.day and month)))
    return (
        values.value_at(period.start, unit)
        if unit == "week" and (reading.offset or not reading.is_exact)
        else value
    )


def _nearest(reading: Reading, context: Context) -> str | None:
    """A month, a season or a day, in the year that is likelier than all others together."""
    from_text = reading.from_text or (context.is_history and reading.steps is None and bool(context.named))
    if not (anchor := context.last("year") if from_text else context.today):
        return None
    year = day_of(anchor.start + anchor.length // 2).year
    if reading.steps == 0 or (reading.steps and anchor.length >= days(365)):
        return _in_year(year + reading.steps, reading)
    around = context.around if from_text and not reading.steps else ()
    years, odds = {year, *(day_of(other.start).year for other, _ in around)}, {}
    for value in (_in_year(y, reading) for y in sorted({y + step for y in years for step in (-1, 0, 1)})):
        if not (period := period_of_value(value and value.replace("-WI", "-Q1"))):
            continue
        if around:
            odds[value] = sum(abs(weight) * _fit(period, other, weight > 0) for other, weight in around)
        else:
            side = np.sign(gap := _gap(period, anchor))
            chance = (
                side == np.sign(reading.steps) if reading.steps else 0.5 + 0.9 * side * (context.future - 0.5)
            )
            odds[value] = chance * math.exp(-abs(gap) / _USUAL_DAYS_AWAY)
        odds[value] *= 1e-4 if reading.day and reading.weekday not in (None, weekday_of(period.start)) else 1
        odds[value] *= 0.01 if context.rules_out(period) else 1
    return next((value for value in odds if odds[value] > sum(odds.values()) / 2), None)


def _gap(period: Period, other: Period) -> float:
    """The days by which it lies after the other, or before it if negative."""
    ahead, behind = (period.start - other.end) / days(1), (other.start - period.end) / days(1)
    return max(ahead + 0.5, 0) - max(behind + 0.5, 0)


def _fit(period: Period, other: Period, is_told_later: bool) -> float:
    """A story moves on in small steps, and mostly says so when it passes into another year."""
    gap, is_another_year = _gap(period, other), day_of(other.start).year != day_of(period.start).year
    return math.exp(-abs(gap) / _USUAL_DAYS_AWAY) / 2 ** (
        is_another_year + bool(gap and (gap > 0) != is_told_later)
    )


def _nearest_day(reading: Reading, context: Context) -> str | None:
    """A weekday, or "the 28th": where the story has got to, or else on the side that the tense says."""
    follows = context.is_history or bool(reading.day and context.follows_closely)
    from_text = reading.from_text or (follows and bool(context.named) and reading.steps is None)
    if not (anchor := context.last("month" if reading.day else "day") if from_text else context.today):
        return None
    year, month, day = day_of(anchor.start)
    ahead = reading.day - day if reading.day else ((reading.weekday or 0) - weekday_of(anchor.start)) % 7
    if ahead and not (from_text or reading.steps) and abs(context.future - 0.5) < 0.15:
        return None
    is_ahead = reading.steps > 0 if reading.steps else from_text or context.future > 0.5
    if reading.day:
        turn = 0 if from_text or not ahead or is_ahead == (ahead > 0) else 1 if is_ahead else -1
        year, month, _ = day_of(values.month_start(year, month + turn))
        start = values.day_start(year, month, reading.day)
        return (
            day_value(start) if start is not None and reading.weekday in (None, weekday_of(start)) else None
        )
    weeks = (not ahead) if is_ahead else -1
    return day_value(anchor.start + days(ahead + 7 * weeks * bool(ahead or reading.steps)))


def _day_of_a_clock(reading: Reading, context: Context) -> str | None:
    """The story's day. After news has looked back from one day to another, "at noon" may be on either."""
    if not context.named:
        return context.today and day_value(context.today.start)
    moments = [period for period in context.named if period.length < np.timedelta64(1, "h")]
    # A log of moments goes on as before, after a remark about some other month.
    last = context.last("day") or (moments[-1] if moments and reading.is_a_moment else None)
    recent = [*dict.fromkeys(p.start.astype("M8[D]") for p in context.named[::-1] if p.length <= days(1))]
    is_torn = (
        len(recent) > 1 and recent[0] < recent[1] and not (context.is_history or context.follows_closely)
    )
    if last is None or is_torn:
        return None
    day = last.start.astype("M8[D]")
    if (
        last in moments and reading.is_a_moment
    ):  # 00:10 after 23:50 is on the next day; the reverse is unclear
        hours = int((reading.clock or "")[:2]) - (last.start - day) / np.timedelta64(1, "h")
        return None if hours > 18 else day_value(day + days(int(hours < -15)))
    return day_value(day)
