"""EOT's data sets, some of which take the extractor to make."""

import logging
import os
from collections.abc import Sequence

from jtemporal import extract
from jtemporal.api.models import resolve
from jtemporal.data import Document, Event, EventSequence, caters, load_sequences, mctaco
from jtemporal.data.locations import corpus_root
from jtemporal.data.sources import Split
from jtemporal.errors import require
from jtemporal.extract.corpus import cached_events
from jtemporal.extract.sequences import annotated

logger = logging.getLogger(__name__)

Question = tuple[
    EventSequence, bool
]  # the answer's event, the question's, and context; whether that is their order
_CONTEXT_EVENTS = 3


def sequences(data: str | os.PathLike[str], split: Split) -> list[EventSequence]:
    """As ``load_sequences``, and also the chains of ``caters``, all of which is a test set."""
    if data != "caters":
        return load_sequences(data, split)
    require(split == "test", f"caters is a test set, and has no {split} split")
    documents = caters.read(corpus_root())
    found = cached_events(resolve(None, extract.load), documents)
    return [chain for pair in zip(documents, found, strict=True) for chain in annotated(*pair)]


def as_text(story: EventSequence) -> Document:
    return Document(story.id, " ".join(event.text for event in story.events), (), origin=story.place)


def questions(split: Split, context_events: int = _CONTEXT_EVENTS) -> list[Question]:
    """MCTaco's before-or-after rows in whose question and answer the extractor finds an event."""
    rows = mctaco.read(corpus_root(), split)
    texts = list(dict.fromkeys(text for row in rows for text in (row.context, row.asked, row.answer)))
    found = cached_events(resolve(None, extract.load), [Document("", text, ()) for text in texts])
    events = {text: extraction.events for text, extraction in zip(texts, found, strict=True)}
    kept = [row for row in rows if events[row.asked] and events[row.answer]]
    logger.info(
        "%d of %d before-or-after rows have an event in both question and answer", len(kept), len(rows)
    )
    questions = []
    for row in kept:
        pair = [Event(text, events[text][0].predicate) for text in (row.answer, row.asked)]
        context = _others(events[row.context], (*events[row.asked], *events[row.answer]))[:context_events]
        questions.append((EventSequence(row.place, (*pair, *context), row.place), row.answer_is_first))
    return questions


def _others(events: Sequence[extract.ExtractedEvent], named: Sequence[extract.ExtractedEvent]) -> list[Event]:
    stems = {event.predicate.lower()[:4] for event in named}
    return [event.to_event() for event in events if event.predicate.lower()[:4] not in stems]
