"""The benchmarks of both papers' steps, on tiny models."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest
from tiny_data import use_tiny_data

pytestmark = pytest.mark.scripts

PROGRAM = """
%branch (x: f32[]) -> f32[] {
  ROOT %x = f32[] parameter(0)
}

%inner (x: f32[]) -> f32[] {
  ROOT %y = f32[] conditional(%p, %x, %x), branch_computations={%branch, %branch}
}

%outer (x: f32[]) -> f32[] {
  ROOT %y = f32[] while(%x), condition=%branch, body=%inner, backend_config={"known_trip_count":{"n":"5"}}
}

ENTRY %main (x: f32[]) -> f32[] {
  ROOT %y = f32[] while(%x), condition=%branch, body=%outer, metadata={op_name="f/at_most_3_blocks/while"}
}
"""


@pytest.fixture(scope="module", autouse=True)
def tiny_data(tmp_path_factory, examples, fixtures):
    with pytest.MonkeyPatch.context() as patch:
        use_tiny_data(patch, tmp_path_factory.mktemp("corpora"), examples, fixtures)
        yield


def test_eot_step(script, tiny_bart):
    pytest.importorskip("peft")
    flags = f"--config.base {tiny_bart} --config.batch-size 2 --config.buckets 1 --rounds 2"
    results = script("benchmarks.models.eot_step", flags)
    assert results["speedup_over_pytorch"]["median"] > 0 and len(results["seconds"]) == 4


def test_ucgraph_speed(script, fixtures, monkeypatch):
    pytest.importorskip("torch_geometric")
    monkeypatch.chdir(fixtures.parents[1])  # the stored model names its base from there
    flags = f"--model {fixtures}/stored/ucgraph-1 --events 4 --samples 2 --lengths 3 --documents 1 --burst 0"
    results = script("benchmarks.models.ucgraph_speed", flags)
    assert results["sampling_step"]["speedup"] > 0 and results["long_documents"][0]["relations"] == 3


def test_syncs_are_counted_through_loops_and_branches():
    from benchmarks.models.completion_syncs import host_syncs

    assert host_syncs(PROGRAM) == 3 * (1 + 5) + 1
    with pytest.raises(ValueError, match="no bound"):
        host_syncs(PROGRAM.replace("at_most_3_blocks/", ""))


@pytest.mark.skipif(
    not any(importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13)),
    reason="needs jtemporal[cuda13]",
)
def test_completion_seldom_asks_the_host(tmp_path, fixtures):
    flags = f"--events 40 --presets laptop --out {tmp_path}/syncs.json"
    command = [sys.executable, "-m", "benchmarks.models.completion_syncs", *flags.split()]
    subprocess.run(command, check=True, cwd=fixtures.parents[1], env=os.environ | {"JAX_PLATFORMS": "cpu"})
    (row,) = json.loads((tmp_path / "syncs.json").read_text())["rows"]
    assert 20 < row["most_host_syncs"] < 500
