"""Finding a text's times: the longest phrases that the grammar reads, where the context allows a time."""

import bisect
import re
from collections.abc import Iterator, Sequence

from jtemporal.times.grammar import SMALL_WORD, UNIT
from jtemporal.times.ranges import NUMBER, RANGE, completed
from jtemporal.times.reading import Reading, longest, read
from jtemporal.times.reasons import COUNTED, LAST_END, is_a_time
from jtemporal.times.tokens import WEEKDAYS, WRAP, normalised
from jtemporal.times.values import Span

_REACH = 48  # characters of context
_START = re.compile(r"(?<![\w$£€¥#])(?<!\w')(?<!\d[.:])(?![Ii]n\b)'?\w")
_END = re.compile(r"(?![\w%°]|[.:]\d)")
_NO_START = re.compile(r"(?:[a-zA-Z]|\d[-/]\d+)[-/]$|\b(?:said|says?|noted|announced|reported|show\w*) that$")
# Words around a phrase that make it part of a longer one, which the grammar did not read.
_GOVERNS = re.compile(
    rf"(?i)\b(?:(?:(?:\d+|an?|the|few|several) )?(?:\w+ )?(?:{UNIT}|morning|evening)s? (?:after|before|into"
    r"|following|preceding|prior to|ahead of|short of|past|as of)|(?:the )?(?:week(?:end)?s?|anniversary) "
    r"(?:of|ending|beginning|starting|commencing)|(?-i:Easter|Good|Black|Palm|Bloody|Ash|Super|Cyber|Shrove)"
    r"|(?<!for )a (?:week|fortnight|month|year)|within (?:\w+ ){1,3}of|half|this time|the same day)[ -]$"
)
_COUNTS_FROM = re.compile(
    rf"(?i)\b(?:\d+|an?|few|several|some) (?:\w+ ){{,2}}(?:{UNIT}|\w+s)"
    r"(?: and a half| or \w+)? (?:from|beyond) $"
)
_A_COUNT = re.compile(rf"\S+ (?:\w+ )?{UNIT}s?\b(?<!last night)")
_GOVERNS_A_COUNT = re.compile(
    rf"\b(?:(?:\d+|an?) {UNIT}s?,?(?: and)?|[\d.]+ (?:to|or|and)|\d+th of) $|\d+[-–/]$"
)
_A_PERIOD_OF = re.compile(rf" (?:week|fortnight)\b| of (?:[\w']+ ){{,3}}(?:{UNIT}|term|season)\b")
_OF_A_THING = re.compile(r" of (?:the |that |his |her |its |their )?\w+")
_GOES_ON = re.compile(  # in a way that was not read, as with 25:00
    rf"[ T]\d\d:\d\d(?::\d\d)?| [3-9]\d(?:th)?,? \d{{4}}| (?:plus|minus|\+) \w+ {UNIT}s?"
)
_NTH_WEEKDAY = re.compile(rf"(?i)\b(?:the (?:\w+ )?|\d+th |final )(?:{'|'.join(WEEKDAYS)})$")
_ITS_ANCHOR = re.compile(r" (?:before|after|following|prior to|of|in) (?:the |last |next |that |this )?\w+")
_UNREAD = re.compile(rf"\b(?!{SMALL_WORD}|early|late|soon|day|hours)[a-z]{{3}}")
_NAMES_A_TIME = re.compile(r"\b[A-Z]|\b(?:day|night|week|month|year|period|season|era)s?\b")
_FIRST_END = re.compile(rf"(?<![\w$£€.,:/-])({NUMBER})(?:{RANGE.pattern})$")
_BOUNDS = re.compile(r"(?i)\b(?:before|after|until|till|by|for|to) $|[-–]$")


