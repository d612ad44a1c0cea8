"""Training EOT from a pretrained BART (Algorithm 2)."""

import dataclasses
import json
import os
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jtemporal import nn
from jtemporal.data import EventSequence
from jtemporal.eot.batches import Batches
from jtemporal.eot.config import LossConfig, TrainConfig
from jtemporal.eot.examples import Batch
from jtemporal.eot.loss import loss
from jtemporal.eot.model import Model, load_unmerged, prepare, save
from jtemporal.eot.transport import Solver
from jtemporal.errors import require
from jtemporal.functions import identity
from jtemporal.nn import hub, pretrained, products
from jtemporal.nn.layers import Params
from jtemporal.train import RunOptions, join_cluster, trainer, warm_start
from jtemporal.train.job import Dev, Job
from jtemporal.train.optimiser import adamw
from jtemporal.train.step import Metrics

_DEFAULTS, _OPTIONS = TrainConfig(), RunOptions()
_IMPLIED = {
    "indexed": True,
    "buckets": None,
    "empty_input": 0.0,
    "word_alpha": 0.0,
    "scored_share": 1.0,
    "transport": "ipot",
    "gold_order": False,
    "init": None,
}


def train(
    sequences: Sequence[EventSequence],
    out: str | os.PathLike[str],
    config: TrainConfig = _DEFAULTS,
    *,
    solver: Solver | None = None,
    on_checkpoint: Callable[[int, Model], object] | None = None,
    dev: Sequence[EventSequence] = (),
    options: RunOptions = _OPTIONS,
    init: str | os.PathLike[str] | None = None,
) -> Model:
    """Trains on ``sequences``, given in their true order, and writes the model to the folder ``out``.

    Called again with the same data, settings and solver, it resumes. ``steps`` and ``checkpoint_every`` may
    change.
    ``on_checkpoint`` gets the step and the model so far; the next step donates that model's weights, so copy
    what you keep. The model with the lowest loss on ``dev`` is kept in ``out/best``.
    ``init`` is a trained model to start from: a folder, or ``"shipped"``. It sets the base, the tags and the
    adapters' rank, unless ``config.lora_rank`` is 0, which fine-tunes every weight.
    """
    longest = max((len(sequence.events) for sequence in sequences), default=0)
    require(
        longest > 1, f"{sequences[0].place if sequences else 'the data'}: no sequence has two events to order"
    )
    join_cluster()
    model, config = (prepare(config), config) if init is None else _trained(init, config)
    model = dataclasses.replace(model, trained_events=max(longest, model.trained_events))
    trainable, frozen = trainable_and_frozen(model.params, config)
    bart, for_products = model.bart.clone(remat=options.remat), frozen
    if frozen and config.dtype == "bfloat16" and jax.default_backend() == "cpu":
        # A CPU gains from bfloat16 in the products with frozen weights, and nowhere else.
        bart, for_products = bart.clone(dtype=jnp.float32), products.in_bfloat16(frozen)
    objective = Objective(bart, config.loss, config.dropout, solver)
    job = Job(
        loss=objective,
        optimiser=optimiser(config),
        trainable=trainable,
        frozen=for_products,
        key=jax.random.key(config.seed + 1),
        batch_at=Batches(model.tagger, sequences, config).for_training,
        batch_size=config.batch_size,
        model_with=lambda trainable: dataclasses.replace(model, params=nn.join_params(trainable, frozen)),
        save=save,
        dev=_dev(objective, Batches(model.tagger, dev, config)) if dev else None,
    )
    recorded = trainer.run_settings("eot", config, _as_text(sequences), _as_text(dev) if dev else None)
    settings = {name.removeprefix("loss."): value for name, value in recorded.items()}  # as run.json has them
    del settings["transport_backend"]  # it may change when the run resumes
    settings |= {"base": model.base, "base_fingerprint": model.base_fingerprint}
    if init is not None:
        settings["init"] = pretrained.fingerprint(trainable)
    # It has no implied value: a run from before it was recorded may have been given any solver.
    settings["solver"] = config.loss.transport if solver is None else identity(solver)
    return trainer.fit(
        lambda: job, out, config, settings, implied=_IMPLIED, options=options, on_checkpoint=on_checkpoint
    )


def _trained(init: warm_start.Init, config: TrainConfig) -> tuple[Model, TrainConfig]:
    base = warm_start.other_base(config.base, _DEFAULTS.base)
    model = load_unmerged(warm_start.folder_of(init), jnp.dtype(config.dtype), base and hub.absolute(base))
    bart, params, tagger = model.bart, model.params, model.tagger
    config = warm_start.inherited(config, init, max_events=tagger.max_events, indexed=tagger.indexed)
    if not config.lora_rank:
        bart, params = nn.merge_adapters(bart, params)
    elif bart.lora_rank:
        config = warm_start.inherited(config, init, lora_rank=bart.lora_rank)
    else:
        bart, params = nn.add_adapters(bart, params, jax.random.key(config.seed), config.lora_rank)
    # Its calibration will not hold after more training.
    return dataclasses.replace(model, bart=bart, params=params, temperature=1.0), config


@dataclasses.dataclass(frozen=True)
class Objective:
    """``loss`` as the loop calls it. It is hashable, so runs with equal settings share compilations."""

    bart: nn.Bart
    config: LossConfig
    dropout: bool
    solver: Solver | None

    def __call__(self, trainable: Params, frozen: Params, batch: Batch, key: Array) -> tuple[Array, Metrics]:
        params, dropout_key = nn.join_params(trainable, frozen), key if self.dropout else None
        value, metrics = loss(params, self.bart, batch, dropout_key, config=self.config, solver=self.solver)
        tokens = jnp.sum(batch.source_mask) + jnp.sum(batch.label_mask)
        return value, metrics | {"examples": jnp.any(batch.label_mask, -1).sum(), "tokens": tokens}


def trainable_and_frozen(params: Params, config: TrainConfig) -> tuple[Params, Params]:
    return nn.split_params(params) if config.lora_rank else (params, {})


def optimiser(config: TrainConfig) -> optax.GradientTransformation:
    return adamw(
        config.learning_rate, config.warmup_steps, config.steps, config.weight_decay, config.adam_beta2
    )


def _dev(objective: Objective, batches: Batches) -> Dev:
    without_dropout = dataclasses.replace(objective, dropout=False)
    return Dev(without_dropout, batches.for_scoring, batches.per_epoch, "loss", higher_is_better=False)


def _as_text(sequences: Sequence[EventSequence]) -> str:
    return json.dumps(
        [[*((event.text, event.predicate) for event in s.events), *s.shuffles] for s in sequences]
    )
