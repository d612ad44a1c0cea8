"""Saved timelines as training data."""

import json
import shutil

import pytest
from marked_texts import built, dated

from jtemporal import InputError
from jtemporal.chronology.examples import load_examples
from jtemporal.data import Link
from jtemporal.data.timelines import Correction

TEXT = "It {opened}. It {grew}. It {moved}. It {burned}. It {closed}."
GUESSES = "opened before grew 0.99", "grew before moved 0.99", "moved before burned 0.99"


def saved(file, *known):
    corrections = [Correction(*one) for one in known]
    timeline = built(TEXT, dated(opened="1990", closed="1999"), *GUESSES, known=corrections)
    file.write_text(json.dumps(timeline.to_dict()))
    return file


def pairs(document):
    return {(link.source, link.label, link.target) for link in document.links}


def test_only_what_the_reader_said_and_what_follows_from_it(tmp_path):
    known = ("grew", "moved", "before"), ("closed", "moved", "after"), ("burned", None, "remove")
    (document,) = load_examples(saved(tmp_path / "mill.json", *known))
    assert [event.id for event in document.events] == ["opened", "grew", "moved", "closed"]
    assert pairs(document) == {
        ("grew", "before", "moved"),
        ("moved", "before", "closed"),
        ("grew", "before", "closed"),
    }
    assert not document.time_links


def test_the_readers_dates_count_and_those_that_the_model_found_do_not(tmp_path):
    (document,) = load_examples(
        saved(tmp_path / "a.json", ("grew", "1995", "date"), ("moved", "1993", "date"))
    )
    assert document.links == (Link("grew", "moved", "after"),)


def test_a_folder_may_mix_timelines_with_timeml_and_other_json(tmp_path, examples, fixtures, caplog):
    saved(tmp_path / "read.json", ("grew", "moved", "vague"))
    saved(tmp_path / "unread.json")
    shutil.copy(fixtures / "stored" / "known-1.json", tmp_path)
    shutil.copy(examples / "timeml" / "ferry.tml", tmp_path)
    ferry, read = load_examples(tmp_path)
    assert ferry.id == "ferry" and pairs(read) == {("grew", "vague", "moved")}
    assert "left out 1 × a timeline" in caplog.text
    with pytest.raises(InputError, match=r"unread\.json: holds no timeline whose reader"):
        load_examples(tmp_path / "unread.json")
    with pytest.raises(InputError, match="is not a timeline"):
        load_examples(tmp_path / "known-1.json")


@pytest.mark.parametrize("version", [0, 1])
def test_those_of_earlier_releases(fixtures, version):
    file = fixtures / "stored" / f"timeline-{version}.json"
    relations = json.loads(file.read_text())["relations"]
    known = {(r["source"], r["label"], r["target"]) for r in relations if r["basis"] == "known"}
    assert (
        known
        and known <= pairs(*load_examples(file))
        and len(pairs(*load_examples(file))) < len(relations) / 2
    )
