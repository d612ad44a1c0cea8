"""Where a text's own dates cannot all be right."""

import itertools
import re
from collections.abc import Iterator, Sequence

from jtemporal.data.documents import Document, Mention, Time
from jtemporal.data.sentences import sentence_numbers
from jtemporal.data.timelines import TimeLink
from jtemporal.times import values
from jtemporal.times.periods import Period
from jtemporal.times.reading import read
from jtemporal.times.tokens import WEEKDAYS

_APPOSITION = re.compile(r",\s*(?:on|in)\s+|\s*\((?:on |in )?|,\s*that is,?\s*(?:on |in )?")
_CONNECTIVE = re.compile(r"\b(after|before)\s+(?!that\b|this\b)(?:[\w'’-]+\s+){0,5}$", re.IGNORECASE)


def conflicts(document: Document, times: Sequence[Time], links: Sequence[TimeLink]) -> list[str]:
    """A sentence for each. The chronology adds those between one event's dates, and with known links."""
    periods = {time.id: period for time in times if (period := values.period_of(time))}
    return [
        *_within_times(times, periods),
        *_in_apposition(document.text, times, periods),
        *_against_connectives(document, times, links, periods),
    ]


def _within_times(times: Sequence[Time], periods: dict[str, Period]) -> Iterator[str]:
    for time, reading in ((time, read(time.text)) for time in times):
        if not (reading and reading.day and reading.month):
            continue
        if reading.year and time.value is None and not reading.either_way:
            yield f"{time.text!r} is not a day of the calendar, and is not used"
        elif reading.weekday is not None and time.id in periods and time.value:
            day = values.period_of_value(time.value.partition("T")[0])
            if day and (true := values.weekday_of(day.start)) != reading.weekday:
                weekday = WEEKDAYS[true].title()
                yield f"{time.text!r} conflicts with the calendar, which has a {weekday}; the date is used"


def _in_apposition(text: str, times: Sequence[Time], periods: dict[str, Period]) -> Iterator[str]:
    """As in "two days later, on 5 May"."""
    for first, second in itertools.pairwise(time for time in times if time.id in periods):
        one, other, reading = periods[first.id], periods[second.id], read(first.text)
        is_relative = reading and (
            reading.steps is not None or (reading.weekday is not None and not reading.day)
        )
        if is_relative and _APPOSITION.fullmatch(text, first.end, second.start) and _order(one, other):
            yield f"{first.text!r} ({first.value}) conflicts with {second.text!r} ({second.value})"


def _against_connectives(
    document: Document, times: Sequence[Time], links: Sequence[TimeLink], periods: dict[str, Period]
) -> Iterator[str]:
    """As in "she retired in 1990, after she had won in 1995"."""
    words = {time.id: time.text for time in times}
    own = {
        x.source: x.target
        for x in links
        if x.target in periods and (x.label, x.point) == ("is_included", "whole")
    }
    numbered = [
        (number, e)
        for number, e in zip(sentence_numbers(document), document.events, strict=True)
        if e.id in own
    ]

    def connective(event: Mention, limit: int) -> str | None:
        found = _CONNECTIVE.search(document.text[max(limit, event.start - 80) : event.start])
        return found and found[1].lower()

    for (sentence, first), (next_sentence, second) in itertools.pairwise(numbered):
        main, subordinate, said = first, second, connective(second, first.end)
        if not said:
            main, subordinate, said = second, first, connective(first, 0)
            said = said if "," in document.text[first.end : second.start] else None
        dated = _order(periods[own[main.id]], periods[own[subordinate.id]])
        if sentence == next_sentence and said and dated not in (None, said):
            one, other = (f"{e.id} ({e.text!r}, {words[own[e.id]]!r})" for e in (main, subordinate))
            yield f"the text puts {one} {said} {other}, which conflicts with their dates; the dates are used"


def _order(one: Period, other: Period) -> str | None:
    return "before" if one.end <= other.start else "after" if other.end <= one.start else None
