"""What dates and known links settle, and each event's place, clause and status."""

import dataclasses
import itertools
import random
import re

import numpy as np
import pytest

from jtemporal import InputError
from jtemporal.algebra import LABELS, closure, relation
from jtemporal.chronology.clauses import with_clauses
from jtemporal.chronology.constraints import ConstraintNetwork, Pairs
from jtemporal.chronology.corrections import read_known
from jtemporal.chronology.ranking import in_time_order, with_chronology
from jtemporal.data import Dates, Document, Link, Mention, Relation, Time, Timeline, TimeLink
from jtemporal.extract.times import conflicts
from jtemporal.times import patterns
from jtemporal.times.anchoring import resolve

NO_PAIRS = Pairs(np.zeros(0, int), np.zeros(0, int))


def document(marked, date=None):
    """Events stand in braces, and their words are their ids."""
    marks = enumerate(re.finditer(r"{(\w+)}", marked))
    events = [Mention(m[1], m[1], m.start() - 2 * n, m.end() - 2 * n - 2) for n, m in marks]
    return Document("story", re.sub("[{}]", "", marked), tuple(events), date=date)


def dated(**values):
    times = tuple(Time(f"t-{event}", value, 0, 0, value=value) for event, value in values.items())
    return Dates(times, tuple(TimeLink(event, f"t-{event}", "is_included", 0.9) for event in values))


def found(settled):
    return {(r.source, r.target): (r.label, r.basis) for r in settled.relations(NO_PAIRS, far_too=True)}


def test_dates_order_only_the_events_whose_times_do_not_overlap():
    settled = ConstraintNetwork(
        document("{a} {b} {c} {d}"), dated(a="2019-05", b="2019", c="BC0044", d="2019-06-01")
    )
    assert {pair: label for pair, (label, _) in found(settled).items()} == {
        ("a", "c"): "after",
        ("a", "d"): "before",
        ("b", "c"): "after",
        ("c", "d"): "before",
    }


def test_known_links_and_dates_combine_and_each_says_its_basis():
    known = [Link("a", "b", "before"), Link("c", "a", "is_included")]
    assert found(ConstraintNetwork(document("{a} {b} {c} {d}"), dated(b="2001", d="2002"), known)) == {
        ("a", "b"): ("before", "known"),
        ("a", "c"): ("includes", "known"),
        ("b", "c"): ("after", "known"),
        **{(event, "d"): ("before", "dates") for event in "abc"},
    }


def test_a_date_gives_way_to_a_known_link_and_the_rest_is_kept():
    settled = ConstraintNetwork(
        document("{a} {b} {c}"), dated(a="2001", b="2002", c="2003"), [Link("b", "a", "before")]
    )
    (conflict,) = settled.dates.conflicts
    assert "'2001'" in conflict and "'2002'" in conflict and "known links" in conflict
    assert found(settled)["a", "b"] == ("after", "known") and found(settled)["a", "c"] == ("before", "dates")


def test_known_links_that_contradict_each_other_are_refused_with_the_cycle():
    known = [
        Link("a", "b", "before"),
        Link("b", "c", "before"),
        Link("a", "c", "after"),
        Link("c", "d", "before"),
    ]
    with pytest.raises(InputError, match="contradict") as refusal:
        ConstraintNetwork(document("{a} {b} {c} {d}"), Dates(), known)
    assert str(refusal.value).count(";") == 2 and "'d'" not in str(refusal.value)
    with pytest.raises(InputError, match="names e9"):
        ConstraintNetwork(document("{a} {b}"), Dates(), [Link("a", "e9", "before")])


@pytest.mark.parametrize("seed", range(20))
def test_known_links_settle_just_their_closure(seed):
    rng, names = random.Random(seed), "abcdefg"
    spans = {name: sorted(rng.sample(range(7), 2)) for name in names}
    pairs = list(itertools.combinations(names, 2))
    known = [Link(a, b, relation(spans[a], spans[b])) for a, b in rng.sample(pairs, 8)]
    settled = ConstraintNetwork(document(" ".join(f"{{{name}}}" for name in names)), Dates(), known)
    expected = closure((link.source, link.target, link.label) for link in known)
    expected |= {(link.source, link.target): "vague" for link in known if link.label == "vague"}
    labels = settled.labels(Pairs(*np.array(list(itertools.combinations(range(7), 2))).T))
    assert [LABELS[label] if label >= 0 else None for label in labels] == [
        expected.get(pair) for pair in pairs
    ]


def test_very_many_dated_events_are_each_related_to_their_neighbours_in_time():
    years = random.Random(0).sample(range(1000, 2000), 600)
    text = document(" ".join(f"{{y{year}}}" for year in years))
    relations = found(ConstraintNetwork(text, dated(**{f"y{year}": str(year) for year in years})))
    assert len(relations) < 20 * 600
    assert all(
        (f"y{a}", f"y{b}") in relations or (f"y{b}", f"y{a}") in relations
        for a, b in itertools.pairwise(sorted(years))
    )


