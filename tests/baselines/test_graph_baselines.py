"""Each baseline of UCGraph's Table 3 learns in which order four verbs happen, however they are told."""

import itertools

import numpy as np
import pytest

from experiments.baselines import deep_ssvm, multi_task, perceptron, sieves, word_network
from experiments.baselines.fitting import Training
from experiments.baselines.linked_pairs import best_first, consistent, linked, part
from experiments.baselines.pair_features import Analysed, described
from jtemporal import extract
from jtemporal.algebra import LABELS, contradictions
from jtemporal.data import Dates, Document, Link, Mention
from jtemporal.metrics import relation_scores

pytestmark = pytest.mark.scripts
VERBS = ["sold", "ate", "made", "shut"]


def marked(text, words, links=()):
    events = [Mention(word, word, text.index(word), text.index(word) + len(word)) for word in words]
    return Document(text, text, tuple(events), tuple(links))


def analysed(document):
    events = [
        extract.ExtractedEvent(e.id, e.text, e.text, e.start, e.end, document.text[: e.start].count("."), ())
        for e in document.events
    ]
    return Analysed(document, tuple(events), Dates())


LINKS = [Link(*pair, "before") for pair in itertools.combinations(VERBS, 2)]
STORIES = [
    marked(" ".join(f"He {x} the tea." for x in told), told, LINKS) for told in itertools.permutations(VERBS)
]
TRAIN, TEST = [story for n, story in enumerate(STORIES) if n % 5], STORIES[::5]


def f1(predictions):
    return relation_scores(TEST, predictions)["f1"]


@pytest.mark.parametrize("ilp", [False, True])
def test_the_perceptron_learns(ilp):
    model = perceptron.train(list(map(analysed, TRAIN)), 200, 0, ilp)
    assert f1([perceptron.predict(model, analysed(story), ilp) for story in TEST]) > 90


def test_the_sieves_learn_what_no_rule_knows():
    train = list(map(analysed, TRAIN))
    cascade = sieves.ranked(perceptron.train(train[4:], 200, 0, ilp=False), train[:4])
    assert cascade[0].name.startswith("classifier")
    assert f1([sieves.predict(cascade, analysed(story)) for story in TEST]) > 90


@pytest.mark.parametrize("baseline", [deep_ssvm, multi_task])
def test_the_networks_learn(baseline, fixtures):
    training = Training(str(fixtures / "tiny-roberta"), 300, 5e-3)
    params = baseline.train(TRAIN, training)
    assert f1([baseline.predict(params, training, story) for story in TEST]) > 90
    text, gold = word_network.example(TEST[0], training.base)
    finds_events = ((word_network.logits(params, text, gold.pairs)[1] > 0) == text.is_event)[text.mask].all()
    assert finds_events == (baseline is multi_task)


def test_a_later_sieve_gives_way_to_the_closure_of_an_earlier_one():
    def sieve(*labels):
        return sieves.Ranked(0, "", lambda *_: list(labels))

    # The pairs are 01, 02, 03, 12, 13 and 23.
    first = sieve("before", None, None, "before", None, None)
    second = sieve("after", "after", "after", None, None, "before")
    links = sieves.predict([first, second], analysed(STORIES[0]))
    assert [link.label for link in links] == ["before"] * 6
    assert [link.label for link in sieves.predict([first], analysed(STORIES[0]))].count("vague") == 3


def test_sieves_that_guess_at_random_leave_no_contradiction():
    rng = np.random.default_rng(0)
    guess = sieves.Ranked(0, "", lambda *_: rng.choice(LABELS[2:5], 6).tolist())
    for _ in range(30):
        links = sieves.predict([guess, guess], analysed(STORIES[0]))
        assert not contradictions((link.source, link.target, link.label) for link in links)


def test_rules_read_tenses_and_signals():
    text = analysed(marked("He left after she had called. They will meet.", ["left", "called", "meet"]))
    near, far = described(text, np.array([(0, 1), (0, 2)]))
    assert near.tenses == ("past", "past perfect") and far.tenses == ("past", "future")
    assert [sieves.by_signal(near), sieves.by_tense(near), sieves.by_tense(far)] == [
        "after",
        "after",
        "before",
    ]


def test_the_hinge_ignores_a_rival_that_cannot_hold():
    pairs, truth = np.array([(0, 1), (1, 2), (0, 2)]), np.zeros(3, np.int32)
    allowed = np.where(np.arange(len(LABELS)) < 2, 0, -np.inf)
    logits = np.pad([(9.0, 0), (9, 0), (0, 2)], [(0, 0), (0, 4)])
    assert deep_ssvm.hinge(logits, pairs, truth, 3, allowed) == 0
    assert deep_ssvm.hinge(logits[::-1], pairs, truth, 3, allowed) == pytest.approx(1)


def test_an_ilp_that_runs_out_of_time_gives_way_to_the_surest_pairs(monkeypatch):
    monkeypatch.setattr("experiments.baselines.linked_pairs.ILP_SECONDS", 0)
    scores = np.pad([(0.6, 0.4), (0.7, 0.3), (0.35, 0.65)], [(0, 0), (0, 4)], constant_values=-np.inf)
    pairs = np.array([(0, 1), (1, 2), (0, 2)])
    assert consistent(pairs, scores).tolist() == best_first(pairs, scores).tolist() == [1, 0, 1]


def test_global_inference_leaves_no_contradiction():
    pairs, rng = linked(STORIES[0]).pairs, np.random.default_rng(0)
    assert part(pairs, rng).tolist() == list(range(6))
    for scores in rng.normal(size=(10, 6, 6)):
        assert not contradictions(
            (i, j, LABELS[x]) for (i, j), x in zip(pairs, consistent(pairs, scores), strict=True)
        )
