"""Does one job for each line of its input, with whichever jtemporal is on the path. starting.py runs it."""

import contextlib
import functools
import io
import sys
import time
from collections.abc import Callable
from typing import Any

import jax

from jtemporal import cli, data, eot
from jtemporal.eot import training
from jtemporal.train.step import initial_state, train_step


def step(sequences: str, base: str) -> Callable[[], Any]:
    config = eot.TrainConfig(base=base)
    model, optimiser = eot.prepare(config), training.optimiser(config)
    batch = eot.Batches(model.tagger, data.load_sequences(sequences), config).for_training(0)
    trainable, frozen = training.trainable_and_frozen(model.params, config)
    objective = training.Objective(model.bart, config.loss, config.dropout, None)
    state = initial_state(trainable, optimiser)

    def take() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(
            train_step(objective, optimiser, state, frozen, batch, jax.random.key(0))
        )

    return take


def serve(name: str, *words: str) -> None:
    job = step(*words) if name == "step" else functools.partial(cli.main, [name, *words])
    for _ in sys.stdin:
        start = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            job()
        print(time.process_time() - start, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
