"""GPT-2 and Infilling GPT-2 (Qin et al. 2020), which place an event where they would most likely write it.

GPT-2 reads only the events before the gap. Infilling GPT-2 first reads those after it, and a separator.
We add a third way, in which GPT-2 scores the whole chain, as the BART systems do.
"""

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple

import jax
import numpy as np
import optax
from jax import Array

from experiments.baselines import gpt2
from experiments.baselines.fitting import Training, epochs, fit, in_batches, padded
from jtemporal import nn
from jtemporal.data import Event, EventSequence
from jtemporal.eot.tasks.placing import Placement
from jtemporal.nn.adapters import with_lora
from jtemporal.nn.layers import Params

RANK = 8


class Text(NamedTuple):
    tokens: list[int]
    unscored: int  # how many of them only give the context


def _tokens(base: gpt2.Loaded, events: Sequence[Event]) -> list[int]:
    return base.tokenizer.encode(
        "".join(f" {e.text.rstrip('.')}." for e in events), add_special_tokens=False
    ).ids


def _text(
    base: gpt2.Loaded, later: Sequence[Event], earlier: Sequence[Event], written: Sequence[Event]
) -> Text:
    context = [*_tokens(base, later), base.end_of_text, *_tokens(base, earlier)]
    return Text(context + _tokens(base, written), len(context))


def _batch(texts: Sequence[Text]) -> tuple[np.ndarray, np.ndarray]:
    scored = [[0] * unscored + [1] * (len(tokens) - unscored) for tokens, unscored in texts]
    return padded([text.tokens for text in texts]), padded(scored)


@functools.partial(jax.jit, static_argnums=0)
def _log_likelihoods(model: gpt2.Gpt2, adapters: Params, frozen: Params, batch: tuple[Array, Array]) -> Array:
    tokens, scored = batch
    logits = model.apply({"params": nn.join_params(adapters, frozen)}, tokens[:, :-1])
    return -(optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:]) * scored[:, 1:]).sum(-1)


def _loss(
    model: gpt2.Gpt2, adapters: Params, frozen: Params, batch: tuple[Array, Array], _key: Array
) -> Array:
    return -_log_likelihoods(model, adapters, frozen, batch).mean()


def train(chains: Sequence[EventSequence], training: Training, infilling: bool) -> Params:
    """For infilling, each chain is cut at random. The model reads its end, and learns to write its start."""
    base, rng = gpt2.load(training.base), np.random.default_rng(training.seed)

    def text(events: tuple[Event, ...]) -> Text:
        cut = rng.integers(1, len(events) + 1) if infilling else len(events)
        return _text(base, events[cut:], (), events[:cut])

    members = epochs([len(_tokens(base, chain.events)) for chain in chains], training, rng)
    adapters = nn.split_params(with_lora(base.params, jax.random.key(training.seed), RANK)).added
    batches = [_batch([text(chains[index].events) for index in batch]) for batch in members]
    return fit(_loss, base.model.clone(lora_rank=RANK), adapters, batches.__getitem__, training, base.params)


def place(
    adapters: Params,
    training: Training,
    sequences: Sequence[EventSequence],
    events: Sequence[Event],
    way: Literal["prefix", "infilling", "whole chain"],
) -> list[Placement]:
    base = gpt2.load(training.base)

    def text(earlier: tuple[Event, ...], event: Event, later: tuple[Event, ...]) -> Text:
        if way == "whole chain":
            return _text(base, (), (), (*earlier, event, *later))
        return _text(base, later if way == "infilling" else (), earlier, [event])

    texts = [
        text(known.events[:at], event, known.events[at:])
        for known, event in zip(sequences, events, strict=True)
        for at in range(len(known.events) + 1)
    ]
    score = functools.partial(_log_likelihoods, base.model.clone(lora_rank=RANK), adapters, base.params)
    return placements(
        sequences, in_batches(lambda x: score(_batch(x)), texts, [len(t.tokens) for t in texts])
    )


def placements(sequences: Sequence[EventSequence], scores: Sequence[float]) -> list[Placement]:
    """From the scores of every position of every sequence, in order."""
    groups = np.split(np.array(scores), np.cumsum([len(known.events) + 1 for known in sequences])[:-1])
    return [Placement(np.argsort(-x, stable=True).tolist(), np.sort(x)[::-1].tolist()) for x in groups]
