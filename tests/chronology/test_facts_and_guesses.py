"""What counts as a date, what as an estimate, and how events are ranked."""

import dataclasses
import itertools
import random

import pytest
from marked_texts import built, by_id, dated

from jtemporal.algebra import LABELS
from jtemporal.chronology.assembly import in_time_order
from jtemporal.data import Correction, Dates, Estimate, TimeLink
from jtemporal.report.wording import when


def order(timeline):
    return " ".join("?" * (not event.sure_order) + event.id for event in in_time_order(timeline))


def facts(timeline):
    return [(event.earliest, event.latest, event.date_basis) for event in timeline.events]


@pytest.mark.parametrize("seed", range(20))
def test_no_guess_changes_a_fact_or_the_order_of_dated_events(seed):
    rng, text, dates = random.Random(seed), "{a} {b} {c} {d} {e}", dated(a="2002", c="2001", e="1990 0.5")
    pairs = [pair for pair in itertools.combinations("abcde", 2) if {"b", "d"} & set(pair)]
    found = built(text, dates, *(f"{a} {rng.choice(LABELS)} {b} {rng.uniform(0.5, 1)}" for a, b in pairs))
    assert facts(found) == facts(built(text, dates))
    assert [basis for _, _, basis in facts(found)] == ["text", None, "text", None, None]
    assert by_id(found)["c"].rank < by_id(found)["a"].rank


def test_an_estimate_needs_its_whole_chain_to_be_sure_enough():
    guesses = "a before b 0.9", "b before c 0.9", "a before d 0.3"
    events = by_id(built("{a} {b} {c} {d}", dated(a="1990"), *guesses))
    assert events["b"].estimate == Estimate("1990-01-01", None, 0.81)
    assert events["c"].estimate is events["d"].estimate is events["a"].estimate is None


def test_an_estimate_takes_the_nearest_date_that_a_sure_chain_leads_from():
    guesses = "a before d 0.99", "b before d 0.9", "c before d 0.5"
    found = built("{a} {b} {c} {d}", dated(a="1990", b="1991", c="1992"), *guesses)
    assert by_id(found)["d"].estimate.earliest == "1991-01-01"


@pytest.mark.parametrize(
    ("first", "last", "bounds"),
    [
        ("2024-05-06T09:10", "2024-05-06T09:12", ("2024-05-06", "2024-05-06")),
        ("2024-05-06", "2024-09-17", ("2024-05-01", "2024-09-30")),
        ("2014-05-06", "2024-09-17", ("2014-01-01", "2024-12-31")),
    ],
)
def test_an_estimate_is_no_finer_than_it_deserves(first, last, bounds):
    found = built("{a} {b} {c}", dated(a=first, c=last), "a before b 0.99", "b before c 0.99")
    assert dataclasses.astuple(by_id(found)["b"].estimate)[:2] == bounds


def test_a_weak_link_to_a_time_is_a_guess_even_through_a_known_link():
    found = built("{a} {b} {c}", dated(a="1990 0.78", c="1995"), known=[Correction("b", "a", "before")])
    assert facts(found)[:2] == [(None, None, None)] * 2
    assert by_id(found)["a"].estimate == Estimate("1990-01-01", "1990-12-31", 0.78)
    assert [r.confidence < 0.8 for r in found.relations if r.basis == "dates"] == [True, True]


def test_a_bound_of_the_text_gets_no_guessed_other_end():
    links = TimeLink("a", "t-a", "before", 0.9, "end"), TimeLink("c", "t-c", "is_included")
    event = by_id(
        built("{c} {a}", dated(a="1945-01", c="1939")._replace(time_links=links), "c before a 0.99")
    )["a"]
    assert (when(event), event.estimate) == ("by 1945-01", None)


def test_a_span_keeps_its_end():
    links = TimeLink("a", "t-a", "is_included", 0.9, "start"), TimeLink("a", "t-b", "is_included", 0.9, "end")
    (event,) = built("{a}", dated(a="1945-01", b="1947")._replace(time_links=links)).events
    assert (event.latest, event.until, when(event)) == ("1945-01-31", "1947-12-31", "1945-01 until 1947")


def test_a_past_tense_bounds_an_event_and_a_future_one_is_a_guess():
    tenses = TimeLink("a", "t0", "before", 0.99, "end"), TimeLink("b", "t0", "after", 0.99, "start")
    found = built("{a} {b}", Dates(date_links=tenses), date="2024-03-08")
    assert facts(found) == [(None, "2024-03-08", "derived"), (None, None, None)]
    assert by_id(found)["b"].estimate.earliest == "2024-03-08"


def test_unsure_guesses_keep_the_order_of_telling_and_are_marked():
    found = built("{a} {b} {c} {d}", Dates(), "a after b 0.45", "b after c 0.03", "c after d 0.9")
    assert order(found) == "a ?b ?d c"
    assert [event.follows for event in found.events] == [(), (), ("d",), ()]


def test_a_flashback_moves_alone():
    guesses = "a before b 0.9", "a after e 0.9", "b before c 0.7", "c before d 0.7"
    assert order(built("{a} {b} {c} {d} {e}", Dates(), *guesses)) == "e a b ?c ?d"


def test_what_is_told_with_a_dated_event_moves_with_it():
    found = built("It {a} and {b}. It {c}.\n\nIt {d} and {e}.", dated(a="2001", d="1990"))
    assert order(found).replace("?", "") == "d e a b c"


def test_in_a_text_that_jumps_about_a_weak_guess_counts_for_more_than_the_telling():
    jumps = [f"{a} after {b} 0.9" for a, b in itertools.combinations("abcde", 2)]
    found = built(
        "He said {a} {b} {c} {d} {e} {f} {g}",
        Dates(),
        *jumps,
        "a before f 0.9",
        "a before g 0.9",
        "f after g 0.5",
    )
    assert order(found) == "e d c b a g ?f"
