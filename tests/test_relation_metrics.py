import numpy as np
import pytest

from jtemporal.data import Document, Link, Mention
from jtemporal.metrics import relation_scores
from jtemporal.metrics.relations import paired_p_value


def links(text, starts_only=False):
    return tuple(Link(a, b, label, starts_only) for a, label, b in map(str.split, text.split(",")))


def scores(gold, predicted, starts_only=False):
    events = tuple(Mention(name, name, index, index + 1) for index, name in enumerate("abcd"))
    return relation_scores([Document("d", "abcd", events, links(gold, starts_only))], [links(predicted)])


def test_without_vague_gold_f1_is_accuracy():
    found = scores("a before b, c includes b, a before c, a after d", "b after a, b is_included c, a vague c")
    assert (found["precision"], found["recall"], found["f1"], found["unanswered"]) == (50, 50, 50, 1)


def test_vague_abstains_where_gold_has_it():
    found = scores(
        "a before b, a vague c, b before c, a vague d, c after d",
        "a before b, a before c, b vague c, a vague d",
    )
    assert [found[name] for name in ("precision", "recall", "f1")] == pytest.approx([100 / 3] * 3)
    assert found["f1_without_vague_gold"] == pytest.approx(40)


def test_start_points():
    gold, predicted = (
        "a before b, c before b, a simultaneous d",
        "a includes b, b is_included c, a simultaneous d",
    )
    assert scores(gold, predicted, starts_only=True)["f1"] == 100
    assert scores(gold, predicted)["f1"] == pytest.approx(100 / 3)


def test_consistency_counts_the_scored_triangles():
    gold = "a before b, b before c, a before c, a before d, b before d"
    found = scores(gold, gold.replace("a before c", "c before a"))
    assert (found["consistency"], found["contradictory_documents"]) == (50, 1)


def test_the_paired_test():
    better, worse = np.tile([9, 10, 10], (6, 1)), np.tile([5, 10, 10], (6, 1))
    assert paired_p_value(better, worse) == pytest.approx(2 / 2**6, abs=0.006)
    assert paired_p_value(better, better) == 1
