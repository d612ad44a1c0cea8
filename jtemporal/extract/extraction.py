"""From text to events."""

import bisect
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jtemporal.data import Document, Mention
from jtemporal.data.corpora.ewt import Role
from jtemporal.extract import labelling
from jtemporal.extract.chains import chains
from jtemporal.extract.events import Argument, ExtractedEvent, Extraction, phrase
from jtemporal.extract.model import Model
from jtemporal.nn import Encoding


def with_triggers(model: Model, documents: Sequence[Document | Encoding]) -> list[Encoding]:
    """Each text's encoding, whose document has the events that the model finds in place of any that it had.

    ``ucgraph.predict`` takes such an encoding, so that the text need not be encoded again.
    """
    encodings, marked = model.encoder.encode(documents), []
    for encoding, scores in zip(encodings, _scores(model, "trigger", encodings), strict=True):
        text = encoding.document.text
        spans = [encoding.words[place] for place in np.flatnonzero(scores > 0)]
        spans = [(start, end) for start, end in spans if text[start].isalnum()]
        events = tuple(
            Mention(f"e{n}", text[start:end], start, end) for n, (start, end) in enumerate(spans, 1)
        )
        document = dataclasses.replace(encoding.document, events=events, links=(), time_links=())
        marked.append(dataclasses.replace(encoding, document=document))
    return marked


def _scores(model: Model, head: str, encodings: Sequence[Encoding]) -> list[np.ndarray]:
    if not encodings:
        return []
    scores = labelling.word_scores(model, head, np.concatenate([encoding.vectors for encoding in encodings]))
    return np.split(scores, np.cumsum([len(encoding.words) for encoding in encodings])[:-1])


class _Predicate(NamedTuple):
    """An event, and where it stands."""

    encoding: Encoding
    mention: Mention
    sentence: int
    sentence_words: slice  # among the document's words
    own_words: range  # among the sentence's


def _locate(encoding: Encoding, event: Mention) -> _Predicate:
    own = encoding.words_of(event)
    sentence = bisect.bisect_right(encoding.sentence_bounds, own.start) - 1
    first, after = encoding.sentence_bounds[sentence : sentence + 2]
    in_sentence = range(own.start - first, min(own.stop, after) - first)
    return _Predicate(encoding, event, sentence, slice(first, after), in_sentence)


def with_arguments(model: Model, encodings: Sequence[Encoding]) -> list[Extraction]:
    predicates = [_locate(encoding, event) for encoding in encodings for event in encoding.document.events]
    questions = [(p.encoding.vectors[p.sentence_words], p.own_words.start) for p in predicates]
    found = map(_event, predicates, labelling.roles(model, questions))
    extractions = []
    for document in (encoding.document for encoding in encodings):
        events = tuple(next(found) for _ in document.events)
        extractions.append(Extraction(document.id, document.text, events, chains(events)))
    return extractions


def _event(predicate: _Predicate, roles: Sequence[Role]) -> ExtractedEvent:
    text, mention = predicate.encoding.document.text, predicate.mention
    words, arguments = predicate.encoding.words[predicate.sentence_words], []
    for role in roles:
        (start, _), (_, end) = words[role.first], words[role.after - 1]
        arguments.append(Argument(role.label, text[start:end], start, end))
    whole = phrase(text, words, predicate.own_words, roles)
    return ExtractedEvent(
        mention.id, whole, mention.text, mention.start, mention.end, predicate.sentence, tuple(arguments)
    )


def find_events(model: Model, documents: Sequence[Document | Encoding]) -> list[Extraction]:
    """Each document's events with their arguments. If it marks triggers already, those are its events."""
    encodings = model.encoder.encode(documents)
    found = iter(with_triggers(model, [encoding for encoding in encodings if not encoding.document.events]))
    return with_arguments(
        model, [encoding if encoding.document.events else next(found) for encoding in encodings]
    )


def find_predicates(model: Model, lines: Sequence[str]) -> list[str | None]:
    """The main predicate of each one-line event, such as *buy* in "buy a ticket". ``None`` if wordless."""
    encodings = model.encoder.encode([Document(str(n), line, ()) for n, line in enumerate(lines, 1)])
    found = []
    for line, encoding, scores in zip(lines, encodings, _scores(model, "root", encodings), strict=True):
        ranked = (line[slice(*encoding.words[place])] for place in np.argsort(-scores))
        found.append(next((word for word in ranked if word[0].isalnum()), None))
    return found
