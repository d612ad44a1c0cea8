"""What the words of a time expression say by themselves, before the text around them is consulted."""

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jtemporal.times.tokens import MONTHS, PARTS_OF_DAY, SEASONS, UNITS, WEEKDAYS, ZONES, normalised
from jtemporal.times.values import TimeType


@dataclass(frozen=True)
class Reading:
    """Each attribute is None if the words leave it open.

    Attributes:
        value: the whole TIMEX3 value, if it needs no calendar, as P3D and PRESENT_REF do not.
        year: as written, so positive for ``bc`` too.
        digits: how many digits of the year count: 3 for a decade, and 2 for a century.
        lacks_century: as in "the '90s".
        part: of a year, such as Q3, H1 or SU.
        either_way: 03/04/2024, whose ``month`` and ``day`` may be the other way round.
        clock: such as 16:00, or MO for the morning.
        zone: in minutes from UTC.
        steps: how many of ``unit`` away it is. With no unit, −1 and 1 are as in "last May" and "next May".
        from_text: whether those count from the time last named, and not from the document's date.
        number: a number alone, which is a day, a year or an hour according to its neighbours.
    """

    value: str | None = None
    type: TimeType = "DATE"
    year: int | None = None
    digits: int = 4
    lacks_century: bool = False
    bc: bool | None = None
    part: str | None = None
    month: int | None = None
    day: int | None = None
    either_way: bool = False
    weekday: int | None = None
    clock: str | None = None
    zone: int | None = None
    steps: int | None = None
    unit: str | None = None
    from_text: bool = False
    number: int | None = None


Parts = dict[str, Any]
_LONGEST = 200  # characters
_MONTH, _WEEKDAY, _UNIT = (f"({'|'.join(words)})" for words in (MONTHS, WEEKDAYS, UNITS))
_DAY = r"(?<![\d:])([0-3]?\d)(?:th)?\b(?!:)"
_COUNT = r"(\d+(?:\.\d+)?|an?)"
_NAMED = "|".join([*MONTHS, *WEEKDAYS, *SEASONS, r"\dth quarter", r"q[1-4]"])
_ZONE = rf"(?: ?({'|'.join(ZONES)})\b)?(?: ?([+-](?:0\d|1[0-4])):?(00|30|45)\b)?"
_DEICTIC = {"last": -1, "this past": -1, "this": 0, "current": 0, "next": 1, "this coming": 1, "coming": 1}
_ANAPHORIC = {"previous": -1, "preceding": -1, "prior": -1, "that": 0, "same": 0}
_ANAPHORIC |= {"following": 1, "the next": 1, "subsequent": 1}
_POINTER = f"({'|'.join(sorted(_DEICTIC | _ANAPHORIC, key=len, reverse=True))})"
_SIDES = {
    "ago": -1,
    "from now": 1,
    "from today": 1,
    "earlier": -1,
    "before": -1,
    "previously": -1,
    "prior": -1,
}
_SIDES |= {"later": 1, "after": 1, "afterwards": 1, "afterward": 1, "thereafter": 1, "on": 1}
_SIDE, _PART_OF_DAY = (f"({'|'.join(words)})" for words in (_SIDES, PARTS_OF_DAY))
_DURATIONS = {"second": "PT{}S", "minute": "PT{}M", "hour": "PT{}H", "day": "P{}D", "night": "P{}D"}
_DURATIONS |= {"weekend": "P{}WE", "week": "P{}W", "month": "P{}M", "quarter": "P{}Q", "year": "P{}Y"}
_DURATIONS |= {"decade": "P{}DE", "century": "P{}CE"}
_SMALLER = {"hour": ("minute", 60), "minute": ("second", 60), "day": ("hour", 24), "year": ("month", 12)}
_REPEATED = {"daily": "XXXX-XX-XX", "everyday": "XXXX-XX-XX", "nightly": "XXXX-XX-XXTNI", "hourly": "PT1H"}
_REPEATED |= {"weekly": "P1W", "monthly": "P1M", "quarterly": "P1Q", "yearly": "P1Y", "annual": "P1Y"}
_REFERENCES = {
    "PAST_REF": r"recent(?:ly)?|past|former(?:ly)?|previously|once|earlier|ago|lately",
    "FUTURE_REF": r"future|soon|later|(?:near|short|long) term|coming",
    "PRESENT_REF": r"now(?:adays)?|current(?:ly)?|present(?:ly)?|these days|moment|(?:this|to) (?:time|date)",
}
_FILLERS = set(
    """the a an of in on at by for and or to it its early earlier late later mid middle beginning start end
    about around approximately almost nearly roughly some just only more less than over under least circa ca
    c fiscal fy full calendar year day local time o'clock half part latter hours sometime very s period so
    exactly rest remainder close turn dawn mere long old whole entire last past next additional
    each every per""".split()
)


