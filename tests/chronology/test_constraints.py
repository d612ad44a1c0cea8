"""What dates and known links settle."""

import dataclasses
import itertools
import random
import re

import numpy as np
import pytest
from marked_texts import NO_PAIRS, dated, document

from jtemporal import InputError
from jtemporal.algebra import LABELS, closure, relation
from jtemporal.chronology.constraints import ConstraintNetwork, Pairs
from jtemporal.data import Dates, Link, TimeLink
from jtemporal.extract.times import conflicts
from jtemporal.times import patterns
from jtemporal.times.anchoring import resolve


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


def test_a_date_of_the_start_alone_settles_no_label():
    dates = dated(a="1990", b="1995")
    dates = dates._replace(
        time_links=(dataclasses.replace(dates.time_links[0], point="start"), dates.time_links[1])
    )
    assert found(ConstraintNetwork(document("{b} {a}"), dates)) == {}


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
