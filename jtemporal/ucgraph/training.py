"""Training UCGraph on documents with links."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jtemporal.data import Document
from jtemporal.errors import require
from jtemporal.files import digest
from jtemporal.nn import Encoder, load_encoder
from jtemporal.nn.encoder import SpanEncoder
from jtemporal.nn.layers import Params
from jtemporal.nn.pretrained import fingerprint
from jtemporal.train import RunOptions, join_cluster, trainer, warm_start
from jtemporal.train.job import Dev, Job
from jtemporal.train.optimiser import adamw
from jtemporal.train.step import Metrics
from jtemporal.ucgraph.adapters import with_adapters
from jtemporal.ucgraph.batches import Batches, Example
from jtemporal.ucgraph.config import MaskConfig, TrainConfig
from jtemporal.ucgraph.loss import loss
from jtemporal.ucgraph.model import Model, continued, load, prepare, save, standardised, with_absolute_paths
from jtemporal.ucgraph.network import Network

_DEFAULTS, _OPTIONS = TrainConfig(), RunOptions()
_IMPLIED = {
    "dtype": "float32",
    "mask.dated_share": 0.0,
    "mask.guessed_share": 0.0,
    "network.recurrent": False,
    "adapters": None,
    "init": None,
}


def train(
    documents: Sequence[Document],
    out: str | os.PathLike[str],
    config: TrainConfig = _DEFAULTS,
    *,
    dev: Sequence[Document] = (),
    options: RunOptions = _OPTIONS,
    adapters: str | os.PathLike[str] | None = None,
    init: str | os.PathLike[str] | None = None,
) -> Model:
    """Trains on the links of ``documents``, and writes the model to the folder ``out``.

    Called again with the same data and settings, it resumes. ``steps``, ``checkpoint_every`` and
    ``completion`` (but for its window) may change. The model that labels most of ``dev``'s links right,
    from an empty graph and in one round, is kept in ``out/best``. ``adapters`` is a folder from ``tune``,
    whose adapters the encoder then has, unchanged. ``init`` is a trained model to start from: a folder, or
    ``"shipped"``. It sets the encoder and the network's shape.
    """
    require(
        init is None or adapters is None, "a model to start from brings its own encoder: give no adapters"
    )
    join_cluster()
    config = dataclasses.replace(config, encoder=with_absolute_paths(config.encoder))
    trained, config = (None, config) if init is None else _trained(init, config)
    encoder = trained.encoder if trained else load_encoder(config.encoder, config.seed)
    settings = trainer.run_settings(
        "ucgraph", config, _as_text(documents), _as_text(dev) if dev else None, may_change=("completion",)
    )
    settings |= {"window": config.completion.window, "encoder_fingerprint": encoder.fingerprint}
    if config.mask.dated_share:
        settings["dates"] = digest(ascii([(d.date, d.times, d.time_links) for d in documents]))
    if adapters is not None:
        encoder = with_adapters(encoder, adapters)
        settings["adapters"] = fingerprint(encoder.adapters or {})
    if trained:
        settings["init"] = fingerprint(trained.params)
    job = functools.partial(make_job, documents, encoder, config, dev, options.remat, trained)
    return trainer.fit(job, out, config, settings, implied=_IMPLIED, options=options)


def _trained(init: warm_start.Init, config: TrainConfig) -> tuple[Model, TrainConfig]:
    model = load(
        warm_start.folder_of(init), base=warm_start.other_base(config.encoder.base, _DEFAULTS.encoder.base)
    )
    encoder = dataclasses.asdict(model.encoder.config)
    shape = {name: x for name, x in dataclasses.asdict(model.network.config).items() if "dropout" not in name}
    return model, dataclasses.replace(
        config,
        encoder=warm_start.inherited(config.encoder, init, **encoder),
        network=warm_start.inherited(config.network, init, **shape),
    )


@dataclass(frozen=True)
class Objective:
    """The mean loss of a batch. It is hashable, so runs with equal settings share compilations."""

    encoder: SpanEncoder | None  # None if it is frozen, and the batch holds its features
    network: Network
    mask: MaskConfig
    deterministic: bool = False

    def __call__(
        self, trainable: Params, frozen: Params, batch: Example, key: Array
    ) -> tuple[Array, Metrics]:
        def document_loss(example: Example, key: Array) -> tuple[Array, Metrics]:
            text_key, graph_key = jax.random.split(key)
            features = example.inputs
            if self.encoder is not None:
                variables, rngs = {"params": trainable["encoder"]}, {"dropout": text_key}
                features = self.encoder.apply(
                    variables, example.inputs, deterministic=self.deterministic, rngs=rngs
                )
            return loss(
                trainable["network"],
                self.network,
                standardised(frozen, features),
                example.gold,
                example.acceptable,
                graph_key,
                config=self.mask,
                deterministic=self.deterministic,
            )

        is_real = batch.tokens > 0
        each = jax.vmap(document_loss)(batch, jax.random.split(key, len(is_real)))
        value, metrics = jax.tree.map(
            lambda x: jnp.where(is_real, x, 0).sum() / jnp.maximum(is_real.sum(), 1), each
        )
        return value, metrics | {"examples": is_real.sum(), "tokens": batch.tokens.sum()}


def make_job(
    documents: Sequence[Document],
    encoder: Encoder,
    config: TrainConfig,
    dev: Sequence[Document] = (),
    remat: bool = False,
    trained: Model | None = None,
) -> Job:
    batches = Batches(documents, encoder, config)
    model = continued(trained, batches, config) if trained else prepare(batches, config)
    trainable, learning_encoder = {"network": model.params["network"]}, None
    if encoder.config.kind != "frozen":
        trainable["encoder"] = encoder.params
        learning_encoder = encoder.module.clone(dtype=jnp.dtype(config.dtype), remat=remat)
    objective = Objective(learning_encoder, model.network, config.mask)

    def model_with(trainable: Params) -> Model:
        trained = dataclasses.replace(encoder, params=trainable.get("encoder", encoder.params))
        params = model.params | {"network": trainable["network"]}
        return dataclasses.replace(model, encoder=trained, params=params)

    return Job(
        loss=objective,
        optimiser=optimiser(config),
        trainable=trainable,
        frozen={name: jnp.asarray(model.params[name]) for name in ("mean", "deviation")},
        key=jax.random.key(config.seed + 1),
        batch_at=batches.for_training,
        batch_size=config.batch_size,
        model_with=model_with,
        save=save,
        dev=_dev(objective, Batches(dev, encoder, config)) if dev else None,
    )


def optimiser(config: TrainConfig) -> optax.GradientTransformation:
    encoder_rate = config.encoder_learning_rate if config.encoder.kind == "fine-tuned" else None
    return _optimiser(
        config.learning_rate, encoder_rate, config.warmup_steps, config.steps, config.weight_decay
    )


@functools.cache  # the step is compiled again for each new optimiser object
def _optimiser(
    rate: float, encoder_rate: float | None, warmup_steps: float, steps: int, weight_decay: float
) -> optax.GradientTransformation:
    def at(rate: float) -> optax.GradientTransformation:
        return adamw(rate, warmup_steps, steps, weight_decay, 0.99)

    if encoder_rate is None:
        return at(rate)
    return optax.partition(
        {"network": at(rate), "encoder": at(encoder_rate)}, {"network": "network", "encoder": "encoder"}
    )


def _dev(objective: Objective, batches: Batches) -> Dev:
    every_edge = MaskConfig(empty_share=1.0, listed_share=0.0)
    from_empty = dataclasses.replace(objective, mask=every_edge, deterministic=True)
    return Dev(from_empty, batches.for_scoring, batches.per_epoch, "accuracy", higher_is_better=True)


def _as_text(documents: Sequence[Document]) -> str:
    content = [
        (
            document.text,
            [(event.id, event.start, event.end) for event in document.events],
            [(link.source, link.target, link.label, link.starts_only) for link in document.links],
        )
        for document in documents
    ]
    return ascii(content)
