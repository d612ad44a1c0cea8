"""Which events each time dates."""

import bisect
import dataclasses
import re
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from jtemporal.data.documents import DOCUMENT_DATE, Span, Time
from jtemporal.data.io.prose import datelines
from jtemporal.data.timelines import TimeLink
from jtemporal.extract.events import ExtractedEvent
from jtemporal.extract.times import cues
from jtemporal.extract.times.attachment import (
    DOUBTFUL,
    NEAR,
    SURE_TENSE,
    Candidate,
    likely_links,
    sentence_of,
)
from jtemporal.extract.times.network import FUTURE, PAST
from jtemporal.extract.times.scoring import WordScores
from jtemporal.nn import Encoding
from jtemporal.times import values
from jtemporal.times.entries import Entry, entries
from jtemporal.times.reading import read

_AS_ARGUMENT = 2.0  # added to the log-odds if the extractor takes the time for the event's ARGM-TMP
_WITHOUT_HEADS = -1.0  # the log-odds for an event beside a time, if there are no time heads
_IN_AN_ENTRY = 0.95
_ALONE = 0.9  # without the heads, for the only event and the only time of a sentence
_NO_TENSE = re.compile(r"\b(?:to|would|could|should|might)\s+(?:(?:be|not|\w+ly)\s+)*$")
_STAMP = re.compile(r":?(?: on)? ")  # as after "written" or "updated"
_LONGEST_LONE_ENTRY = 300  # characters


def candidates(
    text: Encoding, spans: Sequence[Span], scores: WordScores | None, found: Sequence[ExtractedEvent] | None
) -> list[list[Candidate]]:
    """For each time, the events of its sentence, the likeliest first."""
    starts, lists = [text.words_of(event).start for event in text.document.events], []
    for index, (start, end) in enumerate(spans):
        words = text.words_of(Time("", "", start, end))
        number = bisect.bisect_right(text.sentence_bounds, words.start)
        first, after = text.sentence_bounds[number - 1 : number + 1]
        near = max(first, words.start - NEAR), min(after, words.stop + NEAR)
        options = []
        for event in range(*(bisect.bisect_left(starts, bound) for bound in near)):
            odds = _WITHOUT_HEADS - 0.05 * abs(starts[event] - words.start)
            if scores:
                piece = scores.pieces[starts[event]]
                places = [word - piece.start for word in words if word in piece]
                odds = scores.links[starts[event]][places].mean() if places else -np.inf
            if found and any(
                _is_its_time(a.role, (a.start, a.end), (start, end)) for a in found[event].arguments
            ):
                odds += _AS_ARGUMENT
            if starts[event] not in words:
                options.append(Candidate(float(special.expit(odds)), event, index))
        if not scores and len(options) == 1 and _is_the_only_time(text, spans, index, (first, after)):
            options = [options[0]._replace(probability=_ALONE)]
        lists.append(sorted(options, reverse=True))
    return lists


def _is_the_only_time(text: Encoding, spans: Sequence[Span], index: int, sentence: tuple[int, int]) -> bool:
    start, end = text.words[sentence[0]][0], text.words[sentence[1] - 1][1]
    return sum(start <= other < end for other, _ in spans[max(index - 1, 0) : index + 2]) == 1


def _is_its_time(role: str, argument: Span, time: Span) -> bool:
    """Not if the time is a small part of the argument, as in "after the law of 1990 was repealed"."""
    shared = min(argument[1], time[1]) - max(argument[0], time[0])
    return role == "ARGM-TMP" and shared > 0 and time[0] - argument[0] <= 20


