"""How well yes-or-no questions were answered."""

from typing import Any

import numpy as np


def macro_f1(answers: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """The mean of the F1 of yes and the F1 of no, in percent, over the last axis."""
    sides = ((answers == side, truths == side) for side in (True, False))
    return np.sum(
        [100 * (said & true).sum(-1) / np.maximum(said.sum(-1) + true.sum(-1), 1) for said, true in sides], 0
    )


def answer_scores(answers: np.ndarray, truths: np.ndarray, seed: int = 0) -> dict[str, Any]:
    """With 95% intervals over resampled questions, and beside always giving the commoner answer."""
    resampled = np.random.default_rng(seed).integers(len(truths), size=(2000, len(truths)))
    majority = np.full_like(truths, truths.mean() > 0.5)
    return {
        "accuracy": 100 * float((answers == truths).mean()),
        "accuracy_interval": np.percentile(
            100 * (answers == truths)[resampled].mean(-1), [2.5, 97.5]
        ).tolist(),
        "macro_f1": float(macro_f1(answers, truths)),
        "macro_f1_interval": np.percentile(
            macro_f1(answers[resampled], truths[resampled]), [2.5, 97.5]
        ).tolist(),
        "majority_accuracy": 100 * float((majority == truths).mean()),
        "majority_macro_f1": float(macro_f1(majority, truths)),
    }
