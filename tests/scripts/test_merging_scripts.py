"""The scripts of coreference and merging, on a few sentences."""

import dataclasses
import re

import pytest

from jtemporal.data import Coreference, Document, Event, EventSequence, Link, Mention

pytestmark = [pytest.mark.scripts, pytest.mark.weights]


def article(topic, number, text):
    """Its events end in -ed, and those of one word and topic are one chain."""
    events = [Mention(f"e{n}", x[0], *x.span()) for n, x in enumerate(re.finditer(r"\w+ed\b", text), 1)]
    chains = tuple(Coreference(event.id, f"{topic} {event.text}") for event in events)
    links = (Link("e1", "e2", "before"),)
    return Document(f"{topic}/{number}", text, tuple(events), links, sentences=(0,), coreference=chains)


@pytest.fixture(autouse=True)
def corpora(monkeypatch):
    texts = [
        article(topic, number, f"{who} opened the {what} and then {deed} it.")
        for topic, who, what in ((1, "Ida Roe", "mill"), (2, "The navy", "port"))
        for number, deed in enumerate(("closed", "burned"))
    ]
    ordered = [dataclasses.replace(texts[0], coreference=())]
    monkeypatch.setattr("jtemporal.data.load_documents", lambda *_: texts)
    monkeypatch.setattr("experiments.common.graph_runs.documents", lambda *_: texts)
    story = EventSequence("s", (Event("Al woke."), Event("He ate.")))
    for name, load in {
        "load_documents": lambda corpus, _: texts if corpus == "ecbplus" else ordered,
        "load_sequences": lambda *_: [story],
    }.items():
        monkeypatch.setattr(f"experiments.ship.coreference_data.{name}", load)


def test_coreference_is_trained_and_scored(script, tmp_path):
    script("experiments.ship.coreference", f"--model {tmp_path}/model --steps 150", results=None)
    results = script(
        "experiments.ship.coreference_scores", f"--model {tmp_path}/model --split dev --most-documents 4"
    )
    assert results["mentions"] == 8 and results["across"]["lemmas"]["conll"] == 100
    best = results["across, each at its best"]
    assert best["classifier"]["conll"] == 100 and {"unbalanced", "fused Gromov-Wasserstein"} <= best.keys()


def test_main_events_and_growth(script):
    results = script("experiments.ship.main_events", "--most-documents 2")
    assert results["main view"]["omnitemp"]["kept"] == 4 and results["documents merged"]["rows"] < 4
    sizes = script("benchmarks.models.merge_growth", "--sizes 2 4 --words 1 50")["articles"]
    assert [sizes[size]["mentions"] for size in ("2", "4")] == [4, 8]