def time_links(
    text: Encoding,
    times: Sequence[Time],
    options: list[list[Candidate]],
    scores: WordScores | None,
    extracted: Sequence[ExtractedEvent] | None = None,
) -> list[TimeLink]:
    """An event gets its likeliest time, with the other end if that is a range; or else its entry's."""
    document, ranges = text.document, _ranges(text.document.text, times)
    found = entries(document.text, [(time.start, time.end) for time in times])
    own_date = {n for n, time in enumerate(times[:3]) if _is_the_dateline(text, time, found)}
    found = [
        entry for entry in found if entry.time not in own_date and _is_on_the_calendar(times[entry.time])
    ]
    if len(found) == 1 and not re.search(r"\d", times[found[0].time].text):
        found = []  # "Yesterday Ann left" opens a sentence, and no diary
    apart = own_date | {entry.time for entry in found}

    def rank(option: Candidate) -> tuple[bool, float]:
        return values.period_of(times[option.time]) is not None, option.probability

    chosen: dict[int, Candidate] = {}
    for index, its_options in enumerate(options):
        if index not in apart and _is_on_the_calendar(times[index]):
            for option in likely_links(text, times[index], its_options, scores):
                chosen[option.event] = max(chosen.get(option.event, option), option, key=rank)
    for option in (option for index in own_date for option in options[index]):
        if _STAMP.fullmatch(document.text, document.events[option.event].end, times[option.time].start):
            chosen[option.event] = option._replace(probability=_IN_AN_ENTRY)
    for entry in found:
        for event in _dated_by(text, entry.start, entry.end, scores):
            if event not in chosen or not values.period_of(times[chosen[event].time]):
                is_mentioned = extracted is not None and _governors(extracted, event)
                chosen[event] = Candidate(DOUBTFUL if is_mentioned else _IN_AN_ENTRY, event, entry.time)
    meanings, links = cues.cues(document.text, times), []
    for index, option in sorted(chosen.items()):
        mention = document.events[index]
        for time in ranges.get(option.time, [option.time]):
            cue = meanings[time]
            if cue == cues.WITHIN and time not in apart:
                cue = cues.across_clauses(document.text, sentence_of(text, mention), mention, times[time])
            if cue == cues.WITHIN and extracted:
                cue = cues.of_a_phase(_governors(extracted, index))
            links.append(
                TimeLink(mention.id, times[time].id, cue.label, round(option.probability, 4), cue.point)
            )
    return links


def _governors(events: Sequence[ExtractedEvent], index: int) -> list[str]:
    """The words of the events that have it as an argument: "reports" for "a customer reports the delay"."""

    def holds(outer: ExtractedEvent, inner: ExtractedEvent) -> bool:
        return any(argument.start <= inner.start < argument.end for argument in outer.arguments)

    event, near = events[index], events[max(index - 8, 0) : index + 9]
    return [other.predicate for other in near if holds(other, event) and not holds(event, other)]


def _ranges(text: str, times: Sequence[Time]) -> dict[int, list[int]]:
    firsts = [n for n in range(len(times) - 1) if cues.is_range(text, times[n], times[n + 1])]
    return {index: [first, first + 1] for first in firsts for index in (first, first + 1)}


def _is_on_the_calendar(time: Time) -> bool:
    """Though its value may be unknown. A duration is not, nor is "recently"."""
    reading = read(time.text)
    return values.period_of(time) is not None or (time.value is None and not (reading and reading.value))


def _is_the_dateline(text: Encoding, time: Time, found: Sequence[Entry]) -> bool:
    """It stands apart, or else heads more text than one entry of a log would have."""
    document = text.document
    if len(found) > 1 or not document.date or (time.value or "")[:10] != document.date[:10]:
        return False
    heads_the_text = any(x.start == time.start and x.end - x.start > _LONGEST_LONE_ENTRY for x in found)
    return heads_the_text or datelines.stands_apart(document.text, time.start, time.end)


def _dated_by(text: Encoding, start: int, end: int, scores: WordScores | None) -> Iterator[int]:
    """An entry dates its events, but for those that it looks back or forward to."""
    events, words = text.document.events, text.document.text
    members = range(
        *(bisect.bisect_left(events, bound, key=lambda event: event.start) for bound in (start, end))
    )
    is_ahead = [bool(scores and scores.tenses[text.words_of(events[n]).start, FUTURE] > 0.5) for n in members]
    for event, ahead in zip(members, is_ahead, strict=True):
        looks_back = "had" in words[max(events[event].start - 30, 0) : events[event].start].split()[-3:]
        if event == members.start or not (looks_back or (ahead and not is_ahead[0])):
            yield event


def date_links(text: Encoding, scores: WordScores) -> list[TimeLink]:
    """The events that are surely over by the end of the document's day, or surely not begun before it."""
    links = []
    for event in text.document.events if text.document.date else ():
        tenses = scores.tenses[text.words_of(event).start].round(4).tolist()
        link = TimeLink(event.id, DOCUMENT_DATE, "before", round(tenses[PAST], 4), "end")
        if tenses[FUTURE] > tenses[PAST]:
            link = dataclasses.replace(
                link, label="after", confidence=round(tenses[FUTURE], 4), point="start"
            )
        # "Asked him to leave" and "would leave" are told in the past, but the leaving may still lie ahead.
        is_open = link.label == "before" and _NO_TENSE.search(
            text.document.text, max(event.start - 30, 0), event.start
        )
        if link.confidence > SURE_TENSE and not is_open:
            links.append(link)
    return links