def chronology(text, dates, *guesses):
    settled = ConstraintNetwork(text, dates)
    relations = [Relation(*guess.split(), 0.8, 0.0, 0) for guess in guesses]
    relations = (*settled.relations(NO_PAIRS, far_too=True), *relations)
    timeline = with_chronology(Timeline(text.id, text.text, text.date, text.events, relations), settled)
    return [(e.id, e.earliest, e.latest, " ".join(e.follows)) for e in in_time_order(timeline)]


def test_bounds_are_carried_through_the_relations():
    text, dates = document("{d} {c} {b} {a} {e}"), dated(a="1990", c="1995-03")
    assert chronology(text, dates, "b a after", "c b after", "d c after") == [
        ("a", "1990-01-01", "1990-12-31", ""),
        ("b", "1990-01-01", "1995-03-31", "a"),
        ("c", "1995-03-01", "1995-03-31", "b"),
        ("d", "1995-03-01", None, "c"),
        ("e", None, None, ""),
    ]


def test_no_guess_narrows_an_events_own_date():
    rows = chronology(document("{a} {b}"), dated(a="1990", b="1990-03"), "a b before")
    assert rows[0] == ("a", "1990-01-01", "1990-12-31", "")


def test_since_bounds_the_start_and_settles_no_label():
    dates = dated(a="1990", b="1995")
    dates = dates._replace(
        time_links=(dataclasses.replace(dates.time_links[0], point="start"), dates.time_links[1])
    )
    assert found(ConstraintNetwork(document("{b} {a}"), dates)) == {}
    assert [row[:3] for row in chronology(document("{b} {a}"), dates)] == [
        ("a", "1990-01-01", "1990-12-31"),
        ("b", "1995-01-01", "1995-12-31"),
    ]


def test_guesses_that_contradict_each_other_move_no_dated_event():
    rows = chronology(document("{a} {b} {c}"), dated(a="2002", c="2001"), "a b before", "b c before")
    assert [row[0] for row in rows if row[0] != "b"] == ["c", "a"]


@pytest.mark.parametrize(
    ("status", "text"),
    [
        *(
            ("negated", x)
            for x in ("It did not {x}.", "It hasn’t yet been {x}.", "Nobody was {x}.", "He failed to {x}.")
        ),
        *(("negated", x) for x in ("No charges were {x}.", "It will never {x}.", "It did not {a} or {x}.")),
        *(
            ("possible", x)
            for x in ("It may {x}.", "It could soon be {x}.", "They plan to {x}.", "If it {x}, we go.")
        ),
        *(
            ("stated", x)
            for x in ("It will {x}.", "In May {x} began.", "It not only {x}.", "If it {a} we {x}.")
        ),
        *(("stated", x) for x in ("It did not {a}, but {x}.", "It did not. {x} came.", "He managed to {x}.")),
    ],
)
def test_status(status, text):
    assert with_clauses(document(text)).events[-1].status == status


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("It {sank} on Monday, 5 March 2024.", "has a Tuesday"),
        ("It {sank} on 30 February 2024.", "not a day"),
        ("She {left} in 1990, after she had {won} in 1995.", "left .* after won"),
        ("Before she {won} in 1990, she {left} in 1995.", "left .* before won"),
        ("It {sank} yesterday (5 March 2024).", "'yesterday' .* conflicts"),
        ("She {left} in 1995, after she had {won} on Tuesday, 6 March 1990.", None),
    ],
)
def test_dates_that_conflict_are_named(marked, message):
    text = document(marked, "2024-03-08")
    times = resolve(text.text, patterns.find(text.text), text.date)
    links = [
        TimeLink(event.id, time.id, "is_included") for event, time in zip(text.events, times, strict=False)
    ]
    said = conflicts.conflicts(text, times, links)
    assert len(said) == bool(message) and (not message or re.search(message, said[0]))


@pytest.mark.parametrize(
    "content",
    [
        "e3,e1,before\ne2,e1,after\n",
        "\ufeffSource;Label;Target;Note\r\ne3;BEFORE;e1;sure\r\n\r\ne2;After;e1;\r\n",
        "e3\te1\tb\ne2\te1\ta",
        "e3 e1 before\ne2  e1 after\n",
        '[["e3", "e1", "before"], ["e2", "e1", "after"]]',
        '["e3", "e1", "before"]\n{"source": "e2", "target": "e1", "label": "after"}',
        '{"relations": [{"source": "e3", "target": "e1", "label": "b", "step": 0}, ["e2", "e1", "a"]]}',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_known_links_are_read_as_people_save_them(tmp_path, content, encoding):
    (tmp_path / "known").write_text(content.removeprefix("\ufeff" * (encoding == "utf-16")), encoding)
    assert read_known(tmp_path / "known") == [Link("e3", "e1", "before"), Link("e2", "e1", "after")]


@pytest.mark.parametrize(
    ("content", "message"), [("e1,e2\n", "line 1: expected"), ("e1,e2,soon", "not a label")]
)
def test_a_bad_known_link_is_named(tmp_path, content, message):
    (tmp_path / "known.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_known(tmp_path / "known.csv")
