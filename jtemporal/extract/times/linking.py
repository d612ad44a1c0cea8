"""Which events each time dates."""

import bisect
import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from jtemporal.data.documents import DOCUMENT_DATE, Document, Mention, Span, Time
from jtemporal.data.io.prose import datelines
from jtemporal.data.timelines import TimeLink
from jtemporal.extract.events import ExtractedEvent
from jtemporal.extract.times import cues
from jtemporal.extract.times.network import FUTURE, PAST
from jtemporal.extract.times.scoring import WordScores
from jtemporal.nn import Encoding
from jtemporal.times import values
from jtemporal.times.entries import Entry, entries
from jtemporal.times.reading import read

_AS_ARGUMENT = 2.0  # added to the log-odds if the extractor takes the time for the event's ARGM-TMP
_WITHOUT_HEADS = -1.0  # the log-odds for an event beside a time, if there are no time heads
_LINKED, _BEST_OF_ITS_TIME = 0.6, 0.15  # the probabilities that a link needs
_SURE_TENSE = 0.95
_IN_AN_ENTRY = 0.95
_ALONE = 0.9  # without the heads, for the only event and the only time of a sentence
_DOUBTFUL = 0.75  # the most for a link that a rule doubts: enough for an estimate, but not for a fact
_ANOTHER_CLAUSE = re.compile(r";|\b(?:but|because|although|though|whereas|which|who|whose|where)\b")
_PLAINLY_ATTACHED = 0.85  # the least for a likely link whose words leave no other reading
_ATTACHMENT = re.compile(
    r"(?: (?!(?:and|or|that|to|of|from)\b)[\w'’-]+){0,5}? (?:at|on|in)(?: about| around)? "
)
_ONLY_PLANNED = re.compile(r"\b(?:scheduled|planned|slated|set|due|booked) for (?:the )?$", re.IGNORECASE)
_OF_PLANNING = ("scheduled", "planned", "slated", "postponed", "rescheduled")
_NO_TENSE = re.compile(r"\b(?:to|would|could|should|might)\s+(?:(?:be|not|\w+ly)\s+)*$")
_STAMP = re.compile(r":?(?: on)? ")  # as after "written" or "updated"
_LONGEST_LONE_ENTRY = 300  # characters
_NEAR = 128  # words


class Candidate(NamedTuple):
    probability: float
    event: int
    time: int


def candidates(
    text: Encoding, spans: Sequence[Span], scores: WordScores | None, found: Sequence[ExtractedEvent] | None
) -> list[list[Candidate]]:
    """For each time, the events of its sentence, the likeliest first."""
    starts, lists = [text.words_of(event).start for event in text.document.events], []
    for index, (start, end) in enumerate(spans):
        words = text.words_of(Time("", "", start, end))
        number = bisect.bisect_right(text.sentence_bounds, words.start)
        first, after = text.sentence_bounds[number - 1 : number + 1]
        near = max(first, words.start - _NEAR), min(after, words.stop + _NEAR)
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
        for place, option in enumerate(
            its_options if index not in apart and _is_on_the_calendar(times[index]) else ()
        ):
            if option.probability > (_LINKED if place else _BEST_OF_ITS_TIME):
                if _is_doubtful(text, times[index], option.event, place > 0, scores):
                    option = option._replace(probability=min(option.probability, _DOUBTFUL))
                elif (
                    not place
                    and option.probability > _LINKED
                    and _is_attached(document, option, times[index])
                ):
                    option = option._replace(probability=max(option.probability, _PLAINLY_ATTACHED))
                chosen[option.event] = max(chosen.get(option.event, option), option, key=rank)
    for option in (option for index in own_date for option in options[index]):
        if _STAMP.fullmatch(document.text, document.events[option.event].end, times[option.time].start):
            chosen[option.event] = option._replace(probability=_IN_AN_ENTRY)
    for entry in found:
        for event in _dated_by(text, entry.start, entry.end, scores):
            if event not in chosen or not values.period_of(times[chosen[event].time]):
                is_mentioned = extracted is not None and _governors(extracted, event)
                chosen[event] = Candidate(_DOUBTFUL if is_mentioned else _IN_AN_ENTRY, event, entry.time)
    meanings, links = cues.cues(document.text, times), []
    for index, option in sorted(chosen.items()):
        mention = document.events[index]
        for time in ranges.get(option.time, [option.time]):
            cue = meanings[time]
            if cue == cues.WITHIN and time not in apart:
                cue = cues.across_clauses(document.text, _sentence_of(text, mention), mention, times[time])
            if cue == cues.WITHIN and extracted:
                cue = cues.of_a_phase(_governors(extracted, index))
            links.append(
                TimeLink(mention.id, times[time].id, cue.label, round(option.probability, 4), cue.point)
            )
    return links


def _sentence_of(text: Encoding, event: Mention) -> Span:
    """Or as much of a very long one as is near the event."""
    word = text.words_of(event).start
    number = bisect.bisect_right(text.sentence_bounds, word)
    first, after = text.sentence_bounds[number - 1 : number + 1]
    return text.words[max(first, word - _NEAR)][0], text.words[min(after, word + _NEAR) - 1][1]


def _is_attached(document: Document, option: Candidate, time: Time) -> bool:
    """As in "paged the engineer at 14:41": a preposition, and no other event or clause between."""
    event, following = document.events[option.event], document.events[option.event + 1 : option.event + 2]
    between = re.sub(r"\s+", " ", document.text[event.end : time.start])
    is_nearest = all(other.start >= time.start for other in following)
    return is_nearest and bool(_ATTACHMENT.fullmatch(between)) and not _ANOTHER_CLAUSE.search(between)


def _is_doubtful(
    text: Encoding, time: Time, index: int, has_a_rival: bool, scores: WordScores | None
) -> bool:
    """If the time may be that of another clause or of a plan, or lies ahead of an event that is over."""
    document, event = text.document, text.document.events[index]
    between = min(event.end, time.end), max(event.start, time.start)
    if has_a_rival and _ANOTHER_CLAUSE.search(document.text, *between):
        return True
    if _ONLY_PLANNED.search(document.text, max(time.start - 20, 0), time.start):
        return True
    period, written = values.period_of(time), values.period_of_value((document.date or "")[:10])
    is_past = event.text.lower() in _OF_PLANNING or (
        scores is not None and scores.tenses[text.words_of(event).start, PAST] > _SURE_TENSE
    )
    return bool(is_past and period and written and period.start >= written.end)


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
        if link.confidence > _SURE_TENSE and not is_open:
            links.append(link)
    return links
