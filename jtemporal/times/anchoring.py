"""Giving time expressions their values, from the document's date and from the times named before them.

News counts from the day on which it was written: "in May" is the nearest May. A history counts from the time
that it last named. The value is None wherever the text does not give what it would have to be counted from.
"""

import bisect
import dataclasses
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jtemporal.times import values
from jtemporal.times.entries import entries
from jtemporal.times.periods import Period
from jtemporal.times.reading import Reading, read
from jtemporal.times.values import Instant, Span, Time, day_of, day_value, days, weekday_of, year_value

RANGE = re.compile(r"\s*(?:[-–—/]|,? ?and|or|to|until|through)\s*(?:the )?")
_TODAY = Reading(steps=0, unit="day")
_IN = re.compile(r"\bin $", re.IGNORECASE)
_SURELY, _REMEMBERED = 0.8, 20
_USUAL_DAYS_AWAY = 100  # how fast a date gets less likely, the further it is from the document's
_NEW_YEAR = 2.5  # the cost of passing into another year, since a history mostly says so when it does
_LONGEST = {
    "second": 0,
    "minute": 0,
    "hour": 0,
    "day": 1,
    "weekend": 7,
    "week": 7,
    "month": 31,
    "quarter": 92,
}
_LONGEST |= {"year": 460, "decade": 3653, "century": 36525}  # in days: the vaguest anchor that a unit takes


class _Context(NamedTuple):
    today: Period | None  # the document's date
    named: Sequence[Period]  # the times so far, the last one last
    is_history: bool
    future: float  # the probability that the time lies after the document's date
    follows_closely: bool  # whether its own sentence named the last time


def resolve(
    text: str,
    spans: Sequence[Span],
    date: str | None = None,
    sentences: Sequence[int] = (0,),
    futures: Sequence[float] | None = None,
) -> list[Time]:
    """The times at ``spans``, which are in text order.

    Args:
        date: the document's.
        sentences: the offsets at which they begin.
        futures: for each span, the probability that its event lies after the document's date.
    """
    today = own_date = values.period_of_value((date or "").partition("T")[0])
    openings = {entry.time for entry in entries(text, spans)}
    readings = _with_neighbours(text, spans, [read(text[start:end]) for start, end in spans])
    is_history = has_history = today is None or _reads_as_history(list(filter(None, readings)), today)
    named, times, sentence_with_a_year, last_sentence = list[Period](), [], -1, -1
    for index, ((start, end), found) in enumerate(zip(spans, readings, strict=True)):
        reading, sentence = found or Reading(), bisect.bisect_right(sentences, start)
        if index in openings and not _counts_from_today(reading):
            today, is_history = own_date, has_history or bool(named)
        future = 0.5 if futures is None else futures[index]
        if reading.type == "DURATION" and future > _SURELY and _IN.search(text, max(start - 4, 0), start):
            reading = read(f"in {text[start:end]}") or reading  # "we will leave in three days"
        follows_a_year = sentence == sentence_with_a_year and reading.weekday is None
        is_still_to_come = future > _SURELY and today and named and named[-1].end <= today.start
        context = _Context(
            today,
            named,
            (is_history or follows_a_year) and not is_still_to_come,
            future,
            sentence == last_sentence,
        )
        value = found and (reading.value or _value(reading, context))
        times.append(Time(f"t{index + 1}", text[start:end], start, end, reading.type, value or None))

        if reading.year and reading.digits == 4:
            sentence_with_a_year = sentence
        # In a history, "last year" stands in a quotation or an aside, and the story goes on as it was.
        period, is_aside = values.period_of_value(value or None), is_history and _counts_from_today(reading)
        if period and period.end - period.start <= days(_LONGEST["year"]) and not is_aside:
            named, last_sentence = [*named[-_REMEMBERED:], period], sentence if not reading.from_text else -1
            if index in openings and period.end - period.start <= days(1):
                # Within a diary's entry, "yesterday" counts from the entry's date.
                today, is_history = values.period_of_value(day_value(period.start)), False
    return times


def _reads_as_history(readings: Sequence[Reading], today: Period) -> bool:
    """It names past years far more often than it says "Tuesday" or "last year"."""
    years = sum(r.year is not None and (r.bc or r.year < day_of(today.start).year) for r in readings)
    deictic = sum(_counts_from_today(r) or (r.year is None and r.weekday is not None) for r in readings)
    return years > 4 * (deictic - readings.count(_TODAY))


def _counts_from_today(reading: Reading) -> bool:
    return reading.steps is not None and not reading.from_text


