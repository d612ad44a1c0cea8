import csv
import dataclasses
import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from made_timelines import drawn, ferry, marked, triples

from jtemporal import InputError
from jtemporal.chronology.assembly import recomputed
from jtemporal.data import Correction, Mention, Relation, Time, Timeline, TimeLink, read_timeml
from jtemporal.report import dot, spreadsheet, terminal, timeml, writers

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz's dot is not on PATH")


@pytest.fixture
def saved(tmp_path):
    def saved(timeline, ending):
        writers.write(timeline, tmp_path / f"out{ending}")
        return tmp_path / f"out{ending}"

    return saved


def pair(words):
    """Two events whose ids and words both begin with ``words``."""
    size = len(words) + 1
    events = Mention(f"{words}a", f"{words}a", 0, size), Mention(f"{words}b", f"{words}b", size, 2 * size)
    link = Relation(events[0].id, events[1].id, "before", 0.9, 0.0, 0)
    return Timeline(f"{words}c", f"{words}a{words}b", None, events, (link,))


@pytest.mark.parametrize(
    ("endings", "beginning"),
    [
        (".html .HTM", "<!doctype html>"),
        (".json .jsonl", '{"id"'),
        (".tml .XML .timeml", "<?xml"),
        (".Csv", '\ufeff"source"'),
        (".dot .gv", "digraph"),
    ],
)
def test_the_ending_picks_the_format(saved, endings, beginning):
    for ending in endings.split():
        for timeline in ferry(), marked(""), marked("{ran}"), pair("\udc80\x00"):
            assert saved(timeline, ending).read_text("utf-8").startswith(beginning)


def test_a_file_that_cannot_be_written_is_named_and_nothing_is_left(tmp_path):
    with pytest.raises(InputError, match=r"out\.pdf: .* \.html, \.json, \.tml, \.csv, \.dot"):
        writers.write(ferry(), tmp_path / "out.pdf")
    (tmp_path / "folder.csv").mkdir()
    for name in "missing/out.csv", "folder.csv":
        with pytest.raises(InputError, match=name):
            writers.write(ferry(), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["folder.csv"]


def test_the_outputs_load_no_jax():
    code = "import sys, jtemporal.report.writers, jtemporal.report.terminal; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_json_timeml_and_csv_read_back(saved):
    for seed in range(60):
        timeline = drawn(seed, noise=0.2)
        (line,) = saved(timeline, ".json").read_text().splitlines()
        assert json.loads(line) == timeline.to_dict()

        document = read_timeml(saved(timeline, ".tml"))
        assert (document.id, document.text, document.date) == (timeline.id, timeline.text, timeline.date)
        assert (document.events, document.skipped) == (timeline.events, ())
        assert sorted(triples(document.links)) == sorted(
            triples(r for r in timeline.relations if r.label != "vague" and r.confidence >= 0.8)
        )
        places = [event.id for event in document.events].index
        apart = [abs(places(link.source) - places(link.target)) for link in document.links]
        assert apart == sorted(apart)

        with saved(timeline, ".csv").open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))
        words = {event.id: " ".join(event.text.split()) for event in timeline.events}
        for row, relation in zip(rows, timeline.relations, strict=True):
            assert row.items() >= {name: "" if x is None else x for name, x in vars(relation).items()}.items()
            for side in "source", "target":
                assert row[f"{side}_text"] in (words[row[side]], "'" + words[row[side]])


@pytest.mark.parametrize("text", ["", " \r\n", "Nothing & nobody."])
def test_timeml_without_events_reads_back(saved, text):
    document = read_timeml(saved(marked(text), ".tml"))
    assert (document.id, document.text, document.events) == ("story", text, ())


def test_what_xml_cannot_hold_is_replaced_in_place(saved):
    timeline = marked("a\x0c\x00\ud800\uffff\x1b {ran}")
    document = read_timeml(saved(timeline, ".tml"))
    assert (document.text, document.events) == ("a \ufffd\ufffd\ufffd\ufffd ran", timeline.events)


def test_event_ids_may_look_like_instance_ids(saved):
    timeline = marked("{ei2} {ei1}", "ei2 before ei1")
    assert triples(read_timeml(saved(timeline, ".tml")).links) == [("ei2", "ei1", "before")]


def test_timeml_refuses_events_that_cross(saved):
    events = Mention("a", "ran off", 0, 7), Mention("b", "off with", 4, 12)
    with pytest.raises(InputError, match="a and b overlap"):
        saved(dataclasses.replace(marked("ran off with"), events=events), ".tml")


