"""Finding, with no model, the times that are written so that they can be nothing else."""

import re
from collections.abc import Iterable

from jtemporal.times import anchoring, values
from jtemporal.times.periods import Period
from jtemporal.times.reading import Reading, read
from jtemporal.times.tokens import MONTHS, SEASONS, WEEKDAYS, ZONES
from jtemporal.times.values import Span

_NAMES = "|".join(form for name in MONTHS for form in (name.title(), name.upper()))
_MONTH = rf"(?:{_NAMES}|(?i:{'|'.join(name[:3] for name in MONTHS if name != 'may')}|sept)\b\.?)"
_ANY_MONTH = rf"(?:{_MONTH}|{'|'.join(MONTHS)})"
_WEEKDAY = f"(?i:{'|'.join(WEEKDAYS)})"
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?", r"(?:1\d|2[01])\d\d"
_ERA = r"(?:BCE?|CE|AD|B\.C\.(?:E\.)?|A\.D\.|C\.E\.)"
_ZONE = rf"(?: ?(?:{'|'.join(ZONES).upper()})\b)?(?:[+-]\d\d:?[034][05]\b)?"
_CLOCK = r"(?:[01]?\d|2[0-4]):[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?"
_THIRD = r"(?:(?i:early|mid|late)[ -])?"
_NOT_A_COUNT = r"(?![ -]?(?!(?:was|has|his|its|as|is)\b)(?:[a-z]+s|people|men|women|children|feet|km|kg|m)\b)"
_ANY_YEAR = rf"(?:{_YEAR}|\d{{1,4}} ?{_ERA})"
_NTH = r"(?:\d\d?(?:st|nd|rd|th)|[a-z]+(?:th|first))"
_AFTER_A_PREPOSITION = "|".join(
    rf"(?<=\b(?i:{word}) )" for word in ("in", "since", "until", "till", "during", "before", "after", "circa")
)
_TIME = re.compile(
    r"(?<![\w$£€#./:-])(?:"
    + "|".join(
        [
            rf"{_YEAR}[-/.][01]?\d[-/.][0-3]?\d(?:[T ]{_CLOCK}{_ZONE})?",
            rf"[0-3]?\d(?:/[0-3]?\d/|-[0-3]?\d-)(?:{_YEAR}|\d\d)|[0-3]?\d\.[0-3]?\d\.{_YEAR}",
            rf"{_DAY}(?: of |[ /-]?){_ANY_MONTH},?[ /-]?{_ANY_YEAR}|\d\d?-{_ANY_MONTH}-\d\d",
            rf"{_ANY_MONTH} {_DAY},? {_ANY_YEAR}",
            rf"(?i:winter) (?:of )?{_YEAR}[-–/](?:{_YEAR}|\d\d)",
            rf"{_THIRD}(?:{_ANY_MONTH}|(?i:{'|'.join(SEASONS)})|[QH][1-4]),? (?:of )?{_ANY_YEAR}",
            rf"{_YEAR}[ -][QH][1-4]|[1-4][QH] ?(?:{_YEAR}|\d\d)",
            rf"{_YEAR}-W[0-5]\d|{_YEAR}-0[1-9](?!-)|0[1-9]/{_YEAR}",
            rf"{_THIRD}(?:\d{{1,4}} ?{_ERA}|{_ERA} ?\d{{1,4}})",
            rf"{_THIRD}(?:1\d|20)\d0s|{_THIRD}{_NTH}[ -]century(?: {_ERA})?",
            rf"(?i:early|mid|late)[ -]{_YEAR}|(?:{_AFTER_A_PREPOSITION}){_YEAR}{_NOT_A_COUNT}",
            rf"(?<=\b[Ii]n ){_YEAR}(?=,)|(?<=\(){_YEAR}(?=\))|(?m:^){_YEAR}(?=:|\t| [-–—] |\s*$)",
            rf"{_DAY}(?: of)? (?:{_NAMES})|(?=[A-Z]){_MONTH} {_DAY}",
            rf"(?:(?i:last|next|this) )?{_WEEKDAY}(?: (?:morning|afternoon|evening|night))?",
            rf"\d\d?(?:[:.][0-5]\d)? ?(?i:[ap]m|[ap]\.m\.){_ZONE}|(?<=\b[Aa]t ){_CLOCK}{_ZONE}",
            r"(?i:yesterday|tomorrow|(?<!the )(?:last|next) (?:week|month|year))",
            r"(?i:(?:\d+|an?|two|three|four|five|six|seven|eight|nine|ten) (?:day|week|month|year)s? ago)",
        ]
    )
    + r")(?![\w%]|[.,/:]\d)"
)
_JOINT = re.compile(r"\s*,?\s*(?:(?:at|on|of|in)\s+)?")


def find(text: str) -> list[Span]:
    return joined(text, [match.span() for match in _TIME.finditer(text) if read(match[0])])


def joined(text: str, spans: Iterable[Span]) -> list[Span]:
    """One span for those that overlap or complete each other, as "Friday" and "at noon" do."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and (start < merged[-1][1] or _complete_each_other(text, merged[-1], (start, end))):
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def _complete_each_other(text: str, first: Span, second: Span) -> bool:
    (start, gap_start), (gap_end, end) = first, second
    gap = text[gap_start:gap_end]
    if "\n\n" in gap or gap == "\n" or not _JOINT.fullmatch(gap):
        return False
    one, other, both = read(text[start:gap_start]), read(text[gap_end:end]), read(text[start:end])
    if not (one and other and both) or one.value or other.value:
        return False
    if one.clock or other.clock:
        return _is_only_a_clock(one) or _is_only_a_clock(other)
    is_weekday_of = one == Reading(weekday=one.weekday) and other.day is not None
    is_year = other.year is not None or other.unit == "year"
    is_year_of = (
        is_year and not (other.month or other.part or one.year or one.unit) and bool(one.month or one.part)
    )
    return is_weekday_of or is_year_of


def _is_only_a_clock(reading: Reading) -> bool:
    return reading == Reading(type="TIME", clock=reading.clock, zone=reading.zone)


def stated_period(event: str) -> Period | None:
    """The date of an event that stands alone, as in a list. None unless it names just one, with its year."""
    spans = find(event)
    times = [anchoring.resolve(event, [span])[0] for span in spans]
    dated = [time for time in times if values.period_of(time)]
    if len(dated) != 1 or re.search(
        r"(?i)\b(?:before|after|until|till|by|for|to) (?:the )?$", event[: dated[0].start]
    ):
        return None
    return values.period_of(dated[0])
