"""From a text's events to their dates, classes and clauses."""

import bisect
import dataclasses
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.chronology.clauses import with_clauses
from jtemporal.data import Dates, Document, Time, TimeLink
from jtemporal.extract.events import Extraction
from jtemporal.extract.extraction import with_arguments
from jtemporal.extract.model import Model
from jtemporal.extract.times import conflicts, linking
from jtemporal.extract.times.attachment import Candidate
from jtemporal.extract.times.model import TimeModel
from jtemporal.extract.times.network import EVENT_CLASSES, FUTURE, PAST, PRESENT
from jtemporal.extract.times.scoring import WordScores, word_scores
from jtemporal.extract.times.spans import time_spans
from jtemporal.nn import Encoding
from jtemporal.nn.encoding import split_into_words
from jtemporal.times import anchoring
from jtemporal.times.counting import whole_day
from jtemporal.times.entries import entries
from jtemporal.times.values import period_of

_LEAST_SURE = 0.1  # an event that is less likely to be a time's says nothing of whether that time is past
_UNKNOWN_TENSE = 0.3
_PUTS_OFF = re.compile(  # these look ahead, though their verbs are in the past
    r"\b(?:(?:postponed|delayed|adjourned|extended|deferred|put off|given|gave|has|have)\b(?! been).{,40} "
    r"(?:until|till)|(?:postponed|adjourned|rescheduled|deferred) to|(?:set|slated|planned|scheduled) for"
    r"|payable(?: on)?|effective|as soon as|(?:is|are|(?<!was )(?<!were )set) to \w+(?: \w+){,4})$"
)
_THEN_ITS_HOURS = re.compile(r",? (?:between|from) ")
_COUNTED_BACK = 0.85
_LATER_CLAUSE = re.compile(r"\s(?!(?:on|in|at|and|but)\b)\w[^.,;]{,60}")
_TAKES_AN_EVENT = re.compile(r"underwent|undergone|had|held|performed|suffered|received")
_SAID_OF_AN_EVENT = re.compile(r"held|performed|took|occurred|happened|struck|done|came|began")


class Dated(NamedTuple):
    encoding: Encoding  # its events have their classes, clauses and statuses
    dates: Dates


def find_dates(
    model: Model | None,
    heads: TimeModel | None,
    text: Document | Encoding,
    extraction: Extraction | None = None,
) -> Dated:
    """Finds the times of a text whose events are marked, and links the events to them.

    Times that the text marks already are kept, with their values; its links are not looked at. Without
    ``heads``, or if they were trained on another encoder than ``model``'s, only plainly written dates are
    found. Without ``model`` too, each dates the event that is nearest to it. ``extraction`` has the
    events' arguments, if ``model`` has found them already.
    """
    if model:
        (encoding,) = model.encoder.encode([text])
    else:
        encoding = text if isinstance(text, Encoding) else split_into_words(text)
    document, scores = encoding.document, None
    if model and heads and heads.base_fingerprint == model.encoder.fingerprint and encoding.words:
        scores = word_scores(heads, model.encoder, encoding)
    found = (extraction or with_arguments(model, [encoding])[0]).events if model else None

    spans = [(t.start, t.end) for t in document.times] or time_spans(
        encoding, scores.tags if scores else None
    )
    options = linking.candidates(encoding, spans, scores, found)
    futures = [_future(encoding, start, its, scores) for (start, _), its in zip(spans, options, strict=True)]
    sentences, events = document.sentences or (0,), [_event_words(document, its) for its in options]
    times = anchoring.resolve(
        document.text, spans, document.date, sentences, futures, events, document.sections
    )
    options = [_of_a_later_clause(document, times, index) or its for index, its in enumerate(options)]
    options = [_of_an_attribution(document, time, its) for time, its in zip(times, options, strict=True)]
    options = _to_the_hours(document.text, times, options)
    taken = {event.id for event in document.events}
    times = [dataclasses.replace(time, id=f"time-{time.id}") if time.id in taken else time for time in times]
    if document.times:
        times = [
            own if own.value else dataclasses.replace(own, value=time.value)
            for own, time in zip(document.times, times, strict=True)
        ]
    links = linking.time_links(encoding, times, options, scores, found)

    tenses = linking.date_links(encoding, scores) if scores else []
    links, tenses = _possible(document, times, links, tenses)
    dates = Dates(
        tuple(times), tuple(links), tuple(tenses), tuple(conflicts.conflicts(document, times, links))
    )
    document = with_clauses(document, [[(a.start, a.end) for a in e.arguments] for e in found or ()])
    return Dated(dataclasses.replace(encoding, document=_with_classes(document, encoding, scores)), dates)


