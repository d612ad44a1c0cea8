"""Where the order of telling outweighs the model."""

import itertools

import pytest
from marked_texts import built, by_id, dated, document

from jtemporal.chronology.assembly import assembled, in_time_order
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.chronology.narration import having, passages
from jtemporal.chronology.telling import with_the_telling_weighed
from jtemporal.data import Dates, Relation

STORY = "Ann {woke} and {dressed}. She {ran} out. A bus {came}. She {paid}."
NEWS = "Police said Ann {woke} and {dressed}. She {ran} out, he said. It is said a bus {came} and she {paid}."


def main_lines(marked, dates=None):
    text = document(marked)
    lines = (having(passage, "main line") for passage in passages(ConstraintNetwork(text, dates or Dates())))
    return [" ".join(text.events[event].id for event in line) for line in lines if len(line) > 1]


def weighed(marked, guess, dates=None):
    source, label, target = guess.split()
    network = ConstraintNetwork(document(marked), dates or Dates())
    (found,) = with_the_telling_weighed(network, [Relation(source, target, label, 0.9, 0.0, 0, "model", 0.1)])
    assert found.label == label and found.starts_first == pytest.approx(1 - found.confidence)
    return found.confidence


def order(timeline):
    return " ".join(event.id for event in in_time_order(timeline))


@pytest.mark.parametrize(
    ("marked", "lines"),
    [
        (STORY, ["woke dressed ran came paid"]),
        (STORY.replace("A bus", "She had {overslept}. A bus"), ["woke dressed ran came paid"]),
        (STORY.replace("A bus", "Buses {run} late. A bus"), ["woke dressed"]),
        ("He {left} after she {called}, and {drove} off in the car that he {hired}.", ["left drove"]),
        ("After she {called}, he {left}.", ["called left"]),
        ("Before she {called}, he {left} and {hid}.", ["left hid"]),
        (
            "Ann {wakes} and {dresses}. She {runs}. Buses {pass}. She {waves}.",
            ["wakes dresses runs pass waves"],
        ),
        ("Ann {cooks} and {sings}.", []),
        ("He has {left} and is {wanted}.", []),
        (NEWS, []),
        ("", []),
    ],
)
def test_a_main_line_keeps_one_tense_and_quotes_nobody(marked, lines):
    assert main_lines(marked) == lines


def test_a_passage_ends_where_the_dates_go_back():
    assert main_lines(f"She {{retired}}. {STORY}", dated(retired="2001", woke="1990")) == main_lines(STORY)


def test_unsure_guesses_turn_news_round_but_no_story():
    words = "woke dressed ran came paid".split()
    guesses = [f"{a} after {b} 0.75" for a, b in itertools.combinations(words, 2)]
    assert order(built(STORY, Dates(), *guesses)).split() == words
    assert order(built(NEWS, Dates(), *guesses)).split() == words[::-1]


def test_a_pluperfect_goes_before_the_story_so_far():
    assert order(built(f"{STORY} She had {{saved}} for it.", Dates())) == "saved woke dressed ran came paid"


def test_a_story_leads_up_to_the_outcome_that_was_told_first():
    dates = dated(arrived="2020-05-04T10:00", woke="2020-05-04T07:00")
    guesses = "arrived after climbed 0.95", "climbed before ran 0.7"
    found = built(f"Ann {{arrived}}, after she {{climbed}} the hill. {STORY}", dates, *guesses)
    assert order(found) == "woke dressed ran came paid climbed arrived"
    assert not by_id(found)["climbed"].sure_order


def test_a_guess_is_not_sure_against_a_text_whose_dates_run_on_as_it_is_told():
    text = " ".join(f"There is a {{x{n}}}." for n in range(12))
    onwards, back = (dated(**{f"x{n}": str(1900 + step * n) for n in range(2, 12)}) for step in (1, -1))
    assert weighed(text, "x0 after x9", onwards) < 0.5
    assert weighed(text, "x0 after x1", onwards) == weighed(text, "x0 after x9", back) == 0.9


def test_nor_is_one_that_puts_an_outcome_before_the_story_that_leads_up_to_it():
    text, guess = f"Ann {{arrived}}, after she {{climbed}} the hill. {STORY}", ("climbed", "paid", "before")
    for woke, expected in ("2020-05-04T07:00", 0.5), ("2020-05-04T11:00", 0.9):
        network = ConstraintNetwork(document(text), dated(arrived="2020-05-04T10:00", woke=woke))
        (found,) = with_the_telling_weighed(network, [Relation(*guess, 0.9, 0.0, 0, "model", 0.9)])
        assert found.confidence == found.starts_first == expected


def test_nor_is_one_between_events_that_are_far_apart():
    text = " ".join(f"There is a {{x{n}}}." for n in range(20))
    assert weighed(text, "x0 after x19") < 0.8 < weighed(text, "x0 after x9")


def test_ranks_go_by_which_starts_first_even_if_the_label_is_vague():
    network = ConstraintNetwork(document("There is a {fire} and a {flood}."), Dates())
    for starts_first, expected in (0.1, "flood fire"), (0.45, "fire flood"):
        guess = Relation("fire", "flood", "vague", 0.5, 0.0, 0, starts_first=starts_first)
        assert order(assembled(network, [guess])) == expected
