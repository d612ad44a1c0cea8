"""Intervals by resampling."""

from collections.abc import Sequence

import numpy as np


def bootstrap_interval(
    scores: Sequence[float], *, seed: int = 0, resamples: int = 2000
) -> tuple[float, float]:
    """The 95% percentile interval of the mean of ``scores``."""
    if len(scores) == 0:
        raise ValueError("there are no scores")
    rng, values = np.random.default_rng(seed), np.asarray(scores)
    low, high = np.percentile([rng.choice(values, len(values)).mean() for _ in range(resamples)], [2.5, 97.5])
    return float(low), float(high)
