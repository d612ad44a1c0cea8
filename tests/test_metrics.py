import numpy as np
import pytest

from jtemporal.metrics import bootstrap_interval, pairwise_accuracy
from jtemporal.metrics.answers import answer_scores
from jtemporal.metrics.calibration import reliability
from jtemporal.metrics.overlap import rouge_l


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


def test_rouge_l():
    assert rouge_l("She ate the pie.", "she baked a PIE and ate") == pytest.approx(2 * 2 / 10)
    assert rouge_l("", "") == 0


def test_always_giving_the_commoner_answer_scores_47_macro_f1():
    truths = np.arange(100) < 10
    scores = answer_scores(np.arange(100) < 5, truths)
    assert scores["macro_f1"] == pytest.approx(50 * (10 / 15 + 180 / 185))
    assert (scores["majority_accuracy"], round(scores["majority_macro_f1"])) == (90, 47)


def test_calibration_error_weighs_bins_by_their_answers():
    found = reliability(np.array([0.25, 1.0, 1.0, 1.0]), np.array([False, True, True, False]))
    assert found["error"] == pytest.approx((25 + 100) / 4)
