"""Seeded properties of the writers: any text stays text, and comes back."""

import csv
import html.parser
import io
import itertools
import json
import re

from hypothesis import given
from hypothesis import strategies as st

from jtemporal.algebra import relation
from jtemporal.data import Mention, Relation, Timeline
from jtemporal.data.io.timeml import parse
from jtemporal.report import dot, page, spreadsheet, timeml

AWKWARD = st.sampled_from(
    ["</script>", "<!--", "]]>", '"', "\\", "=1+1", "&amp;", "\r\n", "'", "😀", "->", "<b>"]
)
TEXT = st.lists(
    AWKWARD | st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), max_size=4), max_size=3
).map("".join)


@st.composite
def timelines(draw):
    text, events = draw(TEXT), []
    for number, word in enumerate(draw(st.lists(TEXT.filter(str.strip), max_size=4))):
        events.append(Mention(f"e{number}", word, len(text), len(text) + len(word)))
        text += word + draw(TEXT)
    spans = {event.id: draw(st.sampled_from([(0, 1), (2, 3), (0, 3), (-1, 4)])) for event in events}
    pairs = itertools.combinations(spans, 2)
    relations = [
        Relation(a, b, relation(spans[a], spans[b]), draw(st.floats(0, 1)), 0.0, 0) for a, b in pairs
    ]
    return Timeline(
        "story", text, draw(st.sampled_from([None, "2024-03-08"])), tuple(events), tuple(relations)
    )


def triples(links):
    return [(link.source, link.target, link.label) for link in links]


@given(timelines())
def test_timeml(timeline):
    read = parse(timeml.render(timeline), "a.tml", "a")
    assert (read.id, read.text, read.date, read.events) == (
        timeline.id,
        timeline.text,
        timeline.date,
        timeline.events,
    )
    assert sorted(triples(read.links)) == sorted(
        triples(r for r in timeline.relations if r.label != "vague" and r.confidence >= 0.8)
    )


@given(timelines())
def test_json(timeline):
    record = json.loads(json.dumps(timeline.to_dict()))
    assert [record["text"][e["start"] : e["end"]] for e in record["events"]] == [
        e.text for e in timeline.events
    ]
    assert tuple(Relation(**row) for row in record["relations"]) == timeline.relations


@given(timelines())
def test_csv(timeline):
    rows = list(csv.DictReader(io.StringIO(spreadsheet.render(timeline).lstrip("\ufeff"))))
    assert [(row["source"], row["target"], row["label"]) for row in rows] == triples(timeline.relations)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row.values())


@given(timelines())
def test_dot(timeline):
    outside_strings = re.sub(r'"(?:[^"\\]|\\.)*"', "", dot.render(timeline))
    assert re.fullmatch(r"[a-zA-Z0-9\s{}\[\]=,;.>_-]*", outside_strings)


def tags(markup):
    parser, found = html.parser.HTMLParser(), []
    parser.handle_starttag = lambda tag, _: found.append(tag)
    parser.feed(markup)
    return found


@given(timelines())
def test_html(timeline):
    events = tuple(Mention(e.id, "x" * len(e.text), e.start, e.end) for e in timeline.events)
    harmless = Timeline("story", "x" * len(timeline.text), timeline.date, events, timeline.relations)
    assert tags(page.render(timeline)) == tags(page.render(harmless))
