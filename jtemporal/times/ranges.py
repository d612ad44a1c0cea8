"""What the two ends of a range say of each other."""

import re

from jtemporal.times.reading import Reading, read
from jtemporal.times.tokens import normalised

RANGE = re.compile(r" ?[-–—/] ?|,?\s(?:and|or|to|until|till|through|thru)\s(?:the )?")
_NIGHT_OF = re.compile(r"(?i)^the night of ")
NUMBER = r"\d{1,4}(?:th|[:.]\d\d)?"


def completed(number: str, other: str, is_first: bool) -> Reading | None:
    """A number takes the place of the one beside it: in "3 to 5 May", the first end is "3 May"."""
    number, (words, _) = _NIGHT_OF.sub("", normalised(number)[0]).removeprefix("the "), normalised(other)
    place = re.search(rf"^(?:the )?{NUMBER}" if is_first else r"(?<![\d:])\d+(?:th)?$", words)
    if not (place and (whole := read(other)) and re.fullmatch(rf"{NUMBER}(?:, \d{{4}})?", number)):
        return None
    if is_first:
        own = read(number + words[place.end() :])
        if own and own.is_a_moment and whole.is_a_moment and (own.clock or "") > (whole.clock or ""):
            own = read(number + re.sub("(?i)pm", "am", words[place.end() :]))  # 11 to 1 pm
    else:
        lead = place[0][: -len(number)] if len(place[0]) == 4 and not whole.day else ""  # 1914–18
        own = read(words[: place.start()] + lead + number)
    first, last = (own, whole) if is_first else (whole, own)
    if not (first and last):
        return None
    if first.day != last.day:
        return own if (first.day or 99) < (last.day or 0) <= 31 else None
    if first.year != last.year:
        return (
            own if last.bc is not None or last.digits == 2 or (first.year or 0) < (last.year or 0) else None
        )
    passes_midnight = (first.clock or "") > (last.clock or "") and (
        last.day or last.unit or last.weekday is not None
    )
    return own if first.is_a_moment and last.is_a_moment and first.clock and not passes_midnight else None


def shared(first: str, last: str) -> tuple[Reading | None, Reading | None]:
    """Both ends. The first takes the month, year, era or day that only the last one names."""
    one = completed(first, last, is_first=True) or read(first)
    other = completed(last, first, is_first=False) or read(last)
    if not (one and other) or one.steps is not None:
        return one, other
    if other.bc and one.bc is None and (one.year or 0) > (other.year or 0):
        return one._replace(bc=True, lacks_century=False), other
    if one.year and other.lacks_century and not (one.lacks_century or other.month):  # the 1920s and 30s
        return one, other._replace(year=one.year + ((other.year or 0) - one.year) % 100, lacks_century=False)
    if one.clock and other.clock:
        is_one_day = one.clock < other.clock
        one, other = one._replace(zone=one.zone or other.zone), other._replace(zone=other.zone or one.zone)
        if not (one.day or one.weekday is not None) and (
            other.day or other.weekday is not None or other.unit
        ):
            # "11 pm to 2 am on Friday" may begin or end on that day.
            return (other._replace(clock=one.clock, zone=one.zone) if is_one_day else None), other
    if one.day and not one.month and one.day < (other.day or 0):  # Friday 3 to Sunday 5 May
        return other._replace(day=one.day, weekday=one.weekday, clock=one.clock), other
    wraps = (one.month or 0, one.weekday or 0) > (other.month or 0, other.weekday or 0)
    if one.year is None and other.year and ((one.month and other.month) or (one.part and other.part)):
        wraps = wraps or (one.part == "FA" and other.part in ("SP", "SU"))
        year = other.year + wraps * (1 if other.bc else -1)
        return one._replace(year=year, bc=other.bc, lacks_century=other.lacks_century), other
    by_month, by_weekday = one.month and other.month, None not in (one.weekday, other.weekday)
    if not one.year and other.unit == ("year" if by_month else "week" if by_weekday else ""):
        one = one._replace(steps=(other.steps or 0) - wraps, unit=other.unit, from_text=other.from_text)
    return one, other
