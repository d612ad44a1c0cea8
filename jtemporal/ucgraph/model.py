"""A UCGraph model: making an untrained one, and saving and loading one."""

import dataclasses
import logging
import os
from dataclasses import dataclass
from typing import Any, TypedDict

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal import paths
from jtemporal.algebra import LABELS, inverse
from jtemporal.compile_cache import stored_shapes
from jtemporal.config import PositiveCount
from jtemporal.data import Document
from jtemporal.errors import require
from jtemporal.metrics.calibration import Calibration
from jtemporal.model_io import ModelFormat
from jtemporal.nn import Encoder, hub, load_encoder, upper_layers
from jtemporal.nn.layers import Params
from jtemporal.nn.standardise import standardiser
from jtemporal.ucgraph.adapters import adapter_shapes
from jtemporal.ucgraph.batches import Batches
from jtemporal.ucgraph.calibration import Kind
from jtemporal.ucgraph.config import CompletionConfig, EncoderConfig, NetworkConfig, TrainConfig
from jtemporal.ucgraph.graphs import empty_graph
from jtemporal.ucgraph.network import Network

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    """``params`` holds the weights of ``"network"``, and the ``"mean"`` and ``"deviation"`` of its input.

    ``calibrations`` has one for each kind of answer that needs its own. Other guesses get ``calibration``.
    """

    encoder: Encoder
    network: Network
    params: Params = dataclasses.field(repr=False)
    completion: CompletionConfig
    calibration: Calibration | None = None
    calibrations: dict[Kind, Calibration] = dataclasses.field(default_factory=dict)


class _StoredCalibration(TypedDict):
    slope: float
    shift: float


@dataclass(frozen=True)
class _Record:
    encoder: EncoderConfig
    encoder_fingerprint: str
    network: NetworkConfig
    labels: tuple[str, ...]
    completion: CompletionConfig
    calibration: _StoredCalibration | None = None
    lora_rank: PositiveCount | None = None  # since version 2, as is the next
    calibrations: dict[Kind, _StoredCalibration] | None = None

    def __post_init__(self) -> None:
        require(self.labels and set(self.labels) <= set(LABELS), f"labels must be among {LABELS}")


FORMAT = ModelFormat("ucgraph", 3, _Record)


def standardised(params: Params, features: Any) -> Array:
    """The encoder's ``features``, scaled for the network by the statistics in a model's ``params``."""
    return (features - params["mean"]) / params["deviation"]


def initial_params(network: Network, width: int, key: Array) -> Params:
    graph = empty_graph(Document("", "", ()))
    weights = network.init(key, jnp.zeros((len(graph.sentences), width)), graph)["params"]
    return {"network": weights, "mean": jnp.zeros(width), "deviation": jnp.ones(width)}


_jitted_initial_params = jax.jit(initial_params, static_argnums=(0, 1))


def prepare(batches: Batches, config: TrainConfig) -> Model:
    """The untrained model. Its labels and the statistics of its input are those of the training data."""
    if all(link.starts_only for document in batches.documents for link in document.links):
        logger.warning("these links order start points only, so `before` will mean just `starts earlier`")
    network = Network(config.network, _labels(batches))
    params = _jitted_initial_params(network, batches.encoder.width, jax.random.key(config.seed))
    if batches.features:
        params |= standardiser(np.concatenate(batches.features))
    return Model(batches.encoder, network, params, config.completion)


def continued(trained: Model, batches: Batches, config: TrainConfig) -> Model:
    """Ready for more training: it gains the data's labels, and loses a calibration that will not hold."""
    network = Network(config.network, _labels(batches, trained.network.labels))
    return Model(trained.encoder, network, trained.params, config.completion)


def _labels(batches: Batches, known: tuple[str, ...] = ()) -> tuple[str, ...]:
    seen = {*known, *(link.label for document in batches.documents for link in document.links)}
    return tuple(label for label in LABELS if {label, inverse(label)} & seen)


def with_absolute_paths(config: EncoderConfig) -> EncoderConfig:
    """So that a model loads from any working directory."""
    glove = config.glove and str(paths.absolute(paths.as_path(config.glove)))
    return dataclasses.replace(config, base=hub.absolute(config.base), glove=glove)


def _stored_params(encoder: Encoder, params: Params) -> Params:
    if encoder.adapters:
        return params | {"adapters": encoder.adapters}
    return params if encoder.config.kind == "frozen" else params | {"encoder": encoder.params}


def _stored_calibration(calibration: Calibration) -> _StoredCalibration:
    return _StoredCalibration(slope=calibration.slope, shift=calibration.shift)


def save(folder: str | os.PathLike[str], model: Model) -> None:
    """Writes a folder that ``load`` and ``--model`` open. A frozen encoder is named there, not stored."""
    encoder, network = model.encoder, model.network
    by_kind = {kind: _stored_calibration(x) for kind, x in model.calibrations.items()}
    record = _Record(
        encoder=with_absolute_paths(encoder.config),
        encoder_fingerprint=encoder.fingerprint,
        network=network.config,
        labels=network.labels,
        completion=model.completion,
        calibration=_stored_calibration(model.calibration) if model.calibration else None,
        calibrations=by_kind or None,
        lora_rank=upper_layers.rank_of(encoder.adapters) if encoder.adapters else None,
    )
    FORMAT.save(folder, record, _stored_params(encoder, model.params))


def load(folder: str | os.PathLike[str] | None = None, *, base: str | None = None) -> Model:
    """Loads what ``train`` or ``save`` wrote, or the shipped model.

    ``base`` names another copy of its encoder.

    Raises:
        InputError: naming the file that is missing, damaged or too new.
    """
    stored = FORMAT.open(folder)
    record = stored.record
    encoder = load_encoder(dataclasses.replace(record.encoder, base=base or record.encoder.base))
    stored.require_base(encoder.config.glove or encoder.base, encoder.fingerprint, record.encoder_fingerprint)
    network = Network(record.network, record.labels)
    shapes = stored_shapes(initial_params, network, encoder.width)
    if record.lora_rank:
        encoder = dataclasses.replace(encoder, adapters=adapter_shapes(encoder, record.lora_rank))
    params = stored.params(_stored_params(encoder, shapes))
    tuned = {"params": params.pop("encoder", encoder.params), "adapters": params.pop("adapters", None)}
    encoder = dataclasses.replace(encoder, **tuned)
    calibration = Calibration(**record.calibration) if record.calibration else None
    by_kind = {kind: Calibration(**x) for kind, x in (record.calibrations or {}).items()}
    return Model(encoder, network, params, record.completion, calibration, by_kind)
