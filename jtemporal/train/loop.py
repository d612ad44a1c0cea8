"""The training loop."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from jtemporal.errors import require
from jtemporal.train import logs
from jtemporal.train.step import Metrics, State

logger = logging.getLogger(__name__)

_MOST_SKIPPED_IN_A_ROW = 10


def run(
    update: Callable[[State, Any], tuple[State, Metrics]],
    state: State,
    batch_at: Callable[[int], Any],
    folder: Path,
    steps: int,
    checkpoint_every: int,
    on_checkpoint: Callable[[State], object] | None = None,
) -> State:
    """Trains up to ``steps``, going on from the newest checkpoint in ``folder``."""
    from jtemporal.train import checkpoint  # Orbax takes seconds to import, and only training needs it

    checkpoints, metrics_file = folder / "checkpoints", folder / "metrics.jsonl"
    state = checkpoint.restore(checkpoints, state)
    first, skipped = int(state.step), 0
    if first:
        logger.info("resuming from step %d" if first < steps else "%d steps are done already", first)
    logs.keep_first(metrics_file, first)
    with logs.progress_bar() as bar:
        task = bar.add_task("compiling", total=steps, completed=first)
        for step in range(first + 1, steps + 1):
            started = time.perf_counter()
            state, metrics = update(state, batch_at(step - 1))
            record = {name: value.item() for name, value in jax.device_get(metrics).items()}
            logs.append(
                metrics_file, {"step": step, **record, "seconds": round(time.perf_counter() - started, 3)}
            )
            bar.update(task, completed=step, description=f"loss {record['loss']:.2f}")
            if bar.disable and (step % 10 == 0 or step == steps):
                logger.info("step %d of %d, loss %.2f", step, steps, record["loss"])

            skipped = skipped + 1 if record["skipped"] else 0
            require(
                skipped < min(_MOST_SKIPPED_IN_A_ROW, steps),
                f"{folder}: the loss was not finite for {skipped} steps; lower the learning rate",
            )
            if step % checkpoint_every == 0 or step == steps:
                checkpoint.save(checkpoints, state)
                if on_checkpoint:
                    on_checkpoint(state)
    return state
