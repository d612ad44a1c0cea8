import pytest

from jtemporal.data import Document, Time
from jtemporal.data.documents import TLink
from jtemporal.metrics import temporal_awareness, time_scores


def awareness(gold, found):
    links = ([[TLink(*link.split()) for link in side.split(", ")]] for side in (gold, found))
    return tuple(round(score) for score in temporal_awareness(*links).values())


@pytest.mark.parametrize(
    ("gold", "found", "scores"),
    [
        ("a b BEFORE, b c BEFORE", "c b AFTER, a b BEFORE, a c BEFORE", (100, 100, 100)),
        ("a b BEFORE, b c BEFORE", "a c BEFORE", (100, 0, 0)),
        ("a b BEFORE, b t INCLUDES", "a b BEFORE, a t AFTER", (50, 50, 50)),
        ("a b DURING", "b a SIMULTANEOUS", (100, 100, 100)),
        ("a b DURING", "a b IS_INCLUDED", (0, 0, 0)),
        ("a b IBEFORE", "a b BEFORE", (0, 0, 0)),
        ("a b BEGINS, b c BEFORE", "a c BEFORE, b a BEGUN_BY, a d VAGUE", (100, 50, 67)),
    ],
)
def test_awareness(gold, found, scores):
    assert awareness(gold, found) == scores


def test_times_match_by_overlap_and_then_by_value():
    def time(start, end, value):
        return Time(f"t{start}", "x" * (end - start), start, end, value=value)

    gold = Document("d", "x" * 30, (), times=(time(0, 4, "2020"), time(10, 14, "2021"), time(20, 24, None)))
    found = [
        time(0, 4, "2020"),
        time(12, 16, "1999"),
        time(20, 22, None),
        time(22, 24, None),
        time(26, 28, "2"),
    ]
    assert time_scores([gold], [found]) == {"spans_strict": 25, "spans_relaxed": 75, "values": 25}
