"""The batches that tune the encoder: two rows of tokens, with the links between their events.

A whole document would cost too much for one step. Two rows are enough to hold any link, however far.
"""

from collections import defaultdict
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

_MOST_EVENTS, _MOST_LINKS = 96, 768  # in a step; any more are left to other steps
_LINK = np.dtype([(name, np.int32) for name in ("source", "target", "label", "corpus", "distance")])


class RowPair(NamedTuple):
    """A link from an event to itself stands for its link to the document's date."""

    shared: np.ndarray  # [2, length, width]: the states of the encoder's shared layers
    mask: np.ndarray
    pooling: np.ndarray  # [events, 2 × length]: each event's weights on the tokens
    sources: np.ndarray  # [links], as are the rest
    targets: np.ndarray
    labels: np.ndarray
    corpora: np.ndarray  # −1 marks padding
    distances: np.ndarray  # ±1 within a sentence, ±2 to the next, and so on


class _Text(NamedTuple):
    passages: Passages
    links: np.ndarray  # of _LINK

    @property
    def link_rows(self) -> np.ndarray:
        """``[2, links]``: the rows of their two events."""
        return np.asarray(self.passages.spans)[[self.links["source"], self.links["target"]], 0]


class _Row(NamedTuple):
    text: int
    row: int


class RowPairs:
    """A row is drawn as often as there are corpora with links in it. A batch depends on its step alone."""

    def __init__(self, corpora: Sequence[Sequence[Document]], encoder: Encoder, seed: int) -> None:
        self._encoder, self._seed, self._texts = encoder, seed, _texts(corpora, encoder)
        self._rows = [
            _Row(number, row)
            for number, text in enumerate(self._texts)
            for row in range(len(text.passages.tokens))
            for _ in np.unique(text.links["corpus"][(text.link_rows == row).any(0)])
        ]
        require(self._rows, "no document has a link between two events")
        with progress_bar() as bar:
            self.event_vectors = np.concatenate(
                [
                    encoder.shared_vectors(text.passages, encoder.cached_rows)
                    for text in bar.track(self._texts, description="encoding")
                ]
            )

    def __call__(self, step: int) -> RowPair:
        epoch, index = divmod(step, len(self._rows))
        first = self._rows[np.random.default_rng([self._seed, epoch]).permutation(len(self._rows))[index]]
        rng = np.random.default_rng([self._seed, epoch, index])
        return self._batch((first, self._partner(first, rng)), rng)

    def _partner(self, first: _Row, rng: np.random.Generator) -> _Row:
        """A row that has links with ``first``, or failing that, any row."""
        ends = self._texts[first.text].link_rows
        others = ends[::-1][(ends == first.row) & (ends[0] != ends[1])]
        if not len(others):
            return self._rows[rng.integers(len(self._rows))]
        weights = np.sqrt(np.bincount(others))
        return _Row(first.text, int(rng.choice(len(weights), p=weights / weights.sum())))

    def _batch(self, rows: Sequence[_Row], rng: np.random.Generator) -> RowPair:
        tokens = np.stack([self._texts[text].passages.tokens[row] for text, row in rows])
        mask = np.stack([self._texts[text].passages.mask[row] for text, row in rows])
        pooling, count = np.zeros((_MOST_EVENTS, *mask.shape), np.float32), 0
        places = {text: np.full(len(self._texts[text].passages.spans), -1) for text, _ in rows}
        for side, (text, row) in enumerate(dict.fromkeys(rows)):
            spans = np.asarray(self._texts[text].passages.spans)
            for event in rng.permutation(np.flatnonzero(spans[:, 0] == row))[: _MOST_EVENTS // 2]:
                _, first, after = spans[event]
                pooling[count, side, first:after], places[text][event] = 1 / (after - first), count
                count += 1
        links = np.concatenate(
            [_renumbered(self._texts[text].links, place) for text, place in places.items()]
        )
        # A corpus that links every pair must not crowd out one that links few.
        rarity = 1 / np.bincount(links["corpus"])[links["corpus"]]
        links = links[np.argsort(rng.exponential(size=len(links)) / rarity)[:_MOST_LINKS]]
        padded = np.zeros(_MOST_LINKS, _LINK)
        padded["corpus"] = -1
        padded[: len(links)] = links
        shared = self._encoder.shared_states(self._encoder.cached_rows, tokens, mask)
        columns = (padded[name].copy() for name in _LINK.names or ())
        return RowPair(shared, mask, pooling.reshape(_MOST_EVENTS, -1), *columns)


def _renumbered(links: np.ndarray, places: np.ndarray) -> np.ndarray:
    links = links.copy()
    links["source"], links["target"] = places[links["source"]], places[links["target"]]
    return links[(links["source"] >= 0) & (links["target"] >= 0)]


def _texts(corpora: Sequence[Sequence[Document]], encoder: Encoder) -> list[_Text]:
    """A text that is in several corpora is read once, with the links of them all."""
    versions = defaultdict(list)
    for corpus, documents in enumerate(corpora):
        for document in (document for document in documents if document.links):
            versions[document.text, document.events].append((corpus, document))
    texts = []
    for found in versions.values():
        _, first = found[0]
        index, sentences = {event.id: n for n, event in enumerate(first.events)}, sentence_numbers(first)
        links = [
            (i, j, LABELS.index(link.label), corpus, sentences[j] - sentences[i] + np.sign(j - i))
            for corpus, document in found
            for link in (*document.links, *(x for x in document.time_links if x.target == DOCUMENT_DATE))
            for i, j in [(index[link.source], index.get(link.target, index[link.source]))]
        ]
        texts.append(_Text(encoder.cut(first), np.array(links, _LINK)))
    return texts
