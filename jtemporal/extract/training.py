"""Training the extractor's heads."""

import dataclasses
import functools
import logging
import os
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jtemporal.data import Document
from jtemporal.data.corpora.ewt import RoleDocument
from jtemporal.errors import InputError, require
from jtemporal.extract import examples
from jtemporal.extract.config import TrainConfig
from jtemporal.extract.model import Model, initial_params, load, save, word_encoder
from jtemporal.extract.network import RoleHead, WordHead
from jtemporal.nn import hub
from jtemporal.nn.layers import Params
from jtemporal.nn.pretrained import fingerprint
from jtemporal.nn.standardise import standardiser
from jtemporal.train import join_cluster, trainer, warm_start
from jtemporal.train.job import Job
from jtemporal.train.optimiser import adamw
from jtemporal.train.step import Metrics

logger = logging.getLogger(__name__)

_DEFAULTS = TrainConfig()


def train(
    events: Sequence[Document],
    roles: Sequence[RoleDocument],
    out: str | os.PathLike[str],
    config: TrainConfig = _DEFAULTS,
    *,
    init: str | os.PathLike[str] | None = None,
) -> Model:
    """Learns triggers from ``events`` and all else from ``roles``, and writes the model to ``out``.

    If either is empty, its heads are the shipped extractor's. Called again with the same data and settings,
    it resumes. ``steps`` and ``checkpoint_every`` may change. ``init`` is a trained extractor to start from:
    a folder, or ``"shipped"``. It sets the base, the heads' shape, the role labels and any head with no data.
    """
    require(events or roles, "there is nothing to train on")
    marked = any(document.events for document in events)
    require(marked or not events, f"{events[0].place if events else ''}: no document marks an event")
    join_cluster()
    config = dataclasses.replace(config, base=hub.absolute(config.base))
    if init is None:
        model = _start(config, roles, complete=bool(events and roles))
    else:
        model = load(warm_start.folder_of(init), base=warm_start.other_base(config.base, _DEFAULTS.base))
        shape = {"width": model.config.width, "layers": model.config.layers}
        model = dataclasses.replace(model, config=warm_start.inherited(config.network, init, **shape))
    content = [(d.text, [(e.start, e.end) for e in d.events]) for d in events], list(roles)
    settings = trainer.run_settings("extractor", config, ascii(content))
    settings["base_fingerprint"] = model.encoder.fingerprint
    if init is not None:
        settings["init"] = fingerprint(model.params)
    job = functools.partial(_job, model, events, roles, config, afresh=init is None)
    return trainer.fit(job, out, config, settings, implied={"init": None})


def _job(
    model: Model, events: Sequence[Document], roles: Sequence[RoleDocument], config: TrainConfig, afresh: bool
) -> Job:
    sources = _sources(model, events, roles, config)
    if afresh:
        fresh = jax.jit(
            functools.partial(initial_params, model.word_head, model.role_head, model.encoder.width)
        )(jax.random.key(config.seed))
        trainable = {
            head: fresh[head] | {"input": jax.tree.map(jnp.asarray, standardiser(source.vectors))}
            for head, source in sources.items()
        }
    else:
        trainable = {head: model.params[head] for head in sources}
    return Job(
        loss=functools.partial(_loss, model.word_head, model.role_head),
        optimiser=adamw(config.learning_rate, config.warmup_steps, config.steps, config.weight_decay, 0.99),
        trainable=trainable,
        frozen=None,
        key=jax.random.key(config.seed + 1),
        batch_at=lambda step, _: {head: source(step) for head, source in sources.items()},
        batch_size=None,
        model_with=lambda trainable: dataclasses.replace(model, params=model.params | trainable),
        save=save,
    )


def _start(config: TrainConfig, roles: Sequence[RoleDocument], complete: bool) -> Model:
    model = Model(word_encoder(config.base), config.network, examples.role_labels(roles), {})
    if complete:
        return model
    logger.info("the %s are the shipped extractor's", "triggers" if roles else "arguments")
    advice = "another base or network needs every head trained: give both TimeML and ewt"
    try:
        shipped = load(base=config.base)
    except InputError as error:
        raise InputError(f"{error}; {advice}") from error
    require(shipped.config == model.config, advice)
    return dataclasses.replace(model, labels=model.labels or shipped.labels, params=shipped.params)


def _sources(
    model: Model, events: Sequence[Document], roles: Sequence[RoleDocument], config: TrainConfig
) -> dict[str, examples.WordExamples | examples.RoleExamples]:
    sources: dict[str, examples.WordExamples | examples.RoleExamples] = {}
    sizes = config.batch_size, config.seed
    if events:
        sources["trigger"] = examples.WordExamples(*examples.trigger_words(model.encoder, events), *sizes)
    if roles:
        vectors = examples.role_vectors(model.encoder, roles)
        sources["root"] = examples.WordExamples(vectors, examples.root_flags(roles), *sizes)
        sources["roles"] = examples.RoleExamples(vectors, roles, model.labels, *sizes)
    return sources


def _loss(
    word_head: WordHead,
    role_head: RoleHead,
    params: Params,
    _frozen: None,
    batches: dict[str, Any],
    key: Array,
) -> tuple[Array, Metrics]:
    parts = {}
    for (head, batch), head_key in zip(batches.items(), jax.random.split(key, len(batches)), strict=True):
        variables, rngs = {"params": params[head]}, {"dropout": head_key}
        if head == "roles":
            inputs = batch.vectors, batch.mask, batch.predicates
            logits = role_head.apply(variables, *inputs, deterministic=False, rngs=rngs)
            nll = optax.softmax_cross_entropy_with_integer_labels(logits, batch.tags)
            parts[head] = nll.mean(where=batch.mask)
        else:
            logits = word_head.apply(variables, batch.vectors, deterministic=False, rngs=rngs)
            parts[head] = optax.sigmoid_binary_cross_entropy(logits, batch.chosen).mean()
    return jnp.stack(list(parts.values())).sum(), parts
