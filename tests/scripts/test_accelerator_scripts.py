"""The scripts for GPUs and TPUs, at tiny sizes."""

import importlib.util
import json
import subprocess
import sys

import jax
import numpy as np
import pytest

pytestmark = pytest.mark.scripts
HAS_CUDA = any(importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13))


def in_a_process(module, flags, out):
    """For a script that chooses JAX's devices."""
    subprocess.run([sys.executable, "-m", module, *flags.split(), "--out", out], check=True)
    return json.loads(out.read_text())


def test_a_borrowed_card(script, tmp_path, monkeypatch):
    """It runs benchmarks.transport.assignment, benchmarks.transport.backends and paper_steps.py."""
    for variable in ("XLA_PYTHON_CLIENT_PREALLOCATE", "HF_HUB_OFFLINE"):
        monkeypatch.setenv(variable, "0")  # so that what the script sets is undone
    with pytest.raises(SystemExit, match="1"):
        script("benchmarks.card", f"--tiny --parts tests --minutes 0.001 --out {tmp_path}", None)
    script("benchmarks.card", f"--tiny --parts assignment batches eot ucgraph --out {tmp_path}", None)
    report = (tmp_path / "report.md").read_text()
    assert report.startswith(f"# jtemporal on {jax.devices()[0].device_kind}\n")
    assert "## tests: ran out of time" in report and report.count(": passed after") == 4
    assert report.index("## Not passed: tests") < report.index("## tests")
    assert (
        "| xla | pallas |" in report and "| EOT bf16, pallas |" in report and "| UCGraph float32 |" in report
    )


def test_a_failure_is_on_record_before_the_tests_end(tmp_path):
    (tmp_path / "test_it.py").write_text("import os\ndef test_a(): assert 1 > 2\ndef test_b(): os._exit(9)\n")
    flags = ["-p", "benchmarks.outcomes", f"--outcomes={tmp_path}/found.json", f"--rootdir={tmp_path}"]
    assert subprocess.run([sys.executable, "-m", "pytest", *flags, tmp_path]).returncode == 9
    assert "1 > 2" in json.loads((tmp_path / "found.json").read_text())["failures"]["test_it.py::test_a"]


def test_geomloss_comes_near_the_marginals_on_batches_and_clouds():
    pytest.importorskip("geomloss")
    from benchmarks.transport import backends, workloads

    batch = workloads.make(workloads.Workload(3, 6, 7, (), fewest=3), 8, 0)
    x, y = np.random.default_rng(0).random((2, 40, 3), np.float32)
    for (name,) in backends._torch_on_matrices(batch, 0.1), backends._torch_on_clouds(x, y, 0.05):
        assert name == "GeomLoss" or float(name.removeprefix("GeomLoss, only to ")) < 0.05, name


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
