"""What the words of a time expression say by themselves, before the text around them is consulted."""

import functools
import re
from typing import Any, Literal, NamedTuple

from jtemporal.times.grammar import HOLIDAYS, PARTS_OF_DAY, SEASONS, UNIT, Slots, parses
from jtemporal.times.tokens import MONTHS, WEEKDAYS, normalised

TimeType = Literal["DATE", "TIME", "DURATION", "SET"]


class Reading(NamedTuple):
    """Each attribute is None if the words leave it open."""

    value: str | None = None  # the whole TIMEX3 value, if it needs no calendar, as P3D and PAST_REF do not
    type: TimeType = "DATE"
    year: int | None = None  # as written, so positive for BC too
    digits: int = 4  # how many of the year's count: 3 for a decade, and 2 for a century
    lacks_century: bool = False
    bc: bool | None = None
    part: str | None = None  # of a year, such as Q3, W09 or SU
    month: int | None = None
    day: int | None = None
    day_first: bool | None = None  # how a date in figures was read
    either_way: bool = False  # as in 03/04/2024, whose month and day may be the other way round
    weekday: int | None = None
    clock: str | None = None  # such as 16:00, or MO for the morning
    zone: str | None = None  # its name
    steps: int | None = None  # how many of ``unit`` away. With no unit, as in "last May" and "next May"
    unit: str | None = None
    from_text: bool = False  # whether the steps count from the story's time, and not from the document's
    is_exact: bool = False  # "a week later" is a day, but "the next week" and "a week ago" are weeks
    event: str | None = None  # the word for the event that they count from, as in "a day after admission"
    offset: tuple[int, str] | None = None  # steps and their unit, from the time that the rest names
    share: tuple[int, int] | None = None  # which of how many equal shares of the period: "late" is (2, 3)
    blur: Literal["about", "bound"] | None = None  # as in "about ten years ago" and "over ten years ago"
    number: int | None = None  # a number alone

    @property
    def is_a_moment(self) -> bool:
        unit = self.offset[1] if self.offset else self.unit
        return ":" in (self.clock or "") or unit in ("hour", "minute", "second")

    @property
    def counts_from_today(self) -> bool:
        return self.steps is not None and not self.from_text


_LONGEST = 200  # characters
_PREFIXES = {"third", "share", "about", "bound", "just", "offset", "link"}
_REFERENCES = ("PAST_REF", "PRESENT_REF", "FUTURE_REF")
# What a phrase may fix together: a year, a part of it, a month, a week (k), a day, a weekday and a clock.
_SHAPES = re.compile(r"y?p|y|y?m|(?:y?m)?dw?c?|wc?|c|yk(?:wc?)?")
_FIXED_BY = {"year": "y", "decade": "y", "century": "y", "quarter": "yp", "month": "ym", "day": "ymd"}
_FIXED_BY |= {"week": "yk", "weekend": "yk", "hour": "ymdc", "minute": "ymdc", "second": "ymdc"}
_ALIASES = {"2th": ("second", 1), "h": ("hour", 1), "night": ("day", 1), "fortnight": ("week", 2)}
_SMALLER = {"minute": ("second", 60), "hour": ("minute", 60), "day": ("hour", 24), "year": ("month", 12)}
_YEARS = {"decade": ("year", 10), "century": ("year", 100)}
_DURATIONS = {"second": "PT{}S", "minute": "PT{}M", "hour": "PT{}H", "day": "P{}D", "weekend": "P{}WE"}
_DURATIONS |= {"week": "P{}W", "month": "P{}M", "quarter": "P{}Q", "year": "P{}Y"}
_DURATIONS |= {"decade": "P{}DE", "century": "P{}CE"}
_OFTEN = {"daily": "P1D", "everyday": "P1D", "nightly": "XXXX-XX-XXTNI", "annual": "P1Y"}
_OFTEN |= {name: f"XXXX-WXX-{number}" for number, name in enumerate(WEEKDAYS, 1)} | {"annually": "P1Y"}
_OFTEN |= {name: f"XXXX-{number:02}" for number, name in enumerate(MONTHS, 1)}
_OFTEN |= {name: f"XXXX-XX-XXT{code}" for name, code in PARTS_OF_DAY.items()}
_BACK = re.compile(r"last|past|previous|preceding|prior|ago|earlier|before|^of$|yesterday")


@functools.lru_cache(maxsize=4096)
def read(text: str) -> Reading | None:
    """None unless all of the words are understood."""
    words, _ = normalised(text.strip(" ,.")) if len(text) <= _LONGEST else ("", {})
    if re.fullmatch(r"\d{1,3}", words):
        return Reading(number=int(words))
    end, reading = longest(words, 0)
    return reading if end == len(words) else None


def longest(words: str, start: int) -> tuple[int, Reading | None]:
    """The end and the meaning of the longest phrase at ``start``, in normalised words."""
    for end, slots in sorted(parses(words, start), key=lambda parse: -parse[0]):
        if reading := _meaning(slots):
            return end, reading
    return start, None


