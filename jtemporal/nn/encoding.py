"""A text that has been encoded, as a value that both the extractor and UCGraph accept."""

import bisect
import dataclasses
import itertools
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from jtemporal.data import Document, Mention, Time, sentences
from jtemporal.data.documents import Span

Layers = Literal["lower", "middle", "last", "shared"]


class Source(NamedTuple):
    """All that decides which vectors an encoder gives."""

    weights: str  # a fingerprint
    adapters: str  # likewise, or empty if there are none
    architecture: str
    context: str
    layers: tuple[Layers, ...]

    @property
    def of_shared_layers(self) -> "Source":
        """Adapters change nothing below them."""
        return self._replace(adapters="", context="", layers=("shared",))


@dataclass(frozen=True, eq=False)
class Encoding:
    """A document, with a vector for each of its words. ``Encoder.encode`` makes one.

    Attributes:
        words: the start and end of each in the text.
        sentence_bounds: the index of each sentence's first word, and then the number of words.
        vectors: ``[words, width]``.
        source: what made them.
        shared: the states of the layers that have no adapters, for a model that goes on from there.
    """

    document: Document
    words: list[Span] = dataclasses.field(repr=False)
    sentence_bounds: list[int] = dataclasses.field(repr=False)
    vectors: np.ndarray = dataclasses.field(repr=False)
    source: Source | None = None
    shared: dict[bytes, np.ndarray] = dataclasses.field(default_factory=dict, repr=False)

    def words_of(self, event: Mention | Time) -> range:
        """The indices of the words that ``event`` overlaps, or of the nearest one."""
        first = min(bisect.bisect_right(self.words, event.start, key=_end), len(self.words) - 1)
        return range(first, max(bisect.bisect_left(self.words, event.end, key=_start), first + 1))

    def vectors_from(self, source: Source) -> np.ndarray | None:
        """The vectors that ``source`` would give for the words, or None if they are not among these."""
        if self.source is None or self.source._replace(layers=source.layers) != source:
            return None
        if self.source.layers[: len(source.layers)] != source.layers:
            return None
        return self.vectors[:, : self.vectors.shape[1] // len(self.source.layers) * len(source.layers)]

    def shared_from(self, source: Source) -> dict[bytes, np.ndarray]:
        """The rows of ``shared``, if they are from the same pretrained model."""
        return self.shared if self.source and self.source.of_shared_layers == source.of_shared_layers else {}

    def event_vectors_from(self, source: Source) -> np.ndarray | None:
        """Likewise for the document's events. None too if some event is not exactly one word."""
        vectors, index = self.vectors_from(source), {word: place for place, word in enumerate(self.words)}
        spans = [(event.start, event.end) for event in self.document.events]
        if vectors is None or not all(span in index for span in spans):
            return None
        return vectors[[index[span] for span in spans]]


def split_into_words(document: Document) -> Encoding:
    """An encoding that has its words and sentences, but no vectors yet."""
    sentences.require_short_enough(document)
    split = sentences.split(document.text)
    document = dataclasses.replace(document, sentences=(0, *(_start(words[0]) for words in split[1:])))
    words, bounds = list(itertools.chain(*split)), [0, *itertools.accumulate(map(len, split))]
    return Encoding(document, words, bounds, np.empty((len(words), 0)))


def _start(span: Span) -> int:
    start, _ = span
    return start


def _end(span: Span) -> int:
    _, end = span
    return end
