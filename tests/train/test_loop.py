"""The loop, on a model small enough to compile at once."""

import json
import shutil

import jax
import numpy as np
import pytest
import toy
from numpy.testing import assert_allclose, assert_array_equal

from jtemporal import InputError
from jtemporal.train import join_cluster
from jtemporal.train.run import folder, logs


def logged(path, name, file="metrics.jsonl"):
    return [record[name] for record in logs.read(path / file)]


def interrupted_at(last):
    def batch_at(step, rows):
        if step == last:
            raise KeyboardInterrupt
        return toy.batch(step, rows)

    return batch_at


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("whole")
    return path, toy.run(path)


def test_an_interrupted_run_resumes_to_the_same_state(whole, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        toy.run(tmp_path, interrupted_at(13))
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 1')
    # Step 9 comes before the checkpoint, so a run that began again would be interrupted.
    assert_array_equal(toy.run(tmp_path, interrupted_at(9)), whole[1])
    assert logged(tmp_path, "loss") == logged(whole[0], "loss")


def test_a_finished_run_is_left_alone_and_can_be_extended(whole, tmp_path):
    first = toy.run(tmp_path, steps=10)
    assert_array_equal(toy.run(tmp_path, interrupted_at(9), steps=10), first)
    assert_array_equal(toy.run(tmp_path), whole[1])
    assert_array_equal(np.load(tmp_path / "model.npy"), whole[1])


def edit_record(checkpoint, **changes):
    path = checkpoint / "_CHECKPOINT_METADATA"
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | {"custom_metadata": record["custom_metadata"] | changes}))


def empty_manifests(checkpoint):
    for file in checkpoint.rglob("manifest.ocdbt"):
        file.write_bytes(b"")


@pytest.mark.parametrize(
    "damage",
    [empty_manifests, lambda path: shutil.rmtree(path / "state"), lambda path: edit_record(path, checksum=1)],
    ids=["emptied", "gone", "other bits"],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(whole, tmp_path, caplog, damage):
    toy.run(tmp_path, steps=10)
    damage(tmp_path / "checkpoints" / "10")
    assert_array_equal(toy.run(tmp_path, interrupted_at(4)), whole[1])
    assert "going back to step 5" in caplog.text
    assert (tmp_path / "damaged-checkpoint-10").exists()


def test_checkpoints_that_cannot_be_used_are_named_and_kept(tmp_path):
    toy.run(tmp_path, steps=5)
    edit_record(tmp_path / "checkpoints" / "5", format_version=2)
    with pytest.raises(InputError, match="format version 2 is newer"):
        toy.run(tmp_path)
    edit_record(tmp_path / "checkpoints" / "5", format_version=1, checksum=1)
    with pytest.raises(InputError, match="5: the checkpoint cannot be read"):
        toy.run(tmp_path)


def test_a_checkpoint_of_format_1_resumes(fixtures, whole, tmp_path):
    """It was saved at step 5, with no version or checksum."""
    run = shutil.copytree(fixtures / "stored" / "run-1", tmp_path / "run")
    assert_allclose(toy.run(run, interrupted_at(4)), whole[1], atol=1e-5)


def test_a_non_finite_loss_never_reaches_the_weights(tmp_path):
    assert (
        toy.run(tmp_path, lambda step, rows: toy.batch(step, rows, np.nan if step == 2 else 1), steps=5) > 0
    ).all()
    assert logged(tmp_path, "skipped") == [False, False, True, False, False]


def test_a_loss_that_stays_non_finite_stops_the_run(tmp_path):
    with pytest.raises(InputError, match="not finite for 10 steps"):
        toy.run(tmp_path, lambda step, rows: toy.batch(step, rows, np.inf))


def test_accumulating_over_uneven_parts_gives_the_same_steps(tmp_path):
    once, in_parts = (toy.run(tmp_path / str(n), loss=toy.loss, steps=5, accumulate=n) for n in (1, 4))
    assert_allclose(in_parts, once, atol=1e-5)
    for name in ("loss", "gradient_norm", "examples"):
        assert_allclose(logged(tmp_path / "4", name), logged(tmp_path / "1", name), rtol=1e-4)


def test_the_host_does_not_wait_for_each_step(tmp_path, monkeypatch):
    reads, read = [], jax.device_get
    monkeypatch.setattr(jax, "device_get", lambda tree: reads.append(tree) or read(tree))
    toy.run(tmp_path)
    assert 0 < len(reads) < toy.STEPS  # how many fewer depends on the machine's load


def test_the_best_model_is_kept_and_a_worsening_run_stops(tmp_path):
    def run():
        return toy.run(tmp_path / "run", dev=toy.dev(-1.0), eval_every=2, patience=2, accumulate=2)

    last = run()
    assert logged(tmp_path / "run", "step", "dev.jsonl") == [2, 4, 6]
    assert logged(tmp_path / "run", "examples", "dev.jsonl") == [7] * 3
    assert_allclose(logged(tmp_path / "run", "target", "dev.jsonl"), -(5 * 1 + 2 * 2) / 7)
    assert_array_equal(
        np.load(tmp_path / "run" / "best" / "model.npy"), toy.run(tmp_path / "two", steps=2, accumulate=2)
    )
    assert_array_equal(run(), last)
    assert logged(tmp_path / "run", "step")[-1] == 6
    with pytest.raises(InputError, match="need dev data"):
        toy.run(tmp_path / "none", patience=1)


@pytest.mark.slow
def test_tensorboard_and_the_profiler_get_their_files(tmp_path):
    toy.run(tmp_path, steps=7, tensorboard=True, profile=True)
    assert b"gradient_norm" in next((tmp_path / "tensorboard").rglob("events.*")).read_bytes()
    assert b"train_step" in next((tmp_path / "profile").rglob("*.xplane.pb")).read_bytes()


def test_half_a_cluster_setting_is_refused(monkeypatch):
    monkeypatch.setenv("JAX_NUM_PROCESSES", "2")
    with pytest.raises(InputError, match="set all of JAX_COORDINATOR_ADDRESS"):
        join_cluster()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"run.json": "{}"}, "no format_version"),
        ({"run.json": '{"format_version": 1}', "config.json": ""}, "no checkpoint"),
    ],
)
def test_a_folder_whose_work_would_be_overwritten_is_refused(tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message), folder.claimed(tmp_path, {}):
        pass


def test_a_folder_serves_one_run_at_a_time(tmp_path):
    with (
        folder.claimed(tmp_path, {}),
        pytest.raises(InputError, match="still going"),
        folder.claimed(tmp_path, {}),
    ):
        pass
