"""Rebuilds the shipped EOT adapter, in three stages. Run again, it resumes. eot_calibration.py comes next.

python -m experiments.ship.eot
"""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from experiments.common.runs import Run, changed
from experiments.common.script import RESULTS, run_script
from experiments.common.tables import update
from experiments.ship import eot_data
from experiments.ship.shipping import ship
from jtemporal import eot
from jtemporal.data import EventSequence
from jtemporal.files import SHIPPED

FIRST = eot.TrainConfig(
    steps=2550,
    learning_rate=7e-4,
    warmup_steps=30,
    deletion=0.1,
    buckets=10,
    checkpoint_every=250,
    loss=eot.LossConfig(tag_weight=10.0, cuts="gold", scored_share=0.25),
)
# More deletion teaches placing and infilling, and a larger share then keeps the deleted words in the loss.
SECOND = changed(
    FIRST,
    steps=1400,
    learning_rate=5e-4,
    deletion=0.15,
    buckets=7,
    checkpoint_every=100,
    loss__scored_share=0.3,
)
THIRD = changed(SECOND, steps=1600, deletion=0.1, empty_input=0.1, buckets=8, dtype="bfloat16")


def stage(forms: eot_data.Forms, config: eot.TrainConfig, **init: Path) -> tuple[Path, dict[str, Any]]:
    """The trained model's folder, and the record of its training."""
    sequences: list[EventSequence] = [sequence for form in forms.values() for sequence in form]
    run = Run(eot, sequences, config=config, **init)
    return run.trained(), {
        "config": dataclasses.asdict(config),
        "sequences": {name: len(form) for name, form in sorted(forms.items())},
        "lengths": np.bincount([len(sequence.events) for sequence in sequences]).tolist(),
        "minutes": sum(step["seconds"] for step in run.log()) / 60,
    }


def main(
    first: eot.TrainConfig = FIRST,
    second: eot.TrainConfig = SECOND,
    third: eot.TrainConfig = THIRD,
    second_stage: Path | None = None,
    chain_stories: tuple[int, int, int] = (6000, 3000, 1000),
    sentence_stories: tuple[int, int, int] = (11_000, 3400, 5600),
    procedures: Path = eot_data.PROCEDURES,
    instructions: Path = eot_data.INSTRUCTIONS,
    model: Path = SHIPPED / "eot",
    out: Path = RESULTS / "shipped_eot_training.json",
) -> None:
    """Trains on ROCStories, then beside short procedures, and then beside instructions with long steps.

    Args:
        first: the settings of the first stage.
        second: those of the second.
        third: those of the third.
        second_stage: the model that the second stage gives, if you have it. Commit cd3c454 ships it.
        chain_stories: how many stories give a chain of events, in each stage.
        sentence_stories: how many give their sentences.
        procedures: lists of short steps.
        instructions: lists of long steps.
        model: the folder that the model is written to.
        out: the file for the record of its training.
    """
    results, chains = {}, np.cumsum(chain_stories).tolist()
    if second_stage is None:
        first_stage, results["first"] = stage(eot_data.stories(chains[0], sentence_stories[0]), first)
        forms = eot_data.stories_and_procedures(slice(*chains[:2]), sentence_stories[1], procedures)
        second_stage, results["second"] = stage(forms, second, init=first_stage)
    sentences = slice(sentence_stories[1], sum(sentence_stories[1:]))
    forms = eot_data.with_instructions(slice(*chains[1:]), sentences, procedures, instructions)
    folder, results["third"] = stage(forms, third, init=second_stage)
    ship(folder, model)
    update(out, {(name,): record for name, record in results.items()})


if __name__ == "__main__":
    run_script(main)