def _pointer(word: str) -> Parts:
    return {"steps": (_DEICTIC | _ANAPHORIC)[word], "from_text": word in _ANAPHORIC}


def _year(digits: str) -> Parts:
    return {"year": int(digits), "lacks_century": len(digits) == 2}


def _month(name: str, day: str | None = None, year: str | None = None) -> Parts:
    return {"month": MONTHS.index(name) + 1, "day": day and int(day), **(_year(year) if year else {})}


def _iso(year: str, month: str, day: str) -> Parts:
    return {"year": int(year), "month": int(month), "day": int(day)}


def _numeric(first: str, mark: str, second: str, year: str | None) -> Parts:
    """Dates with dots have their day first wherever they are used."""
    day_first = int(first) > 12 or (mark == "." and int(second) <= 12)
    day, month = (int(first), int(second)) if day_first else (int(second), int(first))
    either_way = not day_first and day <= 12 and day != month
    return {"month": month, "day": day, "either_way": either_way, **(_year(year) if year else {})}


def _clock(hour: str, minute: str | None, second: str | None, half: str | None, *zone: str | None) -> Parts:
    hours = int(hour) if half is None or int(hour) > 12 else int(hour) % 12 + 12 * (half == "pm")
    name, zone_hours, zone_minutes = zone or (None, None, None)
    offset = 60 * ZONES[name] if name else None
    if zone_hours and zone_minutes:
        offset = 60 * int(zone_hours) + int(zone_hours[0] + zone_minutes)
    return {"clock": f"{hours:02}:{minute or '00'}" + (f":{second}" if second else ""), "zone": offset}


def _spoken_clock(relation: str | None, hour: str, minute: str | None, part: str) -> Parts:
    """As in "half past 4 in the afternoon"."""
    is_small_hours = part == "night" and int(hour) < 6
    half = "am" if part == "morning" or is_small_hours else "pm"
    return _clock(hour, "30" if relation else minute, None, half)


def _away(count: str, unit: str, side: str) -> Parts:
    steps = _SIDES[side] * (1 if count in ("a", "an", "the") else int(count))
    if unit in ("decade", "century"):
        steps, unit = steps * (10 if unit == "decade" else 100), "year"
    return {"steps": steps, "unit": unit, "from_text": side not in ("ago", "from now", "from today")}


def _days(steps: int, from_text: bool = False) -> Parts:
    return {"steps": steps, "unit": "day", "from_text": from_text}


