"""EOT's data sets, some of which take the extractor to make."""

import logging
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jtemporal import extract
from jtemporal.api.models import resolve
from jtemporal.data import Document, Event, EventSequence, load_sequences
from jtemporal.data.corpora import mctaco, registry
from jtemporal.data.corpus import LINKED_STORIES, Split
from jtemporal.extract.corpus import cached_events
from jtemporal.extract.events import AUXILIARIES
from jtemporal.extract.sequences import annotated

logger = logging.getLogger(__name__)


class Question(NamedTuple):
    sequence: EventSequence  # the answer's event, then the question's, then any from the context
    answer_is_first: bool


def sequences(
    data: str | os.PathLike[str], split: Split, extractor: extract.Model | None = None
) -> list[EventSequence]:
    """As ``load_sequences``, but also makes the chains of a corpus of linked stories, such as ``caters``."""
    corpus = registry.find(data, LINKED_STORIES)
    if corpus is None:
        return load_sequences(data, split)
    documents = corpus.load(split)
    found = cached_events(resolve(extractor, extract.load), documents)
    return [chain for pair in zip(documents, found, strict=True) for chain in annotated(*pair)]


def as_text(story: EventSequence) -> Document:
    return Document(story.id, " ".join(event.text for event in story.events), (), origin=story.place)


def questions(split: Split, context_events: int = 0) -> list[Question]:
    """MCTaco's before-or-after rows whose question and answer both name an event or a state."""
    rows, extractor = mctaco.read(split), resolve(None, extract.load)

    def events_of(texts: Iterable[str]) -> dict[str, tuple[extract.ExtractedEvent, ...]]:
        distinct = list(dict.fromkeys(texts))
        documents = [Document("", f"{text[:1].upper()}{text[1:].rstrip('.')}.", ()) for text in distinct]
        return {
            text: found.events
            for text, found in zip(distinct, cached_events(extractor, documents), strict=True)
        }

    events = events_of(text for row in rows for text in (row.asked, row.answer))
    contexts = events_of(row.context for row in rows if context_events)
    questions = []
    for row in rows:
        texts = row.answer, row.asked
        if all(events[text] or AUXILIARIES.intersection(text.split()) for text in texts):
            pair = [
                Event(text, events[text][0].predicate.lower() if events[text] else None) for text in texts
            ]
            context = _others(contexts.get(row.context, ()), events[row.asked] + events[row.answer])
            sequence = EventSequence(row.place, (*pair, *context[:context_events]), row.place)
            questions.append(Question(sequence, row.answer_is_first))
    logger.info("%d of %d before-or-after rows name two events", len(questions), len(rows))
    return questions


def _others(events: Sequence[extract.ExtractedEvent], named: Sequence[extract.ExtractedEvent]) -> list[Event]:
    """The events whose predicates are not among ``named``. The first four letters stand for a stem."""
    stems = {event.predicate.lower()[:4] for event in named}
    return [event.to_event() for event in events if event.predicate.lower()[:4] not in stems]
