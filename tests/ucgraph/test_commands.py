"""Training and its commands, on a tiny encoder and the example documents."""

import dataclasses
import json
import os
import re
import shutil
import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jtemporal import algebra, data, ucgraph
from jtemporal.cli import main
from jtemporal.nn import load_encoder
from jtemporal.train import checkpoint
from jtemporal.ucgraph.graphs import NA


@pytest.fixture(scope="module")
def folder(examples):
    return examples / "timeml"


@pytest.fixture(scope="module")
def train(folder, fixtures):
    return f"train ucgraph --data {folder} --base {fixtures}/tiny-roberta --steps 400 --learning-rate 0.003"


@pytest.fixture(scope="module")
def model(train, tmp_path_factory):
    out = tmp_path_factory.mktemp("graph")
    main([*train.split(), "--out", str(out)])
    return out


def test_it_learns_its_documents(run, model, folder):
    blind, listed = (
        json.loads(run(f"evaluate ucgraph --data {folder} --model {model} --protocol {protocol} --json")[1])
        for protocol in ("blind", "listed")
    )
    assert min(blind["f1"], listed["f1"]) > 85
    assert (blind["links"], blind["contradictory_documents"]) == (54, 0)


def test_the_json_has_every_pair_once_and_fits_a_time_line(run, model, folder):
    code, out, err = run(f"timeline {folder}/ferry.tml {folder}/bakery.tml --model {model} --json")
    ferry, bakery = map(json.loads, out.splitlines())
    assert (code, err, ferry["id"], ferry["date"], bakery["id"]) == (0, "", "ferry", "2024-03-08", "bakery")
    assert list(ferry)[:6] == ["id", "version", "text", "date", "events", "relations"]
    assert all(ferry["text"][event["start"] : event["end"]] == event["text"] for event in ferry["events"])
    assert list(ferry["relations"][0])[:6] == [
        "source",
        "target",
        "label",
        "confidence",
        "uncertainty",
        "step",
    ]
    links = [tuple(relation.values())[:3] for relation in ferry["relations"]]
    assert len({frozenset(link[:2]) for link in links}) == len(links) == 28
    assert not algebra.contradictions(links)


def test_the_terminal_lists_events_by_their_starts(run, model, folder):
    lines = run(f"timeline {folder}/ferry.tml --model {model}")[1].splitlines()
    words = [re.search(r"\[(\w+)\]", line)[1] for line in lines[1:]]
    assert (lines[0], len(words)) == ("# ferry (2024-03-08)", 8)
    assert words.index("left") < words.index("ran") < words.index("repaired") < words.index("reopen")


def test_gold_links_never_reach_a_blind_prediction(run, model, folder, tmp_path):
    original = (folder / "ferry.tml").read_text()
    versions = [original, re.sub("<TLINK.*", "", original), original.replace("BEFORE", "INCLUDES")]
    for number, text in enumerate(versions):
        (tmp_path / f"{number}.tml").write_text(text)
    assert len({document.links for document in data.load_documents(tmp_path)}) == 3
    outputs = run(f"timeline {tmp_path} --model {model} --json")[1].splitlines()
    assert outputs == [outputs[0]] * 3
    assert run(f"timeline {tmp_path}/0.tml --model {model} --json --seed 1")[1].strip() != outputs[0]


def test_gold_labels_never_reach_a_listed_prediction(model, folder):
    loaded, document = ucgraph.load(model), data.read_timeml(folder / "ferry.tml")
    relabelled = tuple(dataclasses.replace(link, label="simultaneous") for link in document.links)
    first = ucgraph.predict(loaded, document, protocol="listed")
    assert first == ucgraph.predict(
        loaded, dataclasses.replace(document, links=relabelled), protocol="listed"
    )
    assert len(first.relations) == len(document.links)


def test_a_listed_pair_is_never_taken_for_na(model, folder):
    loaded, document = ucgraph.load(model), data.read_timeml(folder / "ferry.tml")
    params = jax.tree.map(lambda x: x, loaded.params)
    params["network"]["head"]["bias"] = jnp.asarray(params["network"]["head"]["bias"]).at[:, NA].add(100)
    doubting = dataclasses.replace(loaded, params=params)
    for protocol in ("listed", "blind"):
        first, second = (ucgraph.predict(x, document, protocol=protocol) for x in (loaded, doubting))
        assert (first == second) == (protocol == "listed")


def test_one_event_and_a_window(run, model, folder, tmp_path):
    (tmp_path / "one.tml").write_text('<TimeML>It <EVENT eid="e1">rained</EVENT>.</TimeML>')
    assert run(f"timeline {tmp_path}/one.tml --model {model}") == (0, "# one\n  1. e1  It [rained]\n", "")
    near = json.loads(run(f"timeline {folder}/ferry.tml --model {model} --json --window 0 --rounds 0")[1])
    dated, *guessed = near["relations"]  # Thursday is before Friday, whatever the window
    assert [dated[key] for key in ("label", "target", "basis")] == ["before", "e5", "dates"]
    assert [(guess["basis"], guess["step"]) for guess in guessed] == [("model", step) for step in range(4)]


