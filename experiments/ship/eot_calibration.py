"""Calibrates an EOT model on the dev sets, in place. Run it after ``experiments.ship.eot``.

python -m experiments.ship.eot_calibration
"""

import dataclasses
from pathlib import Path

import jax.numpy as jnp

from experiments.common.eot_data import extracted_stories
from experiments.common.script import run_script
from jtemporal import eot
from jtemporal.data import EventSequence, load_sequences
from jtemporal.eot.model import load_unmerged
from jtemporal.extract.sequences import narrated
from jtemporal.files import SHIPPED

INSTRUCTIONS = Path(__file__).parent / "instructions_dev.tsv"  # model-written, in fields that training lacks


def spread(whole: list[EventSequence], size: int) -> list[EventSequence]:
    """At most ``size`` from all over."""
    return whole[:: -(-len(whole) // size)]


def dev_sets(size: int, instructions: Path) -> list[list[EventSequence]]:
    chains = [chain for story in extracted_stories(size, "dev") for chain in narrated(story)]
    sets = [
        load_sequences(data, "dev") for data in ("rocstories", "descript", "propara", "recipes", instructions)
    ]
    return [spread(whole, size) for whole in (chains, *sets)]


def main(model: Path = SHIPPED / "eot", size: int = 48, instructions: Path = INSTRUCTIONS) -> None:
    temperature = eot.calibrate(eot.load(model), *dev_sets(size, instructions)).temperature
    print("temperature", temperature)
    eot.save(model, dataclasses.replace(load_unmerged(model, jnp.float32, None), temperature=temperature))


if __name__ == "__main__":
    run_script(main)
