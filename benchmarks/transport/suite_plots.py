"""Draws suite.py's results.

python -m benchmarks.transport.suite_plots benchmarks/results/ot_suite.json docs
"""

import json
import math
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import tyro

ACCURACY = 1e-3
L1_LABEL = "L1 distance from the optimal plan"
FAILED = 1e30  # the error of a plan that is not finite; JSON has no infinity
_LEAST_SHOWN = 1e-9  # a logarithmic axis has no zero
Row = dict[str, Any]


def _fastest_accurate(row: Row, target: float) -> float:
    return min((run["seconds"] for run in row["runs"] if run["distance"] <= target), default=float("nan"))


def _finish(figure: plt.Figure, path: Path) -> None:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=90)
    plt.close(figure)


def scaling(rows: list[Row], solvers: list[str], target: float, path: Path) -> None:
    labels = {
        "size": "points a side",
        "count": "problems in the batch",
        "epsilon": "ε / mean cost",
        "precision": "type of the costs",
    }
    figure, axes = plt.subplots(1, 4, figsize=(12, 3.4), layout="constrained")
    for axis, (sweep, label) in zip(axes, labels.items(), strict=True):
        for solver in solvers:
            line = [row for row in rows if sweep in row["sweeps"] and row["solver"] == solver]
            line.sort(key=lambda row: row[sweep])
            axis.plot(
                [row[sweep] for row in line],
                [1e3 * _fastest_accurate(row, target) for row in line],
                "o-",
                label=solver,
            )
        if all(math.isnan(_fastest_accurate(row, target)) for row in rows if sweep in row["sweeps"]):
            axis.set(xlabel=label, title="none was accurate enough")  # a logarithmic axis needs a point
            continue
        axis.set(xlabel=label, yscale="log", **({} if sweep == "precision" else {"xscale": "log"}))
    axes[0].set_ylabel(f"ms to come within {target:g}")
    _finish(figure, path)


def accuracy(rows: list[Row], solvers: list[str], label: str, path: Path) -> None:
    shown = [row for row in rows if "accuracy" in row["sweeps"]]
    sources = list(dict.fromkeys(row["source"] for row in shown))
    figure, axes = plt.subplots(1, len(sources), figsize=(12, 3.4), layout="constrained", squeeze=False)
    for axis, source in zip(axes[0], sources, strict=True):
        for solver in solvers:
            row = next(row for row in shown if (row["source"], row["solver"]) == (source, solver))
            runs = [run for run in row["runs"] if run["distance"] < (1 if label == L1_LABEL else FAILED)]
            errors = [max(run["distance"], _LEAST_SHOWN) for run in runs]
            axis.loglog([1e3 * run["seconds"] for run in runs], errors, "o-", label=solver)
        axis.set(title=f"{source}: {row['count']} of {row['size']} points", xlabel="ms")
    axes[0, 0].set_ylabel(label)
    _finish(figure, path)


def draw(results: Path, folder: Path, /) -> None:
    record = json.loads(results.read_text())
    rows = record["rows"]
    solvers = list(dict.fromkeys(row["solver"] for row in rows))
    folder.mkdir(parents=True, exist_ok=True)
    if any("size" in row["sweeps"] for row in rows):
        scaling(rows, solvers, record.get("accuracy", ACCURACY), folder / "ot_scaling.png")
    accuracy(rows, solvers, record.get("error", L1_LABEL), folder / "ot_accuracy.png")


if __name__ == "__main__":
    tyro.cli(draw)
