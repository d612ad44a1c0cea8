"""The batches that tune the encoder: two rows of tokens, with the links between their events.

A whole document would cost too much for one step. Two rows are enough to hold any link, however far. Short
texts share a row, in which each sees only itself.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jtemporal.algebra import LABELS
from jtemporal.data.documents import DOCUMENT_DATE, Document
from jtemporal.data.sentences import sentence_numbers
from jtemporal.errors import require
from jtemporal.nn import Encoder
from jtemporal.nn.passages import Passages
from jtemporal.progress import progress_bar

_MOST_EVENTS, _MOST_LINKS = 128, 768  # in a step; any more are left to other steps
_OPEN_ROWS = 16  # that a short text tries before it gets a new one
_FIELDS = ("source", "target", "label", "starts_only", "corpus", "distance")
_LINK = np.dtype([(name, np.int32) for name in _FIELDS])


class RowPair(NamedTuple):
    """A link from an event to itself stands for its link to the document's date."""

    shared: np.ndarray  # [2, length, width]: the states of the encoder's shared layers
    passages: np.ndarray  # [2, length]: the number of each token's passage, from 1; 0 for padding
    pooling: np.ndarray  # [events, 2 × length]: each event's weights on the tokens
    sources: np.ndarray  # [links], as are the rest
    targets: np.ndarray
    labels: np.ndarray
    starts_only: np.ndarray
    corpora: np.ndarray  # −1 marks padding
    distances: np.ndarray  # ±1 within a sentence, ±2 to the next, and so on


class _Text(NamedTuple):
    passages: Passages
    links: np.ndarray  # of _LINK
    repeats: Counter[int]  # how often each corpus has it

    @property
    def link_rows(self) -> np.ndarray:
        """``[2, links]``: the rows of their two events."""
        return np.asarray(self.passages.spans)[[self.links["source"], self.links["target"]], 0]


class _Passage(NamedTuple):
    text: int
    row: int  # of that text's passages


