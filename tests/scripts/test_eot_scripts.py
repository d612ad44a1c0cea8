"""EOT's experiments and benchmarks, on a tiny BART."""

import shlex
import shutil

import pytest
from tiny_data import stories, use_tiny_data

from jtemporal import eot

pytestmark = pytest.mark.scripts


@pytest.fixture(scope="module", autouse=True)
def tiny_data(tmp_path_factory, examples, fixtures):
    with pytest.MonkeyPatch.context() as patch:
        use_tiny_data(patch, tmp_path_factory.mktemp("corpora"), examples, fixtures)
        yield


@pytest.fixture(scope="module")
def model(tiny_bart, tmp_path_factory):
    eot.save(folder := tmp_path_factory.mktemp("model"), eot.prepare(eot.TrainConfig(base=str(tiny_bart))))
    return folder


@pytest.fixture
def settings(tiny_bart):
    return f"--config.base {tiny_bart} --config.steps 2 --config.batch-size 2 --config.buckets 1"


@pytest.fixture
def budget(settings):
    return f"{settings} --seeds 0 --sequences 4 --ordered 4 --inserted 4 --infilled 1"


def test_tables(script, budget, fixtures, model, tmp_path):
    seeds = {"BERT SSVM": 1, "BERT pointer network": 2}
    search = f"--bert {fixtures / 'tiny-bert'} --rates 0.001 0.01 --seeds 0 1 --shipped {model}"
    systems = shlex.join([*seeds, "Shipped"])
    baseline = script("experiments.tables.eot_tables", f"{budget} {search} --systems {systems}")
    for system, count in seeds.items():
        assert list(baseline["configs"][system]["dev"]) == ["0.001", "0.01"]
        ours, theirs = (baseline["rows"][name]["pairwise"] for name in ("Shipped", system))
        assert len(theirs["runs"]) == count
        lead = baseline["leads"]["Shipped"][system]["pairwise"]["mean"]
        assert lead == pytest.approx(ours["mean"] - theirs["mean"], abs=0.11)
    flags = f"{budget} --systems EOT TemporalBART-indexed --picture {tmp_path}/systems.png"
    results = script("experiments.tables.eot_tables", flags)
    assert {"EOT", "Random", *seeds} < results["rows"].keys() and results["eot_minus_indexed"]
    assert (tmp_path / "systems.png").stat().st_size


def test_transport_study(script, budget):
    results = script("experiments.tables.eot_transport_study", f"{budget} --transports")
    assert results["weights_moved"]["EOT"] > results["weights_moved"]["TemporalBART-indexed"] == 0


def test_insertion(script, model):
    results = script("experiments.tables.eot_insertion", f"--model {model} --dev-stories 4")
    assert (
        len(results["dev"]) == 3 and 0 <= results["dev"]["both"]["top_1"] <= results["dev"]["both"]["top_2"]
    )


def test_mctaco(script, model):
    results = script("experiments.tables.eot_mctaco", f"--model {model}")
    assert len(results["dev"]) == 12 and results["test"]["truly_before"] == 1


def test_shipping(script, settings, tmp_path):
    names, own = ("first", "second", "third"), write_stories(tmp_path / "own.tsv")
    stages = " ".join(settings.replace("config", stage) for stage in names)
    sizes = f"--chain-stories 2 1 1 --sentence-stories 4 3 1 --procedures {own} --instructions {own}"
    results = script("experiments.ship.eot", f"{stages} {sizes} --model {tmp_path}/shipped")
    assert [results[stage]["sequences"]["sentences"] for stage in names] == [4, 3, 1]
    assert eot.load(tmp_path / "shipped").trained_events == 3


def test_calibrating(script, model, tmp_path, monkeypatch):
    folder, own = shutil.copytree(model, tmp_path / "model"), write_stories(tmp_path / "own.tsv")
    monkeypatch.setattr(
        "jtemporal.eot.calibration.temperature", lambda sets: float(len(sets))
    )  # it is untrained
    script(
        "experiments.ship.eot_calibration", f"--model {folder} --size 2 --instructions {own}", results=None
    )
    assert eot.load(folder).temperature == 6
    assert (folder / "model.safetensors").read_bytes() == (model / "model.safetensors").read_bytes()


def test_encoder(script, model, fixtures, tmp_path):
    own = write_stories(tmp_path / "own.tsv")
    flags = (
        f"--training.base {fixtures / 'tiny-roberta'} --training.steps 2 --data {own} --instructions {own}"
    )
    results = script("experiments.tables.eot_encoder", f"--model {model} --size 1 {flags}")
    assert results["sequences"] == 6 and list(results["gain"]) == ["0.25", "0.5", "1.0"]


def test_alpha_sweep(script, tiny_bart, tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.common.small_eot.load_sequences", lambda *_: stories() * 3)
    sizes = {
        "copying-steps": 2,
        "ordering-steps": 2,
        "steps": 2,
        "ordering-stories": 4,
        "held-out": 2,
        "width": 8,
    }
    setting = " ".join(f"--setting.{name} {value}" for name, value in (sizes | {"base": tiny_bart}).items())
    runs = f"--forms time-aware --alphas 0.1 100 --seeds 0 --test-seeds 1 --picture {tmp_path}/alpha.png"
    small, large = script("experiments.tables.eot_alpha_sweep", f"{setting} {runs}")["dev"]
    assert 0 <= small["gradient_share"] < large["gradient_share"] and (tmp_path / "alpha.png").stat().st_size


def write_stories(file):
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join("\t".join(event.text for event in story.events) + "\n" for story in stories()))
    return file


def test_shipped_scores(script, model, tmp_path):
    lists = write_stories(tmp_path / "lists.tsv")
    results = script("experiments.ship.eot_scores", f"--model {model} --step-lists {lists} --ranked 4")
    assert len(results) > 8 and 0 <= results["caters"]["pairwise_accuracy"] <= 100


def test_quick_start(script, tiny_bart, tmp_path, monkeypatch):
    monkeypatch.setenv("JTEMPORAL_DATA", str(tmp_path))
    for name in ("valid.tsv", "test.tsv"):
        write_stories(tmp_path / "rocstories" / name)
    (events := tmp_path / "events.txt").write_text("He ate the cake.\nHe sold the bread.\nHe made the tea.\n")
    flags = f"--out {tmp_path}/run --base {tiny_bart} --steps 1 --example {events}"
    results = script("experiments.tables.eot_rocstories", flags, "--results")
    assert len(results["example"]) >= 3 and 0 <= results["test"]["pairwise_accuracy"] <= 100


def test_picture_of_plans(script, model, tmp_path):
    script("benchmarks.transport.plan_picture", f"--model {model} --out {tmp_path}/plans.png", results=None)
    assert (tmp_path / "plans.png").stat().st_size


def test_ordering_race(script, model, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr("jtemporal.data.load_sequences", lambda *_: stories() * 4)
    results = script("benchmarks.models.eot_ordering", f"--model {model} --rounds 1")
    assert [row["batch"] for row in results["rows"] if row["speedup"] > 0] == [8, 1]
