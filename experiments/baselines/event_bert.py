"""BERT with adapters, which reads shuffled events together and gives a vector for each to a head."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as linen
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from tokenizers import Tokenizer

from experiments.baselines.fitting import Training, epochs, fit, in_batches, padded
from jtemporal import nn
from jtemporal.data import Event, EventSequence
from jtemporal.nn.adapters import with_lora
from jtemporal.nn.layers import Params
from jtemporal.nn.pretrained import shared_bert

RANK = 8


class Read(NamedTuple):
    """``[batch, length]``: the tokens, which of them are not padding, and each one's event or −1."""

    tokens: Any
    mask: Any
    events: Any


def _read(tokenizer: Tokenizer, sequences: Sequence[Sequence[Event]]) -> Read:
    tokens, owners = [], []
    for events in sequences:
        first, *others = (tokenizer.encode(event.text).ids for event in events)
        rows = [first[1:], *(row[1:] for row in others)]  # each ends with a separator
        tokens.append([first[0], *(token for row in rows for token in row)])
        owners.append([-1, *(n for n, row in enumerate(rows) for _ in row)])
    return Read(padded(tokens), padded([[1] * len(row) for row in tokens]), padded(owners, -1))


def _length(tokenizer: Tokenizer, sequence: EventSequence) -> int:
    return int(_read(tokenizer, [sequence.events]).mask.sum())


@functools.partial(jax.jit, static_argnums=(0, 4))
def _vectors(config: nn.BertConfig, adapters: Params, frozen: Params, read: Read, count: int) -> Array:
    bert = nn.Bert(config, lora_rank=RANK)
    *_, x = bert.apply({"params": nn.join_params(adapters, frozen)}, read.tokens, read.mask)
    return nn.pool_events(x, read.events, count)[0]


def _loss(modules: Any, params: Params, frozen: Params, batch: tuple[Read, Array], _key: Array) -> Array:
    (config, head), (read, orders) = modules, batch
    vectors = _vectors(config, params["adapters"], frozen, read, orders.shape[1])
    return head.apply({"params": params["head"]}, vectors, orders, method="loss")


def train(head: linen.Module, chains: Sequence[EventSequence], training: Training) -> Params:
    """``head.loss`` gets ``[batch, events, width]`` vectors, and their true orders, padded with −1."""
    (bert, frozen, tokenizer), rng = shared_bert(training.base), np.random.default_rng(training.seed)
    members = epochs([_length(tokenizer, chain) for chain in chains], training, rng)
    count, key = max(len(chain.events) for chain in chains), jax.random.key(training.seed)

    def batch_at(step: int) -> tuple[Read, np.ndarray]:
        shuffles = [(chains[i].events, rng.permutation(len(chains[i].events))) for i in members[step]]
        read = _read(tokenizer, [[events[i] for i in shuffle] for events, shuffle in shuffles])
        return read, padded([np.argsort(shuffle).tolist() for _, shuffle in shuffles], -1, count)

    example = jnp.zeros((1, count, bert.config.hidden_size)), jnp.arange(count)[None]
    params = {
        "adapters": nn.split_params(with_lora(frozen, key, RANK)).added,
        "head": jax.jit(functools.partial(head.init, method="loss"))(key, *example)["params"],
    }
    return fit(_loss, (bert.config, head), params, batch_at, training, frozen)


def event_vectors(params: Params, training: Training, sequences: Sequence[EventSequence]) -> list[np.ndarray]:
    """``[most events, width]`` for each sequence, with zeros after its own."""
    bert, frozen, tokenizer = shared_bert(training.base)
    count = max(len(sequence.events) for sequence in sequences)

    def vectors(batch: list[EventSequence]) -> Array:
        read = _read(tokenizer, [sequence.events for sequence in batch])
        return _vectors(bert.config, params["adapters"], frozen, read, count)

    return in_batches(vectors, sequences, [_length(tokenizer, sequence) for sequence in sequences])
