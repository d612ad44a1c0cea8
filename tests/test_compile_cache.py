"""Programs kept on disk. A new ``stored_jit`` of the same function stands in for a later process."""

import dataclasses
import json
import os
import subprocess
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache
from numpy.testing import assert_array_equal

from jtemporal import compile_cache, nn, program_keys
from jtemporal.buckets import longest_first
from jtemporal.compile_cache import stored_jit, stored_shapes

X = np.arange(3, dtype=np.float32)
TRACED = []


def scaled(x, by):
    TRACED.append(by)
    return {"y": x * (by() if callable(by) else getattr(by, "vocab_size", by))}


scaled.__module__ = "jtemporal.made_up"


def later(x=X, by=2):
    """The result, and whether it took tracing."""
    TRACED.clear()
    copy = type(scaled)(scaled.__code__, scaled.__globals__)  # JAX remembers a function's traces
    copy.__module__ = scaled.__module__
    return stored_jit(copy, static_argnames="by")(x, by)["y"].tolist(), bool(TRACED)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "source.py").write_text("first")
    os.utime(tmp_path / "source.py", (0, 0))
    monkeypatch.setenv("JTEMPORAL_CACHE", str(tmp_path))
    monkeypatch.setattr(compile_cache, "_is_on", True)
    monkeypatch.setattr(program_keys, "_SOURCE", tmp_path)
    for name in ("_files", "_source"):
        monkeypatch.setattr(program_keys, name, getattr(program_keys, name).__wrapped__)
    return tmp_path / "compiled"


def test_a_later_process_does_not_trace_unless_something_has_changed(tmp_path, monkeypatch):
    assert [later(), later()] == [([0, 2, 4], True), ([0, 2, 4], False)]
    assert later(by=3) == ([0, 3, 6], True) and later(X[1:]) == ([2, 4], True) and later(np.int32(X))[1]
    assert [later(by=nn.BertConfig(vocab_size=n))[0][1] for n in (5, 6)] == [5, 6]
    assert not later(by=nn.BertConfig(vocab_size=5))[1]
    with jax.default_matmul_precision("bfloat16"):
        assert later()[1]
    with monkeypatch.context() as patch:
        patch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math=true")
        assert later()[1]
        patch.setattr(program_keys, "_machine", lambda: "another")
        assert later()[1]
    assert not later()[1]
    (tmp_path / "source.py").write_text("other")
    os.utime(tmp_path / "source.py", (0, 0))
    assert [later()[1], later()[1]] == [True, False]


def test_nothing_is_kept_once_the_source_is_edited_under_a_running_process(tmp_path, folder):
    os.utime(tmp_path / "source.py", (time.time(),) * 2)
    assert later() == ([0, 2, 4], True) and not folder.exists()


def test_a_users_code_is_known_by_what_it_lowers_to(folder):
    @dataclasses.dataclass(frozen=True)
    class Config(nn.BertConfig):
        pass

    assert [later(by=lambda n=n: np.full(3, n))[0][1] for n in (5, 6, 5)] == [5, 6, 5]
    assert len(list(folder.iterdir())) == 2
    assert later(by=Config())[1] and later(by=Config())[1]


def test_a_program_that_calls_the_host_is_not_kept(folder):
    assert_array_equal(stored_jit(lambda x: jax.pure_callback(np.negative, x, x))(X), -X)
    assert not folder.exists()


def test_a_program_from_the_users_own_cache_is_not_kept_without_its_code(tmp_path, folder):
    own = {
        "jax_compilation_cache_dir": str(tmp_path / "own"),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    before = {name: jax.config.values[name] for name in own}
    try:
        for name, value in own.items():
            jax.config.update(name, value)
        compilation_cache.reset_cache()
        assert [later(), later()] == [([0, 2, 4], True), ([0, 2, 4], False)]
        next(folder.iterdir()).unlink()
        assert [later(), later()] == [([0, 2, 4], True)] * 2
    finally:
        for name, value in before.items():
            jax.config.update(name, value)
        compilation_cache.reset_cache()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-9], lambda x: x[:999] + bytes(9) + x[1008:]])
