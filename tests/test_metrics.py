import numpy as np
import pytest

from jtemporal.metrics import bootstrap_interval, pairwise_accuracy


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [([2, 0, 3, 1], 1), ([1, 3, 0, 2], 0), ([1, 2, 0, 3], 3 / 6), ([2, 3, 1], 3 / 6), ([], 0)],
)
def test_pairwise_accuracy(predicted, expected):
    assert pairwise_accuracy(predicted, [2, 0, 3, 1]) == expected


def test_a_repeated_event_is_refused():
    with pytest.raises(ValueError, match="repeat"):
        pairwise_accuracy([0, 0], [0, 1])


def test_the_bootstrap_agrees_with_the_normal_interval():
    scores = np.random.default_rng(0).normal(size=400)
    half_width = 1.96 * scores.std() / 20
    assert bootstrap_interval(scores) == pytest.approx(
        (scores.mean() - half_width, scores.mean() + half_width), abs=0.01
    )