def _with_neighbours(
    text: str, spans: Sequence[Span], readings: list[Reading | None]
) -> list[Reading | None]:
    """What one expression says of another: "3 to 5 May", which way 03/04 is written, and whose time it is."""
    for index in reversed(range(len(spans) - 1)):
        (_, end), (start, _) = spans[index : index + 2]
        if (first := readings[index]) and (last := readings[index + 1]) and RANGE.fullmatch(text, end, start):
            readings[index] = _start_of_range(first, last)
            if first.year and last.number is not None and first.year % 100 < last.number < 100:  # 1914–18
                readings[index + 1] = Reading(year=first.year // 100 * 100 + last.number)
    numeric = [re.search(r"(?<![\d/-])(\d\d?)[/-](\d\d?)[/-]\d\d", text[start:end]) for start, end in spans]
    day_first = {int(found[1]) > 12 for found in numeric if found and max(map(int, found.groups())) > 12}
    zones = {reading.zone for reading in readings if reading} - {None}

    def settled(reading: Reading) -> Reading:
        if reading.either_way and len(day_first) == 1:
            month, day = (reading.day, reading.month) if True in day_first else (reading.month, reading.day)
            reading = dataclasses.replace(reading, month=month, day=day, either_way=False)
        return reading if len(zones) > 1 else dataclasses.replace(reading, zone=None)

    return [reading and settled(reading) for reading in readings]


def _start_of_range(first: Reading, last: Reading) -> Reading:
    if first.number is not None:
        field = "day" if last.day and first.number <= 31 else "year" if last.year and not last.month else None
        return dataclasses.replace(last, weekday=None, **{field: first.number}) if field else first  # type: ignore[arg-type]
    if first.year is None and last.year is not None and first.month and last.month:
        year = last.year + (first.month > last.month) * (1 if last.bc else -1)
        return dataclasses.replace(first, year=year, bc=last.bc, lacks_century=last.lacks_century)
    return dataclasses.replace(first, bc=True) if last.bc and first.bc is None else first


def _value(reading: Reading, context: _Context) -> str | None:
    if reading.either_way or reading.type == "SET":
        return None
    if context.is_history and context.named and reading == _TODAY:
        return "PRESENT_REF"  # "nowadays"
    if reading.unit in ("hour", "minute", "second"):
        return _moment(reading, context)
    date = _date(reading, context)
    if date is None or reading.clock is None:
        return date
    if not re.fullmatch(r".*-\d\d-\d\d", date) or not re.fullmatch(
        r"\D+|([01]\d|2[0-3]):[0-5].*|24:00", reading.clock
    ):
        return date
    hours, minutes = divmod(abs(reading.zone or 0), 60)
    zone = "" if reading.zone is None else f"{'-' if reading.zone < 0 else '+'}{hours:02}:{minutes:02}"
    return f"{date}T{reading.clock}{zone}"


def _date(reading: Reading, context: _Context) -> str | None:
    if reading.number is not None:
        return _bare_number(reading.number, context)
    if reading.year is not None:
        year = _full_year(reading, context)
        return None if year is None else _in_year(year, reading)
    if reading.unit:
        return _counted(reading, context)
    if reading.month or reading.part:
        return _nearest(reading, context)
    if reading.day:
        month = _last_named(context, "month") if context.is_history else context.today
        return month and _in_year(
            day_of(month.start).year, dataclasses.replace(reading, month=day_of(month.start).month)
        )
    if reading.weekday is not None:
        return _weekday(reading, context)
    # After news has looked back from one day to another, "at noon" may be on either.
    starts = [
        period.start.astype("M8[D]") for period in context.named if period.end - period.start <= days(1)
    ]
    last_two = list(dict.fromkeys(reversed(starts)))[:2]
    if (
        not context.is_history
        and not context.follows_closely
        and len(last_two) == 2
        and last_two[0] < last_two[1]
    ):
        return None
    day = _last_named(context, "day", or_today=True)
    return day and day_value(day.start)


def _last_named(context: _Context, unit: str, or_today: bool = False) -> Period | None:
    """The time to count from. If the last is too vague for ``unit``, an earlier one within it will do."""
    if not context.named:
        return context.today if or_today or not context.is_history else None
    last = context.named[-1]
    for period in reversed(context.named):
        if context.is_history and not (last.start <= period.start and period.end <= last.end):
            return None
        if period.end - period.start <= max(days(_LONGEST[unit]), np.timedelta64(1, "h")):
            return period
    return None if context.is_history else context.today


def _bare_number(number: int, context: _Context) -> str | None:
    """A year such as 499, in a text that is about such years."""
    year = day_of(context.named[-1].start).year if context.named else None
    if year is None or abs(abs(year) - number) > 200:
        return year_value(number) if number >= 100 else None
    return year_value(number if year > 0 else 1 - number)


def _full_year(reading: Reading, context: _Context) -> int | None:
    assert reading.year is not None
    last = context.named[-1] if context.is_history and context.named else context.today
    now = day_of(last.start).year if last else None
    if reading.bc or (reading.bc is None and now is not None and now <= 0 and reading.year < 1000):
        return 1 - reading.year
    if reading.lacks_century and reading.bc is None:
        latest = (2020 if now is None else now) + (20 if reading.digits == 4 else 9)
        return latest - (latest - reading.year) % 100
    return reading.year


def _in_year(year: int, reading: Reading) -> str | None:
    if reading.digits < 4:
        return year_value(year)[: reading.digits - 4] if year or reading.bc else "00"
    if reading.month and reading.day is not None:
        start = values.day_start(year, reading.month, reading.day)
        return None if start is None else day_value(start)
    part = f"{reading.month:02}" if reading.month else reading.part
    return f"{year_value(year)}-{part}" if part else year_value(year)


def _counted(reading: Reading, context: _Context) -> str | None:
    """ "Three years ago", "the next day", "May of last year"."""
    steps, unit = reading.steps or 0, reading.unit or ""
    anchor = _last_named(context, unit) if reading.from_text else context.today
    if anchor is None or abs(steps) * _LONGEST[unit] > 4e6:
        return None
    year, month, _ = day_of(anchor.start + days(31 if anchor.end - anchor.start > days(366) else 0))
    if unit in ("year", "decade", "century"):
        digits = {"year": 4, "decade": 3, "century": 2}[unit]
        year += steps * 10 ** (4 - digits)
        return _in_year(year, dataclasses.replace(reading, digits=digits)) if -9998 <= year <= 9999 else None
    if unit in ("month", "quarter"):
        year, month, _ = day_of(values.month_start(year, month + steps * (1 if unit == "month" else 3)))
        named = {"month": month} if unit == "month" else {"part": f"Q{(month + 2) // 3}"}
        return _in_year(year, dataclasses.replace(reading, **named))  # type: ignore[arg-type]
    day = anchor.start + days(steps if unit == "day" else 7 * steps)
    if unit == "week" and reading.weekday is not None:
        return day_value(day + days(reading.weekday - weekday_of(day)))
    if unit == "day" or (
        unit == "week" and reading.from_text and steps and anchor.end - anchor.start <= days(1)
    ):
        return day_value(day)
    if unit == "weekend" and reading.steps == -1 and context.future > 0.5:
        day = anchor.start
    return values.week_value(day) + "-WE" * (unit == "weekend")


def _moment(reading: Reading, context: _Context) -> str | None:
    """ "Two hours later"."""
    anchor = _last_named(context, "hour") if reading.from_text else None
    if anchor is None or anchor.end - anchor.start > np.timedelta64(1, "h") or abs(reading.steps or 0) > 1e6:
        return None
    seconds = (reading.steps or 0) * {"hour": 3600, "minute": 60, "second": 1}[reading.unit or ""]
    moment: Instant = anchor.start + np.timedelta64(seconds, "s")
    clock = str(moment.astype("M8[s]")).partition("T")[2].removesuffix(":00")
    return f"{day_value(moment)}T{clock}"


def _nearest(reading: Reading, context: _Context) -> str | None:
    """A month, a season or a day, in the year that suits it best."""
    from_text = reading.from_text or (context.is_history and reading.steps is None)
    anchor = _last_named(context, "year", or_today=True) if from_text else context.today
    if anchor is None:
        return None
    year = day_of(anchor.start + (anchor.end - anchor.start) // 2).year
    if from_text and anchor.end - anchor.start >= days(365):
        return _in_year(year + (reading.steps or 0), reading)
    if reading.steps == 0:
        return _in_year(year, reading)
    options = {}
    for value in (_in_year(year + offset, reading) for offset in (0, -1, 1)):
        if period := values.period_of_value(value and value.replace("-WI", "-Q1")):
            ahead, behind = (period.start - anchor.end) / days(1), (anchor.start - period.end) / days(1)
            side = 1 if ahead >= 0 else -1 if behind >= 0 else 0
            is_from_text = from_text and anchor is not context.today
            chance = 0.5 if not side else (0.75 if is_from_text else context.future)
            chance = 1 - chance if side < 0 else chance
            cost = max(ahead, behind, 0) / _USUAL_DAYS_AWAY - math.log(min(max(chance, 0.05), 0.95))
            cost += 100 * (reading.steps is not None and side != reading.steps)
            cost += 10 * (reading.day is not None and reading.weekday not in (None, weekday_of(period.start)))
            options[value] = cost + _NEW_YEAR * (is_from_text and day_of(period.start).year != year)
    return min(options, key=options.__getitem__, default=None)


def _weekday(reading: Reading, context: _Context) -> str | None:
    assert reading.weekday is not None
    from_text = reading.from_text or (context.is_history and bool(context.named) and reading.steps is None)
    anchor = _last_named(context, "day") if from_text else context.today
    if anchor is None or anchor.end - anchor.start > days(1):
        return None
    ahead = (reading.weekday - weekday_of(anchor.start)) % 7
    if reading.steps:
        return day_value(anchor.start + days(ahead - 7 if reading.steps < 0 else ahead or 7))
    is_ahead = from_text or context.future > 0.5 or not ahead
    return day_value(anchor.start + days(ahead if is_ahead else ahead - 7))
