"""How an event stands to the time that it is linked to, and how surely."""

import re

import pytest

from jtemporal.data import Document, Mention, Time
from jtemporal.extract.events import Argument, ExtractedEvent
from jtemporal.extract.times import linking
from jtemporal.nn.encoding import split_into_words


def links(marked, date=None, arguments=None, probability=0.95):
    """Events stand in braces and times in `<words=value>`. Each time has the same odds for each event."""
    text, events, times = "", [], []
    for piece in re.split(r"({\w+}|<[^>]+>)", marked):
        words, _, value = piece.strip("{}<>").partition("=")
        if piece.startswith("{"):
            events.append(Mention(words, words, len(text), len(text + words)))
        elif piece.startswith("<"):
            times.append(
                Time(f"t{len(times) + 1}", words, len(text), len(text + words), value=value or words)
            )
        text += words
    encoding = split_into_words(Document("story", text, tuple(events), date=date))
    options = linking.candidates(encoding, [(time.start, time.end) for time in times], None, None)
    options = [[option._replace(probability=probability) for option in its] for its in options]
    found = []
    for event in events:
        own = [(words, text.index(words)) for words in (arguments or {}).get(event.id, ())]
        roles = tuple(Argument("ARG1", words, start, start + len(words)) for words, start in own)
        found.append(ExtractedEvent(event.id, event.text, event.text, event.start, event.end, 0, roles))
    return {link.source: link for link in linking.time_links(encoding, times, options, None, found)}


@pytest.mark.parametrize(
    ("marked", "meaning"),
    [
        ("It had its worst {x} since <1987>.", ("after", "start")),
        ("After the fire in <1911>, the school {x}.", ("after", "start")),
        ("It {x} after a vote on <2020-05-04>.", ("after", "start")),
        ("It sank on <2020-05-04>, after the hull {x}.", ("before", "end")),
        ("Before the trial in <1990>, he {x}.", ("before", "end")),
        ("It had been {x} by <1945>.", ("before", "end")),
        ("After the {x} in <1911>, the school closed.", ("is_included", "whole")),
        ("In <1911>, after a long search, they {x} it.", ("is_included", "whole")),
        ("A street was {x} and named after her in <1988>.", ("is_included", "whole")),
        ("After the vote he {x} on <2020-05-04>.", ("is_included", "whole")),
    ],
)
def test_the_time_of_another_clause_is_only_a_bound(marked, meaning):
    link = links(marked)["x"]
    assert (link.label, link.point) == meaning and link.confidence > 0.8


def test_a_time_is_no_fact_for_an_event_in_a_relative_clause():
    found = links("In <1999> she {sold} the house, which her father {built}.")
    assert found["sold"].confidence > 0.8 > found["built"].confidence


def test_an_entry_dates_what_happens_in_it_more_surely_than_what_it_mentions():
    log = "<2020-05-04 09:00=2020-05-04T09:00>: Ann {reports} the {leak}\n<2020-05-05>: It is {mended}"
    found = links(log, arguments={"reports": ["the leak"]})
    assert found["reports"].confidence > 0.8 > found["leak"].confidence


def test_a_date_that_heads_an_article_dates_none_of_its_events():
    article = "<4 May 2020=2020-05-04> Last updated at noon. " + "More words here. " * 20 + "The dam {burst}."
    assert links(article, date="2020-05-04") == {}


def test_the_word_that_stamps_a_document_has_its_date():
    found = links("Report, {updated} <4 May 2020=2020-05-04>\n\nThe dam {burst}.", date="2020-05-04")
    assert list(found) == ["updated"] and found["updated"].confidence > 0.8


@pytest.mark.parametrize(
    ("marked", "is_a_fact"),
    [
        ("She {x} the night porter in <1990>.", True),
        ("She {x} that the porter was there in <1990>.", False),
        ("She {x} the porter, who was there in <1990>.", False),
        ("She {x} the papers of <1990>.", False),
    ],
)
def test_a_likely_link_is_sure_if_its_words_leave_no_other_reading(marked, is_a_fact):
    assert (links(marked, probability=0.7)["x"].confidence >= 0.8) == is_a_fact


@pytest.mark.parametrize(
    "marked", ["The {x} planned for <2020-05-01> is off.", "They have {scheduled} a vote on <2020-05-09>."]
)
def test_the_date_of_a_plan_is_no_fact(marked):
    (link,) = links(marked, date="2020-05-04").values()
    assert link.confidence < 0.8


@pytest.mark.parametrize(("verb", "point"), [("began", "start"), ("ended", "end"), ("failed", "whole")])
def test_a_time_dates_only_the_start_of_what_begins_then(verb, point):
    found = links(f"The {{siege}} {{{verb}}} in <1683>.", arguments={verb: ["The siege"]})
    assert (found["siege"].point, found[verb].point) == (point, "whole")


@pytest.mark.parametrize(
    "marked",
    [
        "The tower, {built} in <1702>, {fell} in a gale.",
        "{built} in <1702>, the tower {fell}.",
        "A gale {fell} on the tower (which was {built} in <1702>).",
    ],
)
def test_a_time_that_is_shut_in_with_one_event_dates_no_other(marked):
    assert list(links(marked)) == ["built"]


def test_an_opening_phrase_bounds_the_main_clause():
    link = links("Following a {vote} in <1967>, the club {closed}.", probability=0.7)["closed"]
    assert (link.label, link.point) == ("after", "start") and link.confidence >= 0.8
    link = links("Following a {vote} in <1967>, the club {closed} in <1970>.", probability=0.7)["closed"]
    assert (link.target, link.label) == ("t2", "is_included")
