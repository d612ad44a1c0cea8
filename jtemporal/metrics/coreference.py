"""MUC, B³, CEAF-e and their mean, as the CoNLL-2012 task scores chains of given mentions."""

from collections.abc import Hashable, Sequence

import numpy as np


def coreference_scores(gold: Sequence[Hashable], predicted: Sequence[Hashable]) -> dict[str, float]:
    """Each names the chain of every mention. The scores are F1 in percent, and lone mentions count."""
    from scipy.optimize import linear_sum_assignment  # which a timeline should not wait for

    rows, columns = (_numbered(chains) for chains in (gold, predicted))
    shared = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(shared, (rows, columns), 1)
    true, found, mentions = shared.sum(1, keepdims=True), shared.sum(0, keepdims=True), len(rows)
    links, similarity = mentions - np.count_nonzero(shared), 2 * shared / (true + found)
    aligned = similarity[linear_sum_assignment(similarity, maximize=True)].sum()
    scores = {
        "muc": _f1(links / max(mentions - true.size, 1), links / max(mentions - found.size, 1)),
        "b_cubed": _f1((shared**2 / true).sum() / mentions, (shared**2 / found).sum() / mentions),
        "ceaf_e": _f1(aligned / true.size, aligned / found.size),
    }
    return scores | {"conll": sum(scores.values()) / 3}


def _numbered(chains: Sequence[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(chain, len(numbers)) for chain in chains])


def _f1(recall: float, precision: float) -> float:
    return float(200 * recall * precision / (recall + precision)) if recall else 0.0
