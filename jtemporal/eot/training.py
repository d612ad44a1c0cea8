"""Training EOT from a pretrained BART."""

import dataclasses
import functools
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal import nn
from jtemporal.data import EventSequence
from jtemporal.eot import storage
from jtemporal.eot.config import TrainConfig
from jtemporal.eot.examples import Batch, Tagger, collate, corrupt
from jtemporal.eot.objective import loss
from jtemporal.eot.storage import Model
from jtemporal.eot.transports import Solver
from jtemporal.errors import require
from jtemporal.nn import hub
from jtemporal.nn.adapters import joined, split_added
from jtemporal.nn.layers import Params
from jtemporal.nn.pretrained import load_bart
from jtemporal.train import batches, folder, loop
from jtemporal.train.optimiser import adamw
from jtemporal.train.step import Metrics, State, initial_state, train_step

_DEFAULTS = TrainConfig()
_IMPLIED = {
    "indexed": True,
    "buckets": None,
    "word_alpha": 0.0,
    "scored_share": 1.0,
    "transport": "ipot",
    "gold_order": False,
}

# Tags start as words that BART can already copy from input to output. Digits are too alike, and learn slower.
_TAG_WORDS = (
    "Alpha Beta Gamma Delta Sigma Omega Zen Nova Echo Bravo Sierra Lima Phi Atlas Orion Titan Apollo "
    "Neptune Saturn Pluto Vega Luna Aurora Zeus Athena Phoenix Vector Prism Quartz Neon Matrix Comet"
).split()


def prepare(config: TrainConfig = _DEFAULTS) -> Model:
    """The untrained model: ``config.base``, with tags and any adapters added."""
    bart, params, tokenizer = load_bart(config.base, jnp.dtype(config.dtype))
    tagger = Tagger(tokenizer, bart.config, config.max_events, config.indexed)
    numbers = (str(number + 1) for number in range(len(_TAG_WORDS), config.max_events))
    spellings = [":", "*", *_TAG_WORDS[: config.max_events], *numbers]  # [A], [E], [E1], …
    table = np.asarray(params["embedding"])
    tags = np.stack([table[tagger.words(spelling)].mean(0) for spelling in spellings])
    bart, params = nn.add_tokens(bart, params, jnp.asarray(tags))
    if config.lora_rank:
        bart, params = nn.add_adapters(bart, params, jax.random.key(config.seed), config.lora_rank)
    return Model(bart, params, tagger)


def train(
    sequences: Sequence[EventSequence],
    out: str | os.PathLike[str],
    config: TrainConfig = _DEFAULTS,
    *,
    solver: Solver | None = None,
    on_checkpoint: Callable[[int, Model], object] | None = None,
) -> Model:
    """Trains on ``sequences``, whose order is the true one, and writes the model to the folder ``out``.

    Called again with the same data and settings, it resumes. ``steps`` and ``checkpoint_every`` may change.
    ``on_checkpoint`` gets the step and the model so far, whose weights the next step uses up.
    """
    longest = max((len(sequence.events) for sequence in sequences), default=0)
    require(
        longest > 1, f"{sequences[0].place if sequences else 'the data'}: no sequence has two events to order"
    )
    out, config = Path(out), dataclasses.replace(config, base=hub.absolute(config.base))
    model = prepare(config)
    base_fingerprint = storage.fingerprint(model.params)
    batch_at = batch_maker(model.tagger, sequences, config)
    with folder.claimed(out, _settings(sequences, config) | {"base_fingerprint": base_fingerprint}, _IMPLIED):
        update, state, frozen = updater(model, config, solver)

        def at(state: State) -> Model:
            return dataclasses.replace(model, params=joined(state.trainable, frozen), trained_events=longest)

        def report(state: State) -> None:
            if on_checkpoint:
                on_checkpoint(int(state.step), at(state))

        trained = at(loop.run(update, state, batch_at, out, config.steps, config.checkpoint_every, report))
        storage.save(out, trained, config.base, base_fingerprint)
    return trained


def updater(
    model: Model, config: TrainConfig, solver: Solver | None = None
) -> tuple[Callable[[State, Batch], tuple[State, Metrics]], State, Params]:
    """The compiled step, its first state, and the weights that stay frozen. It uses up the model's others."""
    trainable, frozen = split_added(model.params) if config.lora_rank else (model.params, {})

    def objective(trainable: Params, frozen: Params, batch: Batch, key: Array) -> tuple[Array, Metrics]:
        params, dropout_key = joined(trainable, frozen), key if config.dropout else None
        return loss(params, model.bart, batch, dropout_key, config=config.loss, solver=solver)

    optimiser = adamw(
        config.learning_rate, config.warmup_steps, config.steps, config.weight_decay, config.adam_beta2
    )
    step, key = functools.partial(train_step, objective, optimiser), jax.random.key(config.seed + 1)
    return lambda state, batch: step(state, frozen, batch, key), initial_state(trainable, optimiser), frozen


def batch_maker(
    tagger: Tagger, sequences: Sequence[EventSequence], config: TrainConfig
) -> Callable[[int], Batch]:
    """Gives the batch of any step, freshly shuffled and in one of a few shapes."""
    tokenized = [tagger.tokenize(sequence) for sequence in sequences]
    whole = (tagger.example(events, range(len(events))) for events in tokenized)
    lengths = np.array([(len(example.source), len(example.labels)) for example in whole])
    buckets = batches.length_buckets(lengths[:, 1], config.buckets)
    shapes = {bucket: lengths[buckets == bucket].max(0) for bucket in np.unique(buckets)}
    schedule = batches.Schedule(buckets, config.batch_size, config.seed)

    def batch_at(step: int) -> Batch:
        members, rng = schedule(step), np.random.default_rng([config.seed, step, 1])
        epoch, examples = step // schedule.steps_per_epoch, []
        for events, shuffles in ((tokenized[i], sequences[i].shuffles or ((),)) for i in members):
            shown = corrupt(rng, len(events), config.deletion, shuffles[epoch % len(shuffles)])
            examples.append(tagger.example(events, shown))
        source_length, label_length = shapes[buckets[members[0]]]
        return collate(examples, tagger.config.pad_token_id, (config.batch_size, source_length, label_length))

    return batch_at


def _settings(sequences: Sequence[EventSequence], config: TrainConfig) -> dict[str, Any]:
    """All that must stay the same for a run to resume."""
    settings = dataclasses.asdict(config)
    del settings["steps"], settings["checkpoint_every"]
    events = json.dumps(
        [[*((event.text, event.predicate) for event in s.events), *s.shuffles] for s in sequences]
    )
    return {
        "kind": "eot",
        "data": folder.digest(events),
        **settings.pop("loss"),
        **settings,
    }
