"""From plain text to events and timelines, on tiny models that are trained here."""

import csv
import dataclasses
import json
import shutil

import huggingface_hub
import jax
import numpy as np
import pytest

import jtemporal
from jtemporal import data, extract, nn, ucgraph
from jtemporal.data.documents import Time
from jtemporal.data.sentences import sentence_numbers
from jtemporal.data.timelines import TimeLink
from jtemporal.extract import corpus
from jtemporal.metrics.calibration import Calibration, fit
from jtemporal.nn import passages


@pytest.fixture
def ferry(examples, tmp_path):
    (tmp_path / "ferry.txt").write_text(data.read_timeml(examples / "timeml" / "ferry.tml").text)
    return tmp_path / "ferry.txt"


@pytest.fixture
def models(graph_model, extractor):
    return f"--model {graph_model} --extractor {extractor}"


@pytest.fixture
def encoded(monkeypatch):
    """The texts that any encoder has run on."""
    texts, span_vectors = [], passages.span_vectors
    monkeypatch.setattr(
        passages, "span_vectors", lambda f, new, n: texts.extend(new) or span_vectors(f, new, n)
    )
    return texts


def test_the_heads_learn(run, extractor, examples, tiny_corpora, monkeypatch):
    monkeypatch.setenv("JTEMPORAL_DATA", str(tiny_corpora))
    triggers, roles = (
        json.loads(run(f"evaluate extractor --data {name} --model {extractor} --json")[1])
        for name in (examples / "timeml", "ewt")
    )
    assert triggers["f1"] > 90
    assert (roles["gold"], roles["f1"], roles["main_predicate_accuracy"]) == (7, 100, 100)


def test_a_given_trigger_gets_its_arguments(extractor):
    text = "The baker sold bread today. She didn't open the old shop. buy a ticket Unaligned"
    document = data.Document("d", text, (data.Mention("mine", "sold", 10, 14),))
    ((event,),) = [found.events for found in extract.find_events(extract.load(extractor), [document])]
    assert (event.id, event.text, event.predicate) == ("mine", "The baker sold bread today", "sold")
    assert event.arguments[1] == extract.Argument("ARG1", "bread", 15, 20)


def test_a_line_without_words_has_no_predicate(extractor):
    assert extract.find_predicates(extract.load(extractor), ["...", "- leave!"]) == [None, "leave"]


def test_extracted_events_can_be_ordered(run, extractor, ferry, tmp_path):
    (tmp_path / "events.jsonl").write_text(out := run(f"extract {ferry} --model {extractor} --json")[1])
    record, (sequence,) = json.loads(out), data.read_sequences(tmp_path / "events.jsonl")
    assert [event.predicate for event in sequence.events] == [
        record["text"][e["start"] : e["end"]] for e in record["events"]
    ]
    assert "repaired" in run(f"extract {ferry} --model {extractor}")[1]


def test_a_text_is_encoded_once_and_to_the_same_effect(graph_model, extractor, ferry, encoded):
    found = jtemporal.timeline(ferry.read_text(), graph_model, extractor=extractor)
    assert len(encoded) == 1
    apart = ucgraph.predict(ucgraph.load(graph_model), data.Document("1", found.text, found.events))
    assert len(found.events) > 5
    assert found.relations == apart.relations
    assert "<iframe" in found._repr_html_()
    assert "[repaired]" in str(found)


def test_both_models_take_one_encoding(graph_model, extractor, ferry, encoded):
    extractor, document = extract.load(extractor), data.read_document(ferry)
    (encoding,) = extract.with_triggers(extractor, [document])
    (extraction,) = extract.find_events(extractor, [encoding])
    timeline = ucgraph.predict(ucgraph.load(graph_model), encoding)
    assert len(encoded) == 1
    assert [event.start for event in timeline.events] == [event.start for event in extraction.events] != []
    assert [extraction] == extract.find_events(extractor, [document])


