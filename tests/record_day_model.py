"""Trains the tiny model that has learnt one day by heart: python tests/record_day_model.py

That takes longer than the tests of tasks that use it. tests/test_cli.py checks that training learns.
"""

import dataclasses
import tempfile
from pathlib import Path

from jtemporal import eot
from jtemporal.data import Event, EventSequence

FIXTURES = Path(__file__).parent / "fixtures"
DAY = tuple(Event(f"he {words}", words.split()[0]) for words in ("woke", "ate", "left", "came home"))


def sequence(*places):
    return EventSequence("s", tuple(DAY[place] for place in places))


if __name__ == "__main__":
    config = eot.TrainConfig(
        base=str(FIXTURES / "tiny-bart"),
        steps=1200,
        checkpoint_every=1200,
        batch_size=16,
        lora_rank=0,
        learning_rate=0.005,
        max_events=5,
        deletion=0.25,
        loss=eot.LossConfig(alpha=0, tag_weight=10),
    )
    with tempfile.TemporaryDirectory() as run:
        eot.train([sequence(0, 1, 2, 3)] * 16, run, config)
        eot.save(FIXTURES / "day-model", dataclasses.replace(eot.load(run), base="tiny-bart"))
