"""Dates and corrections through ``timeline``, on tiny models."""

import csv
import dataclasses
import json
import random
from xml.etree import ElementTree

import pytest

import jtemporal
from jtemporal import InputError, data, extract
from jtemporal.data.io import timeml
from jtemporal.data.io.articles import as_document

LOG = """<TimeML><DOCID>log</DOCID><TEXT>
2021-06-14: It <EVENT eid="e1">opened</EVENT>.
3 Feb 2009 - It did not <EVENT eid="e2" class="I_ACTION">sell</EVENT>.
It <EVENT eid="e3">moved</EVENT> in March 2015, and that was that.

It <EVENT eid="e4">grew</EVENT>.
</TEXT><MAKEINSTANCE eiid="ei77" eventID="e1"/><MAKEINSTANCE eiid="ei1" eventID="e4"/>
<TLINK eventInstanceID="ei1" relType="AFTER" relatedToEventInstance="ei77"/></TimeML>"""


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log.tml").write_text(LOG)
    return tmp_path / "log.tml"


def test_any_model_follows_plain_dates_and_the_files_own_links(graph_model, log):
    found = jtemporal.timeline(log, graph_model, keep_links=True)
    assert [(e.id, e.earliest, e.latest, e.status, e.follows) for e in found.chronology()] == [
        ("e2", "2009-02-03", "2009-02-03", "negated", ()),
        ("e3", "2015-03-01", "2015-03-31", "stated", ("e2",)),
        ("e1", "2021-06-14", "2021-06-14", "stated", ("e3",)),
        ("e4", "2021-06-14", None, "stated", ("e1",)),
    ]
    assert str(found).splitlines()[1:3] == [
        "  1. 2009-02-03       e2  (negated) It did not [sell]",
        "  2. 2015-03          e3  It [moved] in March 2015     after e2",
    ]
    corrected = jtemporal.timeline(log, graph_model, keep_links=True, known=[("e4", "e1", "before")])
    assert {(r.source, r.target, r.label) for r in corrected.relations if r.basis == "known"} == {
        ("e1", "e4", "after")
    }


