"""Corrections: how they are read, tied to words, applied to a saved timeline, and withdrawn."""

import dataclasses
import json
import random
import re

import pytest
from marked_texts import built, by_id, dated

from jtemporal import InputError, Timeline
from jtemporal.algebra import contradictions
from jtemporal.chronology.anchors import Anchors
from jtemporal.chronology.correction_files import as_known, read_known
from jtemporal.chronology.corrections import resolved
from jtemporal.data import Correction, Document, Mention

BARN = "The barn {burned} down. A neighbour {called} the brigade. Later the farmer {called} her insurer."


def numbered(marked):
    """As the extractor numbers events: by their place in the text."""
    marks = enumerate(re.finditer(r"{(\w+)}", marked))
    events = (Mention(f"e{n + 1}", m[1], m.start() - 2 * n, m.end() - 2 * n - 2) for n, m in marks)
    return Document("story", re.sub("[{}]", "", marked), tuple(events))


def read(path):
    return [dataclasses.astuple(one) for one in resolved(read_known(path), numbered(BARN), ())]


@pytest.mark.parametrize(
    "content",
    [
        "e3,e1,before\ne2,e1,after\n",
        "\ufeffSource;Label;Target;Note\r\ne3;BEFORE;e1;sure\r\n\r\ne2;After;e1;\r\n",
        "e3\te1\tb\ne2\te1\ta",
        "e3 e1 before\ne2  e1 after\n",
        '[["e3", "e1", "before"], ["e2", "e1", "after"]]',
        '["e3", "e1", "before"]\n{"source": "e2", "target": "e1", "label": "after"}',
        '{"relations": [{"source": "e3", "target": "e1", "label": "b", "step": 0}, ["e2", "e1", "a"]]}',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_known_links_are_read_as_people_save_them(tmp_path, content, encoding):
    (tmp_path / "known").write_text(content.removeprefix("\ufeff" * (encoding == "utf-16")), encoding)
    assert read(tmp_path / "known") == [("e3", "e1", "before"), ("e2", "e1", "after")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("e1,e2\n", "line 1: expected"),
        ("e1,e2,soon", "not a label"),
        ("e1,e2,remove", "no target"),
        ("e1,2019-02-30,date", "no date that can be read"),
        ("e1,5/4/2019,date", "write 2019, "),
        ("e1,1950 to 1940,date", "no date"),
        ("e1,,remove\ne1,e2,before", "names e1, which is removed"),
        ('{"version": 2, "corrections": []}', "newer"),
        ("[called],remove", "more than once"),
        ('[{"source": 3, "label": "remove"}]', "id or words"),
    ],
)
def test_a_bad_correction_is_named(tmp_path, content, message):
    (tmp_path / "known.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "known.csv")


def test_a_row_may_date_or_remove_an_event_and_name_it_by_its_words(tmp_path):
    (tmp_path / "known.csv").write_text("[burned],2019-05-04 14:30,date\nthe farmer [called],,remove\n")
    assert read(tmp_path / "known.csv") == [("e1", "2019-05-04 14:30", "date"), ("e3", None, "remove")]


def test_ids_alone_are_never_applied_in_silence(tmp_path, caplog):
    (tmp_path / "known.csv").write_text("e3,e1,before")
    read(tmp_path / "known.csv")
    assert "e3 ('called') before e1 ('burned')" in caplog.text


def followed(before, event, after):
    anchor = Anchors(numbered(before)).of_all()[event]
    known = as_known([{"source": vars(anchor), "label": "remove"}])
    return resolved(known, numbered(after), ())[0].source


@pytest.mark.parametrize(
    ("after", "event"),
    [
        (BARN, "e3"),
        ("Somebody {called} at noon. " + BARN, "e4"),
        (BARN.replace("Later", "The roof {fell} in. Later"), "e4"),
        (BARN.replace(" ", "\n  "), "e3"),
        ("Later the farmer {called} her insurer. The barn {burned} down.", "e1"),
    ],
)
def test_a_correction_follows_its_words(after, event):
    assert followed(BARN, "e3", after) == event


@pytest.mark.parametrize(
    ("after", "message"),
    [
        (BARN.replace("her insurer", "her sister"), "not in the text"),
        (BARN + " Later the farmer {called} her insurer.", "more than once"),
        (BARN.replace("{called} her", "called her"), "not found to be an event"),
    ],
)
def test_a_correction_that_cannot_be_followed_for_certain_is_refused_by_name(after, message):
    with pytest.raises(InputError, match=re.escape("the farmer [called] her insurer.") + f".*{message}"):
        followed(BARN, "e3", after)


def test_a_correction_never_moves_to_a_twin_sentence():
    twins = "It {rained}. The pump {failed}. We {fixed} it. The pump {failed}."
    assert followed(twins, "e4", "Dawn {came}. " + twins) == "e5"
    with pytest.raises(InputError, match="not in the text"):
        followed(twins, "e4", "It {rained}. The pump {failed}. We {fixed} it.")
    log = "The pump {failed}.\n" * 80
    assert followed(log, "e40", log) == "e40"
    with pytest.raises(InputError, match="repeated"):
        followed(log, "e40", "The pump {failed}.\n" + log)


def saved():
    guesses = "a before b 0.9", "b before c 0.85", "c before d 0.95", "a before d 0.6", "b before d 0.5"
    return Timeline(**vars(built("It {a}. It {b}. It {c}. It {d}.", dated(a="1990", c="1995"), *guesses)))


@pytest.mark.parametrize(
    ("date", "bounds"),
    [
        ("1992-02", ("1992-02-01", "1992-02-29")),
        ("by 1945", (None, "1945-12-31")),
        ("From 2001-05-04", ("2001-05-04", None)),
        ("1941 to 1943", ("1941-01-01", "1943-12-31")),
        ("2019-05-04 14:30", ("2019-05-04T14:30", "2019-05-04T14:30")),
        ("44 BC", ("-0043-01-01", "-0043-12-31")),
    ],
)
def test_a_user_dates_an_event_by_a_date_that_the_text_does_not_name(date, bounds):
    event = by_id(saved().corrected([("b", date, "date")]))["b"]
    assert (event.earliest, event.latest, event.date_basis, event.estimate) == (*bounds, "known", None)


def test_a_saved_timeline_is_reordered_and_refuted_guesses_are_set_aside():
    found = saved().corrected([("d", "1980", "date"), ("b", "d", "before")])
    assert [event.id for event in found.chronology()] == ["b", "d", "a", "c"]
    assert (by_id(found)["b"].latest, by_id(found)["b"].date_basis) == ("1980-12-31", "derived")
    assert not contradictions((r.source, r.target, r.label) for r in found.relations)
    assert found.corrections == (Correction("d", "1980", "date"), Correction("b", "d", "before"))


def test_a_removed_event_is_in_no_relation_and_dates_nothing():
    found = saved().corrected([("c", "remove")])
    assert [(event.id, event.rank) for event in found.events] == [("a", 1), ("b", 2), ("d", 3)]
    assert all("c" not in (x.source, x.target) for x in (*found.relations, *found.time_links))
    assert by_id(saved())["b"].estimate.latest and by_id(found)["b"].estimate.latest is None


def test_later_corrections_join_the_earlier_ones_and_replace_those_on_the_same_subject():
    first = saved().corrected([("b", "1991", "date"), ("d", "a", "before")])
    second = first.corrected([("b", "1993", "date")])
    assert set(second.corrections) == {Correction("b", "1993", "date"), Correction("d", "a", "before")}


def test_dates_that_contradict_a_known_link_are_refused_with_the_corrections_that_say_so():
    known = [("b", "2000", "date"), ("d", "1999", "date"), ("b", "d", "before"), ("a", "remove")]
    with pytest.raises(InputError, match="contradict") as refusal:
        saved().corrected(known)
    assert all(words in str(refusal.value) for words in ("date 2000", "date 1999", "before d"))
    assert "remove" not in str(refusal.value)


@pytest.mark.parametrize("seed", range(25))
def test_withdrawing_every_correction_gives_the_timeline_back(seed):
    rng, found = random.Random(seed), saved()
    for _ in range(3):
        a, b = rng.sample("abcd", 2)
        links = (a, b, "before"), (a, b, "includes"), (a, "t-c", "is_included")
        try:
            found = found.corrected([rng.choice([*links, (a, "1970", "date"), (a, "remove")])])
        except InputError as error:
            assert re.search("contradict|is removed", str(error))
        found = Timeline.from_dict(json.loads(json.dumps(found.to_dict())))
    back, original = found.corrected([], replace=True).to_dict(), saved().to_dict()
    assert sorted(map(str, back.pop("relations"))) == sorted(map(str, original.pop("relations")))
    assert back == original


def test_a_title_of_three_words_above_the_header_is_no_correction(tmp_path):
    (tmp_path / "known.csv").write_text("Checked on Monday\nsource,target,label\ne2,e1,before\n")
    assert [entry.label for entry in read_known(tmp_path / "known.csv").entries] == ["before"]