def test_any_systems_predictions_are_scored(run, model, folder, tmp_path):
    def scores(options):
        return json.loads(run(f"evaluate ucgraph --data {folder} {options} --json")[1])

    (tmp_path / "ours.jsonl").write_text(run(f"timeline {folder} --model {model} --json")[1])
    assert scores(f"--predictions {tmp_path}/ours.jsonl") | {"protocol": "blind"} == scores(
        f"--model {model}"
    )
    assert scores(f"--predictions {folder}")["f1"] == 100
    (tmp_path / "rows.tsv").write_text("ferry\te2\te1\tb\nferry\te1\te3\ta\n")
    few = scores(f"--predictions {tmp_path}/rows.tsv")
    assert (few["f1"], few["unanswered"]) == (pytest.approx(100 / 54), 52)


def test_bad_input_gets_one_message(run, model, train, folder, examples, tiny_bart, tmp_path):
    (tmp_path / "bare.tml").write_text("<TimeML>It rained.</TimeML>")
    (tmp_path / "both.tsv").write_text(
        "".join(f"{name}\te1\te2\tb\n{name}\te2\te1\tb\n" for name in ("ferry", "bakery", "council"))
    )
    odd = shutil.copytree(model, tmp_path / "odd")
    (odd / "config.json").write_text((odd / "config.json").read_text().replace('"width"', '"breadth"'))
    twins = shutil.copytree(folder, tmp_path / "twins")
    shutil.copy(twins / "ferry.tml", twins / "copy.tml")
    for command, message in [
        (f"evaluate ucgraph --data {twins} --predictions {folder}", "has the same id as"),
        (f"timeline {folder} --model {model} --window -1", "window must be 0 or more"),
        (f"timeline {folder} --model {odd}", "breadth"),
        (f"order {examples}/events.txt --model {model}", "kind is 'ucgraph', not 'eot'"),
        (
            f"evaluate ucgraph --data {folder} --model {model} --predictions {folder}",
            "either --model or --predictions",
        ),
        (f"evaluate ucgraph --data {folder} --predictions {tmp_path}/both.tsv", "is both before and after"),
        (f"train ucgraph --data tdd-other --out {tmp_path}/new", "not one of the corpora"),
        (f"train ucgraph --data {tmp_path}/bare.tml --out {tmp_path}/new", "no document has a link"),
        (f"{train} --base {tiny_bart} --out {tmp_path}/new", "BERT or RoBERTa is needed"),
        (f"{train} --layers 0 --out {model}", "network.layers was"),
    ]:
        code, out, err = run(command)
        assert (code, out, err.count("error:")) == (2, "", 1)
        assert message in err


@pytest.mark.slow
def test_a_stopped_run_resumes_to_the_same_weights(run, train, model, tmp_path, monkeypatch):
    def save_and_stop(*arguments, save=checkpoint.Writer.save):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint.Writer, "save", save_and_stop)
        assert run(f"{train} --out {tmp_path} --checkpoint-every 7")[0] == 130
    assert "resuming from step 7" in run(f"{train} --out {tmp_path}")[2]
    assert (tmp_path / "model.safetensors").read_bytes() == (model / "model.safetensors").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["fine-tuned", "bilstm", "glove"])
def test_encoders_that_learn(folder, fixtures, tmp_path, kind):
    settings = {"kind": kind, "base": str(fixtures / "tiny-bert"), "context": "sentence"}
    if kind == "glove":
        (tmp_path / "glove.txt").write_text("the 1 0 2\nsaid 0 1 1\nran 2 2 0\n")
        settings |= {"kind": "bilstm", "glove": str(tmp_path / "glove.txt")}
    encoder, documents = ucgraph.EncoderConfig(**settings), data.load_documents(folder)
    config = dataclasses.replace(ucgraph.PRESETS["paper"], encoder=encoder, steps=3, batch_size=2)
    trained, before = ucgraph.train(documents, tmp_path / "run", config), load_encoder(encoder)
    loaded, text = ucgraph.load(tmp_path / "run"), before.cut(documents[0])
    chex.assert_trees_all_equal(
        (loaded.params, loaded.encoder.params), (trained.params, trained.encoder.params)
    )
    in_training = loaded.encoder.module.apply(
        {"params": loaded.encoder.params},
        loaded.encoder.module_input(text, len(text.tokens) + 1, len(text.spans)),
    )
    np.testing.assert_allclose(loaded.encoder.features(text), in_training, atol=1e-5)
    assert np.abs(loaded.encoder.features(text) - before.features(text)).max() > 1e-6
    assert len(ucgraph.predict(loaded, documents[0]).relations) == 28


def test_a_closed_pipe_loses_no_file(model, folder, tmp_path, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed)
        main(f"timeline {folder} --model {model} --json -o {tmp_path}/out".split())
    assert len(list((tmp_path / "out").iterdir())) == len(list(folder.glob("*.tml"))) > 1
