"""How an event stands to the time that it is linked to, and how surely."""

import re

import pytest

from jtemporal.data import Document, Mention, Time
from jtemporal.extract.events import Argument, ExtractedEvent
from jtemporal.extract.times import linking
from jtemporal.nn.encoding import split_into_words


def links(marked, date=None, arguments=None):
    """Events stand in braces and times in `<words=value>`. Every time surely dates every event."""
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
    options = [[option._replace(probability=0.95) for option in its] for its in options]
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
