"""The scripts for GPUs and TPUs, at tiny sizes."""

import importlib.util
import json
import subprocess
import sys

import jax
import pytest

pytestmark = pytest.mark.scripts
HAS_CUDA = any(importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13))


def in_a_process(module, flags, out):
    """For a script that chooses JAX's devices."""
    subprocess.run([sys.executable, "-m", module, *flags.split(), "--out", out], check=True)
    return json.loads(out.read_text())


def test_a_borrowed_card(script, tmp_path, monkeypatch):
    """It runs benchmarks.transport.backends and benchmarks.models.paper_steps."""
    for variable in ("XLA_PYTHON_CLIENT_PREALLOCATE", "HF_HUB_OFFLINE"):
        monkeypatch.setenv(variable, "0")  # so that what the script sets is undone
    with pytest.raises(SystemExit, match="1"):
        script("benchmarks.card", f"--tiny --parts tests --seconds 0.05 --out {tmp_path}", None)
    script("benchmarks.card", f"--tiny --parts kernels eot ucgraph --out {tmp_path}", None)
    report = (tmp_path / "report.md").read_text()
    assert report.startswith(f"# jtemporal on {jax.devices()[0].device_kind}\n")
    assert "## tests: ran out of time" in report and report.count(": passed after") == 3
    assert (
        "| xla | pallas |" in report and "| EOT bf16, pallas |" in report and "| UCGraph float32 |" in report
    )


def test_device_memory(tiny_bart, tmp_path):
    flags = f"--only eot-shard --eot-config.base {tiny_bart} --eot-config.loss.alpha 0 --event-tokens 2"
    (row,) = in_a_process("benchmarks.models.device_memory", flags, tmp_path / "results.json")["rows"]
    assert row["flags"] == "--shard" and 0 < row["state_gib"] < row["working_gib"]


def test_tpu_fit(script, tiny_bart, capsys):
    flags = f"--cases 'eot --base {tiny_bart} --alpha 0 --topology v5e-1'"
    if not importlib.util.find_spec("libtpu"):
        with pytest.raises(FileNotFoundError):  # it writes no results
            script("benchmarks.models.tpu_fit", flags)
        assert "skipped: libtpu is not installed" in capsys.readouterr().err
        return
    assert script("benchmarks.models.tpu_fit", flags)["rows"][0]["fits"]


@pytest.mark.skipif(not HAS_CUDA, reason="needs the `cuda13` extra, though no GPU")
def test_gpu_fit(tmp_path):
    results = in_a_process(
        "benchmarks.models.gpu_fit", "--only sinkhorn --topologies h100-8", tmp_path / "fit.json"
    )
    assert results["rows"]["sinkhorn"]["h100-8"]["loops"] > 0
