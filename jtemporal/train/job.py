"""What a model hands to the loop."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import optax
from jax import Array

from jtemporal.train.step import Loss

BatchAt = Callable[[int, range], Any]  # these rows of a step's batch; a row with no example is padding


class Dev(NamedTuple):
    """Batches that hold each dev example once, and the metric of ``loss`` that tells the best model."""

    loss: Loss
    batch_at: BatchAt
    batches: int
    metric: str
    higher_is_better: bool


class Job(NamedTuple):
    """``loss`` gives means over a batch's real rows, and their count as the metric ``examples``.

    A ``batch_size`` of None says that a batch cannot be split, so that every device takes all of it.
    ``save`` writes the model with the given trainable weights to a folder.
    """

    loss: Loss
    optimiser: optax.GradientTransformation
    trainable: Any
    frozen: Any
    key: Array
    batch_at: BatchAt
    batch_size: int | None
    save: Callable[[Path, Any], None]
    dev: Dev | None = None