def find(text: str, tagged: Sequence[Span] = (), sure: Sequence[Span] = ()) -> list[Span]:
    """The times that can be nothing else, and those among the spans that a model ``tagged``, in text order.

    A time that is only partly understood gets its whole span, so that ``read`` gives it no value. A span of
    which the model is ``sure`` is kept even if no part of it is understood.
    """
    words, offsets = normalised(text)
    tokens, found = list(offsets), list[Span]()
    for start, end, reading in _phrases(words, offsets):
        first, last, so_far = offsets[start], offsets[end], found[-1][1] if found else 0
        before, after = words[max(start - _REACH, 0) : start], words[end : end + _REACH].replace(WRAP, " ")
        tag, ends_a_range = _overlapping(tagged, first, last), found and RANGE.fullmatch(text, so_far, first)
        if ends_a_range and reading.value and not getattr(read(text[slice(*found[-1])]), "value", None):
            ends_a_range = None  # a date is not joined to a length, as in "on 4 March, and two night workers"
        is_tagged = bool(tag or ends_a_range)
        if last <= so_far or not (
            (ends_a_range and reading.year) or is_a_time(text[first:last], reading, before, after, is_tagged)
        ):
            continue
        around = _in_context(words[start:end], reading, before.replace(WRAP, " "), after)
        bounds = [offsets[tokens[bisect.bisect_left(tokens, start + x)]] for span in around for x in span]
        spans = list(zip(bounds[::2], bounds[1::2], strict=True))
        stands_alone = len(spans) == 1 and not (ends_a_range or RANGE.match(text, last))
        is_relative = not (reading.value or reading.year or reading.month or reading.event)
        if (
            tag
            and stands_alone
            and is_relative
            and _UNREAD.search(text[tag[0] : first] + (reading.weekday is None) * text[last : tag[1]])
        ):
            spans = [(min(tag[0], spans[0][0]), max(tag[1], spans[0][1]))]
        for first, last in (span for span in spans if span[1] > so_far):
            while found and first < found[-1][1]:
                first, last = min(first, found[-1][0]), max(last, found.pop()[1])
            found.append((first, last))
    names = [(a, b) for a, b in sure if _NAMES_A_TIME.search(text[a:b]) and not read(text[a:b])]
    return sorted(found + [span for span in names if not _overlapping(found, *span)])


def stated_date(event: str) -> Reading | None:
    """For an event that stands alone, as in a list. None unless it names just one date with its year."""
    dated = [(start, reading) for start, end in find(event) if (reading := read(event[start:end]))]
    dated = [(start, reading) for start, reading in dated if reading.year or reading.number]
    return dated[0][1] if len(dated) == 1 and not _BOUNDS.search(event, 0, dated[0][0]) else None


def _overlapping(spans: Sequence[Span], start: int, end: int) -> Span | None:
    place = bisect.bisect_right(spans, start, key=lambda span: span[1])
    return spans[place] if place < len(spans) and spans[place][0] < end else None


def _phrases(words: str, offsets: dict[int, int]) -> Iterator[tuple[int, int, Reading]]:
    end = -2
    for start in (word.start() for word in _START.finditer(words) if word.start() in offsets):
        lead = words[max(start - 12, 0) : start + 4 * words.startswith("that ", start)]
        if start >= end and (words[end:start] in ("-", "/") or not _NO_START.search(lead)):
            last, reading = longest(words, start)
            if reading and _END.match(words, last) and last in offsets:
                yield start, (end := last), reading


def _in_context(phrase: str, reading: Reading, before: str, after: str) -> list[Span]:
    """The phrase with the words that it is part of, or with a number that is the other end of its range.

    The spans count from the phrase's start.
    """
    size, is_a_weekday = len(phrase), reading.weekday is not None
    if reading.value:
        lead = _A_COUNT.match(phrase) and _GOVERNS_A_COUNT.search(before)
        return [(-len(lead[0]) if lead else 0, size)]
    if (
        is_a_weekday
        and (nth := _NTH_WEEKDAY.search(before + phrase))
        and (anchor := _ITS_ANCHOR.match(after))
    ):
        return [(size - len(nth[0]), size + anchor.end())]
    lead = _GOVERNS.search(before) or (_A_COUNT.match(phrase) and _GOVERNS_A_COUNT.search(before))
    if reading.unit == "day" or (is_a_weekday and not RANGE.match(after)):
        lead = lead or _COUNTS_FROM.search(before)  # as in "five working days from tomorrow"
    is_open = not (reading.year or reading.event or reading.day or reading.is_a_moment)
    tail = _GOES_ON.match(after) or (
        is_open and (_A_PERIOD_OF if reading.unit or is_a_weekday else _OF_A_THING).match(after)
    )
    if lead or tail:
        return [(-len(lead[0]) if lead else 0, size + (tail.end() if tail else 0))]
    spans, last = [(0, size)], LAST_END.match(after)
    if (
        (first := _FIRST_END.search(before))
        and (reading != Reading(year=reading.year))
        and completed(first[1], phrase, is_first=True)
    ):
        spans.insert(0, (-len(first[0]), len(first[1]) - len(first[0])))
    # "In 1990 to 95" is no range, but "1990–95" and "May 3 to 5" are.
    if last and (last.start(1) == 1 or (reading.day and not COUNTED.match(after, last.end()))):
        is_alone = longest(after, last.start(1))[0] <= last.end()
        spans += [(size + last.start(1), size + last.end())] * bool(
            is_alone and completed(last[1], phrase, False)
        )
    return spans
