"""Would the timeline's encoder, with a head for pairs, add to the shipped model's orders? On dev.

python -m experiments.tables.eot_encoder
"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import expit, logit

from experiments.baselines.fitting import Training, fit, like_lengths
from experiments.common.runs import cached_for, remembered
from experiments.common.script import RESULTS, run_script
from experiments.ship import eot_calibration, eot_data
from jtemporal import eot
from jtemporal.data import EventSequence, load_sequences
from jtemporal.eot import evaluation
from jtemporal.eot.decoding.pairs import best_orders
from jtemporal.files import SHIPPED
from jtemporal.metrics import bootstrap_interval, pairwise_accuracy
from jtemporal.nn.encoder import Encoder, EncoderConfig, load_encoder
from jtemporal.nn.layers import Params
from jtemporal.report.results import save

WEIGHTS = (0.25, 0.5, 1.0)  # of the head's log-odds, which are added to the model's
TRAINING = Training(EncoderConfig().base, steps=1000, batch_size=128)
_MOST_TOKENS, _ROWS = 40, 64


class PairHead(linen.Module):
    """The log-odds that the first event is the earlier."""

    @linen.compact
    def __call__(self, first: Array, second: Array, deterministic: bool = True) -> Array:
        project, hidden, out = linen.Dense(192), linen.Dense(192), linen.Dense(1)
        x, y = (project(linen.Dropout(0.3)(v, deterministic)) for v in (first, second))
        forth, back = (
            out(linen.gelu(hidden(jnp.concatenate([p, q, p * q], -1)))) for p, q in ((x, y), (y, x))
        )
        return (forth - back)[..., 0]


def _loss(head: PairHead, params: Params, _frozen: None, batch: tuple[Array, Array], key: Array) -> Array:
    return -jax.nn.log_sigmoid(head.apply(params, *batch, False, rngs={"dropout": key})).mean()


def vectors(encoder: Encoder, sequences: Sequence[EventSequence]) -> list[np.ndarray]:
    """Each event is read alone. Its vector is its first word's state, and the mean state."""
    texts = [event.text for sequence in sequences for event in sequence.events]
    rows = [encoding.ids[:_MOST_TOKENS] for encoding in encoder.tokenizer.encode_batch(texts)]
    states_of = jax.jit(functools.partial(encoder.module.apply, method="token_states"))
    found = np.zeros((len(rows), 2 * encoder.width), np.float32)
    for batch in like_lengths([*map(len, rows)], _ROWS):
        lengths = np.array([len(rows[index]) for index in batch])[:, None]
        mask = np.arange(-(-lengths.max() // 8) * 8) < lengths
        tokens = np.zeros(mask.shape, np.int32)
        tokens[mask] = np.concatenate([rows[index] for index in batch])
        states = np.asarray(states_of({"params": encoder.params}, tokens, mask))
        found[batch] = np.hstack([states[:, 1], (states * mask[..., None]).sum(1) / lengths])
    return np.split(found, np.cumsum([len(sequence.events) for sequence in sequences])[:-1])


def head_log_odds(seen: list[EventSequence], inputs: list[EventSequence], training: Training) -> list[Any]:
    """Of all pairs of each input, from a head that has learned the order of ``seen``."""
    encoder = load_encoder(EncoderConfig(base=training.base))
    lists = [x for x in vectors(encoder, seen) if len(x) > 1]
    mean, spread = np.vstack(lists).mean(0), np.vstack(lists).std(0) + 1e-6
    rng, head = np.random.default_rng(training.seed), PairHead()

    def batch_at(_: int) -> tuple[np.ndarray, ...]:
        drawn = (lists[index] for index in rng.integers(len(lists), size=training.batch_size))
        pairs = np.stack([x[np.sort(rng.choice(len(x), 2, replace=False))] for x in drawn], 1)
        return tuple((pairs - mean) / spread)

    params = fit(_loss, head, head.init(jax.random.key(training.seed), *batch_at(0)), batch_at, training)
    of_pairs = jax.jit(lambda x: head.apply(params, *jnp.broadcast_arrays(x[:, None], x[None])))
    return [of_pairs((x - mean) / spread).tolist() for x in vectors(encoder, inputs)]


def probabilities(model: eot.Model, sequences: Sequence[EventSequence]) -> list[Any]:
    return [found.before for found in eot.order(model, sequences)]


def main(
    model: Path = SHIPPED / "eot",
    lists: int = 300,
    size: int = 48,
    training: Training = TRAINING,
    data: tuple[str, ...] = (
        *("rocstories", "descript", "propara", "recipes"),
        *map(str, (eot_data.PROCEDURES, eot_data.INSTRUCTIONS)),
    ),
    instructions: Path = eot_calibration.INSTRUCTIONS,
    out: Path = RESULTS / "eot_encoder.json",
) -> None:
    """The head learns from so many ``lists`` of each of ``data``. A dev set has at most ``size``."""
    seen = [x for name in data for x in eot_calibration.spread(load_sequences(name), lists)]
    sets = eot_calibration.dev_sets(size, instructions)
    dev = [x for own in sets for x in own]
    inputs, golds = evaluation.shuffled(dev, 0)
    theirs = [np.array(x) for x in remembered(head_log_odds, seen, inputs, training)]
    ours = [logit(np.clip(x, 1e-6, 1 - 1e-6)) for x in cached_for(model, eot.load, probabilities, inputs)]

    def accuracies(own: float, weight: float) -> np.ndarray:
        orders = (best_orders(expit(own * x + weight * y), 1)[0] for x, y in zip(ours, theirs, strict=True))
        return 100 * np.array([pairwise_accuracy(*pair) for pair in zip(orders, golds, strict=True)])

    alone = accuracies(1, 0)
    gains = {str(weight): accuracies(1, weight) - alone for weight in WEIGHTS}
    results = {"sequences": len(dev), "model": alone.mean(), "head": accuracies(0, 1).mean()}
    gains = {
        name: {"mean": x.mean(), "interval": bootstrap_interval(x.tolist())} for name, x in gains.items()
    }
    by_set = [x.mean() for x in np.split(alone, np.cumsum([*map(len, sets)])[:-1])]
    save(out, results | {"model_by_set": by_set, "gain": gains})


if __name__ == "__main__":
    run_script(main)
