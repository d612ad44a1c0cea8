"""The shipped models on the real encoders, and the corpora that EOT is tested on."""

import json
import random

import pytest

import jtemporal
from jtemporal import algebra, extract
from jtemporal.api import corpora
from jtemporal.data import load_documents, load_sequences
from jtemporal.data.corpora import caters, mctaco, rocstories
from jtemporal.data.locations import corpus_folder
from jtemporal.extract.evaluation import trigger_scores
from jtemporal.files import SHIPPED


@pytest.mark.parametrize("name", ["eot", "extractor", "times", "ucgraph"])
def test_each_is_small_and_names_a_hub_model(name):
    record = json.loads((SHIPPED / name / "config.json").read_text())
    assert (SHIPPED / name / "model.safetensors").stat().st_size < 10_000_000
    assert record.get("encoder", record)["base"] in ("facebook/bart-base", "FacebookAI/roberta-base")


@pytest.mark.weights
def test_the_main_job(run, examples, tmp_path):
    code, out, _ = run(f"timeline {examples}/news.txt -o {tmp_path}/timeline.html --json")
    record = json.loads(out)
    assert (code, record["date"]) == (0, "2024-03-14")
    assert "evacuated" in (tmp_path / "timeline.html").read_text()
    times = algebra.intervals([(r["source"], r["target"], r["label"]) for r in record["relations"]])
    starts = {event["text"]: times[event["id"]][0] for event in record["events"]}
    assert starts["opened"] < starts["evacuated"] < starts["told"] < starts["meet"]


@pytest.mark.weights
def test_the_demo_is_right_where_its_text_gives_a_date(examples):
    found = jtemporal.timeline(examples / "news.txt")
    days = {event.text: ((event.earliest or "")[:10], (event.latest or "")[:10]) for event in found.events}
    expected = {"opened": ("1921-01-01", "1921-12-31"), "rebuilt": ("2019-01-01", "2019-12-31")}
    expected |= {"meet": ("2024-03-18", "2024-03-24"), "begin": ("2024-04-01", "2024-04-30")}
    for day, words in {
        11: "warned handed",
        12: "reached",
        13: "inspected",
        14: "reopened told returned",
    }.items():
        expected |= dict.fromkeys(words.split(), (f"2024-03-{day}",) * 2)
    assert {word: days[word] for word in expected} == expected and not found.conflicts


@pytest.mark.weights
@pytest.mark.parametrize(
    ("text", "in_order"),
    [
        (
            "2020-01-09: We sold the van.\n1999-05-01: We rented a shed.\n2004-12-24: We hired Tom.",
            "rented hired sold",
        ),
        (
            "Published: 6 June 2023\n\nThe gym closed on Monday at 3 pm. A pipe burst on Monday at 7 am. "
            "The board will vote next month. It did not renew the lease last year.",
            "renew burst closed vote",
        ),
        (
            "Rebels took the fort in 1644. Two years later it burned. The king had built it in 1590.",
            "built took burned",
        ),
    ],
)
def test_dates_order_fresh_texts(text, in_order):
    events = [event for event in jtemporal.timeline(text).chronology() if event.text in in_order.split()]
    assert [event.text for event in events] == in_order.split()
    assert [event.status == "negated" for event in events] == [word == "renew" for word in in_order.split()]


@pytest.mark.weights
def test_the_models_own_labels_follow_a_lawsuit_and_a_flashback():
    found = jtemporal.timeline(
        "The tenant sued the agency. The judge dismissed the suit, and the tenant appealed. "
        "The agency had evicted her after a pipe burst."
    )
    words = {event.id: event.text for event in found.events}
    first = {(words[r.source], words[r.target]): r.starts_first for r in found.relations}
    assert min(first["sued", "dismissed"], first["dismissed", "appealed"]) > 0.8
    assert max(first["appealed", "evicted"], first["evicted", "burst"]) < 0.3


@pytest.mark.weights
def test_one_line_events_get_their_predicates():
    lines = ["buy a ticket", "After lunch, the investors sold their stocks."]
    assert extract.find_predicates(extract.load(), lines) == ["buy", "sold"]


@pytest.mark.weights
def test_order_and_infill_need_no_model(run, examples):
    assert jtemporal.order(["She ate the cake.", "She baked a cake."]).order == [1, 0]
    candidates = json.loads(run(f"infill {examples}/steps.txt --at 2 --json")[1])["candidates"]
    assert len(candidates) == 4
    assert not {"walk", "buy", "ride", "get"} & {word for c in candidates for word in c["text"].split()}


@pytest.mark.weights
def test_thirty_two_events_get_an_order():
    steps = random.Random(0).sample([f"do step {number}" for number in range(32)], 32)
    assert sorted(jtemporal.order(steps).order) == list(range(32))
    with pytest.raises(jtemporal.InputError, match="at most 32"):
        jtemporal.order([*steps, "one more"])


@pytest.mark.weights
@pytest.mark.corpora
def test_the_extractor_finds_triggers_in_news():
    assert trigger_scores(extract.load(), load_documents("tempeval3", "dev")[:4])["f1"] > 75


@pytest.mark.corpora
def test_no_caters_story_is_trained_on():
    stories, train = (
        [document.text.split("\n") for document in caters.read()],
        load_sequences("rocstories"),
    )
    assert len(stories) == 280
    seen = [{event.text for event in story.events} for story in train]
    everything = [
        s for name in ("valid", "test") for s in load_sequences(corpus_folder("rocstories") / f"{name}.tsv")
    ]
    assert len(everything) - len(rocstories.without(everything, stories)) == 63
    assert not any(len(own.intersection(story)) > 1 for story in stories for own in seen)


@pytest.mark.corpora
def test_most_of_mctaco_says_after():
    rows = mctaco.read("test")
    assert 0.05 < sum(row.answer_is_first for row in rows) / len(rows) < 0.15


@pytest.mark.weights
@pytest.mark.corpora
def test_caters_chains_and_mctaco_questions():
    chains, questions = corpora.sequences("caters", "test"), corpora.questions("dev")
    assert 800 < len(chains) < 1100
    assert all(event.predicate.split()[0] in event.text for chain in chains for event in chain.events)
    assert len(questions) > 200
    assert {len(sequence.events) for sequence, _ in questions} == {2}


@pytest.mark.weights
def test_an_incident_that_is_told_outcome_first_is_put_in_order_with_no_false_date():
    found = jtemporal.timeline(
        "Search was restored at 09:52 on 16 March, once an operator had rebuilt the index. The trouble "
        "started at 08:05. Latency doubled at 08:11. An engineer noticed the graphs and opened a ticket. "
        "He first restarted the nodes and then examined the logs.\n\nThe job had been rewritten on 10 March.",
        date="2023-03-21",
    )
    words = "rewritten started doubled noticed opened restarted examined rebuilt restored".split()
    events = {event.text: event for event in found.chronology() if event.text in words}
    assert list(events) == words and events["doubled"].earliest == "2023-03-16T08:11"
    assert [events[word].earliest for word in words[3:8]] == [None] * 5
