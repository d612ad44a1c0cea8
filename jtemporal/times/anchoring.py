"""Giving a text's times their values: what each of them counts from.

News counts from the day on which it was written: "in May" is the nearest May. A history counts from the times
around it. The value is None wherever the text does not give what it would have to be counted from.
"""

import bisect
import re
from collections import defaultdict
from collections.abc import Sequence

from jtemporal.times import zones
from jtemporal.times.counting import SURELY, TODAY, VAGUEST, Context, counted, value_of, whole_day
from jtemporal.times.entries import Section, entries
from jtemporal.times.periods import Period
from jtemporal.times.ranges import RANGE as RANGE
from jtemporal.times.ranges import shared
from jtemporal.times.reading import Reading, read
from jtemporal.times.story import Named, Story
from jtemporal.times.values import (
    Span,
    Time,
    corrected,
    day_value,
    days,
    period_of_value,
)

_SYNONYMS = {"admi|hospital|stay": "admit", "surg|operat|post.?op|pod$": "operate", "death|died": "die"}
_SYNONYMS |= {"birth$|born": "bear", "wedding|marri": "marry"}
_LATE = {"AF": "afternoon", "EV": "evening", "NI": "night"}
_SENTENCE_END = re.compile(r"[.;!?]\s|\n\s*[^a-z\s]|^(?:\s[A-Z]|[]:)]| [-–—])")
_ANOTHER_CLAUSE = re.compile(r"\b(?:and|but|then|after|before|which|that|who)\b")
_NEW_SUBJECT = re.compile(r"\b(?:and|but|which) (?:(?:it|s?he|they|we|I|now) )?(?:\w+s|are) \D*$")
_SET_OFF = re.compile(r"[,)] (?:was|were|is|ha[sd]|\w+ed)\b")
_SIDE = re.compile(r" (?:after|before|following|prior to)\b")
_REFERS_BACK = re.compile(r"\b(?:That|This|It|The \w+) (?:was|came) $")
_OPENS_A_SENTENCE = re.compile(r"\W*(?:\w+,? ){,2}")