# Tried in turn. Each takes its words out of the expression, and cannot change what an earlier one found.
_RULES: list[tuple[str, Callable[..., Parts]]] = [
    (r"\b(\d{4})([-/.])(\d\d?)\2(\d\d?)(?:t(?=\d)|\b)", lambda y, _, m, d: _iso(y, m, d)),
    (r"\b(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b", _numeric),
    (r"^([12]\d{3})(0[1-9]|1[0-2])([0-3]\d)$", _iso),
    (r"\b(\d{4}) ?w([0-5]\d)\b", lambda year, week: _year(year) | {"part": f"W{week}"}),
    (
        rf"\b(?:(half) past )?(\d\d?)(?:[:.](\d\d))?(?: o'clock)? (?:in the|at) {_PART_OF_DAY}",
        _spoken_clock,
    ),
    (rf"\b(\d\d?)(?:[:.](\d\d)(?::(\d\d))?)? ?(am|pm)\b{_ZONE}", _clock),
    (
        rf"\b(\d\d?)[:h](\d\d)(?::(\d\d(?:\.\d+)?))?(){_ZONE}",
        lambda h, m, s, _, *zone: _clock(h, m, s, None, *zone),
    ),
    (
        rf"\b(0\d|[12]\d(?=\d\d ?(?:gmt|utc)))([0-5]\d) ?(?:hours?|(?=gmt|utc)){_ZONE}",
        lambda h, m, *zone: _clock(h, m, None, None, *zone),
    ),
    (r"\b(?:12 )?(?:noon|midday)\b", lambda: {"clock": "12:00"}),
    (r"\b(?:12 )?midnight\b", lambda: {"clock": "24:00"}),
    (r"\bday before yesterday\b", lambda: _days(-2)),
    (r"\bday after tomorrow\b", lambda: _days(2)),
    (
        rf"\b{_UNIT} (before last|after next)\b",
        lambda unit, side: {"unit": unit, "steps": 2 if "next" in side else -2},
    ),
    (rf"\b(\d+|an?|the) (?:more |full )?{_UNIT}s? (ago|from now|from today)\b", _away),
    (
        rf"\b(\d+|an?|the) (?:more |full )?{_UNIT}s? {_SIDE}(?: that| this)?(?:$| (?=on |in |at ))",
        _away,
    ),
    (r"\byear (?:ago|earlier) quarter\b", lambda: {"steps": -4, "unit": "quarter"}),
    (r"\byear (?:ago|earlier)\b", lambda: {"steps": -1, "unit": "year"}),
    (rf"^(?:in )(\d+|an?) {_UNIT}s?'?(?: time)?$", lambda count, unit: _away(count, unit, "from now")),
    (
        r"\b(yesterday|today|tomorrow)\b",
        lambda word: _days(("yesterday", "today", "tomorrow").index(word) - 1),
    ),
    (rf"\b{_POINTER} (?={'|'.join(PARTS_OF_DAY)})", lambda word: _pointer(word) | {"unit": "day"}),
    (rf"\b{_POINTER} (?:same |fiscal )?{_UNIT}\b(?! of)", lambda word, unit: _pointer(word) | {"unit": unit}),
    (rf"\b{_POINTER} (?={_NAMED})", _pointer),
    (r"\b(?:\dth|last|final) (?:half|quarter) of (?=the \d+(?:th century|s))", lambda: {}),
    (r"\b(\d\d?)th century\b", lambda nth: {"year": 100 * int(nth) - 100, "digits": 2}),
    (
        r"\b(\d{1,3}0)s\b",
        lambda year: _year(year) | {"digits": 2 if re.fullmatch("1.00", year) and year != "1900" else 3},
    ),
    (
        r"\b(?:([1-4])([qh])|([qh])([1-4])) ?(?:fy)?'?(\d{4}|\d\d)?\b",
        lambda a, b, c, d, year: {"part": f"{b or c}{a or d}".upper(), **(_year(year) if year else {})},
    ),
    (r"\b([1-4])th (?:fiscal )?quarters?\b", lambda nth: {"part": f"Q{nth}"}),
    (r"\b(?:last|final) quarter(?= of)", lambda: {"part": "Q4"}),
    (r"\b(1th|2th|last|latter) half\b(?= .)", lambda nth: {"part": "H1" if nth == "1th" else "H2"}),
    (rf"\b({'|'.join(SEASONS)})\b", lambda season: {"part": SEASONS[season]}),
    (r"\b(\d{1,4}) (bc|ad)\b|\bad (\d{1,4})\b", lambda a, era, b: {"year": int(a or b), "bc": era == "bc"}),
    (r"\b(bc|ad)\b", lambda era: {"bc": era == "bc"}),
    (rf"^{_DAY}[ /]{_MONTH}[ /](\d\d)$", lambda day, name, year: _month(name, day, year)),
    (rf"{_DAY}(?: day)?(?: of)?[ /]?{_MONTH}\b", lambda day, name: _month(name, day)),
    (rf"\b{_MONTH}(?: the)?[ /]?{_DAY}", _month),
    (rf"\b{_MONTH}\b", _month),
    (r"\b([12]\d{3})[-/](0[1-9]|1[0-2])$", lambda year, month: _year(year) | {"month": int(month)}),
    (r"\b(0?[1-9]|1[0-2])[-/.]([12]\d{3})\b", lambda month, year: _year(year) | {"month": int(month)}),
    (r"^(\d\d?)(/)(\d\d?)(?=\s|$)()", _numeric),
    (
        rf"(?:\b|(?<=fy))([12]\d{{3}})\b(?! {_UNIT}s)(?:[-/]\d+)?|'(\d\d)\b",
        lambda full, _, short: _year(full or short),
    ),
    (r"(?<=\s\s)(?:of )?(\d{3})$|\byear (\d{3})$", lambda a, b: {"year": int(a or b)}),
    (rf"\b{_WEEKDAY}\b", lambda name: {"weekday": WEEKDAYS.index(name)}),
    (r"\bthe ([0-3]?\d)th\s*$", lambda day: {"day": int(day)}),
    (rf"\b(?:over)?({'|'.join(PARTS_OF_DAY)})\b", lambda part: {"clock": PARTS_OF_DAY[part]}),
    (
        rf"\b(?:end|start|beginning|middle|rest|part|in) (?:of )?the {_UNIT}$|\b(year|month) end$",
        lambda a, b: _pointer("that") | {"unit": a or b},
    ),
    (r"^(?:the )?(?:latest )?(quarter|weekend)$", lambda unit: {"steps": -1, "unit": unit}),
    (r"^the (?:fiscal|full) (year)$", lambda unit: {"steps": 0, "unit": unit}),
]


