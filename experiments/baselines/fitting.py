"""The training loop that the neural baselines and the small studies share."""

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import optax
from jax import Array

from jtemporal.compile_cache import stored_jit
from jtemporal.nn.layers import Params
from jtemporal.train.optimiser import adamw

Loss = Callable[
    [Any, Params, Any, Any, Array], Array
]  # of a module, its weights, frozen ones, a batch, a key


@dataclass(frozen=True)
class Training:
    """``base`` is the pretrained checkpoint: a hub name or a folder."""

    base: str
    steps: int
    learning_rate: float = 1e-3
    batch_size: int = 8
    weight_decay: float = 0.0
    seed: int = 0


def fit(
    loss: Loss,
    module: Hashable,
    params: Params,
    batch_at: Callable[[int], Any],
    training: Training,
    frozen: Any = None,
) -> Params:
    optimiser = _optimiser(training.steps, training.weight_decay)
    batches = map(batch_at, range(training.steps))
    return descend(loss, module, optimiser, params, batches, frozen, training.seed, training.learning_rate)


@functools.cache
def _optimiser(steps: int, weight_decay: float) -> optax.GradientTransformation:
    """At a peak rate of 1, which the step scales, so that every rate shares one compilation."""
    return adamw(1.0, steps / 25, steps, weight_decay, 0.99)


def descend(
    loss: Loss,
    module: Hashable,
    optimiser: optax.GradientTransformation,
    params: Params,
    batches: Iterable[Any],
    frozen: Any = None,
    seed: int = 0,
    rate: float = 1.0,
    before_step: Callable[[int, Callable[[Any], Array]], None] | None = None,
) -> Params:
    """One update for each batch, scaled by ``rate``. Runs that differ only in arrays share a compilation.

    ``before_step`` gets the step's number, and the gradient's norm as a function of ``frozen``.
    """
    moments, key = optimiser.init(params), jax.random.key(seed)
    for number, batch in enumerate(batches):
        step = functools.partial(_step, loss, module, optimiser, params, moments, batch, key, number, rate)
        if before_step:
            before_step(number, lambda other, step=step: step(other)[2])
        params, moments, _ = step(frozen)
    return params


@functools.partial(stored_jit, static_argnames=("loss", "module", "optimiser"))
def _step(
    loss: Loss,
    module: Hashable,
    optimiser: optax.GradientTransformation,
    params: Params,
    moments: Any,
    batch: Any,
    key: Array,
    number: int,
    rate: float,
    frozen: Any,
) -> tuple[Params, Any, Array]:
    gradient = jax.grad(loss, 1)(module, params, frozen, batch, jax.random.fold_in(key, number))
    updates, moments = optimiser.update(gradient, moments, params)
    return optax.apply_updates(params, optax.tree.scale(rate, updates)), moments, optax.tree.norm(gradient)


def like_lengths(lengths: Sequence[int], size: int) -> np.ndarray:
    """``[batches, size]`` indices, with little padding between them. The last batch repeats some."""
    order = np.argsort(lengths, stable=True)
    return np.pad(order, (0, -len(order) % size), "edge").reshape(-1, size)


def epochs(lengths: Sequence[int], training: Training, rng: np.random.Generator) -> np.ndarray:
    """``[steps, batch size]`` indices. Each epoch groups the examples anew."""
    batches: list[np.ndarray] = []
    while len(batches) < training.steps:
        batches.extend(rng.permutation(like_lengths(lengths + rng.random(len(lengths)), training.batch_size)))
    return np.array(batches[: training.steps])


def padded(rows: Sequence[Sequence[int]], fill: int = 0, multiple: int = 16) -> np.ndarray:
    length = max(map(len, rows))
    length += -length % multiple
    return np.array([[*row, *[fill] * (length - len(row))] for row in rows], np.int32)


def in_batches(
    function: Callable[[list[Any]], Any], items: Sequence[Any], lengths: Sequence[int]
) -> list[Any]:
    """What ``function`` gives for each item, when it takes those of like lengths together."""
    found: dict[int, Any] = {}
    for members in like_lengths(lengths, 16):
        found.update(zip(members.tolist(), np.asarray(function([items[i] for i in members])), strict=True))
    return [found[index] for index in range(len(items))]
