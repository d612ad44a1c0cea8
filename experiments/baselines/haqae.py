"""HAQAE (Weber et al. 2018): an autoencoder of event chains, whose code is a chain of discrete latents.

Each latent attends to the encoded words with its parent's vector, and is rounded to the nearest entry of its
codebook. The decoder attends to those entries.
"""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.lax import stop_gradient

from experiments.baselines import gpt2
from experiments.baselines.fitting import Training, epochs, fit, in_batches, padded
from experiments.baselines.language_models import placements
from jtemporal import nn
from jtemporal.data import Event, EventSequence
from jtemporal.eot.tasks.placing import Placement
from jtemporal.nn.layers import Params

PAD, UNKNOWN, BOUNDARY, FIRST_WORD = range(4)
COMMITMENT, DELETION = 0.25, 0.15


def _attend(query: Array, keys: Array, visible: Array | bool = True) -> Array:
    return jax.nn.softmax(jnp.where(visible, query @ keys.mT * keys.shape[-1] ** -0.5, -1e30)) @ keys


class Haqae(linen.Module):
    width: int = 128
    latents: int = 5
    codes: int = 512
    dropout: float = 0.3

    @linen.compact
    def __call__(self, vectors: Array, read: Array, written: Array, training: bool) -> tuple[Array, Array]:
        """For each row, the log-likelihood of ``written``, and the loss of rounding the latents."""
        drop = linen.Dropout(self.dropout, deterministic=not training)
        table, present = linen.Dense(self.width)(vectors), read != PAD
        states = nn.BiLSTM(self.width, self.dropout)(table[read], present, deterministic=not training)
        parent = (states * present[..., None]).sum(1, keepdims=True) / present.sum(1)[:, None, None]
        entries, rounding = [], jnp.zeros(len(read))
        for level in range(self.latents):
            book = self.param(f"codes_{level}", linen.initializers.normal(0.1), (self.codes, self.width))
            exact = linen.Dense(self.width)(
                _attend(linen.Dense(self.width)(parent), states, present[:, None])
            )
            nearest = book[((book**2).sum(-1) - 2 * exact @ book.T).argmin(-1)]
            gaps = (stop_gradient(exact) - nearest) ** 2 + COMMITMENT * (exact - stop_gradient(nearest)) ** 2
            rounding += gaps.sum((1, 2))
            parent = exact + stop_gradient(nearest - exact)
            entries.append(parent)
        code = jnp.concatenate(entries, 1)
        first = jnp.tanh(linen.Dense(self.width)(code.mean(1)))
        hidden = linen.RNN(linen.GRUCell(self.width))(drop(table[written[:, :-1]]), initial_carry=first)
        mixed = jnp.tanh(linen.Dense(self.width)(jnp.concatenate([hidden, _attend(hidden, code)], -1)))
        logits = drop(mixed) @ table.T / 2 + self.param("bias", linen.initializers.zeros, (len(table),))
        nll = optax.softmax_cross_entropy_with_integer_labels(logits, written[:, 1:])
        return -(nll * (written[:, 1:] != PAD)).sum(-1), rounding


class Words:
    """The base's tokens that occur twice in training, with its vectors for them, in place of GloVe."""

    def __init__(self, base: str, kept: Sequence[int]) -> None:
        self._base, self._ids = gpt2.load(base), {int(token): n for n, token in enumerate(kept, FIRST_WORD)}
        table = np.asarray(self._base.params["embedding"])[np.array(kept)]
        marks = np.random.default_rng(0).normal(size=(FIRST_WORD, table.shape[1]))
        self.vectors = jnp.asarray(np.vstack([marks, (table - table.mean(0)) / table.std()]) / 2, jnp.float32)

    def __call__(self, events: Sequence[Event]) -> list[int]:
        rows = ([self._ids.get(token, UNKNOWN) for token in _tokens(self._base, event)] for event in events)
        return [BOUNDARY, *(word for row in rows for word in (*row, BOUNDARY))]

    def batch(self, pairs: Sequence[tuple[Sequence[Event], Sequence[Event]]]) -> list[np.ndarray]:
        """What is read, and what is written."""
        return np.split(padded([self(pair[side]) for side in (0, 1) for pair in pairs], PAD, 32), 2)


def _tokens(base: gpt2.Loaded, event: Event) -> list[int]:
    return base.tokenizer.encode(f" {event.text.lower()}", add_special_tokens=False).ids


def _loss(model: Haqae, params: Params, vectors: Array, batch: list[Array], key: Array) -> Array:
    likelihood, rounding = model.apply({"params": params}, vectors, *batch, True, rngs={"dropout": key})
    return (rounding - likelihood).mean()


@functools.partial(jax.jit, static_argnums=0)
def _log_likelihoods(model: Haqae, params: Params, vectors: Array, batch: list[Array]) -> Any:
    return model.apply({"params": params}, vectors, *batch, False)[0]


def train(chains: Sequence[EventSequence], training: Training) -> Params:
    """The encoder misses some events, as it will when one is placed."""
    base, rng = gpt2.load(training.base), np.random.default_rng(training.seed)
    counts = Counter(token for chain in chains for event in chain.events for token in _tokens(base, event))
    kept = [token for token, count in counts.items() if count > 1]
    words, model = Words(training.base, kept), Haqae()
    members = epochs([len(words(chain.events)) for chain in chains], training, rng)

    def batch_at(step: int) -> list[np.ndarray]:
        whole = [chains[index].events for index in members[step]]
        return words.batch([([e for e in events if rng.random() > DELETION], events) for events in whole])

    init = jax.jit(model.init, static_argnums=4)
    params = init(jax.random.key(training.seed), words.vectors, *batch_at(0), False)["params"]
    return {"kept": np.array(kept), "network": fit(_loss, model, params, batch_at, training, words.vectors)}


def place(
    params: Params, training: Training, sequences: Sequence[EventSequence], events: Sequence[Event]
) -> list[Placement]:
    """By the likelihood of the whole chain with the event in it, given the code of the chain without it."""
    words = Words(training.base, params["kept"])
    pairs = [
        (known.events, (*known.events[:at], event, *known.events[at:]))
        for known, event in zip(sequences, events, strict=True)
        for at in range(len(known.events) + 1)
    ]
    score = functools.partial(_log_likelihoods, Haqae(), params["network"], words.vectors)
    lengths = [len(words(written)) for _, written in pairs]
    return placements(sequences, in_batches(lambda x: score(words.batch(x)), pairs, lengths))