@pytest.mark.parametrize(
    "other",
    [{"states": "last"}, {"context": "sentence"}, {"kind": "fine-tuned"}, {"base": "tiny-bert"}, "two words"],
    ids=str,
)
def test_an_encoding_is_not_used_where_its_vectors_would_be_wrong(extractor, ferry, fixtures, encoded, other):
    (encoding,) = extract.with_triggers(extract.load(extractor), [data.read_document(ferry)])
    settings = {"base": "tiny-roberta"}
    if other == "two words":
        (start, _), (_, end) = encoding.words[:2]
        event = data.Mention("e1", encoding.document.text[start:end], start, end)
        encoding = dataclasses.replace(
            encoding, document=dataclasses.replace(encoding.document, events=(event,))
        )
    else:
        settings |= other
    encoder = nn.load_encoder(ucgraph.EncoderConfig(**settings | {"base": str(fixtures / settings["base"])}))
    if encoder.config.kind == "fine-tuned":
        encoder = dataclasses.replace(encoder, params=jax.tree.map(lambda x: 1.01 * x, encoder.params))
    found = encoder.event_features(encoding)
    assert len(encoded) == 2
    np.testing.assert_array_equal(found, encoder.event_features(encoding.document))


@pytest.mark.parametrize("text", ["", " \n", "😀 … !"])
def test_no_events_is_no_error(graph_model, extractor, text):
    found = jtemporal.timeline(text, graph_model, extractor=extractor)
    assert (
        found.to_dict().items() >= {"id": "1", "text": text, "date": None, "events": [], "times": []}.items()
    )


def test_offsets_survive_awkward_text(graph_model, extractor, ferry):
    text = "😀 “NEWS” 👩‍🚀\r\n" + ferry.read_text().replace(" the ", " the\r\n")
    found = jtemporal.timeline(text, graph_model, extractor=extractor, date="2020-01-02")
    assert (found.text, found.date) == (text, "2020-01-02")
    assert found.events
    assert all(text[e.start : e.end] == e.text and e.text.isalnum() for e in found.events)


def test_the_ending_picks_the_format(run, models, ferry, tmp_path):
    record = json.loads(run(f"timeline {ferry} {models} --json")[1])
    for ending in ("html", "json", "tml", "csv", "dot"):
        assert run(f"timeline {ferry} {models} -o {tmp_path}/new/out.{ending}")[:2] == (0, "")
    assert json.loads((tmp_path / "new/out.json").read_text()) == record
    sure = [r for r in record["relations"] if r["confidence"] >= 0.8 and r["label"] != "vague"]
    assert 0 < len(data.read_timeml(tmp_path / "new/out.tml").links) == len(sure) < len(record["relations"])
    assert len(list(csv.reader((tmp_path / "new/out.csv").open()))) == len(record["relations"]) + 1


def test_a_bad_file_does_not_cost_the_others(run, models, ferry, tmp_path):
    (tmp_path / "more").mkdir()
    shutil.copy(ferry, tmp_path / "more")
    (tmp_path / "more/binary.txt").write_bytes(b"\x01\x02\x03")
    (tmp_path / "more/long.txt").write_text("a " * 50_001)
    code, _, err = run(f"timeline {tmp_path}/absent.txt {tmp_path}/more {ferry} {models} -o {tmp_path}/out")
    assert (code, err.count("error:")) == (2, 3)
    assert all(
        cause in err
        for cause in ("absent.txt: No such", "binary.txt: holds control", "long.txt: has 50001 words")
    )
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["ferry-2.html", "ferry.html"]


def test_bad_options_get_one_message(run, models, ferry, examples, fixtures, tmp_path):
    marked = shutil.copy(examples / "timeml" / "ferry.tml", tmp_path)
    for options, message in [
        (f"{marked} -o {marked}", "is an input"),
        (f"{marked} {ferry} -o {tmp_path} --format tml", "is an input"),
        (f"{ferry} -o {tmp_path}/out.pdf", ".html"),
        (f"{ferry} {marked} -o {tmp_path}/out.html", "-o names a folder"),
        (f"{ferry} --date yesterday", "2024-03-08"),
        (f"{ferry} --base {fixtures}/tiny-bert", "other weights"),
    ]:
        code, out, err = run(f"timeline {options} {models}")
        assert (code, out, err.count("error:")) == (2, "", 1)
        assert message in err