def test_a_damaged_entry_is_made_again_in_silence(folder, capfd, caplog, damage):
    later()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [later(), later()] == [([0, 2, 4], True), ([0, 2, 4], False)]
    assert not caplog.text and not any(capfd.readouterr())


def test_a_folder_that_cannot_be_written_or_is_full(folder, monkeypatch):
    folder.write_text("a file")
    assert later()[0] == [0, 2, 4]
    folder.unlink()
    later()
    monkeypatch.setattr(compile_cache, "_MOST_BYTES", 2.5 * next(folder.iterdir()).stat().st_size)
    for by in (3, 2, 4):
        time.sleep(0.01)
        later(by=by)
    assert [later(by=by)[1] for by in (2, 4, 3)] == [False, False, True]


def test_it_acts_as_jit_does_under_transformations_and_with_donation():
    double = stored_jit(scaled, static_argnames="by")
    assert jax.grad(lambda x: double(x, by=2)["y"])(1.0) == 2
    given = jnp.ones(3)
    assert_array_equal(stored_jit(scaled, static_argnames="by", donate_argnames="x")(given, 2)["y"], [2] * 3)
    assert given.is_deleted()


def test_shapes_are_kept_too():
    def initial(width, key):
        TRACED.append(width)
        return jax.random.normal(key, (width,))

    initial.__module__, initial.__qualname__ = "jtemporal.made_up", "initial"
    TRACED.clear()
    assert [stored_shapes(initial, width).shape for width in (2, 3, 2)] == [(2,), (3,), (2,)] and TRACED == [
        2,
        3,
    ]


def test_a_short_text_takes_one_length_and_a_long_one_pads_little():
    assert {length for length, _ in longest_first([5, 40, 20] * 9, 16, 128, 512)} == {64}
    lengths = [5, 200, 20] * 99
    batches = list(longest_first(lengths, 16, 128, 512))
    assert sorted(index for _, members in batches for index in members) == list(range(len(lengths)))
    assert all(
        min(lengths[i], 128) <= length <= 512 / len(members) for length, members in batches for i in members
    )
    assert {length for length, _ in batches} == {16, 32, 128}


COMMAND = """
import json, sys, jax
from jtemporal.cli import main
work, settings = [], jax.config.values
jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **more: work.append((event, more)))
main(sys.argv[1:])
assert jax.config.values == settings
print(json.dumps([[more for event, more in work if "/compile/" in event], list(sys.modules)]))
"""
TRAINING = {
    "optax",
    "orbax",
    "jtemporal.ot",
    "jtemporal.train.trainer",
    "numba",
    "scipy.optimize",
    "requests",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "unneeded"),
    [
        (
            "order {events} --model eot-1 --base ../tiny-bart",
            {"jtemporal.ucgraph", "jtemporal.extract", "scipy"},
        ),
        (
            "timeline {events} --model ucgraph-2 --extractor extractor-1 --base ../tiny-roberta",
            {"jtemporal.eot"},
        ),
    ],
    ids=["order", "timeline"],
)
def test_a_later_command_traces_nothing_and_imports_little(fixtures, tmp_path, command, unneeded):
    (events := tmp_path / "events.txt").write_text("He ate at noon on 3 May 2020.\nHe woke and ran.\n")
    words = [sys.executable, "-c", COMMAND, *command.format(events=events).split()]
    first, second = (
        subprocess.check_output(words, cwd=fixtures / "stored", text=True).splitlines() for _ in range(2)
    )
    assert first[:-1] == second[:-1] and json.loads(first[-1])[0]
    work, modules = json.loads(second[-1])
    assert not work and not (TRAINING | unneeded) & set(modules)
