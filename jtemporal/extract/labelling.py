"""Running the heads over texts: the words that name events, and a predicate's roles."""

import functools
from collections.abc import Sequence

import jax
import numpy as np
from jax import Array

from jtemporal.buckets import longest_first
from jtemporal.compile_cache import stored_jit
from jtemporal.data.corpora.ewt import Role
from jtemporal.extract import tags
from jtemporal.extract.model import Model
from jtemporal.extract.network import RoleHead, WordHead
from jtemporal.nn.layers import Params

_WORDS_AT_ONCE = 512
_SHORTEST, _LONGEST = 16, 128  # words; a longer sentence is cut around its predicate


@functools.partial(stored_jit, static_argnames="head")
def _apply(head: WordHead | RoleHead, params: Params, *inputs: np.ndarray) -> Array:
    return jax.numpy.asarray(head.apply({"params": params}, *inputs))


def word_scores(model: Model, head: str, vectors: np.ndarray) -> np.ndarray:
    """Each word's log-odds of being a ``"trigger"``, or its sentence's ``"root"``."""
    padded = np.pad(vectors.astype(np.float32), [(0, _WORDS_AT_ONCE - len(vectors) % _WORDS_AT_ONCE), (0, 0)])
    chunks = padded.reshape(-1, _WORDS_AT_ONCE, vectors.shape[1])
    return np.concatenate([_apply(model.word_head, model.params[head], x) for x in chunks])[: len(vectors)]


def roles(model: Model, questions: Sequence[tuple[np.ndarray, int]]) -> list[tuple[Role, ...]]:
    """The roles for each pair of a sentence's vectors and its predicate's place."""
    found: dict[int, tuple[Role, ...]] = {}
    lengths = [len(words) for words, _ in questions]
    for length, chosen in longest_first(lengths, _SHORTEST, _LONGEST, _WORDS_AT_ONCE):
        labelled = _label(model, [questions[i] for i in chosen], _WORDS_AT_ONCE // length, length)
        found.update(zip(chosen, labelled, strict=True))
    return [found[index] for index in range(len(questions))]


def _label(
    model: Model, questions: Sequence[tuple[np.ndarray, int]], size: int, length: int
) -> list[tuple[Role, ...]]:
    vectors = np.zeros((size, length, model.encoder.width), np.float32)
    mask, predicates, shifts = np.zeros((size, length), bool), np.zeros(size, np.int32), []
    for row, (words, predicate) in enumerate(questions):
        shifts.append(low := max(min(predicate - length // 2, len(words) - length), 0))
        vectors[row, : len(words)], mask[row, : len(words)] = words[low : low + length], True
        predicates[row] = predicate - low
    logits = np.asarray(_apply(model.role_head, model.params["roles"], vectors, mask, predicates))
    return [
        tuple(
            Role(label, first + low, after + low)
            for label, first, after in tags.decode(logits[row, mask[row]], predicates[row], model.labels)
        )
        for row, low in enumerate(shifts)
    ]
