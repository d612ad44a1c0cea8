"""The columns of EOT's tables, with bootstrap intervals.

Every system is scored on the same resamples of the test sets, so that differences are paired.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from experiments.common.eot_data import caters_chains, mctaco_questions
from experiments.common.eot_runs import Answers, Budget
from jtemporal.eot.evaluation import LONGER_THAN
from jtemporal.metrics.answers import macro_f1

RESAMPLES = 2000
Column = Callable[[Answers], np.ndarray]  # gives the score, and then the score on each resample


def columns(budget: Budget) -> dict[str, Column]:
    rng, truths = np.random.default_rng(0), np.array(mctaco_questions().truths)

    def mean_over_chains(count: int, longer_than: int) -> Callable[[np.ndarray], np.ndarray]:
        """Chains of one story share events, so whole stories are resampled."""
        chains = caters_chains()[:count]
        story_ids = [chain.id.rsplit("-", 1)[0] for chain in chains]
        stories = np.unique_inverse(story_ids).inverse_indices
        size = stories.max() + 1
        draws = np.vstack([np.ones(size), rng.multinomial(size, np.full(size, 1 / size), RESAMPLES)])
        weights = draws[:, stories] * [len(chain.events) > longer_than for chain in chains]
        return lambda values: weights @ values[:count] / weights.sum(-1)

    orders, longer_orders = (mean_over_chains(budget.ordered, events) for events in (0, LONGER_THAN))
    gaps, longer_gaps = (mean_over_chains(budget.inserted, events) for events in (0, LONGER_THAN))
    asked = np.vstack([np.arange(len(truths)), rng.integers(len(truths), size=(RESAMPLES, len(truths)))])
    return {
        "pairwise": lambda run: orders(run.pairwise),
        "pairwise, longer": lambda run: longer_orders(run.pairwise),
        "MCTaco accuracy": lambda run: 100 * ((run.before > 0.5) == truths)[asked].mean(-1),
        "MCTaco macro-F1": lambda run: macro_f1(run.before[asked] > 0.5, truths[asked]),
        "top-1": lambda run: 100 * gaps(run.ranks < 1),
        "top-2": lambda run: 100 * gaps(run.ranks < 2),
        "top-1, longer": lambda run: 100 * longer_gaps(run.ranks < 1),
        "top-2, longer": lambda run: 100 * longer_gaps(run.ranks < 2),
    }


def resampled_scores(runs: Sequence[Answers], measures: dict[str, Column]) -> dict[str, np.ndarray]:
    """``[runs, 1 + resamples]`` for each column of the tables that the system is in."""
    arrays = [Answers(*map(np.array, run)) for run in runs]
    return {
        name: np.array([measure(run) for run in arrays])
        for name, measure in measures.items()
        if len(runs[0].ranks if name.startswith("top") else runs[0].pairwise)
    }


def summary(scores: np.ndarray) -> dict[str, Any]:
    """The mean of ``[runs, 1 + resamples]``, and a 95% interval that resamples the runs too."""
    return _cell(_over_runs(scores, 0)) | {"runs": scores[:3, 0].round(1).tolist()}


def difference(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """Between two systems whose seeds have nothing in common, so only the test sets' resamples are paired."""
    return _cell(_over_runs(first, 0) - _over_runs(second, 1))


def _over_runs(scores: np.ndarray, seed: int) -> np.ndarray:
    runs = np.random.default_rng(seed).integers(len(scores), size=scores.shape)
    runs[:, 0] = np.arange(len(scores))
    return np.take_along_axis(scores, runs, 0).mean(0)


def _cell(scores: np.ndarray) -> dict[str, Any]:
    interval = np.percentile(scores[1:], [2.5, 97.5])
    return {"mean": round(float(scores[0]), 1), "interval": interval.round(1).tolist()}
