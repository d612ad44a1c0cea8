"""Which mentions are compared, and the features of each pair."""

import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from jtemporal.coreference.clustering import Scored, clusters
from jtemporal.coreference.descriptions import BAGS, VECTORS, Description
from jtemporal.coreference.vetoes import may_join

NEIGHBOURS = 16  # blocks that each is compared with, so that the work grows linearly
_BLOCK = 128  # mentions of one text
_SWAPPED = ("agent", "patient"), ("patient", "agent")


class Collection:
    """The mentions of several texts, numbered through. Their vectors must have been projected."""

    def __init__(self, texts: Sequence[Description]) -> None:
        self.vectors = np.concatenate([text.vectors for text in texts]).swapaxes(0, 1)
        self.traits = np.concatenate([text.traits for text in texts])
        self.sentences = np.concatenate([text.sentences for text in texts])
        self.facts = np.concatenate([text.facts for text in texts])
        self.text_of = np.repeat(np.arange(len(texts)), [len(text.sentences) for text in texts])
        *self._bags, topics = _with_fewer_columns(
            [sparse.vstack(parts, "csr") for parts in zip(*([*x.bags, x.topic] for x in texts), strict=True)]
        )
        self.similarity = np.stack([(part @ part.T).toarray() for part in (topics[::2], topics[1::2])])
        self._about = topics[::2]
        ends = np.cumsum([len(text.sentences) for text in texts]).tolist()
        self.blocks = [
            range(start, min(start + _BLOCK, end))
            for first, end in zip([0, *ends], ends, strict=False)
            for start in range(first, end, _BLOCK)
        ]

    def __len__(self) -> int:
        return len(self.text_of)

    def chains(self, scored: Iterable[Scored], least: float) -> list[dict[int, float]]:
        return clusters(len(self), scored, least, functools.partial(may_join, self.facts, self.text_of))

    def compared(self) -> Iterator[tuple[range, list[range]]]:
        """Each block, with itself and those later ones that are about the same things or are near it."""
        texts, numbers = self.text_of[[block.start for block in self.blocks]], np.arange(len(self.blocks))
        later: list[set[int]] = [{number} for number in numbers.tolist()]
        for number, text in enumerate(texts):
            distance = 1e-6 * abs(numbers - number) - self.similarity[0, text, texts]
            for other in np.argsort(distance, kind="stable")[: NEIGHBOURS + 1].tolist():
                later[min(number, other)].add(max(number, other))
        for block, others in zip(self.blocks, later, strict=True):
            yield block, [self.blocks[other] for other in sorted(others)]

    def features(self, block: range, others: Sequence[range]) -> np.ndarray:
        """``[block, others, features]``. They are the same for a pair either way round."""
        rows, columns = np.array(block), np.concatenate(others)
        # For ``vecdot``, which wakes none of BLAS's threads.
        vectors = dict(zip(VECTORS, ((x[rows, None], x[columns]) for x in self.vectors), strict=True))
        bags = dict(zip(BAGS, ((x[rows], x[columns].T) for x in self._bags), strict=True))
        own, theirs = self.text_of[rows, None], self.text_of[columns]
        heads, their_heads = bags["head"]
        # How much each one's text makes of the other's word.
        told = (heads @ self._about[theirs].T).toarray(), (self._about[own[:, 0]] @ their_heads).toarray()
        found = [
            *(np.vecdot(left, right) for left, right in vectors.values()),
            *((left @ right).toarray() for left, right in bags.values()),
            np.maximum(*(np.vecdot(vectors[a][0], vectors[b][1]) for a, b in _SWAPPED)),
            sum(
                (bags[a][0] @ bags[b][1]).toarray()
                for a, b in (("arguments", "sentence"), ("sentence", "arguments"))
            ),
            np.minimum(*told),
            np.maximum(*told),
            *(np.where(own == theirs, 0, similarity[own, theirs]) for similarity in self.similarity),
            own == theirs,
            (own == theirs) & (self.sentences[rows, None] == self.sentences[columns]),
        ]
        traits = self.traits[rows, None], self.traits[columns]
        return np.concatenate(
            [np.stack(found, -1, dtype=np.float32), np.minimum(*traits), np.maximum(*traits)], -1
        )


def _with_fewer_columns(bags: list[sparse.csr_array]) -> list[sparse.csr_array]:
    """Only the words that occur, since transposing takes time for every column."""
    words = np.unique(np.concatenate([bag.indices for bag in bags]))
    return [
        sparse.csr_array(
            (bag.data, np.searchsorted(words, bag.indices), bag.indptr), (bag.shape[0], len(words))
        )
        for bag in bags
    ]
