"""What the time heads learn from: sentences, with whatever each corpus marks in them."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jtemporal.data import Document
from jtemporal.data.documents import DOCUMENT_DATE
from jtemporal.errors import require
from jtemporal.extract.times import cues
from jtemporal.extract.times.network import BEGIN, EVENT_CLASSES, FUTURE, INSIDE, OUTSIDE, PAST, PRESENT
from jtemporal.nn import Encoder, Encoding
from jtemporal.nn.encoding import split_into_words
from jtemporal.progress import progress_bar
from jtemporal.times.reading import read
from jtemporal.train.batching import Schedule

UNMARKED = -1
_LENGTHS = np.array([20, 32, 44, 64])  # buckets; a longer sentence is cut into pieces
_LONGEST_TIME = (
    6  # words; past that, a corpus has marked a whole clause, such as "the day that war broke out"
)
_TENSES = {"before": PAST, "after": FUTURE, "includes": PRESENT}


class Sentence(NamedTuple):
    """In a batch, each array has a leading axis of sentences. A target is −1 where nothing is known."""

    vectors: np.ndarray  # [words, width]
    mask: np.ndarray
    tags: np.ndarray
    classes: np.ndarray
    tenses: np.ndarray
    links: np.ndarray  # [words, words]
    corpus: np.ndarray  # [words]


class SentenceBatches:
    def __init__(
        self,
        encoder: Encoder,
        spans: Sequence[Document],
        links: Sequence[Sequence[Document]],
        batch_size: int,
        seed: int,
    ) -> None:
        jobs = [(document, None) for document in spans]
        jobs += [(document, corpus) for corpus, documents in enumerate(links) for document in documents]  # type: ignore[misc]
        with progress_bar() as bar:
            self.sentences = [
                sentence
                for document, corpus in bar.track(jobs, description="encoding")
                for sentence in _sentences(encoder, split_into_words(document), corpus)
            ]
        require(self.sentences, "no document marks a time")
        self._buckets = np.searchsorted(_LENGTHS, [len(sentence.mask) for sentence in self.sentences])
        self._schedule, self._size = Schedule(self._buckets, batch_size, seed), batch_size

    def __call__(self, step: int) -> Sentence:
        members = np.resize(self._schedule(step), self._size)
        length = _LENGTHS[self._buckets[members[0]]]

        def stacked(name: str) -> np.ndarray:
            parts = [getattr(self.sentences[index], name) for index in members]
            shape = {"vectors": (length, parts[0].shape[-1]), "links": (length, length)}.get(name, (length,))
            batch = np.full(
                (len(parts), *shape), 0 if name in ("vectors", "mask") else UNMARKED, parts[0].dtype
            )
            for row, part in enumerate(parts):
                batch[row][tuple(slice(size) for size in part.shape)] = part
            return batch

        return Sentence(*map(stacked, Sentence._fields))


def _sentences(encoder: Encoder, text: Encoding, corpus: int | None) -> Iterator[Sentence]:
    """With no ``corpus``, the document teaches the spans of times; with one, all that concerns events."""
    document = text.document
    vectors = encoder.shared_vectors(encoder.cut(document, text.words), encoder.cached_rows).astype(
        np.float16
    )
    tags, classes, tenses = np.full((3, len(text.words)), UNMARKED, np.int8)
    pairs = []
    if corpus is None:
        tags = _tags(text)
    else:
        classes, tenses, pairs = _classes(text), _tenses(text), sorted(_pairs(text))
    for start, end in itertools.pairwise(text.sentence_bounds):
        for first in range(start, end, _LENGTHS[-1]):
            words = slice(first, after := min(first + _LENGTHS[-1], end))
            links = np.full((after - first, after - first), UNMARKED, np.int8)
            for event, time, is_linked in pairs[
                bisect.bisect(pairs, (first,)) : bisect.bisect(pairs, (after,))
            ]:
                if first <= time < after:
                    links[event - first, time - first] = is_linked
            targets = tags[words], classes[words], tenses[words], links
            if any((target != UNMARKED).any() for target in targets):
                mask = np.ones(after - first, bool)
                yield Sentence(vectors[words], mask, *targets, np.full(len(mask), corpus or 0, np.int8))


def _tags(text: Encoding) -> np.ndarray:
    tags = np.full(len(text.words), OUTSIDE, np.int8)
    for words in map(text.words_of, text.document.times):
        tags[words], tags[words.start] = INSIDE, BEGIN
        if len(words) > _LONGEST_TIME:
            tags[words] = UNMARKED
    return tags


def _classes(text: Encoding) -> np.ndarray:
    classes = np.full(len(text.words), UNMARKED, np.int8)
    for event in text.document.events:
        if event.event_class in EVENT_CLASSES:
            classes[text.words_of(event).start] = EVENT_CLASSES.index(event.event_class)
    return classes


def _tenses(text: Encoding) -> np.ndarray:
    """An event within the document's day may be past or still to come, and teaches nothing."""
    tenses, events = np.full(len(text.words), UNMARKED, np.int8), {e.id: e for e in text.document.events}
    for link in text.document.time_links:
        if link.target == DOCUMENT_DATE and link.label in _TENSES:
            tenses[text.words_of(events[link.source]).start] = _TENSES[link.label]
    return tenses


def _pairs(text: Encoding) -> Iterator[tuple[int, int, bool]]:
    """An event's word, a word of a calendar time near it, and whether that time dates it."""
    document = text.document
    labels = {(link.source, link.target): link.label for link in document.time_links}
    starts = [text.words_of(event).start for event in document.events]
    for time, cue in zip(document.times, cues.cues(document.text, document.times), strict=True):
        reading, words = read(time.text), text.words_of(time)
        if reading is None or reading.value:
            continue
        near = (bisect.bisect(starts, words.start + side * _LENGTHS[-1]) for side in (-1, 1))
        for index in range(*near):
            label = labels.get((document.events[index].id, time.id), "vague")
            is_linked = label in ("is_included", "simultaneous") or (cue != cues.WITHIN and label != "vague")
            yield from ((starts[index], word, is_linked) for word in words)
