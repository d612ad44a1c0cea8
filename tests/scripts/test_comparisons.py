"""What makes a comparison fair: the search on dev, and the interval of a difference."""

import numpy as np
import pytest

from experiments.common.eot_bootstrap import difference, summary
from experiments.common.search import climb, highest


@pytest.mark.parametrize(
    ("peak", "tried"), [(0, [0, 1, 2, 3]), (2, [1, 2, 3]), (3, [2, 3, 4]), (5, [2, 3, 4, 5])]
)
def test_the_search_goes_on_until_both_neighbours_of_its_best_are_worse(peak, tried):
    asked = []
    scores = climb(range(6), lambda x: asked.append(x) or -abs(x - peak))
    assert highest(scores) == peak and list(scores) == sorted(asked) == tried


def test_the_search_ends_on_a_level_score_and_on_a_single_value():
    assert list(climb(range(7), lambda _: 1.0)) == [2, 3, 4]
    assert climb([5], float) == {5: 5.0}


def test_a_difference_cancels_the_test_sets_noise_but_not_the_seeds():
    shared = np.random.default_rng(0).normal(50, 5, 2001)
    steady, unsteady = shared + np.full((2, 1), 2.0), shared + np.array([[-1.0], [2], [5]])
    assert np.ptp(summary(steady)["interval"]) > 15
    assert difference(steady, shared[None]) == {"mean": 2, "interval": [2, 2]}
    assert difference(unsteady, steady) == {"mean": 0, "interval": [-3, 3]}
