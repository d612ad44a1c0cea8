"""Trains small models for 20 steps, by the command line: tiny_runs.py FOLDER eot,ucgraph [FLAG...]."""

import sys
import tempfile
from pathlib import Path

from jtemporal.cli import main

FIXTURES, TIMEML = Path(__file__).parents[1] / "fixtures", Path(__file__).parents[2] / "examples" / "timeml"
STORIES = [
    ["he woke", "he ate", "he ran far"][: 2 + (i % 4 > 0)] + [f"it was {i}"] * (i > 0) for i in range(13)
]


def train(stories, out, models, *flags):
    stories.write_text("".join("\t".join(story) + "\n" for story in STORIES))
    settings = {
        "eot": f"--data {stories} --dev {stories} --base {FIXTURES}/tiny-bart --lora-rank 0 --dropout True "
        "--batch-size 5",
        "ucgraph": f"--data {TIMEML} --dev {TIMEML} --base {FIXTURES}/tiny-bert --encoder fine-tuned "
        "--layers 1 --batch-size 2",
    }
    for model in models.split(","):
        command = f"train {model} {settings[model]} --out {out}/{model} --steps 20 --checkpoint-every 20"
        main([*command.split(), *flags])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        train(Path(folder) / "stories.tsv", *sys.argv[1:])