def read(text: str) -> Reading | None:
    """None if the words are no time that we know."""
    words = normalised(text[:_LONGEST]).strip(" .:-")
    if re.fullmatch(r"\d{1,3}", words):
        return Reading(number=int(words))
    return _repeated(words) or _on_the_calendar(words) or _duration(words) or _reference(words)


def _on_the_calendar(words: str) -> Reading | None:
    parts: Parts = {}
    if re.search(
        rf"\bthe (?:last|past) {_UNIT}$|\b\d+ {_UNIT}s?\b(?! (?:{'|'.join(_SIDES)}))(?<!0 hours)", words
    ) and not words.startswith("in "):
        return None
    for pattern, meaning in _RULES:
        if found := re.search(pattern, words):
            given = {name: value for name, value in meaning(*found.groups()).items() if value is not None}
            if given.keys() & parts.keys() - {"clock", "from_text"}:
                continue
            parts, words = given | parts, f"{words[: found.start()]}  {words[found.end() :]}"
    unread = set(re.findall(r"[\w']+", words)) - _FILLERS - ZONES.keys()
    # "The day before the vote" names no day, and "the night of the fire" no night.
    is_named = parts.keys() & {"year", "month", "weekday"} and not unread & {"before", "after"}
    if not parts.keys() - {"bc"} or (unread and not is_named):
        return None
    return Reading(type="TIME" if "clock" in parts else "DATE", **parts)


def _repeated(words: str) -> Reading | None:
    if value := _REPEATED.get(words) or _REPEATED.get(words.removesuffix("ly")):
        return Reading(value, "SET")
    if not re.match(rf"(?:each|every|per)\b|(?:{_WEEKDAY}|\w+ (?:night|morning|evening))s$", words):
        return None
    if weekday := re.search(_WEEKDAY, words):
        return Reading(f"XXXX-WXX-{WEEKDAYS.index(weekday[0]) + 1}", "SET")
    if month := re.search(_MONTH, words):
        return Reading(f"XXXX-{MONTHS.index(month[0]) + 1:02}", "SET")
    if part := re.search("|".join(PARTS_OF_DAY), words):
        return Reading(f"XXXX-XX-XXT{PARTS_OF_DAY[part[0]]}", "SET")
    return dataclasses.replace(_duration(words) or Reading(), type="SET")


def _duration(words: str) -> Reading | None:
    units = "|".join(_DURATIONS)
    found = re.search(
        rf"(?:\b{_COUNT}( and a half| 1/2)? (?:(?!few|{units})[a-z]+ )?)?\b({units})(s?)\b( and a half)?",
        words,
    )
    if not found:
        return None
    written, half, unit, plural, late_half = found.groups()
    if not written and re.search(rf"^(?:these|future) |s (?:{'|'.join(_SIDES)})$", words):
        return None  # "years ago" says when, however vaguely
    if written is None and plural:
        return Reading(_DURATIONS[unit].format("X"), "DURATION")
    is_a_name = set(words.split()) - _FILLERS - {unit, "a", "half"} or unit == "night"  # as is "election day"
    if (not written and is_a_name) or (written and len(written) == 4 and not plural):
        return None
    count = (1 if written in (None, "a", "an") else float(written)) + 0.5 * bool(half or late_half)
    if unit in ("decade", "century"):
        count, unit = count * (10 if unit == "decade" else 100), "year"
    if count % 1 == 0.5 and unit in _SMALLER:
        unit, factor = _SMALLER[unit]
        count *= factor
    return Reading(_DURATIONS[unit].format(f"{count:.10g}"), "DURATION")


def _reference(words: str) -> Reading | None:
    found = (value for value, pattern in _REFERENCES.items() if re.search(rf"\b(?:{pattern})\b", words))
    return next(map(Reading, found), None)
