"""Tuning the encoder for temporal relations, with LoRA adapters on its upper layers (Hu et al. 2021)."""

import dataclasses
import functools
import os
from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal.algebra import LABELS
from jtemporal.data import Document
from jtemporal.nn import BertConfig, Encoder, hub, load_encoder, products, upper_layers
from jtemporal.nn.layers import Params
from jtemporal.nn.pretrained import fingerprint
from jtemporal.nn.standardise import standardiser
from jtemporal.train import join_cluster, trainer
from jtemporal.train.job import Job
from jtemporal.train.optimiser import adamw
from jtemporal.train.step import Metrics
from jtemporal.ucgraph.adapters import new_adapters, save_adapters, with_adapters
from jtemporal.ucgraph.config import EncoderConfig, TuningConfig
from jtemporal.ucgraph.graphs import ACCEPTABLE, INVERSE, NA
from jtemporal.ucgraph.model import standardised
from jtemporal.ucgraph.row_pairs import RowPair, RowPairs

_DEFAULTS = TuningConfig()
_DISTANCES = np.array([1, 2, 3, 5, 9])  # where each class of distance begins
_FEW_LINKS = 6  # a corpus with so many in a step has half the weight of one with hundreds
_DATE_WEIGHT = 0.5


def tune(
    corpora: Sequence[Sequence[Document]],
    out: str | os.PathLike[str],
    config: TuningConfig = _DEFAULTS,
    *,
    init: str | os.PathLike[str] | None = None,
) -> Encoder:
    """Trains adapters on the links of ``corpora``, and writes them to ``out``, for ``train(adapters=out)``.

    Each corpus has its own output layer, so they need not agree on what a label means. A document that a
    corpus holds twice is drawn twice as often. ``init`` is a folder of adapters to start from; it sets the
    rank. Called again with the same data and settings, it resumes. ``steps`` and ``checkpoint_every`` may
    change.
    """
    join_cluster()
    config = dataclasses.replace(config, base=hub.absolute(config.base))
    encoder = load_encoder(EncoderConfig(base=config.base))
    content = [[(d.text, d.events, d.links, d.time_links) for d in documents] for documents in corpora]
    settings = trainer.run_settings("adapters", config, ascii(content))
    settings["base_fingerprint"] = encoder.fingerprint
    if init is not None:
        encoder = with_adapters(encoder, init)
        settings["init"] = fingerprint(encoder.adapters or {})
    job = functools.partial(_job, corpora, encoder, config)
    return trainer.fit(job, out, config, settings, implied={"dtype": "float32", "init": None})


class LinkHead(nn.Module):
    """``[events, any]`` → ``[links, 6]`` logits. It reads each pair both ways, as UCGraph's head does."""

    corpora: int
    width: int
    dropout: float

    @nn.compact
    def __call__(self, events: Array, batch: RowPair) -> Array:
        events = nn.Dropout(self.dropout, deterministic=False)(events)
        as_source, as_target = jnp.split(nn.Dense(2 * self.width, name="roles")(events), 2, -1)
        distances = nn.Embed(2 * len(_DISTANCES) + 1, self.width, embedding_init=nn.initializers.normal(0.3))
        shared, own = nn.Dense(len(LABELS), name="shared"), nn.Dense(self.corpora * len(LABELS), name="own")

        def of_its_corpus(logits: Array) -> Array:
            return logits.reshape(len(logits), self.corpora, -1)[jnp.arange(len(logits)), batch.corpora]

        def logits(sources: np.ndarray, targets: np.ndarray, apart: np.ndarray) -> Array:
            classes = len(_DISTANCES) + jnp.sign(apart) * (abs(apart)[:, None] >= _DISTANCES).sum(-1)
            hidden = nn.gelu(as_source[sources] + as_target[targets] + distances(classes))
            return shared(hidden) + of_its_corpus(own(hidden))

        there = logits(batch.sources, batch.targets, batch.distances)
        back = logits(batch.targets, batch.sources, -batch.distances)[:, INVERSE[:NA]]
        to_the_date = nn.Dense(self.corpora * len(LABELS), name="date")(events)[batch.sources]
        return jnp.where(
            (batch.sources == batch.targets)[:, None], of_its_corpus(to_the_date), (there + back) / 2
        )


def _loss(
    bert: BertConfig, head: LinkHead, trainable: Params, frozen: Params, batch: RowPair, key: Array
) -> tuple[Array, Metrics]:
    visible = batch.passages[:, :, None] == batch.passages[:, None]
    states = upper_layers.adapted_states(bert, frozen["bert"], trainable["adapters"], batch.shared, visible)
    events = standardised(frozen, batch.pooling @ states.reshape(-1, states.shape[-1]))
    logits = jnp.asarray(head.apply({"params": trainable["head"]}, events, batch, rngs={"dropout": key}))
    acceptable = jnp.asarray(ACCEPTABLE)[batch.starts_only, batch.labels]
    nll = -jax.nn.logsumexp(jnp.where(acceptable, jax.nn.log_softmax(logits), -1e9), -1)
    in_corpus, to_the_date = (
        batch.corpora == jnp.arange(head.corpora)[:, None],
        batch.sources == batch.targets,
    )

    def summed_means(chosen: Array) -> Array:
        return (jnp.where(chosen, nll, 0).sum(-1) / (chosen.sum(-1) + _FEW_LINKS)).sum()

    parts = {"links": summed_means(in_corpus & ~to_the_date), "dates": summed_means(in_corpus & to_the_date)}
    real = (batch.corpora >= 0) & ~to_the_date
    is_right = jnp.take_along_axis(acceptable, logits.argmax(-1, keepdims=True), -1)[:, 0]
    accuracy = (is_right & real).sum() / jnp.maximum(real.sum(), 1)
    return parts["links"] + _DATE_WEIGHT * parts["dates"], parts | {"accuracy": accuracy}


def _job(corpora: Sequence[Sequence[Document]], encoder: Encoder, config: TuningConfig) -> Job:
    # The step takes over the arrays of the adapters, so the batches must not hold them.
    batches, bert = (
        RowPairs(corpora, dataclasses.replace(encoder, adapters=None), config.seed),
        encoder.module.bert,
    )
    assert bert is not None
    head = LinkHead(len(corpora), config.width, config.dropout)
    adapters_key, head_key, steps_key = jax.random.split(jax.random.key(config.seed), 3)
    events = jnp.zeros((1, encoder.width))
    weights = upper_layers.pretrained_part(bert, encoder.params["body"])
    frozen = {"bert": products.in_bfloat16(weights) if config.dtype == "bfloat16" else weights}
    return Job(
        loss=functools.partial(_loss, bert, head),
        optimiser=adamw(config.learning_rate, config.warmup_steps, config.steps, config.weight_decay, 0.99),
        trainable={
            "adapters": encoder.adapters or new_adapters(encoder, adapters_key, config.lora_rank),
            "head": jax.jit(head.init)(head_key, events, batches(0))["params"],
        },
        frozen=frozen | standardiser(batches.event_vectors),
        key=steps_key,
        batch_at=lambda step, _: batches(step),
        batch_size=None,
        model_with=lambda trainable: dataclasses.replace(encoder, adapters=trainable["adapters"]),
        save=save_adapters,
    )
