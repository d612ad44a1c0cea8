"""Running the time heads over a text."""

import functools
import itertools
from typing import NamedTuple

import jax
import numpy as np

from jtemporal.buckets import longest_first
from jtemporal.compile_cache import stored_jit
from jtemporal.extract.times.model import TimeModel
from jtemporal.extract.times.network import Logits, TimeHeads
from jtemporal.nn import Encoder, Encoding
from jtemporal.nn.layers import Params

_WORDS_AT_ONCE = 512
_SHORTEST, _LONGEST = 32, 128  # words; a longer sentence is cut into pieces


class WordScores(NamedTuple):
    """Probabilities for each word of a text, but for ``links``."""

    tags: np.ndarray
    classes: np.ndarray
    tenses: np.ndarray
    links: list[np.ndarray]  # for each word, the log-odds that each word of its piece dates it
    pieces: list[range]  # for each word, the words that it was read with


@functools.partial(stored_jit, static_argnames="heads")
def _apply(heads: TimeHeads, params: Params, vectors: np.ndarray, mask: np.ndarray) -> Logits:
    logits = heads.apply({"params": params}, vectors, mask)
    assert isinstance(logits, Logits)
    words = map(jax.nn.softmax, (logits.tags, logits.classes, logits.tenses))
    return Logits(*words, logits.links.mean(-1))  # type: ignore[call-arg, misc]


def word_scores(model: TimeModel, encoder: Encoder, text: Encoding) -> WordScores:
    vectors = encoder.shared_vectors(encoder.cut(text.document, text.words), text.shared)
    pieces = [
        range(first, min(first + _LONGEST, end))
        for start, end in itertools.pairwise(text.sentence_bounds)
        for first in range(start, end, _LONGEST)
    ]
    found = {}
    for length, members in longest_first(list(map(len, pieces)), _SHORTEST, _LONGEST, _WORDS_AT_ONCE):
        chosen, mask = (
            [pieces[index] for index in members],
            np.zeros((_WORDS_AT_ONCE // length, length), bool),
        )
        batch = np.zeros((*mask.shape, vectors.shape[1]), np.float32)
        for row, piece in enumerate(chosen):
            batch[row, : len(piece)], mask[row, : len(piece)] = vectors[piece], True
        scores = jax.device_get(_apply(model.heads, model.params, batch, mask))
        for row, piece in enumerate(chosen):
            found[piece] = [part[row, : len(piece)] for part in scores]
    tags, classes, tenses, links = zip(*(found[piece] for piece in pieces), strict=True)
    by_word = [row for piece in links for row in piece], [piece for piece in pieces for _ in piece]
    return WordScores(np.concatenate(tags), np.concatenate(classes), np.concatenate(tenses), *by_word)