def test_without_the_encoder_the_message_says_what_to_download(run, ferry, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    code, _, err = run(f"timeline {ferry}")
    assert code == 2
    assert "hf download FacebookAI/roberta-base" in err


def test_calibration_recovers_a_known_distortion_and_is_stored(graph_model, examples, tmp_path):
    rng, truth = np.random.default_rng(0), Calibration(0.5, -0.3)
    confidence = rng.random(20_000)
    assert fit(confidence, rng.random(20_000) < truth(confidence)) == pytest.approx(truth, abs=0.05)
    plain, document = ucgraph.load(graph_model), data.read_timeml(examples / "timeml" / "ferry.tml")
    ucgraph.save(tmp_path, dataclasses.replace(plain, calibration=truth))
    before, after = (ucgraph.predict(model, document).relations for model in (plain, ucgraph.load(tmp_path)))
    assert [r.label for r in after] == [r.label for r in before]
    assert [r.confidence for r in after] == pytest.approx(
        truth(np.array([r.confidence for r in before])), abs=2e-3
    )


def test_each_kind_of_answer_gets_its_own_calibration(graph_model, examples, tmp_path):
    shares = {"near": 0.1, "far": 0.2, "near overlap": 0.3, "far overlap": 0.4, "dates": 0.6}
    flat = {kind: Calibration(0.0, float(np.log(x / (1 - x)))) for kind, x in shares.items()}
    ucgraph.save(tmp_path, dataclasses.replace(ucgraph.load(graph_model), calibrations=flat))
    document = data.read_timeml(examples / "timeml" / "ferry.tml")
    sentence = dict(zip((e.id for e in document.events), sentence_numbers(document), strict=True))
    first, second, *_, last = sentence
    times = [Time(f"t{n}", "", 0, 0, value=f"200{n}") for n in (1, 2)]
    dates = data.Dates(
        tuple(times), (TimeLink(first, "t1", "is_included"), TimeLink(last, "t2", "is_included"))
    )
    known = [(first, second, "includes")]
    relations = ucgraph.predict(ucgraph.load(tmp_path), document, dates=dates, known=known).relations
    for r in relations:
        kind = "far" if sentence[r.target] - sentence[r.source] > 1 else "near"
        kind += " overlap" * (r.label in ("includes", "is_included", "simultaneous"))
        assert r.confidence == {"known": 1, "dates": shares["dates"], "model": shares[kind]}[r.basis]
    assert {1, 0.1, 0.2, 0.6} <= {r.confidence for r in relations}


def test_a_stopped_pipeline_goes_on_where_it_was(run, extractor, examples, tmp_path, monkeypatch):
    calls, command = [], f"data chains {examples}/timeml --extractor {extractor} --out {tmp_path}/c.jsonl"

    def find_events(model, documents):
        calls.append(documents[0].id)
        if len(calls) == 2:
            raise KeyboardInterrupt
        (found,) = extract.find_events(model, documents)
        shared = (extract.Argument("ARG0", "we", 0, 2),)
        return [
            dataclasses.replace(
                found, events=tuple(dataclasses.replace(e, arguments=shared) for e in found.events)
            )
        ]

    monkeypatch.setattr(corpus, "find_events", find_events)
    monkeypatch.setattr(corpus, "_CHARACTERS_AT_ONCE", 1)
    assert [run(command)[0], run(command)[0]] == [130, 0]
    assert calls == ["bakery", "council", "council", "ferry"]
    chains = data.read_sequences(tmp_path / "c.jsonl")
    assert [(chain.id, len(chain.shuffles)) for chain in chains] == [
        ("bakery-1", 2),
        ("council-1", 2),
        ("ferry-1", 2),
    ]
