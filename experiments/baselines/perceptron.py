"""SP and SP+ILP (Ning et al. 2017): an averaged structured perceptron, without and with global inference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from experiments.baselines.linked_pairs import as_links, consistent, label_bias, linked, part
from experiments.baselines.pair_features import Analysed, described, features
from jtemporal.algebra import LABELS
from jtemporal.data import Link


class Perceptron(NamedTuple):
    names: dict[str, int]  # each feature's row
    weights: np.ndarray  # [features, 6], scaled so that scores can be read as logits
    bias: np.ndarray

    def probabilities(self, text: Analysed, pairs: np.ndarray) -> np.ndarray:
        return special.softmax(_matrix(_features(text, pairs), self.names) @ self.weights + self.bias, 1)


def _features(text: Analysed, pairs: np.ndarray) -> list[list[str]]:
    return list(map(features, described(text, pairs)))


def _matrix(rows: list[list[str]], names: dict[str, int]) -> sparse.csr_array:
    cells = np.array([(row, names[x]) for row, own in enumerate(rows) for x in own if x in names]).reshape(
        -1, 2
    )
    return sparse.csr_array((np.ones(len(cells)), tuple(cells.T)), (len(rows), len(names)))


def train(texts: Sequence[Analysed], steps: int, seed: int, ilp: bool) -> Perceptron:
    """A step labels a part of one document, and moves the weights from its answer towards the true one."""
    texts = [text for text in texts if text.document.links]
    golds, rng = [linked(text.document) for text in texts], np.random.default_rng(seed)
    rows = [_features(text, gold.pairs) for text, gold in zip(texts, golds, strict=True)]
    names = {name: n for n, name in enumerate(sorted({x for own in rows for row in own for x in row}))}
    matrices, allowed, one_hot = [_matrix(own, names) for own in rows], label_bias(golds), np.eye(len(LABELS))
    weights, total = np.zeros((2, len(names), len(LABELS)))
    for index in rng.integers(len(texts), size=steps):
        chosen = part(golds[index].pairs, rng)
        present, (pairs, truth) = matrices[index][chosen], (x[chosen] for x in golds[index])
        scores = present @ weights + allowed
        answer = consistent(pairs, scores) if ilp else scores.argmax(1)
        weights += present.T @ (one_hot[truth] - one_hot[answer]) / len(chosen)
        total += weights
    spread = np.vstack([matrix @ total for matrix in matrices])[:, np.isfinite(allowed)].std()
    return Perceptron(names, 2 * total / (spread or 1), allowed)


def predict(model: Perceptron, text: Analysed, ilp: bool) -> list[Link]:
    pairs = linked(text.document).pairs
    scores = np.where(np.isfinite(model.bias), model.probabilities(text, pairs), -np.inf)
    return as_links(text.document, pairs, consistent(pairs, scores) if ilp else scores.argmax(1))