class RowPairs:
    """A passage is drawn as often as corpora have links in it. A batch depends on its step alone."""

    def __init__(self, corpora: Sequence[Sequence[Document]], encoder: Encoder, seed: int) -> None:
        self._encoder, self._seed, self._texts = encoder, seed, _texts(corpora, encoder)
        self._passages = [
            _Passage(number, row)
            for number, text in enumerate(self._texts)
            for row in range(len(text.passages.tokens))
            for corpus in np.unique(text.links["corpus"][(text.link_rows == row).any(0)]).tolist()
            for _ in range(text.repeats[corpus])
        ]
        require(self._passages, "no document has a link between two events")
        self._length = self._texts[0].passages.tokens.shape[1]
        self._steps: list[list[list[_Passage]]] = []
        with progress_bar() as bar:
            self.event_vectors = np.concatenate(
                [
                    encoder.shared_vectors(text.passages, encoder.cached_rows)
                    for text in bar.track(self._texts, description="encoding")
                ]
            )

    def __call__(self, step: int) -> RowPair:
        while step >= len(self._steps):
            self._steps += self._epoch(np.random.default_rng([self._seed, 0, len(self._steps)]))
        return self._batch(self._steps[step], np.random.default_rng([self._seed, 1, step]))

    def _epoch(self, rng: np.random.Generator) -> list[list[list[_Passage]]]:
        """The two rows of each step."""
        steps, rows, room = [], list[list[_Passage]](), list[int]()
        for passage in (self._passages[index] for index in rng.permutation(len(self._passages))):
            if partner := self._partner(passage, rng):
                steps.append([[passage], [partner]])
                continue
            size = int(self._texts[passage.text].passages.mask[passage.row].sum())
            fitting = (n for n in range(len(rows))[-_OPEN_ROWS:] if room[n] >= size)
            if (place := next(fitting, len(rows))) == len(rows):
                rows.append([])
                room.append(self._length)
            rows[place].append(passage)
            room[place] -= size
        steps += [rows[start : start + 2] for start in range(0, len(rows), 2)]
        return [steps[index] for index in rng.permutation(len(steps))]

    def _partner(self, first: _Passage, rng: np.random.Generator) -> _Passage | None:
        """A passage that has links with ``first``."""
        ends = self._texts[first.text].link_rows
        others = ends[::-1][(ends == first.row) & (ends[0] != ends[1])]
        if not len(others):
            return None
        weights = np.sqrt(np.bincount(others))
        return _Passage(first.text, int(rng.choice(len(weights), p=weights / weights.sum())))

    def _batch(self, rows: Sequence[Sequence[_Passage]], rng: np.random.Generator) -> RowPair:
        shared = np.zeros((2, self._length, self._encoder.width), np.float32)
        numbers, spans = np.zeros((2, self._length), np.int32), []
        for side, row in enumerate(rows):
            for number, passage in enumerate(row, 1):
                tokens, mask, places = map(np.asarray, self._texts[passage.text].passages)
                states = self._encoder.shared_states(
                    self._encoder.cached_rows, tokens[[passage.row]], mask[[passage.row]]
                )
                start, size = np.count_nonzero(numbers[side]), mask[passage.row].sum()
                shared[side, start : start + size], numbers[side, start : start + size] = (
                    states[0, :size],
                    number,
                )
                for event in np.flatnonzero(places[:, 0] == passage.row):
                    spans.append((passage.text, event, *(side * self._length + start + places[event, 1:])))
        pooling = np.zeros((_MOST_EVENTS, 2 * self._length), np.float32)
        slots = {
            text: np.full(len(self._texts[text].passages.spans), -1) for text, _ in itertools.chain(*rows)
        }
        for slot, (text, event, first, after) in enumerate(
            rng.permutation(np.array(spans))[:_MOST_EVENTS].tolist()
        ):
            pooling[slot, first:after], slots[text][event] = 1 / (after - first), slot
        links = np.concatenate([_renumbered(self._texts[text].links, its) for text, its in slots.items()])
        return RowPair(shared, numbers, pooling, *_sampled(links, rng))


def _sampled(links: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The padded columns. A corpus that links every pair must not crowd out one that links few."""
    rarity = 1 / np.bincount(links["corpus"])[links["corpus"]]
    links = links[np.argsort(rng.exponential(size=len(links)) / rarity)[:_MOST_LINKS]]
    padded = np.zeros(_MOST_LINKS, _LINK)
    padded["corpus"] = -1
    padded[: len(links)] = links
    return [padded[name].copy() for name in _FIELDS]


def _renumbered(links: np.ndarray, places: np.ndarray) -> np.ndarray:
    links = links.copy()
    links["source"], links["target"] = places[links["source"]], places[links["target"]]
    return links[(links["source"] >= 0) & (links["target"] >= 0)]


def _texts(corpora: Sequence[Sequence[Document]], encoder: Encoder) -> list[_Text]:
    """A text that is in several corpora is read once, with the links of them all."""
    versions: dict[object, list[tuple[int, Document]]] = defaultdict(list)
    for corpus, documents in enumerate(corpora):
        for document in (document for document in documents if document.links):
            versions[document.text, document.events].append((corpus, document))
    texts = []
    for found in versions.values():
        _, first = found[0]
        index, sentences = {event.id: n for n, event in enumerate(first.events)}, sentence_numbers(first)
        links = [
            (
                i,
                j,
                LABELS.index(link.label),
                link.starts_only,
                corpus,
                sentences[j] - sentences[i] + (j > i) - (j < i),
            )
            for corpus, document in {(corpus, id(d)): (corpus, d) for corpus, d in found}.values()
            for link in (*document.links, *(x for x in document.time_links if x.target == DOCUMENT_DATE))
            for i, j in [(index[link.source], index.get(link.target, index[link.source]))]
        ]
        texts.append(
            _Text(encoder.cut(first), np.array(links, _LINK), Counter(corpus for corpus, _ in found))
        )
    return texts