@pytest.mark.parametrize("formula", ["=SUM(1,2)", "+1", "-1", "@x", "\t=1", "\r=1", " =1", "＝1"])
def test_no_cell_is_a_formula(saved, formula):
    with saved(pair(formula), ".csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["source"] == f"'{formula}a"
    assert {row[column][0] for column in ("source_text", "target", "target_text")} == {"'"}


def guessing():
    """*Sold* has an estimate, *dug* a link that is too weak for one, and *shut* the user's date."""
    timeline = marked(
        "It {opened} in 1902. He allegedly {sold} it. She {dug}. It {shut}.",
        "opened before sold",
        "sold before dug 0.3",
    )
    links = TimeLink("opened", "t1", "is_included", 0.99), TimeLink("dug", "t1", "is_included", 0.2)
    timeline = dataclasses.replace(
        timeline, times=(Time("t1", "1902", 13, 17, value="1902"),), time_links=links
    )
    return recomputed(timeline, [Correction("shut", "1940 to 1941", "date")])


def test_a_guess_looks_like_one_in_the_terminal_and_in_a_table():
    rows = terminal.render(guessing()).splitlines()
    assert re.fullmatch(r" +1\. +1902 +opened .*1902", rows[1]) and "1940 to 1941 (yours)" in rows[4]
    assert re.fullmatch(r" +2\. +sold +\(alleged\) .* after opened +~from 1902 \(guess, 89%\)", rows[2])
    assert re.fullmatch(r" +3\. \? +dug +She \[dug\]", rows[3]) and rows[-1].startswith("~ The model's guess")
    _, sold, dug, _ = csv.DictReader(spreadsheet.render(guessing(), "chronology").splitlines())
    assert (sold["earliest"], sold["estimate_earliest"], sold["estimate_confidence"]) == (
        "",
        "1902-01-01",
        "0.891",
    )
    assert (dug["earliest"], dug["estimate_earliest"], dug["sure_order"]) == ("", "", "False")


def test_timeml_and_dot_hand_on_no_weak_guess_and_say_where_each_link_is_from(saved):
    root = ElementTree.fromstring(timeml.render(guessing()))
    events = {x.get("eiid"): x.get("eventID") for x in root.iter("MAKEINSTANCE")}
    assert [(events[x.get("eventInstanceID")], x.get("origin")) for x in root.iter("TLINK")] == [
        *[("shut", "known")] * 2,
        ("opened", "text"),
        ("opened", "model 0.90"),
        ("opened", "dates 0.99"),
    ]
    assert [x.get("value") for x in root.findall("TIMEX3")] == ["1940", "1941"]
    assert root.find("MAKEINSTANCE[@eventID='sold']").get("modality") == "alleged"
    assert len(read_timeml(saved(guessing(), ".tml")).links) == 2
    graph = dot.render(guessing())
    assert "(guess, 90%)" in graph and "2 unsure relations are left out" in graph and "n2 ->" not in graph


def test_dot_draws_only_what_does_not_follow():
    edges = re.findall(r'n(\d) -> n(\d) \[label=" (\w+)', dot.render(ferry()))
    assert sorted(edges) == [("1", "0", "includes"), ("1", "3", "before"), ("2", "1", "before")]


def test_simultaneous_events_share_a_box():
    graph = dot.render(marked("{a} {b} {c}", "a before c", "b before c", "a simultaneous b"))
    assert 'n0 [label="a (a)\\nb (b)"]' in graph and graph.count("->") == 1


def test_dot_marks_a_contradiction():
    graph = dot.render(marked("{a} {b} {c}", "a before b", "b before c", "a after c"))
    assert re.findall(r"(n\d -> n\d).*dotted", graph) == ["n2 -> n0"] and "1 relation contradicts" in graph


def words_drawn(timeline):
    svg = subprocess.run(
        ["dot", "-Tsvg"], input=dot.render(timeline).encode(), capture_output=True, check=True
    )
    return [text.text for text in ElementTree.fromstring(svg.stdout).iterfind(".//{*}text")]


@needs_graphviz
@pytest.mark.parametrize("words", ['"]; x [y="', "\\", "\\N\\G\\l", '\\"', "<b>x</b>", "&lt;&#65;", "{|}é😀"])
def test_graphviz_draws_the_words_as_they_are(words):
    assert words_drawn(pair(words))[:3] == [f"{words}c", f"{words}a ({words}a)", f"{words}b ({words}b)"]


@needs_graphviz
def test_graphviz_lays_out_any_timeline():
    for seed in range(12):
        timeline = drawn(seed, size=seed, noise=seed % 3 / 2)
        assert sum(bool(re.search(r"w\d", words)) for words in words_drawn(timeline)) == seed
