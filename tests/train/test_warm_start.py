"""``--init`` starts from a trained model, and ``--data`` may be given several times."""

import json

import chex
import jax
import numpy as np
import pytest

from jtemporal import InputError, data, eot, extract, ucgraph
from jtemporal.cli import parse

STORED = {
    "eot": (eot, "eot-1", "tiny-bart"),
    "ucgraph": (ucgraph, "ucgraph-2", "tiny-roberta"),
    "extractor": (extract, "extractor-1", "tiny-roberta"),
}


@pytest.fixture
def fine_tune(run, fixtures, examples, tmp_path):
    (tmp_path / "a.tsv").write_text("She woke.\tShe ate.\tShe left.\n")
    (tmp_path / "b.tsv").write_text("It rained.\tIt dried.\n")

    def fine_tune(kind, flags="", init=True):
        _, name, base = STORED[kind]
        files = tmp_path.glob("*.tsv") if kind == "eot" else sorted((examples / "timeml").iterdir())[:2]
        start = f"--init {fixtures / 'stored' / name}" * init
        sources = " ".join(f"--data {file}" for file in files)
        return run(
            f"train {kind} {sources} {start} --base {fixtures / base} --out {tmp_path}/run --steps 2 {flags}"
        )

    return fine_tune


def opened(kind, fixtures, folder=None):
    library, name, base = STORED[kind]
    return library.load(folder or fixtures / "stored" / name, base=str(fixtures / base))


@pytest.mark.parametrize("kind", [pytest.param("eot", marks=pytest.mark.slow), "ucgraph", "extractor"])
def test_a_run_starts_from_the_trained_weights_and_resumes_only_from_them(
    kind, fine_tune, fixtures, tmp_path
):
    code, _, log = fine_tune(kind, "--learning-rate 0")
    assert code == 0 and ("on 2 sequences" in log or "on 2 documents" in log), log
    before, after = opened(kind, fixtures), opened(kind, fixtures, tmp_path / "run")
    chex.assert_trees_all_equal(jax.device_get(after.params), jax.device_get(before.params))
    if kind == "ucgraph":
        chex.assert_trees_all_equal(after.encoder.adapters, before.encoder.adapters)
        assert set(after.network.labels) >= set(before.network.labels)
        assert after.calibration is None and not after.calibrations

    assert fine_tune(kind, "--learning-rate 0")[0] == 0
    code, _, error = fine_tune(kind, "--learning-rate 0", init=False)
    assert code == 2 and ("init was" in error or "other weights" in error), error


def test_only_the_head_with_data_moves(fine_tune, fixtures, tmp_path):
    assert fine_tune("extractor")[0] == 0
    before, after = (opened("extractor", fixtures, folder).params for folder in (None, tmp_path / "run"))
    moved = {
        head: not all(jax.tree.leaves(jax.tree.map(np.array_equal, before[head], after[head])))
        for head in before
    }
    assert moved == {"trigger": True, "root": False, "roles": False}
    chex.assert_trees_all_equal(before["trigger"]["input"], after["trigger"]["input"])


@pytest.mark.slow
def test_adapters_can_give_way_to_full_fine_tuning_and_back(fine_tune, fixtures, tmp_path):
    assert fine_tune("eot", "--lora-rank 0 --learning-rate 0")[0] == 0
    assert json.loads((tmp_path / "run" / "config.json").read_text())["lora_rank"] == 0
    config = eot.TrainConfig(steps=1, learning_rate=0)
    eot.train(data.load_sequences(tmp_path / "a.tsv"), tmp_path / "again", config, init=tmp_path / "run")
    chex.assert_trees_all_close(eot.load(tmp_path / "again").params, opened("eot", fixtures).params)


@pytest.mark.parametrize(
    ("kind", "flags", "message"),
    [
        ("eot", "--max-events 9", "was trained with max_events 4, so it cannot go on with 9"),
        ("eot", "--lora-rank 3", "was trained with lora_rank 1"),
        ("ucgraph", "--layers 2", "was trained with layers 1"),
        ("ucgraph", "--encoder bilstm", "was trained with kind 'frozen'"),
        ("ucgraph", "--adapters any", "brings its own encoder"),
    ],
)
def test_a_setting_that_the_model_cannot_take_is_refused(fine_tune, tmp_path, kind, flags, message):
    code, _, error = fine_tune(kind, flags)
    assert code == 2 and message in error and not (tmp_path / "run").exists(), error


def test_a_model_of_another_kind_is_refused(fixtures, examples, tmp_path):
    with pytest.raises(InputError, match="kind is 'eot', not 'ucgraph'"):
        ucgraph.train(data.load_documents(examples / "timeml"), tmp_path, init=fixtures / "stored" / "eot-1")


def test_data_is_required_and_none_of_it_is_dropped(run):
    assert parse("train extractor --data a b --data c --out run".split()).task.data == (("a", "b"), ("c",))
    code, _, error = run("train eot --out run")
    assert code == 2 and "--data is required" in error
