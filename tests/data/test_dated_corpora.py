"""The corpora that link events to times, from files written here in their formats, and the real ones."""

import json

import pytest

from jtemporal import InputError
from jtemporal.data import load_documents
from jtemporal.data.io import tokens

TDG = """filename:<doc id="7" url="x" title="Mill">:SNT_LIST
Monday , May 6 , 2013
The mill -LRB- now shut -RRB- burned on Friday .
It will reopen .
EDGE_LIST
0_0_5\tTimex\t-1_-1_-1\tDepend-on
1_8_8\tTimex\t0_0_5\tincluded
1_6_6\tEvent\t1_8_8\tincluded
2_2_2\tEvent\t0_0_5\tafter
2_2_2\tEvent\t1_6_6\tafter
"""


def triples(links):
    return [(link.source, link.target, link.label) for link in links]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JTEMPORAL_DATA", str(tmp_path))
    return lambda name: (tmp_path / name).mkdir() or tmp_path / name


def test_tokens_are_joined_as_people_write():
    text, (spans,) = tokens.joined(
        [["``", "It", "is", "n't", "$", "5", ",", "''", "Ann", "'s", "son", "said", "."]]
    )
    assert text == "\"It isn't $5,\" Ann's son said." and text[slice(*spans[-2])] == "said"


def test_tdg(folder):
    (file := folder("tdg") / "dev.txt").write_text(TDG)
    (document,) = load_documents("tdg", "dev")
    assert (document.text, document.date) == (
        "The mill (now shut) burned on Friday. It will reopen.",
        "2013-05-06",
    )
    assert triples(document.links) == [("e2", "e1", "after")]
    assert triples(document.time_links) == [("e1", "t1", "is_included"), ("e2", "t0", "after")]
    file.write_text(TDG.replace("2_2_2", "2_9_9"))
    with pytest.raises(InputError, match="names no words"):
        load_documents("tdg", "dev")


def test_omnitemp_orders_starts_and_drops_what_is_no_event(folder):
    mentions = [{"m_id": str(n), "tokens_ids": [n]} for n in (4, 1, 0)]
    pairs = [{"_firstId": "1", "_secondId": "4", "_relation": "equal"}]
    record = {"tokens": "It rained and we ran".split(), "allMentions": mentions, "allPairs": pairs}
    (folder("omnitemp") / "one.json").write_text(json.dumps(record))
    (document,) = load_documents("omnitemp", "test")
    assert [event.text for event in document.events] == ["rained", "ran"]
    assert triples(document.links) == [("e1", "e4", "simultaneous")] and document.links[0].starts_only


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("corpus", "split", "counts"),
    [
        ("tdg", "dev", (50, 1298, 325, 1717)),
        ("wikiwars", "dev", (5, 0, 654, 0)),
        ("eventstoryline", "dev", (25, 0, 67, 863)),
        ("narrativetime", "train", (20, 16796, 135, 0)),
        ("omnitemp", "test", (20, 2401, 0, 0)),
    ],
)
def test_the_real_ones(corpus, split, counts):
    documents = load_documents(corpus, split)
    totals = (sum(len(getattr(d, name)) for d in documents) for name in ("links", "times", "time_links"))
    assert (len(documents), *totals) == counts