def resolve(
    text: str,
    spans: Sequence[Span],
    date: str | None = None,
    sentences: Sequence[int] = (0,),
    futures: Sequence[float] | None = None,
    events: Sequence[Sequence[str]] | None = None,
    sections: Sequence[Section] = (),
) -> list[Time]:
    """The times at ``spans``, which are in text order.

    Args:
        date: the document's.
        sentences: the offsets at which they begin.
        futures: for each span, the probability that its event lies after the document's date.
        events: for each span, the words of the events that it dates.
        sections: the parts of the text that were written on another date.
    """
    spans, (readings, range_ends) = list(spans), _readings(text, spans)
    headings = {entry.time: entry.end for entry in entries(text, spans)}
    numbers = [bisect.bisect_right(sentences, start) - 1 for start, _ in spans]
    opens = [
        bool(_OPENS_A_SENTENCE.fullmatch(text, sentences[n], s))
        for n, (s, _) in zip(numbers, spans, strict=True)
    ]
    stated = {
        index: Named(period, numbers[index], opens[index])
        for index, period in enumerate(stated_periods(readings))
        if period and period.length <= days(VAGUEST["year"])
    }
    own = Context(whole_day(date), is_history=date is None or _reads_as_history(readings, date))
    stories, dated = defaultdict[Section | None, Story](Story), defaultdict[str, set[Period]](set)
    found, entry, entry_end, sentence_with_a_year = list[str | None](), own, 0, -1
    for index, ((start, end), reading, sentence) in enumerate(zip(spans, readings, numbers, strict=True)):
        future, told = futures[index] if futures else 0.5, text[max(sentences[sentence], start - 300) : start]
        if reading and reading.type == "DURATION" and future > SURELY and told.endswith(("in ", "In ")):
            reading = readings[index] = read(f"in {text[start:end]}") or reading  # "we will go in three days"
        if reading and reading.value:
            found.append(reading.value)
            continue
        reading = reading or Reading(unit="day", from_text=True)  # some day that is unknown
        section = next((one for one in sections if one.start <= start < one.end), None)
        story = stories[section and Section(0, 0, section.date)]
        frame = entry if start < entry_end else Context(whole_day(section.date), False) if section else own
        last = story.named[-1] if story.named else None
        is_still_to_come = future > SURELY and frame.today and last and last.period.end <= frame.today.start
        # "We signed it in 2019, and it ends on 30 June" has come back from that year.
        is_back = is_still_to_come or (future > 1 - SURELY and _NEW_SUBJECT.search(told[-40:]))
        follows_on = not reading.counts_from_today and (
            (index in range_ends and period_of_value(found[-1]))
            or (index in headings and entry_end)
            or (sentence == sentence_with_a_year and reading.weekday is None and not is_back)
        )
        context = Context(
            frame.today,
            bool(follows_on or (frame.is_history and not is_still_to_come)),
            story.to_count_from(sentence, reading.from_text and not reading.event),
            story.around([stated[n] for n in range(index + 1, index + 9) if n in stated][:4], sentence),
            future,
            last is not None and last.sentence == sentence,
        )
        if index in headings and reading.is_a_moment and entry.named:  # a stamp goes on from the last stamp
            context = context._replace(named=entry.named)
        if reading.event and len(its_times := dated[_stem(reading.event)]) == 1:
            context = context._replace(named=[*its_times])
        elif reading.event:
            spans[index], readings[index], value = _from_the_other_side(text, start, end, reading, context)
            found.append(value)
            if not (period_of_value(value) or context.follows_closely):
                story.lose_track(reading.unit, sentence, frame.is_history)
            continue
        elif frame.is_history and reading.counts_from_today and _is_quoted(text, start):
            context = Context()  # said on some other day
        found.append(value := value_of(reading, context))
        if index in range_ends and value is None and reading.weekday is not None:
            found[-2] = None  # "Monday to Friday" is over, so its Monday is not this week's

        # "Last year" in a history and "a year earlier" in news are asides, and the story goes on as it was.
        is_aside = (
            reading.counts_from_today if frame.is_history else reading.unit == "year" and reading.from_text
        )
        if is_aside or (index < 2 and reading.year and value == date and index + 1 not in headings):
            continue
        is_in_passing = not opens[index] and _SET_OFF.match(text, end)  # "the firm, founded in 2019, shut"
        if reading.year and reading.digits == 4 and not is_in_passing:
            sentence_with_a_year = sentence
        period = period_of_value(value)
        if index in headings and (reading.day or reading.year or reading.is_a_moment):
            story.named.clear()
            entry = Context(
                whole_day(value), not (reading.day or reading.is_a_moment), [period] if period else []
            )
            entry_end = headings[index]
        if period:
            story.add(Named(period, sentence, opens[index]), told)
            for word in events[index] if events else ():
                dated[_stem(word)].add(period)
        elif reading.from_text and value is None:
            story.lose_track(reading.unit, sentence, frame.is_history)
    return [
        Time(f"t{number}", text[start:end], start, end, reading.type if reading else "DATE", value)
        for number, ((start, end), reading, value) in enumerate(
            zip(spans, readings, _with_zones(found, readings), strict=True), 1
        )
    ]


def stated_periods(readings: Sequence[Reading | None], day_first: bool | None = None) -> list[Period | None]:
    """For times that stand alone, as in a table's column. Each needs its year."""
    settled = [reading and _settled(reading, day_first) for reading in readings]
    found = [value_of(reading, Context()) if reading and reading.year else None for reading in settled]
    return [*map(corrected, _with_zones(found, settled), settled)]


def stated_day(words: str) -> str | None:
    """As YYYY-MM-DD, in its own zone. None unless the words name the day for certain, with its year."""
    day = whole_day(value_of(reading, Context())) if (reading := read(words)) and reading.year else None
    return day and day_value(day.start)


def _stem(word: str) -> str:
    """The same for an event's verb and its noun, such as "arrived" and "arrival"."""
    known = (stem for pattern, stem in _SYNONYMS.items() if re.match(pattern, word.lower()))
    return next(known, None) or re.sub("(?:(?:at)?(?:ion|ed|ing|e)|al|ure|ment|is)$", "", word.lower())


def _is_quoted(text: str, start: int) -> bool:
    return len(re.findall('["“”]', text[max(start - 1000, 0) : start].rpartition("\n\n")[2])) % 2 == 1


def _from_the_other_side(
    text: str, start: int, end: int, reading: Reading, context: Context
) -> tuple[Span, Reading | None, str | None]:
    """In "she left on 12 April, a day after the bank closed", it is the closing that the words date.

    If the sentence has no such day, news marks a duration, as TimeML does, and a history an unknown time.
    """
    if not (side := _SIDE.search(text, start, end)):
        return (start, end), None, None
    is_apposed = context.follows_closely and text.endswith((", ", "— ", "– ", "- "), 0, start)
    is_exact = reading.unit in ("week", "day", "hour", "minute") and not reading.blur and context.named
    if is_exact and reading.steps and (is_apposed or _REFERS_BACK.search(text, max(start - 40, 0), start)):
        return (start, side.end()), reading, counted(context.named[-1], -reading.steps, reading.unit or "")
    length = None if context.is_history else read(text[start : side.start()])
    return (
        ((start, side.start()), length, length.value)
        if length and length.value
        else ((start, end), None, None)
    )