def test_the_command_takes_corrections_and_writes_a_chronology(run, graph_model, log, tmp_path):
    (tmp_path / "known.csv").write_text("source,target,label\ne4,e2,before\n")
    command = f"timeline {log} --model {graph_model} --known {tmp_path}/known.csv"
    assert run(f"{command} --chronology -o {tmp_path}/out.csv")[0] == 0
    rows = list(csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig")))
    assert [(row["id"], row["latest"]) for row in rows[:2]] == [("e4", "2009-02-03"), ("e2", "2009-02-03")]
    for flags, message in [
        (f"--chronology -o {tmp_path}/out.html", "writes .csv"),
        (f"-o {tmp_path}/known.csv", "known.csv"),
        (f"{log}", "one text"),
    ]:
        code, _, error = run(command.replace(" --model", f" {flags} --model"))
        assert code == 2 and message in error

    (tmp_path / "known.csv").write_text("source,target,label\n")
    code, _, warning = run(command)
    assert code == 0 and "known.csv: holds no links" in warning


def test_timeml_has_what_the_fields_scorer_needs(run, graph_model, log, tmp_path):
    found = jtemporal.timeline(log, graph_model, keep_links=True)
    found.save(tmp_path / "out.tml")
    root = ElementTree.parse(tmp_path / "out.tml")
    assert [event.get("class") for event in root.iter("EVENT")] == [
        "OCCURRENCE",
        "I_ACTION",
        *["OCCURRENCE"] * 2,
    ]
    assert {x.get("eventID"): x.get("eiid") for x in root.iter("MAKEINSTANCE")} == {
        "e1": "ei77",
        "e4": "ei1",
        "e2": "ei2",
        "e3": "ei3",
    }
    assert not any("comment" in link.attrib for link in root.iter("TLINK"))
    again = data.read_timeml(tmp_path / "out.tml")
    assert (again.text, again.times, len(again.time_links)) == (found.text, found.times, 3)
    scores = json.loads(run(f"evaluate ucgraph --data {log} --predictions {tmp_path}/out.tml --json")[1])
    assert scores["awareness_recall"] == 100 > scores["awareness_precision"] > 0


def test_a_saved_timeline_is_read_back_and_converted(graph_model, log, tmp_path):
    found, _ = jtemporal.timeline([log, LOG], graph_model, keep_links=True)
    found.save(tmp_path / "out.json")
    assert jtemporal.Timeline.load(tmp_path / "out.json").to_dict() == found.to_dict()
    assert (
        list(found.to_pandas()["id"]) == ["e2", "e3", "e1", "e4"] and len(found.to_pandas("relations")) == 6
    )
    assert found.to_networkx().edges["e2", "e1"]["basis"] == "dates"

    older = {name: found.to_dict()[name] for name in ("id", "text", "date", "relations")}
    older["events"] = [
        {name: getattr(e, name) for name in ("id", "text", "start", "end")} for e in found.events
    ]
    assert [event.id for event in jtemporal.Timeline.from_dict(older).chronology()] == [
        "e2",
        "e3",
        "e1",
        "e4",
    ]
    with pytest.raises(InputError, match="names what is not there"):
        jtemporal.Timeline.from_dict(older | {"events": older["events"][:2]})


def test_a_string_that_names_a_file_gets_a_warning(graph_model, extractor, log):
    with pytest.warns(UserWarning, match="names a file") as warned:
        assert jtemporal.timeline(str(log), graph_model, extractor=extractor).text == str(log)
    assert warned[0].filename == __file__


def test_order_sorts_dated_events_with_no_model(tmp_path):
    events = ["Sold in Q3 2019", "On 4 May 1998 it was founded", "44 BC: nothing yet", "listed on 2005-06-02"]
    assert jtemporal.order(events, tmp_path / "no such model").order == [2, 1, 3, 0]


def made_up(seed):
    """Only the second event is dated, by words that no pattern knows."""
    rng = random.Random(seed)
    said, did, time = (
        rng.choice(["said", "wrote"]),
        rng.choice(["left", "ran"]),
        rng.choice(["this summer", "tonight"]),
    )
    sentence = f'He <EVENT eid="e1" class="REPORTING">{said}</EVENT> it '
    sentence += f'<EVENT eid="e2" class="OCCURRENCE">{did}</EVENT>'
    link = '<TLINK eventID="e2" relType="IS_INCLUDED" relatedToTime="t1"/>'
    text = f'<TimeML><TEXT>{sentence} <TIMEX3 tid="t1">{time}</TIMEX3> by bus.</TEXT>{link}</TimeML>'
    return dataclasses.replace(timeml.parse(text, "made up", str(seed)), date="2024-03-08")


def test_the_time_heads_learn_spans_links_and_classes(extractor, fixtures, tmp_path):
    documents, network = [made_up(seed) for seed in range(24)], extract.NetworkConfig(width=32, layers=1)
    config = extract.TimesConfig(
        base=str(fixtures / "tiny-roberta"),
        steps=150,
        batch_size=8,
        learning_rate=0.01,
        warmup_steps=5,
        network=network,
    )
    extract.train_times(documents, [documents], tmp_path, config)
    gold = made_up(99)
    bare = dataclasses.replace(
        gold,
        events=tuple(dataclasses.replace(e, event_class=None) for e in gold.events),
        times=(),
        time_links=(),
    )
    text, dates = extract.find_dates(extract.load(extractor), extract.load_times(tmp_path), bare)
    assert [time.text for time in dates.times] == [gold.times[0].text] and dates.times[0].value.startswith(
        "2024-"
    )
    assert [(link.source, link.target) for link in dates.time_links] == [("e2", "t1")]
    assert [event.event_class for event in text.document.events] == ["REPORTING", "OCCURRENCE"]


def test_the_hours_of_a_day_date_its_event():
    text = "It failed on 3 March 2022 between 09:15 and 09:40."
    found = extract.find_dates(
        None, None, data.Document("d", text, (data.Mention("e1", "failed", 3, 9),))
    ).dates
    values = {time.id: time.value for time in found.times}
    assert [values[link.target] for link in found.time_links] == ["2022-03-03T09:15", "2022-03-03T09:40"]


def test_a_quoted_mail_was_surely_written_on_its_date():
    mail = as_document("Yes.\n\nOn 6 Nov 2023 at 09:12, Bo <bo@example.org> wrote:\n> No.", "d", "here")
    start = mail.text.index("wrote")
    marked = dataclasses.replace(mail, events=(data.Mention("e1", "wrote", start, start + 5),))
    assert [link.confidence for link in extract.find_dates(None, None, marked).dates.time_links] == [1.0]
