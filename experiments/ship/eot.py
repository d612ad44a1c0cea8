"""Rebuilds the shipped EOT adapter, in two stages. eot_scores.py scores it. Run again, it resumes.

python -m experiments.ship.eot
"""

import dataclasses
import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from experiments.common.runs import Run, changed
from experiments.common.script import RESULTS, run_script
from experiments.ship import eot_data
from experiments.ship.shipping import ship
from jtemporal import eot, nn
from jtemporal.data import EventSequence, load_sequences
from jtemporal.eot import evaluation
from jtemporal.files import SHIPPED
from jtemporal.report.results import save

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


def dev_accuracies(model: eot.Model, count: int) -> dict[str, float]:
    """On ``count`` sequences from all over each corpus's dev split."""
    bart, params = nn.merge_adapters(model.bart, model.params)
    order = functools.partial(eot.order, dataclasses.replace(model, bart=bart, params=params), beam_size=2)
    dev = {corpus: load_sequences(corpus, "dev") for corpus in ("rocstories", "descript", "propara")}
    return {
        corpus: evaluation.evaluate(order, whole[:: -(-len(whole) // count)], 0)["pairwise_accuracy"]
        for corpus, whole in dev.items()
    }


def stage(
    forms: eot_data.Forms, config: eot.TrainConfig, dev_size: int, **init: Path
) -> tuple[Path, dict[str, Any]]:
    """The trained model's folder, and the record of its training."""
    sequences: list[EventSequence] = [sequence for form in forms.values() for sequence in form]
    run = Run(eot, sequences, config=config, **init)

    def record_dev(step: int, so_far: eot.Model) -> None:
        if step == config.steps:
            with (run.folder / "dev.jsonl").open("a") as file:
                print(json.dumps({"step": step, **dev_accuracies(so_far, dev_size)}), file=file)

    folder = run.trained(on_checkpoint=record_dev)
    return folder, {
        "config": dataclasses.asdict(config),
        "sequences": {name: len(form) for name, form in sorted(forms.items())},
        "lengths": np.bincount([len(sequence.events) for sequence in sequences]).tolist(),
        "minutes": sum(step["seconds"] for step in run.log()) / 60,
        "dev": run.log("dev.jsonl"),
    }


def main(
    first: eot.TrainConfig = FIRST,
    second: eot.TrainConfig = SECOND,
    first_stage: Path | None = None,
    chain_stories: tuple[int, int] = (6000, 3000),
    sentence_stories: tuple[int, int] = (11_000, 3400),
    procedures: Path = eot_data.PROCEDURES,
    dev_size: int = 80,
    model: Path = SHIPPED / "eot",
    out: Path = RESULTS / "shipped_eot_training.json",
) -> None:
    """Trains on ROCStories, and then on more of it beside DeScript, ProPara and our own procedures.

    Args:
        first: the settings of the first stage.
        second: those of the second.
        first_stage: the model that the first stage gives, if you have it. Release 0.1.0 ships it.
        chain_stories: how many stories give a chain of events, in each stage.
        sentence_stories: how many give their sentences.
        procedures: lists of steps for the second stage.
        dev_size: how many sequences of each corpus are ordered at the end of a stage.
        model: the folder that the model is written to.
        out: the file for the record of its training.
    """
    results = {}
    if first_stage is None:
        first_stage, results["first"] = stage(
            eot_data.stories(chain_stories[0], sentence_stories[0]), first, dev_size
        )
    fresh = slice(chain_stories[0], sum(chain_stories))
    forms = eot_data.stories_and_procedures(fresh, sentence_stories[1], procedures)
    folder, results["second"] = stage(forms, second, dev_size, init=first_stage)
    ship(folder, model)
    save(out, results)


if __name__ == "__main__":
    run_script(main)