def _reads_as_history(readings: Sequence[Reading | None], date: str) -> bool:
    """It names past years far more often than it says "Tuesday" or "last year"."""
    known = [reading for reading in readings if reading and reading != TODAY]
    past = [r for r in known if r.year is not None and (r.bc or f"{r.year:04}" < date[:4])]
    # Any text may name a year or two in passing, unless it goes on from there with "the following year".
    goes_on = any(r.from_text and r.unit == "year" for r in known)
    background = 0 if goes_on else min(sum(not (r.month or r.part) for r in past), 2)
    relative = sum(r.counts_from_today or (r.year is None and r.weekday is not None) for r in known)
    return len(past) - background > 4 * relative


def _readings(text: str, spans: Sequence[Span]) -> tuple[list[Reading | None], set[int]]:
    """With what each says of its neighbours. The set has the indices of those that end a range."""
    words = [text[start:end] for start, end in spans]
    readings, range_ends = [*map(read, words)], set()
    for index in range(1, len(spans)):
        if joint := RANGE.fullmatch(text, spans[index - 1][1], spans[index][0]):
            first, last = readings[index - 1 : index + 1] = shared(words[index - 1], words[index])
            is_a_range = not re.search("and|or", joint[0]) or text.endswith("etween ", 0, spans[index - 1][0])
            range_ends |= (
                {index}
                if is_a_range and first and last and (last.weekday is None or not first.month)
                else set()
            )
    for index in reversed(range(len(spans))):
        if (
            (own := readings[index])
            and own.clock
            and own == Reading(type="TIME", clock=own.clock, zone=own.zone)
        ):
            readings[index] = _clock_among(text, spans, readings, index)
    ways = {one.day_first for one in readings if one and one.year and (one.day or 0) > 12} - {None}
    return [
        one and _settled(one, next(iter(ways)) if len(ways) == 1 else None) for one in readings
    ], range_ends


def _clock_among(
    text: str, spans: Sequence[Span], readings: list[Reading | None], index: int
) -> Reading | None:
    """A time of day takes the evening that was named before it, or else the day that its clause names."""
    (start, end), own = spans[index], readings[index]
    earlier = readings[index - 1] if index else None
    goes_on = earlier and not _SENTENCE_END.search(text[spans[index - 1][1] : start])
    if earlier and earlier.clock in _LATE and re.fullmatch(r"(?:[1-9]|1[0-2])[:.]\d\d", text[start:end]):
        return read(f"{text[start:end]} at {_LATE[earlier.clock]}") if goes_on else None
    if goes_on or index + 1 == len(spans):
        return own
    gap, both = text[end : spans[index + 1][0]], read(f"{text[start:end]} {text[slice(*spans[index + 1])]}")
    if not both or _SENTENCE_END.search(gap) or (earlier and _ANOTHER_CLAUSE.search(gap)):
        return own
    return both if len(gap) < 25 and not _ANOTHER_CLAUSE.search(gap) else None


def _settled(reading: Reading, day_first: bool | None) -> Reading:
    if day_first is None or reading.day_first is None:
        return reading._replace(either_way=reading.either_way and day_first is None)
    month, day = (
        (reading.month, reading.day) if reading.day_first == day_first else (reading.day, reading.month)
    )
    return reading._replace(month=month, day=day, day_first=day_first, either_way=False)


def _with_zones(found: Sequence[str | None], readings: Sequence[Reading | None]) -> list[str | None]:
    """With one zone or none, clocks are taken as they stand. With more, one in no known zone is a day."""
    if len({reading.zone.upper() for reading in readings if reading and reading.zone}) < 2:
        return list(found)
    zoned, zone = [], None
    for value, reading in zip(found, readings, strict=True):
        if value and reading and reading.is_a_moment and "T" in value:
            zone = reading.zone if reading.clock else zone  # "an hour later" stays in its zone
            offset = zone and zones.offset(zone, value)
            value = value + offset if offset else value.partition("T")[0]
        zoned.append(value)
    return zoned
