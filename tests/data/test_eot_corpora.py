"""The readers of CaTeRS, MCTaco and TemporalBART's records, on files in their formats."""

import json

import pytest

from jtemporal import InputError
from jtemporal.data import Document, Event, Link, Mention, read_sequences
from jtemporal.data.corpora import caters, mctaco
from jtemporal.data.corpora.merging import merged

TEXT = "Ann woke.\nShe was very late.\n***\nBob ran and fell.\n"
STANDOFF = (
    "T1\tEvent 4 8\twoke\nT2\tEvent 14 17;23 27\twas late\nR1\tCAUSE_BEFORE Arg1:T2 Arg2:T1\t\n"
    "T4\tEvent 45 49\tfell\nT3\tEvent 37 40\tran\nR2\tDURING Arg1:T4 Arg2:T3\t\n#1\tAnnotatorNotes T1\tsure\n"
)


@pytest.fixture(autouse=True)
def corpora_in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.setenv("JTEMPORAL_DATA", str(tmp_path))


def read_caters(root, standoff):
    (folder := root / "caters" / "train").mkdir(parents=True)
    (folder / "a.txt").write_text(TEXT)
    (folder / "a.ann").write_text(standoff)
    return caters.read()


def test_caters_stories_get_their_own_offsets_and_ordering_links(tmp_path):
    first, second = read_caters(tmp_path, STANDOFF)
    assert first.links == (Link("T2", "T1", "before", starts_only=True),)
    assert (second.events, second.links) == ((Mention("T3", "ran", 4, 7), Mention("T4", "fell", 12, 16)), ())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4 8", "5 9", "line 1: the text has"),
        ("Arg2:T1", "Arg2:T9", "line 3: relates"),
        ("R2\tD", "X", "line 6: is"),
    ],
)
def test_a_damaged_standoff_file_is_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read_caters(tmp_path, STANDOFF.replace(old, new))


def test_mctaco_keeps_true_before_or_after_answers(tmp_path):
    rows = [
        ("What did she do after she ate?", "left", "yes", "Event Ordering"),
        ("Before leaving, what did she do?", "ate", "yes", "Event Ordering"),
        ("What did she do after she ate?", "cooked", "no", "Event Ordering"),
        ("Was it before or after noon?", "after", "yes", "Event Ordering"),
        ("How long after she ate?", "an hour", "yes", "Event Duration"),
    ]
    (tmp_path / "mctaco").mkdir()
    (tmp_path / "mctaco" / "test_9442.tsv").write_text(
        "".join("\t".join(["Ann ate.", *r]) + "\n" for r in rows)
    )
    assert [(row.asked, row.answer, row.answer_is_first) for row in mctaco.read("test")] == [
        ("she ate", "left", False),
        ("leaving", "ate", True),
    ]


def test_temporalbart_records_are_read_in_sentence_order(tmp_path):
    event = {
        "V_toks": ["sold"],
        "V_span": [2, 2],
        "ARGS_toks": [["it"], ["The", "man"]],
        "ARGS_span": [[3, 3], [0, 1]],
    }
    (path := tmp_path / "a.json").write_text(json.dumps([{"varg_seq": [event]}]))
    assert read_sequences(path)[0].events == (Event("The man sold it", "sold"),)
    path.write_text(json.dumps({"varg_seq": [event | {"ARGS_span": []}]}))
    with pytest.raises(InputError, match="line 1: event 1 must have one ARGS_span"):
        read_sequences(path)


def test_shuffles_must_be_permutations(tmp_path):
    (path := tmp_path / "a.jsonl").write_text('{"events": ["a", "b"], "shuffles": [[1, 1]]}')
    with pytest.raises(InputError, match="permutations of 0 to 1"):
        read_sequences(path)


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        (("a", "b", "vague"), ("b", "a", "after"), ("before", False)),
        (("a", "b", "before", True), ("b", "a", "is_included"), ("includes", False)),
        (("a", "b", "before", True), ("a", "b", "after"), ("before", True)),
        (("a", "b", "before"), ("a", "b", "includes"), ("before", False)),
    ],
)
def test_merging_keeps_one_link_a_pair(first, second, kept):
    events = Mention("a", "x", 0, 1), Mention("b", "y", 1, 2)
    (document,) = merged(*([Document("d", "xy", events, (Link(*link),))] for link in (first, second)))
    assert document.links == (Link("a", "b", *kept),)
