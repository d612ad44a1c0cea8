"""Training the time heads."""

import dataclasses
import functools
import os
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jtemporal.data import Document
from jtemporal.errors import require
from jtemporal.extract.config import TimesConfig
from jtemporal.extract.times.examples import UNMARKED, Sentence, SentenceBatches
from jtemporal.extract.times.model import TimeModel, initial_params, save_times
from jtemporal.extract.times.network import Logits, TimeHeads
from jtemporal.nn import Encoder, hub, load_encoder
from jtemporal.nn.encoder import EncoderConfig
from jtemporal.nn.layers import Params
from jtemporal.nn.standardise import standardiser
from jtemporal.train import join_cluster, trainer
from jtemporal.train.job import Job
from jtemporal.train.optimiser import adamw
from jtemporal.train.step import Metrics

_DEFAULTS = TimesConfig()
_WEIGHTS = {"tags": 4.0, "classes": 0.3, "tenses": 0.5, "links": 1.0}  # few words are in a time


def train_times(
    spans: Sequence[Document],
    links: Sequence[Sequence[Document]],
    out: str | os.PathLike[str],
    config: TimesConfig = _DEFAULTS,
) -> TimeModel:
    """Trains the time heads, and writes them to ``out``. Called again with the same data, it resumes.

    Args:
        spans: documents in which every time expression is marked.
        links: corpora whose events have classes, or links to times and to the document's date.
    """
    require(spans and links, "the time heads need documents with times, and a corpus with links to times")
    join_cluster()
    config = dataclasses.replace(config, base=hub.absolute(config.base))
    encoder = load_encoder(EncoderConfig(base=config.base))
    content = [[(d.text, d.events, d.times, d.time_links) for d in corpus] for corpus in (spans, *links)]
    settings = trainer.run_settings("times", config, ascii(content)) | {
        "base_fingerprint": encoder.fingerprint
    }
    return trainer.fit(functools.partial(_job, encoder, spans, links, config), out, config, settings)


def _job(
    encoder: Encoder, spans: Sequence[Document], links: Sequence[Sequence[Document]], config: TimesConfig
) -> Job:
    batches = SentenceBatches(encoder, spans, links, config.batch_size, config.seed)
    heads = TimeHeads(config.network, len(links))
    fresh = jax.jit(initial_params, static_argnums=(0, 1))(heads, encoder.width, jax.random.key(config.seed))
    statistics = standardiser(np.concatenate([sentence.vectors for sentence in batches.sentences]))
    return Job(
        loss=functools.partial(_loss, heads),
        optimiser=adamw(config.learning_rate, config.warmup_steps, config.steps, config.weight_decay, 0.99),
        trainable=fresh | {"input": jax.tree.map(jnp.asarray, statistics)},
        frozen=None,
        key=jax.random.key(config.seed + 1),
        batch_at=lambda step, _: batches(step),
        batch_size=None,
        model_with=functools.partial(TimeModel, config.base, encoder.fingerprint, heads),
        save=save_times,
    )


def _loss(
    heads: TimeHeads, params: Params, _frozen: None, batch: Sentence, key: Array
) -> tuple[Array, Metrics]:
    logits = heads.apply(
        {"params": params}, batch.vectors, batch.mask, deterministic=False, rngs={"dropout": key}
    )
    assert isinstance(logits, Logits)
    own_links = (logits.links * jax.nn.one_hot(batch.corpus, heads.corpora)[:, :, None]).sum(-1)
    parts = {}
    for name in _WEIGHTS:
        targets = getattr(batch, name)
        nll = (
            optax.sigmoid_binary_cross_entropy(own_links, targets > 0)
            if name == "links"
            else optax.softmax_cross_entropy_with_integer_labels(
                getattr(logits, name), jnp.maximum(targets, 0)
            )
        )
        parts[name] = jnp.where(targets != UNMARKED, nll, 0).sum() / jnp.maximum(
            (targets != UNMARKED).sum(), 1
        )
    return jnp.stack([weight * parts[name] for name, weight in _WEIGHTS.items()]).sum(), parts
