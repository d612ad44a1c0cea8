"""The loop, on a model small enough to compile at once."""

import functools
import json

import chex
import jax
import jax.numpy as jnp
import pytest

from jtemporal import InputError
from jtemporal.train import folder, loop
from jtemporal.train.optimiser import adamw
from jtemporal.train.step import initial_state, train_step

OPTIMISER = adamw(0.1, warmup_steps=2, steps=20, weight_decay=0.0, beta2=0.99)


def loss(weights, frozen, target, key):
    return ((weights["w"] - target + 0.1 * jax.random.normal(key)) ** 2).sum(), {}


def run(path, batch_at=float, steps=20):
    def update(state, batch):
        return train_step(loss, OPTIMISER, state, {}, batch, jax.random.key(0))

    return loop.run(update, initial_state({"w": jnp.zeros(3)}, OPTIMISER), batch_at, path, steps, 5)


def logged(path, name):
    return [json.loads(line)[name] for line in (path / "metrics.jsonl").read_text().splitlines()]


def interrupted_at(last, step):
    if step == last:
        raise KeyboardInterrupt
    return float(step)


def test_an_interrupted_run_resumes_to_the_same_state(tmp_path_factory):
    whole, broken = tmp_path_factory.mktemp("whole"), tmp_path_factory.mktemp("broken")
    with pytest.raises(KeyboardInterrupt):
        run(broken, functools.partial(interrupted_at, 13))
    # Step 9 comes before the checkpoint, so a run that began again would be interrupted.
    chex.assert_trees_all_equal(run(broken, functools.partial(interrupted_at, 9)), run(whole))
    assert logged(broken, "loss") == logged(whole, "loss")


def test_a_damaged_checkpoint_is_named(tmp_path):
    run(tmp_path, steps=10)
    for file in (tmp_path / "checkpoints" / "10").rglob("manifest.ocdbt"):
        file.write_bytes(b"")
    with pytest.raises(InputError, match="10: the checkpoint cannot be read"):
        run(tmp_path)


def test_a_non_finite_loss_never_reaches_the_weights(tmp_path):
    state = run(tmp_path, lambda step: float("nan" if step == 2 else 1), steps=5)
    assert (state.trainable["w"] > 0).all()
    assert logged(tmp_path, "skipped") == [False, False, True, False, False]


def test_a_loss_that_stays_non_finite_stops_the_run(tmp_path):
    with pytest.raises(InputError, match="not finite for 10 steps"):
        run(tmp_path, lambda step: float("inf"))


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
