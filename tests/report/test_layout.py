import re
import unicodedata

import pytest
from made_timelines import drawn, ferry, marked, triples

from jtemporal.algebra import closure, contradictions
from jtemporal.chronology.reduction import TransitiveReduction
from jtemporal.data import Mention, Timeline
from jtemporal.report import terminal
from jtemporal.report.prose import pieces
from jtemporal.report.wording import when


@pytest.mark.parametrize("noise", [0, 0.3, 1])
def test_the_reduction_agrees_with_the_algebra(noise):
    for seed in range(25):
        timeline = drawn(seed, noise=noise)
        kept, contradicted = [], []
        for index, link in enumerate(triples(timeline.relations)):
            if contradictions([*kept, link]):
                contradicted.append(index)
            elif link[2] != "vague":
                kept.append(link)
        reduction = TransitiveReduction(timeline)
        essential = triples(reduction.essential())
        essential += [(first, other, "simultaneous") for first, *rest in reduction.groups() for other in rest]
        assert reduction.contradicted == contradicted
        assert closure(essential) == closure(kept)
        assert all(link[:2] not in closure(set(essential) - {link}) for link in essential)


def test_the_terminal_shows_events_in_time_order_with_what_they_follow():
    assert terminal.render(ferry()).splitlines() == [
        "# ferry (2024-03-08)",
        "  1.    left    after it [left] port",
        "  2.    storm   The ferry sank in a [storm]  after left",
        "  3.    sank    The ferry [sank] in a storm  after left",
        "  4.    raised  It was [raised]              after storm, sank",
        "  5. ?  said    a paper [said]",
        "? The order is unsure: this event need not come after the one above.",
    ]


@pytest.mark.parametrize(
    ("earliest", "latest", "shown"),
    [
        ("2019-01-01", "2019-12-31", "2019"),
        ("2019-05-01", "2020-02-29", "2019-05 to 2020-02"),
        (None, "2024-03-08", "by 2024-03-08"),
        ("2024-04-01", None, "from 2024-04"),
        ("2024-03-07T12:00", "2024-03-07T17:59", "2024-03-07 12:00 to 17:59"),
        ("-0043-01-01", "-0043-12-31", "44 BC"),
    ],
)
def test_bounds_are_shown_in_short(earliest, latest, shown):
    assert when(Mention("e1", "ran", 0, 3, earliest=earliest, latest=latest)) == shown


def test_the_terminal_says_when_there_is_nothing_or_a_contradiction():
    assert terminal.render(marked("")) == "# story\nNo events were found."
    lines = terminal.render(marked("{a} {b} {c}", "c before b", "b before a", "a before c")).splitlines()
    assert [re.search(r"\[(\w)\]", line)[1] for line in lines[1:4]] == ["c", "b", "a"]
    assert lines[4].startswith("1 relation contradicts")


def test_the_terminal_gets_no_control_characters():
    text = "\x1b[2J\x07 \x9b1m ran\x08\r\u202e \ud800"
    shown = terminal.render(Timeline("\x1b]0;x\n", text, "\x1b", (Mention("\x1b\n", "ran\x08", 10, 14),), ()))
    assert len(shown.splitlines()) == 2 and "[ran\ufffd]" in shown
    assert not {unicodedata.category(character) for character in shown.replace("\n", "")} & {"Cc", "Cf", "Cs"}


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_wrapped_lines_are_joined_and_meant_breaks_are_kept(end):
    lines = [
        *("", "Ferry sinks", "The ferry left the harbour before dawn and was seen off"),
        *("Cape Grey an hour", "later.", "", "", "", "Lost:", "- a mast", "- two boats", ""),
    ]
    assert pieces(end.join(lines), [])[0][0].replace("  ", " ") == (
        "Ferry sinks\nThe ferry left the harbour before dawn and was seen off Cape Grey an hour later."
        "\n\nLost:\n- a mast\n- two boats"
    )
