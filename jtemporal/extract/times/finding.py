"""From a text's events to their dates, classes and clauses."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.chronology.clauses import with_clauses
from jtemporal.data import Dates, Document
from jtemporal.extract.extraction import with_arguments
from jtemporal.extract.model import Model
from jtemporal.extract.times import conflicts, linking
from jtemporal.extract.times.model import TimeModel
from jtemporal.extract.times.network import EVENT_CLASSES, FUTURE, PAST, PRESENT
from jtemporal.extract.times.scoring import WordScores, word_scores
from jtemporal.extract.times.spans import time_spans
from jtemporal.nn import Encoding
from jtemporal.nn.encoding import split_into_words
from jtemporal.times import anchoring

_LEAST_SURE = 0.1  # an event that is less likely to be a time's says nothing of whether that time is past


class Dated(NamedTuple):
    encoding: Encoding  # its events have their classes, clauses and statuses
    dates: Dates


def find_dates(model: Model | None, heads: TimeModel | None, text: Document | Encoding) -> Dated:
    """Finds the times of a text whose events are marked, and links the events to them.

    Times that the text marks already are kept, with their values; its links are not looked at. Without
    ``heads``, or if they were trained on another encoder than ``model``'s, only plainly written dates are
    found. Without ``model`` too, each dates the event that is nearest to it.
    """
    if model:
        (encoding,) = model.encoder.encode([text])
    else:
        encoding = text if isinstance(text, Encoding) else split_into_words(text)
    document, scores = encoding.document, None
    if model and heads and heads.base_fingerprint == model.encoder.fingerprint and encoding.words:
        scores = word_scores(heads, model.encoder, encoding)
    found = with_arguments(model, [encoding])[0].events if model else None

    spans = [(t.start, t.end) for t in document.times] or time_spans(
        encoding, scores.tags if scores else None
    )
    options = linking.candidates(encoding, spans, scores, found)
    futures = [_future(encoding, start, its, scores) for (start, _), its in zip(spans, options, strict=True)]
    times = anchoring.resolve(document.text, spans, document.date, document.sentences or (0,), futures)
    taken = {event.id for event in document.events}
    times = [dataclasses.replace(time, id=f"time-{time.id}") if time.id in taken else time for time in times]
    if document.times:
        times = [
            own if own.value else dataclasses.replace(own, value=time.value)
            for own, time in zip(document.times, times, strict=True)
        ]
    links = linking.time_links(encoding, times, options, scores)

    tenses = linking.date_links(encoding, scores) if scores else []
    dates = Dates(
        tuple(times), tuple(links), tuple(tenses), tuple(conflicts.conflicts(document, times, links))
    )
    document = with_clauses(document, [[(a.start, a.end) for a in e.arguments] for e in found or ()])
    return Dated(dataclasses.replace(encoding, document=_with_classes(document, encoding, scores)), dates)


def _future(
    text: Encoding, start: int, options: Sequence[linking.Candidate], scores: WordScores | None
) -> float:
    """The probability that a time lies after the document's date, going by its likeliest event."""
    words = text.document.text[max(start - 120, 0) : start].rpartition(". ")[2].lower().split()
    if words[-1:] == ["since"]:
        return 0.0
    has_will = not {"will", "shall", "due", "scheduled"}.isdisjoint(words)
    if scores is None or not options or options[0].probability < _LEAST_SURE:
        return 0.9 if has_will else 0.3
    tenses = scores.tenses[text.words_of(text.document.events[options[0].event]).start]
    # "Stays shut until Monday" and "will shut when work begins on Monday" are in the present, and look ahead.
    looks_ahead = has_will or words[-1:] in (["until"], ["by"], ["for"])
    future = tenses[FUTURE] + tenses[PRESENT] * looks_ahead
    return float(future / (future + tenses[PAST] * (0.1 if has_will else 1) + 1e-6))


def _with_classes(document: Document, text: Encoding, scores: WordScores | None) -> Document:
    if scores is None:
        return document
    found = (EVENT_CLASSES[scores.classes[text.words_of(event).start].argmax()] for event in document.events)
    events = (
        dataclasses.replace(e, event_class=e.event_class or c)
        for e, c in zip(document.events, found, strict=True)
    )
    return dataclasses.replace(document, events=tuple(events))
