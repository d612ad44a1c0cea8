"""The experiments and benchmarks of UCGraph and of the extractor, on a tiny RoBERTa."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
from tiny_data import linked_stories, stories, use_tiny_data

from experiments.ship.retellings import retold
from jtemporal import extract, ucgraph

pytestmark = pytest.mark.scripts


@pytest.fixture(scope="module", autouse=True)
def tiny_data(tmp_path_factory, examples, fixtures):
    with pytest.MonkeyPatch.context() as patch:
        use_tiny_data(patch, tmp_path_factory.mktemp("corpora"), examples, fixtures)
        yield


@pytest.fixture
def settings(fixtures):
    network = "--config.network.width 8 --config.network.layers 1 --config.completion.samples 2"
    return f"--config.encoder.base {fixtures / 'tiny-roberta'} --config.steps 2 {network}"


@pytest.fixture
def tuned(fixtures, monkeypatch):
    """The stored model with adapters stands in for the shipped one."""
    monkeypatch.chdir(fixtures.parents[1])  # it names its base from there
    monkeypatch.setattr(
        "experiments.common.found_dates._models",
        lambda: (extract.load(), extract.load_times(fixtures / "stored" / "times-1")),
    )
    return fixtures / "stored" / "ucgraph-2"


def test_table_3(script, settings, tuned, monkeypatch):
    monkeypatch.setattr("jtemporal.extract.corpus.find_events", extract.find_events)
    flags = f"{settings} --seeds 0 --corpora tdd-auto --adapters-of {tuned} --models"
    script("experiments.tables.ucgraph_table3", f"{flags} tuned recurrent")
    rows = script("experiments.tables.ucgraph_table3", f"{flags} caevo multi-task")["table"]["tdd-auto"]
    assert rows["majority"]["blind"]["f1"] > 0 and "p_against_pairwise" in rows["tuned graph"]["listed"]
    assert rows["recurrent"]["blind"]["runs"] == 1
    assert len(rows["multi-task"]["dev_f1"]) >= 3 and "p_against_default" in rows["caevo"]["scores"]


def test_paper_preset(script, settings, tuned, fixtures):
    encoder = f"--adapters-of {tuned} --tuned-base {fixtures}/tiny-roberta"
    flags = f"{settings} --corpora tdd-man --changes none {encoder}"
    rows = script("experiments.tables.ucgraph_paper_preset", flags)["table"]["tdd-man"]
    assert list(rows) == ["none", "a tuned encoder"] and 0 <= rows["none"]["f1"] <= 100


def test_paper_cause(script, settings):
    rows = script("experiments.tables.ucgraph_paper_cause", f"{settings} --corpora tdd-man")["table"][
        "tdd-man"
    ]
    assert rows["own text"]["0%"]["commonest label"] == rows["shuffled text"]["0%"]["commonest label"] > 0


@pytest.mark.usefixtures("tuned")
def test_feedback(script, settings):
    rows = script("experiments.tables.ucgraph_feedback", f"{settings} --corpora tdd-auto --folds 2")["table"]
    pairwise, graph = rows["tdd-auto"]["pairwise"], rows["tdd-auto"]["two-step paths"]
    assert pairwise["probes"]["gold edges"] == pairwise["probes"]["no edges"]
    assert pairwise["decoders"]["at once"]["gain"] == 0 and "certain first over random" in graph


def test_fine_tuning(script, fixtures, monkeypatch):
    monkeypatch.chdir(fixtures.parents[1])
    monkeypatch.setattr("jtemporal.data.corpora.caters.read", linked_stories)
    monkeypatch.setattr("jtemporal.extract.training.load", extract.load)  # lends its role head
    base, stored = fixtures / "tiny-roberta", fixtures / "stored"
    graph = f"--graph.encoder.base {base} --graph.steps 2 --graph-init {stored}/ucgraph-2"
    extractor = f"--extractor.base {base} --extractor.steps 2 --extractor-init {stored}/extractor-1"
    for name, value in dataclasses.asdict(extract.load().config).items():
        extractor += f" --extractor.network.{name.replace('_', '-')} {value}"
    results = script(
        "experiments.tables.fine_tuning", f"{graph} {extractor} --documents 2 --draws 1 --tested 2"
    )
    assert results["relations"]["text order"]["f1"] == 100 and len(results["triggers"]["fine-tuned"]) == 1


def test_table_4(script, settings):
    results = script("experiments.tables.ucgraph_table4", f"{settings} --seeds 0 --corpora tdd-auto")
    rows = results["table"]["tdd-auto"]
    assert rows["gold"]["f1"] == 100 and rows["pairwise + ILP, listed"]["contradictory_documents"] == [0]


def test_table_5(script, settings):
    flags = f"{settings} --seeds 0 --orders 'uncertainty, in rounds'"
    table = script("experiments.tables.ucgraph_table5", flags)["table"]
    assert list(table["blind"]) == list(table["listed"]) == ["pairwise", "uncertainty, in rounds"]


def test_figure_4(script, settings):
    results = script("experiments.tables.ucgraph_figure4", f"{settings} --seeds 0 --rates 0.5")
    assert list(results["table"]) == ["50%", "drawn each step"]


def test_insertions(script, settings, tmp_path):
    flags = f"{settings} --seeds 0 --picture {tmp_path}/insertions.png"
    overlap = script("experiments.tables.ucgraph_insertions", flags)["blind"]["overlap"]["random"]
    assert 0 < overlap["1"] <= overlap["3"] <= 100 and (tmp_path / "insertions.png").stat().st_size


def test_cross_validation(script, settings):
    flags = f"{settings} --variants '' --completions '' --corpora tdd-auto --folds 2"
    (row,) = script("experiments.tables.ucgraph_cross_validation", flags)["rows"]
    assert 0 <= row["f1"]["blind"] <= 100


def test_a_retold_story_keeps_its_order_in_time():
    (story, *_), told = stories(), set()
    for seed in range(40):
        document = retold(story, np.random.default_rng(seed))
        words = {event.id: event.text for event in document.events}
        found = {
            (words[x.source], words[x.target])[:: 1 if x.label == "before" else -1] for x in document.links
        }
        assert found == {("sold", "ate"), ("sold", "made"), ("ate", "made")}
        told.add(tuple(words.values()))
    assert len(told) > 2


def test_shipping_and_its_scores(script, settings, fixtures, tmp_path, monkeypatch):
    monkeypatch.setattr("jtemporal.data.corpora.caters.read", linked_stories)
    monkeypatch.setattr("jtemporal.data.corpora.maccrobat.read", lambda *_, **__: linked_stories())
    tuning = f"--tuning.base {fixtures / 'tiny-roberta'} --tuning.steps 2 --tuning.width 8"
    results = script("experiments.ship.ucgraph", f"{settings} {tuning} --model {tmp_path}/shipped")
    fitted = ucgraph.load(tmp_path / "shipped").calibration
    script("experiments.ship.ucgraph_calibration", f"--model {tmp_path}/shipped", results=None)
    assert results["dev_f1"]["balanced"] and ucgraph.load(tmp_path / "shipped").calibration == pytest.approx(
        fitted
    )
    scores = script("experiments.ship.ucgraph_scores", f"--model {tmp_path}/shipped")["test"]
    assert scores["matres"]["text_order"]["f1"] > 0 and scores["matres"]["calibrated"]
    assert scores["caters"]["starts_first"]["order_of_telling"] == 100
    dates = script("experiments.ship.date_scores", f"--model {tmp_path}/shipped --split dev --most-pairs 2")
    assert dates["dated_pairs"]["texts"] == 2 and "temporal_awareness" in dates["tempeval3"]
    flags = f"--model {tmp_path}/shipped --split dev --most-documents 1"
    timelines = script("experiments.ship.timeline_scores", flags)["now"]
    assert timelines["dates"]["all"]["events"] and "ranks" in timelines["order"]["matres"]


def test_shipping_the_adapters_and_the_time_heads(script, fixtures, tmp_path, capsys):
    settings = f"--config.base {fixtures / 'tiny-roberta'} --config.steps 2"
    script("experiments.ship.adapters", f"{settings} --config.width 8", results=None)
    assert (Path(capsys.readouterr().out.strip()) / "model.safetensors").exists()
    script("experiments.ship.times", f"{settings} --config.network.width 8 --model {tmp_path}", results=None)
    assert extract.load_times(tmp_path).heads.corpora == 4


def test_page_speed(script):
    if not shutil.which("chromium"):
        pytest.skip("no chromium on PATH")
    small, large = script("benchmarks.models.page_speed", "--events 10 40 --rounds 1")["rows"]
    assert small["click_ms"] > 0 and large["kilobytes"] > small["kilobytes"]


def test_shipping_the_extractor(script, fixtures, tmp_path):
    settings = f"--config.base {fixtures / 'tiny-roberta'} --config.steps 2 --config.network.width 8"
    results = script("experiments.ship.extractor", f"{settings} --model {tmp_path}/shipped")
    assert results["test"]["triggers"] and results["dev"]["arguments"]


def test_starting(script, fixtures, tmp_path, monkeypatch):
    """Its other cases run repeating.py."""
    monkeypatch.chdir(fixtures.parents[1])  # the stored models name their bases from there
    (events := tmp_path / "events.txt").write_text("He ate.\nHe woke.\n")
    flags = f". --only order --models.eot {fixtures / 'stored' / 'eot-2'} --events {events} --rounds 1"
    rows = script("benchmarks.models.starting", flags)["rows"]
    assert len(rows) == 2 and all(row["speedup"] == row["earlier"] / row["this"] for row in rows.values())


def test_input_growth(script):
    flags = "--only 'read a list, events' 'read a table, stories' 'read TimeML, events' --scales 0.1 1"
    small, large, *_ = script("benchmarks.models.input_growth", flags)["rows"]
    assert (small["size"], large["size"]) == (100, 1000) and large["peak_mb"] > small["peak_mb"]
