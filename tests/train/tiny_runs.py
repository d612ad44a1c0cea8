"""Trains both models for 20 steps, by the command line: tiny_runs.py FOLDER [FLAG...]."""

import sys
from pathlib import Path

from jtemporal.cli import main

FIXTURES, TIMEML = Path(__file__).parents[1] / "fixtures", Path(__file__).parents[2] / "examples" / "timeml"

if __name__ == "__main__":
    out, flags = Path(sys.argv[1]), ["--steps", "20", "--checkpoint-every", "20", *sys.argv[2:]]
    stories = out.parent / "stories.tsv"
    eot = f"eot --data {stories} --dev {stories} --base {FIXTURES}/tiny-bart --lora-rank 0 --dropout True"
    graphs = f"ucgraph --data {TIMEML} --dev {TIMEML} --base {FIXTURES}/tiny-bert --encoder fine-tuned"
    for command in (f"{eot} --batch-size 5", f"{graphs} --layers 1 --batch-size 2"):
        main(["train", *command.split(), "--out", str(out / command.split()[0]), *flags])
