import dataclasses
import json
import shutil

import chex
import jax
import pytest
from safetensors.numpy import load_file, save_file

from jtemporal import InputError, eot, nn
from jtemporal.data import Event, EventSequence
from jtemporal.train import RunOptions
from jtemporal.train.run import logs

SEQUENCES = [EventSequence(str(i), (Event(f"he woke {i}", "woke"), Event("he ate"))) for i in range(5)]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(tiny_bart, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapters")
    base = shutil.copytree(tiny_bart, folder / "base")
    loss = eot.LossConfig(pooling="attention")
    config = eot.TrainConfig(
        base=str(base),
        steps=4,
        batch_size=2,
        lora_rank=2,
        dtype="bfloat16",
        dropout=True,
        empty_input=0.3,
        loss=loss,
    )
    return folder / "run", config, eot.train(SEQUENCES, folder / "run", config)


def test_adapters_and_tags_learn_and_nothing_else_moves(trained):
    _, config, model = trained
    (added, frozen), (added_before, frozen_before) = (
        nn.split_params(model.params),
        nn.split_params(eot.prepare(config).params),
    )
    chex.assert_trees_all_equal(frozen, frozen_before)
    assert all(jax.tree.leaves(jax.tree.map(lambda x, y: bool((x != y).any()), added, added_before)))


def test_the_folder_holds_only_what_was_added_and_loads_whole(trained):
    folder, _, model = trained
    assert all(
        "lora" in name or name == "extra_embedding" for name in load_file(folder / "model.safetensors")
    )
    chex.assert_trees_all_equal(eot.load(folder).params, nn.merge_adapters(model.bart, model.params)[1])


def test_a_run_of_the_release_resumes_under_scan_to_the_losses_that_it_had(fixtures, tiny_bart, tmp_path):
    """Its log has all four steps, but only the checkpoint of the second is kept."""
    run = shutil.copytree(fixtures / "stored" / "run-eot-1", tmp_path / "run")
    record = (run / "run.json").read_text()
    (run / "run.json").write_text(record.replace("tests/fixtures/tiny-bart", str(tiny_bart.resolve())))
    before = logs.read(run / "metrics.jsonl")
    config = eot.TrainConfig(
        base=str(tiny_bart),
        steps=4,
        warmup_steps=0,
        learning_rate=0.01,
        batch_size=2,
        lora_rank=2,
        buckets=1,
        loss=eot.LossConfig(alpha=0.0),
    )
    model = eot.train(SEQUENCES, run, config, options=RunOptions(layer_loop="scan"))
    after = logs.read(run / "metrics.jsonl")
    assert after[:2] == before[:2] and after[2:] != before[2:]  # their seconds differ
    assert [step["loss"] for step in after] == pytest.approx([step["loss"] for step in before], rel=1e-5)
    chex.assert_trees_all_equal(eot.load(run).params, nn.merge_adapters(model.bart, model.params)[1])
    assert "layers_1" in (run / "checkpoints" / "4" / "state" / "_METADATA").read_text()


def test_a_changed_base_is_noticed(trained, tmp_path):
    folder, config, _ = trained
    moved, base = shutil.copytree(folder, tmp_path / "run"), shutil.copytree(config.base, tmp_path / "base")
    save_file(
        {name: x * 2 for name, x in load_file(base / "model.safetensors").items()}, base / "model.safetensors"
    )
    (moved / "config.json").write_text(
        json.dumps(json.loads((folder / "config.json").read_text()) | {"base": str(base)})
    )
    with pytest.raises(InputError, match="trained on other weights"):
        eot.load(moved)


def test_other_data_is_refused(trained):
    folder, config, _ = trained
    with pytest.raises(InputError, match="data was"):
        eot.train(SEQUENCES[1:], folder, config)


def test_single_events_teach_nothing(trained, tmp_path):
    with pytest.raises(InputError, match="no sequence has two events"):
        eot.train([dataclasses.replace(SEQUENCES[0], events=(Event("alone"),))], tmp_path, trained[1])
