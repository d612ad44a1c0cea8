"""What each head learns from, and its batch for any step."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jtemporal.data import Document, sentences
from jtemporal.data.corpora.ewt import RoleDocument
from jtemporal.data.documents import Span
from jtemporal.extract import tags
from jtemporal.nn import Encoder
from jtemporal.train.batching import Schedule

_RAREST_LABEL = 5e-4  # of all roles; a rarer one cannot be learnt, and would only slow the decoder
_WORDS_TO_A_PREDICATE = 8
# Buckets for the lengths of sentences. They decide the batches, so a stored run needs these to resume.
_LENGTHS = np.array([12, 20, 28, 40, 64])


class WordBatch(NamedTuple):
    vectors: np.ndarray
    chosen: np.ndarray


class RoleBatch(NamedTuple):
    vectors: np.ndarray
    mask: np.ndarray
    predicates: np.ndarray
    tags: np.ndarray


class _Frame(NamedTuple):
    first_word: int  # its row among all vectors
    predicate: int
    tags: np.ndarray


class WordExamples:
    def __init__(self, vectors: np.ndarray, chosen: np.ndarray, batch_size: int, seed: int) -> None:
        self.vectors, self._chosen, self._size = vectors, chosen, _WORDS_TO_A_PREDICATE * batch_size
        self._schedule = Schedule(np.zeros(len(chosen), int), self._size, seed)

    def __call__(self, step: int) -> WordBatch:
        members = np.resize(self._schedule(step), self._size)
        return WordBatch(self.vectors[members], self._chosen[members])


class RoleExamples:
    """``vectors`` has a row for each word of ``documents``. A long sentence is cut around its predicate."""

    def __init__(
        self,
        vectors: np.ndarray,
        documents: Sequence[RoleDocument],
        labels: Sequence[str],
        batch_size: int,
        seed: int,
    ) -> None:
        self.vectors, self._size = vectors, batch_size
        self._examples, first = [], 0
        for sentence in (sentence for document in documents for sentence in document.sentences):
            count = len(sentence.words)
            for predicate, roles in sentence.frames:
                low = max(min(predicate - _LENGTHS[-1] // 2, count - _LENGTHS[-1]), 0)
                word_tags = tags.encode(roles, labels, count)[low : low + _LENGTHS[-1]]
                self._examples.append(_Frame(first + low, predicate - low, word_tags))
            first += count
        self._buckets = np.searchsorted(_LENGTHS, [len(example.tags) for example in self._examples])
        self._schedule = Schedule(self._buckets, batch_size, seed)

    def __call__(self, step: int) -> RoleBatch:
        members = self._schedule(step)
        shape = self._size, _LENGTHS[self._buckets[members[0]]]
        batch = RoleBatch(
            np.zeros((*shape, self.vectors.shape[1]), self.vectors.dtype),
            np.zeros(shape, bool),
            np.zeros(self._size, np.int32),
            np.zeros(shape, np.int32),
        )
        for row, (first, predicate, word_tags) in enumerate(self._examples[index] for index in members):
            count = len(word_tags)
            batch.vectors[row, :count], batch.mask[row, :count] = self.vectors[first : first + count], True
            batch.predicates[row], batch.tags[row, :count] = predicate, word_tags
        return batch


def role_labels(documents: Sequence[RoleDocument]) -> tuple[str, ...]:
    frames = (frame for document in documents for sentence in document.sentences for frame in sentence.frames)
    counts = Counter(role.label for frame in frames for role in frame.roles)
    return tuple(sorted(label for label, count in counts.items() if count >= _RAREST_LABEL * counts.total()))


def role_vectors(encoder: Encoder, documents: Sequence[RoleDocument]) -> np.ndarray:
    words = [[word for sentence in d.sentences for word in sentence.words] for d in documents]
    return _word_vectors(encoder, [document.text for document in documents], words)


def root_flags(documents: Sequence[RoleDocument]) -> np.ndarray:
    return np.concatenate([np.arange(len(s.words)) == s.root for d in documents for s in d.sentences])


def trigger_words(encoder: Encoder, documents: Sequence[Document]) -> WordBatch:
    """Every word, and whether it is a trigger. Of an event with several words, the last is."""
    words, flags = [sentences.words(document.text) for document in documents], []
    for document, spans in zip(documents, words, strict=True):
        last = np.searchsorted([start for start, _ in spans], [event.end for event in document.events]) - 1
        flags.append(np.isin(np.arange(len(spans)), last))
    vectors = _word_vectors(encoder, [document.text for document in documents], words)
    return WordBatch(vectors, np.concatenate(flags))


def _word_vectors(encoder: Encoder, texts: Sequence[str], words: Sequence[list[Span]]) -> np.ndarray:
    """In half precision, so that a corpus fits in memory."""
    passages = [encoder.cut(Document("", text, ()), spans) for text, spans in zip(texts, words, strict=True)]
    return np.concatenate(encoder.corpus_features(passages, np.float16))
