"""Decoding for the pairs, and saying how sure an order is."""

import dataclasses
import itertools
import json

import numpy as np
import pytest
from record_day_model import DAY, sequence
from scipy.special import expit

import jtemporal
from jtemporal import eot
from jtemporal.api.dated_order import order_with_dates
from jtemporal.cli.order import listed
from jtemporal.data import Event, EventSequence
from jtemporal.data.io.records import to_json
from jtemporal.eot import evaluation
from jtemporal.eot.calibration import temperature
from jtemporal.eot.decoding import pairs


def tournament(seed, count):
    odds = np.random.default_rng(seed).normal(size=(count, count))
    return expit(odds - odds.T)


def ordering(order, **doubt):
    return eot.Ordering(list(order), [], 0.0, [], **doubt)


@pytest.mark.parametrize("seed", range(8))
def test_the_best_orders_have_the_most_expected_right_pairs(seed):
    before = tournament(seed, 7)
    every = {
        o: sum(before[pair] for pair in itertools.combinations(o, 2))
        for o in itertools.permutations(range(7))
    }
    found = [every[tuple(order)] for order in pairs.best_orders(before, 3)]
    assert found == pytest.approx(sorted(every.values(), reverse=True)[:3])


@pytest.mark.parametrize(
    ("count", "most", "expected"), [(1, 4, 1), (2, 4, 2), (3, 9, 6), (5, 3, 3), (32, 4, 4)]
)
def test_shuffles_are_distinct(count, most, expected):
    found = pairs.shuffles(count, most)
    assert len(set(map(tuple, found))) == len(found) == expected
    assert found[0] == list(range(count)) and all(sorted(shuffle) == found[0] for shuffle in found)


def test_an_event_that_was_passed_over_at_the_start_keeps_its_chance_of_being_first():
    choices = np.log([[0.55, 1e-9, 0.45], [1e-9, 0.999, 0.001], [1, 1, 1]])
    before = pairs.precedence([0, 1, 2], choices)
    assert before[2, 1] > 0.3 and before[0, 1] > 0.99
    np.testing.assert_allclose(before + before.T, 1, atol=1e-6)


def test_a_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 2, 4000)
    claimed = expit(3 * odds * np.where(rng.random(4000) < expit(odds), 1, -1))
    found = [ordering([0, 1], before=[[0.5, p], [1 - p, 0.5]]) for p in claimed]
    assert temperature([found]) == pytest.approx(3, rel=0.15)
    with pytest.raises(jtemporal.InputError, match="gets some pair wrong"):
        temperature([[one for one, p in zip(found, claimed, strict=True) if p > 0.5]])


def test_the_temperature_is_stored_and_softens_every_answer(fixtures, tmp_path, run):
    model = eot.load(fixtures / "day-model")
    eot.save(tmp_path / "hot", dataclasses.replace(model, temperature=50.0))
    sure, unsure = (eot.order(x, [sequence(2, 0, 1)])[0] for x in (model, eot.load(tmp_path / "hot")))
    assert sure.order == unsure.order == [1, 2, 0]
    assert (
        min(sure.confidence) > 0.9 > 0.6 > max(unsure.confidence)
        and unsure.is_a_guess
        and not sure.is_a_guess
    )
    assert unsure.confidence == [unsure.before[1][2], unsure.before[2][0]]
    assert jtemporal.before(DAY[0], DAY[1], tmp_path / "hot", context=DAY[2:3]) == unsure.confidence[0]

    (file := tmp_path / "day.jsonl").write_text(to_json(sequence(2, 0, 1)))
    for command in "order", "order --n-best 2", "complete":
        text, record = (run(f"{command} {file} --model {tmp_path}/hot{flag}")[1] for flag in ("", " --json"))
        assert text.count("unsure") >= 2 and "little better than a guess" in text
        assert json.loads(record)["is_a_guess"] and json.loads(record)["confidence"] == unsure.confidence


def test_a_doubtful_step_names_the_given_event_above_it():
    found = ordering([1, 0, 2], confidence=[0.799, 0.8], expected_accuracy=0.85)
    assert listed(sequence(0, 1, 2), list("abcd"), [1, None, 0, 2], found) == [
        "1. a",
        "2. b",
        "3. c  (unsure: 79% that it comes after 1)",
        "4. d",
    ]


@pytest.mark.parametrize(
    ("texts", "confidence", "accuracy"),
    [
        (["a on 2020-05-01", "b on 2020-05-01", "c on 2019-01-01"], [1, 0.6], 2.6 / 3),
        (["a on 2020-05-01", "b on 2021-01-01", "c"], [1, 0.6], 2.2 / 3),
    ],
)
def test_a_step_that_dates_settle_is_certain(texts, confidence, accuracy):
    def model(parts):
        counts = (len(part.events) for part in parts)
        return [ordering(range(n), before=(0.6 - 0.2 * np.tri(n)).tolist()) for n in counts]

    (found,) = order_with_dates([EventSequence("s", tuple(map(Event, texts)))], model, 1)
    assert (found.confidence, found.expected_accuracy) == (confidence, pytest.approx(accuracy, abs=1e-4))


def test_doubt_is_scored_against_the_true_order():
    found = [
        ordering([0, 1, 2], confidence=[0.95, 0.65], expected_accuracy=0.9),
        ordering([0, 1], confidence=[0.55], expected_accuracy=0.55),
    ]
    scores = evaluation.doubt(found, [[0, 2, 1], [1, 0]])
    assert scores["calibration_error"] == pytest.approx((5 + 65 + 55) / 3)
    assert [scores[f"{name}_right"] for name in ("sure_steps", "unsure_steps", "guesses")] == [100, 0, 0]


@pytest.mark.parametrize(
    ("accuracy", "verdict"), [(0.699, "little better than a guess"), (0.799, "only rough")]
)
def test_the_last_line_says_how_rough_an_order_is(accuracy, verdict):
    found = ordering([0, 1], confidence=[accuracy], expected_accuracy=accuracy)
    last = listed(sequence(0, 1), ["a", "b"], [0, 1], found)[-1]
    assert last.startswith(f"This order is {verdict}: about {int(100 * accuracy)}% ")
