"""What a run asks of the place that it writes to."""

import errno
import functools
import json
import os
import shutil
import threading
import time
from pathlib import Path

import jax
import pytest
import toy
from etils import epath
from numpy.testing import assert_allclose, assert_array_equal

from jtemporal import InputError, paths
from jtemporal.files import write_json
from jtemporal.train.run import lock


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return toy.run(tmp_path_factory.mktemp("whole"))


def recording(steps):
    return lambda step, rows: steps.append(step) or toy.batch(step, rows)


def test_training_goes_on_while_a_checkpoint_is_written(expected, tmp_path):
    went_on, in_time = threading.Event(), []

    def batch_at(step, rows):
        if step == 9:  # too far after step 5 to be prefetched
            went_on.set()
        return toy.batch(step, rows)

    def slow_open(original, path, mode):
        if "w" in mode and os.fspath(path).endswith("checkpoints/5/commit_success.txt"):
            in_time.append(went_on.wait(20))
        return original(path, mode)

    with epath.testing.mock_epath(open=slow_open):
        toy.run(tmp_path, batch_at, steps=10)
    assert in_time == [True]
    shutil.rmtree(tmp_path / "checkpoints" / "10")
    assert_array_equal(toy.run(tmp_path, recording(steps := [])), expected)
    assert steps[0] == 5


def test_an_unfinished_checkpoint_is_passed_over_and_written_again(expected, tmp_path, caplog):
    toy.run(tmp_path, steps=10)
    for name in ("commit_success.txt", "_CHECKPOINT_METADATA"):
        (tmp_path / "checkpoints" / "10" / name).unlink()
    assert_array_equal(toy.run(tmp_path, recording(steps := [])), expected)
    assert steps[0] == 5 and "damaged" not in caplog.text
    assert sorted(path.name for path in (tmp_path / "checkpoints").iterdir()) == ["15", "20"]


def test_a_checkpoint_from_an_orbax_that_wrote_no_mark_resumes(fixtures, expected, tmp_path):
    unmarked = shutil.ignore_patterns("commit_success.txt")
    run = shutil.copytree(fixtures / "stored" / "run-1", tmp_path / "run", ignore=unmarked)
    assert_allclose(toy.run(run, recording(steps := [])), expected, atol=1e-5)
    assert steps[0] == 5


def test_no_folder_has_to_be_renamed(expected, tmp_path, monkeypatch):
    """As in a bucket that is mounted with gcsfuse."""

    def files_only(rename, source, target):
        if Path(source).is_dir():
            raise OSError(errno.ENOTSUP, "Operation not supported")
        rename(source, target)

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, functools.partial(files_only, getattr(os, name)))
    toy.run(tmp_path, steps=10)
    shutil.rmtree(tmp_path / "checkpoints" / "10" / "state")
    assert_array_equal(toy.run(tmp_path), expected)
    assert (tmp_path / "damaged-checkpoint-10" / "_CHECKPOINT_METADATA").exists()


@pytest.mark.parametrize("in_the_way", ["runs", "runs/first/checkpoints"])
def test_a_place_that_cannot_be_written_is_refused_before_any_step(tmp_path, in_the_way):
    (tmp_path / in_the_way).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / in_the_way).touch()
    write_json((tmp_path / in_the_way).with_name("run.json"), {"format_version": 1})
    with pytest.raises(InputError, match=r"runs/first.*: cannot be written"):
        toy.run(tmp_path / "runs" / "first", recording(steps := []))
    assert not steps


@pytest.mark.parametrize("url", ["s3://bucket/run", "https://example.org/run", "gs://"])
def test_a_url_never_becomes_a_local_folder(tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"gs://BUCKET/PATH|names no bucket"):
        toy.run(url)
    assert not list(tmp_path.iterdir())


def test_a_bucket_survives_pathlib():
    assert str(paths.absolute(paths.as_path(Path("gs://bucket/run")) / "best")) == "gs://bucket/run/best"


def lease_elsewhere(folder):
    write_json(folder / ".lease", {"host": "elsewhere", "holder": "other", "renewed": time.time_ns()})


def test_a_lease_that_another_machine_renews_is_respected(tmp_path, monkeypatch):
    lease_elsewhere(tmp_path)
    monkeypatch.setattr(lock.time, "sleep", lambda _: lease_elsewhere(tmp_path))
    with pytest.raises(InputError, match="still going here, on elsewhere"), lock.locked(tmp_path):
        pass
    assert json.loads((tmp_path / ".lease").read_text())["holder"] == "other"


def test_a_lease_that_has_lapsed_is_taken_renewed_and_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.01)
    lease_elsewhere(tmp_path)
    with lock.locked(tmp_path) as require_held:
        require_held()
        first, deadline = (tmp_path / ".lease").read_text(), time.monotonic() + 20
        while (tmp_path / ".lease").read_text() == first:
            assert time.monotonic() < deadline
    assert not (tmp_path / ".lease").exists()


def test_a_run_that_has_lost_its_lease_saves_nothing(tmp_path):
    with pytest.raises(InputError, match="a run on elsewhere has taken this folder over"):
        toy.run(tmp_path, lambda step, rows: lease_elsewhere(tmp_path) or toy.batch(step, rows))
    assert not list(tmp_path.glob("checkpoints/*")) and (tmp_path / ".lease").exists()


def test_training_keeps_its_step(tmp_path, monkeypatch):
    def train(name):  # to jit each is a new loss, so only the cache can spare the compiling
        return toy.run(tmp_path / name, steps=2, loss=functools.partial(toy.noisy_loss))

    monkeypatch.setenv("JTEMPORAL_CACHE", str(tmp_path))
    first = train("first")
    monkeypatch.delattr(jax.stages.Lowered, "compile")
    assert_array_equal(train("cached"), first)