def _meaning(filled: Slots) -> Reading | None:
    slots = {name: re.sub(r"(?<!^)[\s-]+", " ", text.lower()) for name, text in filled.items()}
    names, core = list(slots), [name for name in slots if name not in _PREFIXES]
    if names[-1] in _PREFIXES:
        return None
    if len(core) == 1 and (apart := _off_the_calendar(core[0], slots[core[0]])):
        return None if slots.keys() & {"offset", "third"} else apart
    parts: dict[str, Any] = {}
    for source in (_date(slots), _clock(slots), _counted(slots)):
        if source is None:
            return None
        parts |= source
    reading = Reading(**parts, zone=filled.get("zone"), type="TIME" if "clock" in parts else "DATE")
    levels = reading.year, reading.part, reading.month, reading.day, reading.weekday, reading.clock
    shape = "".join(level for level, given in zip("ypmdwc", levels, strict=True) if given is not None)
    if (
        not _SHAPES.fullmatch(_FIXED_BY.get(reading.unit or "", "") + shape)
        or slots.keys() & {"length", "every", "often", "sometime", *_REFERENCES}
        or (reading.digits < 4 and shape != "y")
        or (reading.zone and ("hour" not in slots or names[0] in ("open", "zone")))
        or (reading.unit == "day" and reading.weekday is not None)
        or (reading.steps and not reading.unit and reading.year)
    ):
        return None
    if "offset" in slots:
        count, unit = _amount(slots["offset"].replace("eve", "day"))
        if count % 1 or {*names[: names.index("offset")]} - _PREFIXES - {"hour", "minute", "meridiem"}:
            return None
        offset = int(-count if _BACK.search(slots["link"]) else count), unit
        reading = reading._replace(offset=offset, is_exact=slots["link"] in ("from", "ago"))
    return reading._replace(
        share=_share(slots), blur="bound" if "bound" in slots else "about" if "about" in slots else None
    )


def _amount(words: str) -> tuple[float, str]:
    """ "An hour and a half" is 90 minutes. Some days are NaN days."""
    unit = [*re.findall(rf"\b({UNIT})s?\b", words), "day"][0]
    unit, factor = (_ALIASES | _YEARS).get(unit, (unit, 1))
    number = re.search(r"\d+(?:\.\d+)?", words.replace("1/2", ""))
    count = float(number[0]) if number else 2 if "couple" in words else float("half" not in words[:7])
    if not number and "couple" not in words and re.search(r"[^s]s$", words):
        return float("nan"), {10: "decade", 100: "century"}.get(factor, unit)
    count = factor * (count + 0.5 * ("half" in words or "1/2" in words))
    return (
        (count * _SMALLER[unit][1], _SMALLER[unit][0])
        if count % 1 == 0.5 and unit in _SMALLER
        else (count, unit)
    )


def _off_the_calendar(name: str, words: str) -> Reading | None:
    if name in _REFERENCES:
        return Reading(name)
    if name == "sometime":  # "days later"
        return Reading(unit=_amount(words.split(" ")[-2])[1] if "s " in words else "month", from_text=True)
    if name in ("length", "every", "often"):
        count, unit = _amount(words.removesuffix("ly"))
        value = (name != "length" and _OFTEN.get(words)) or _DURATIONS[unit].format(
            f"{count:.10g}".replace("nan", "X")
        )
        return Reading(value, "DURATION" if name == "length" else "SET")
    return None


def _date(slots: Slots) -> dict[str, Any] | None:
    if (
        len(slots.keys() & {"month", "first", "holiday"}) > 1
        or len(slots.keys() & {"day", "first", "holiday"}) > 1
    ):
        return None
    parts: dict[str, Any] = {"bc": slots["era"] == "bc"} if "era" in slots else {}
    for name, text in slots.items():
        match name:
            case "year" | "decade" | "century" if "year" in parts:
                return None
            case "year" | "decade":
                year = text.lstrip("'")
                parts |= {"year": int(year), "lacks_century": len(year) == 2 and "era" not in slots}
                if name == "decade":  # the 1800s are a century, but the 1900s and 2000s mostly a decade
                    parts["digits"] = 2 if re.fullmatch("1[0-8]00", year) else 3
            case "century":
                parts |= {"year": 100 * int(text) - 100, "digits": 2}
            case "month":
                parts["month"] = int(text) if text.isdigit() else MONTHS.index(text) + 1
                if len(slots) == 3 and "mark" in slots and "year" in parts:  # 2011-12 may be two years
                    parts["either_way"] = parts["year"] % 100 + 1 == parts["month"]
            case "day":
                parts["day"] = int(text)
            case "first":  # dates with dots have their day first wherever they are used
                first, other = int(text), int(slots["other"])
                day_first = first > 12 or (slots["mark"] == "." and other <= 12)
                parts["day"], parts["month"] = (first, other) if day_first else (other, first)
                parts |= {"day_first": day_first, "either_way": not day_first and first != other <= 12}
            case "holiday":
                parts["month"], parts["day"] = HOLIDAYS[text]
            case "weekday":
                parts["weekday"] = WEEKDAYS.index(text)
            case "season" | "week":
                parts["part"] = SEASONS.get(text, text.upper())
            case "part":
                kind = "Q" if "q" in text else "H"
                parts["part"] = kind + [*re.findall(r"\d", text), "4" if kind == "Q" else "2"][0]
    return parts