def _future(text: Encoding, start: int, options: Sequence[Candidate], scores: WordScores | None) -> float:
    """The probability that a time lies after the document's date, going by its likeliest event."""
    words = text.document.text[max(start - 120, 0) : start].rpartition(". ")[2].lower().split()
    if words[-1:] == ["since"]:
        return 0.0
    if _PUTS_OFF.search(" ".join(words)):
        return 0.9
    has_will = not {"will", "shall", "due", "scheduled"}.isdisjoint(words)
    if scores is None or not options or options[0].probability < _LEAST_SURE:
        return 0.9 if has_will else _UNKNOWN_TENSE
    tenses = scores.tenses[text.words_of(text.document.events[options[0].event]).start]
    # "Stays shut until Monday" and "will shut when work begins on Monday" are in the present, and look ahead.
    looks_ahead = has_will or words[-1:] in (["until"], ["by"], ["for"])
    future = tenses[FUTURE] + tenses[PRESENT] * looks_ahead
    future /= future + tenses[PAST] * (0.1 if has_will else 1) + 1e-6
    # A past event that may not be this time's cannot rule out that the time is still to come.
    return float(future if _is_likely(options[0]) else max(future, _UNKNOWN_TENSE))


def _event_words(document: Document, options: Sequence[Candidate]) -> list[str]:
    """What a later time may count from. In "she underwent surgery", that is not the verb."""
    words = []
    for event in (document.events[option.event] for option in [*options[:1], *filter(_is_likely, options)]):
        words.append(event.text)
        if _TAKES_AN_EVENT.fullmatch(event.text):
            words += re.findall(r"\w+", document.text[event.end : event.end + 60])[:3]
        if _SAID_OF_AN_EVENT.fullmatch(event.text):
            words += re.findall(r"\w+", document.text[max(event.start - 60, 0) : event.start])[-2:]
    return words


def _is_likely(option: Candidate) -> bool:
    return option.probability > 0.5


def _of_a_later_clause(document: Document, times: Sequence[Time], index: int) -> list[Candidate]:
    """ "A day after" has the value of the event that follows it, in "a day after the bank closed"."""
    time = times[index]
    clause = _LATER_CLAUSE.match(document.text, time.end)
    if not (time.value and clause and time.text.endswith(("after", "before", "following", "prior to"))):
        return []
    place = bisect.bisect_left(document.events, time.end, key=lambda event: event.start)
    is_there = place < len(document.events) and document.events[place].start < clause.end()
    return [Candidate(_COUNTED_BACK * is_there, min(place, len(document.events) - 1), index)]


def _of_an_attribution(
    document: Document, time: Time, options: list[linking.Candidate]
) -> list[linking.Candidate]:
    """In "On 5 March 2024, Odo <odo@example.org> wrote:", the address makes the heads doubt a sure link."""
    opens_a_mail = any(
        0 <= time.start - one.start < 4 and (time.value or "")[:10] == one.date for one in document.sections
    )
    sure = [x._replace(probability=1.0) for x in options if document.events[x.event].text == "wrote"]
    return sure if opens_a_mail and sure else options


def _to_the_hours(
    text: str, times: Sequence[Time], options: list[list[linking.Candidate]]
) -> list[list[linking.Candidate]]:
    """In "on 3 March between 09:15 and 09:40", the hours date whatever the day dates."""
    options = list(options)
    for index, (day, hour) in enumerate(itertools.pairwise(times)):
        is_within = day.value and (hour.value or "").startswith(f"{day.value}T")
        if is_within and _THEN_ITS_HOURS.fullmatch(text, day.end, hour.start):
            moved = [option._replace(time=index + 1) for option in options[index]]
            options[index : index + 2] = [], sorted([*moved, *options[index + 1]], reverse=True)
    return options


def _possible(
    document: Document, times: Sequence[Time], links: list[TimeLink], tenses: list[TimeLink]
) -> tuple[list[TimeLink], list[TimeLink]]:
    """Without the links that put a past event after the document, or a quoted mail's future after it."""
    spans, starts = [(time.start, time.end) for time in times], {e.id: e.start for e in document.events}
    headed = entries(document.text, spans)
    own_day = {time.id for time in times if (time.value or "")[:10] == (document.date or "")[:10]}
    elsewhen = [(entry.start, entry.end) for entry in headed if times[entry.time].id not in own_day]
    elsewhen += [(section.start, section.end) for section in document.sections]
    # A tense tells how an event stands to the day on which its own part of the text was written.
    is_own = {id_: not any(first <= start < end for first, end in elsewhen) for id_, start in starts.items()}
    tenses = [x for x in tenses if is_own[x.source] or (x.label == "before" and not headed)]
    past, written = {x.source for x in tenses if x.label == "before"}, whole_day(document.date)
    later = {t.id for t in times if written and (period := period_of(t)) and period.start >= written.end}
    return [x for x in links if not (x.source in past and x.target in later and x.label != "before")], tenses


def _with_classes(document: Document, text: Encoding, scores: WordScores | None) -> Document:
    if scores is None:
        return document
    found = (EVENT_CLASSES[scores.classes[text.words_of(event).start].argmax()] for event in document.events)
    events = (
        dataclasses.replace(e, event_class=e.event_class or c)
        for e, c in zip(document.events, found, strict=True)
    )
    return dataclasses.replace(document, events=tuple(events))
