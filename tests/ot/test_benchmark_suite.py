import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

CHECKOUT = Path(__file__).parents[2]
OWN = """
from jtemporal import ot

def independent(cost, a, b):
    return ot.Solution(a[..., :, None] * b[..., None, :], *[None] * 7)

def diagonal(cost, a, b):
    assert a.all() and cost.shape == (2, 2)
    return cost * 0 + [[0.5, 0], [0, 0.5]]

def excess(plan, best, cost, a, b):
    return ((plan - best) * cost).sum()
"""


@pytest.mark.slow
def test_an_outside_solver_joins_and_missing_peers_are_skipped(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules.update(ott=None, ot=None)")
    command = [
        sys.executable,
        "-m",
        "benchmarks.transport.suite",
        "--out",
        "run",
        "--solver",
        "own.py:independent",
        "--quick",
        "--no-bart",
    ]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, CHECKOUT)))}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert "POT is not installed" in done.stderr

    results = json.loads((tmp_path / "run" / "ot_suite.json").read_text())
    assert results["skipped"] == ["OTT-JAX", "POT"] and "jax" in results["machine"]["versions"]
    nearest = {row["solver"]: min(run["distance"] for run in row["runs"]) for row in results["rows"]}
    assert nearest["jtemporal"] < 1e-3 < 0.5 < nearest["own.py:independent"]
    assert all(run["iterations"] > 1 for run in results["rows"][0]["runs"])
    assert {path.name for path in (tmp_path / "run").glob("*.png")} == {"ot_scaling.png", "ot_accuracy.png"}


@pytest.mark.slow
def test_own_problems_are_scored_by_an_own_reference_and_measure(tmp_path, monkeypatch):
    from benchmarks.transport import suite

    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN)
    np.savez("mine.npz", cost=[[0, 10], [np.nan, np.nan], [10, 0]], a=[0.5, 0, 0.5])
    own = {"reference": "own.py:diagonal", "error": "own.py:excess", "epsilon": 5.0}
    suite.main(Path("run"), ("own.py:independent",), (Path("mine.npz"),), **own, peers=False, rounds=1)

    results = json.loads(Path("run/ot_suite.json").read_text())
    errors = {row["solver"]: row["runs"][-1]["distance"] for row in results["rows"]}
    assert errors == pytest.approx({"jtemporal": 10 / (1 + np.exp(2)), "own.py:independent": 5}, rel=1e-4)
    assert [path.name for path in Path("run").glob("*.png")] == ["ot_accuracy.png"]

    from benchmarks.transport.suite_plots import draw

    draw(Path("run/ot_suite.json"), Path("again"))
    assert Path("again/ot_accuracy.png").read_bytes() == Path("run/ot_accuracy.png").read_bytes()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (None, "cannot be read"),
        ({"costs": np.eye(2)}, "must hold `cost`"),
        ({"cost": np.eye(2), "a": [1.0]}, "a must have shape"),
        ({"cost": np.eye(2), "b": [1.0, 1.0]}, "add up to 1"),
        ({"cost": [[np.nan]]}, "NaN or -inf"),
    ],
)
def test_a_bad_file_of_problems_is_named(tmp_path, arrays, message):
    from benchmarks.transport.suite_problems import read_problems

    file = tmp_path / "mine.npz"
    file.write_text("1 2") if arrays is None else np.savez(file, **arrays)
    with pytest.raises(ValueError, match=f"mine.npz: .*{message}"):
        read_problems(file)


def test_a_race_in_which_no_solver_is_accurate_is_still_drawn(tmp_path):
    from benchmarks.transport.suite_plots import scaling

    case = {"size": 4, "count": 2, "epsilon": 0.1, "precision": "float32"}
    row = case | {"solver": "own", "sweeps": list(case), "runs": [{"seconds": 1.0, "distance": 0.5}]}
    scaling([row], ["own"], 1e-3, tmp_path / "scaling.png")
    assert (tmp_path / "scaling.png").stat().st_size
