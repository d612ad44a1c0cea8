"""Runs the two commands of the EOT quick start, times them, and scores the model on the test stories.

python -m experiments.tables.eot_rocstories --out run
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import tyro

from experiments.common.script import CHECKOUT, RESULTS
from jtemporal import eot
from jtemporal.data.locations import corpus_folder
from jtemporal.report.results import save


class Finished(NamedTuple):
    seconds: float
    output: str


def jtemporal(*arguments: object) -> Finished:
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-m", "jtemporal", *map(str, arguments)], text=True)
    return Finished(time.perf_counter() - start, output)


def main(
    out: Path,
    base: str = eot.TrainConfig.base,
    steps: int = 150,
    example: Path = CHECKOUT / "examples" / "events.txt",
    results: Path = RESULTS / "eot_rocstories.json",
) -> None:
    """``out`` is the run's folder. It must be new, or the training time would be that of a resumed run."""
    if out.exists():
        raise SystemExit(f"{out} exists")
    stories = corpus_folder("rocstories") / "valid.tsv"
    training = jtemporal("train", "eot", "--data", stories, "--out", out, "--steps", steps, "--base", base)
    ordering = jtemporal("order", example, "--model", out)
    print(
        f"training {training.seconds:.0f} s, ordering {ordering.seconds:.0f} s\n{ordering.output}", flush=True
    )
    scores = jtemporal(
        "evaluate", "eot", "--data", "rocstories", "--model", out, "--decoder", "events", "--json"
    ).output
    print(scores)
    record = {
        "config": json.loads((out / "run.json").read_text())["settings"],
        "seconds": {"train": training.seconds, "order": ordering.seconds},
        "example": ordering.output.splitlines(),
        "test": json.loads(scores),
    }
    save(results, record)


if __name__ == "__main__":
    tyro.cli(main)