def _clock(slots: Slots) -> dict[str, Any] | None:
    part, half, written = slots.get("part_of_day"), slots.get("meridiem"), slots.get("hour")
    if re.search(r"\bnight", slots.get("unit", "") + slots.get("amount", "") * bool(written)):
        part = "night"  # as in "at 8:20 two nights ago"
    if written is None:
        return {"clock": PARTS_OF_DAY[part]} if part else {}
    hour, minute = int(written.replace("noon", "12").replace("midnight", "24")), int(slots.get("minute", 0))
    second = slots.get("second", "").replace(",", ".")
    if hour * 60 + minute > 24 * 60 or minute > 59 or second >= "61" or (half == "am" and hour > 12):
        return None
    if (part or half) and hour <= 12 and written != "noon":
        is_small_hours = part == "night" and (half == "am" or (not half and hour % 12 < 6))
        is_pm = half == "pm" if half else part != "morning" and not is_small_hours and written[0] != "0"
        hour = hour % 12 + 12 * is_pm + 24 * is_small_hours  # 2 a.m. on Friday night is on Saturday
    elif "bare" in slots and not slots["bare"] and not slots.keys() & {"past", "zone"}:
        return None
    elif ("bare" in slots and hour <= 12 and "minute" not in slots) or (
        len(written) == 1 and 0 < hour < 7 and not (second or "year" in slots)
    ):
        return {"clock": "XX"}  # "at 3:30" is as likely in the afternoon
    if past := slots.get("past"):
        minutes = 30 if "half" in past else 15 if "quarter" in past else int(past.split()[0])
        hour -= 24 * (written == "midnight" and past.endswith("past") and not part)
        hour, minute = divmod(60 * hour + minute + (-minutes if past.endswith("to") else minutes), 60)
    return {"clock": f"{hour:02}:{minute:02}" + f":{second}" * bool(second) if hour >= 0 else "XX"}


def _counted(slots: Slots) -> dict[str, Any] | None:
    kinds = slots.keys() & {"near_day", "pointer", "amount", "own", "the"}
    if len(kinds) != 1:
        return None if kinds else {}
    words = slots[kind := kinds.pop()]
    if kind == "near_day":
        return {"steps": ("yesterday", "today", "tomorrow").index(words) - 1, "unit": "day"}
    if kind == "pointer":
        steps = -1 if _BACK.search(words) else int(bool(re.search("next|coming|following|subsequent", words)))
        steps *= 1 + words.startswith(("before", "after"))
        is_deictic = not words.startswith(("that", "the")) or words.endswith(("current", "coming"))
        unit = slots.get("unit") or (
            "day" if list(slots).index(kind) + 1 == _place(slots, "part_of_day") else None
        )
        unit, factor = _ALIASES.get(unit or "", (unit, 1))
        return {
            "steps": steps * factor,
            "unit": unit,
            "from_text": not is_deictic or (steps, unit) == (1, "day"),
        }
    if kind == "the" and not slots.keys() & {"third", "just"}:  # in news, "the quarter" is the one just ended
        away = {"weekend": -1, "quarter": -1, "latest quarter": -1, "fiscal year": 0, "full year": 0}.get(
            words
        )
        return None if away is None or len(slots) > 1 else {"steps": away, "unit": words.split()[-1]}
    if kind != "amount":
        return {"steps": 0, "unit": slots.get("unit", words).split()[-1], "from_text": True}
    (count, unit), side, event = _amount(words), slots.get("side", ""), slots.get("event")
    count = 1 if words in PARTS_OF_DAY else count
    count -= side == "of" or event == "hospital"  # the first day of a stay is the day on which it begins
    count = -count if side != "of" and _BACK.search(side) else count
    from_text = side not in ("ago", "from now", "hence", "time", "in") and words != "year"
    return {
        "steps": None if count % 1 else int(count),
        "unit": unit,
        "from_text": from_text,
        "is_exact": from_text,
        "event": event,
    }


def _place(slots: Slots, name: str) -> int | None:
    return list(slots).index(name) if name in slots else None


def _share(slots: Slots) -> tuple[int, int] | None:
    if "both" in slots:  # of the five seasons that "winter 1950" may span, that of 1950–51 is the last
        return (4, 5) if slots["season"] == "winter" else None
    if share := slots.get("share"):
        count = 2 if "half" in share else 4
        return min(int(share[0]) if share[0].isdigit() else count, count) - 1, count
    if "the" in slots and "just" in slots:  # earlier in the year
        return 0, 1
    third = slots.get("third") or slots.get("own")
    return (
        (1 if "mid" in third else 0 if third in ("early", "start", "beginning") else 2, 3) if third else None
    )
