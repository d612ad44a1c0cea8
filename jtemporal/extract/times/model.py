"""The time heads' weights, and saving and loading them."""

import dataclasses
import os
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from jtemporal.compile_cache import stored_shapes
from jtemporal.config import PositiveCount
from jtemporal.extract.config import NetworkConfig
from jtemporal.extract.times.network import TimeHeads
from jtemporal.model_io import ModelFormat
from jtemporal.nn.layers import Params


@dataclass(frozen=True)
class TimeModel:
    """It has no encoder of its own, but reads any whose fingerprint is ``base_fingerprint``."""

    base: str
    base_fingerprint: str
    heads: TimeHeads
    params: Params = dataclasses.field(repr=False)


@dataclass(frozen=True)
class _Record:
    base: str
    base_fingerprint: str
    base_width: PositiveCount
    network: NetworkConfig
    corpora: PositiveCount


FORMAT = ModelFormat("times", 1, _Record)


def initial_params(heads: TimeHeads, width: int, key: Array) -> Params:
    return dict(heads.init(key, jnp.zeros((1, 1, width)), jnp.ones((1, 1), bool))["params"])


def save_times(folder: str | os.PathLike[str], model: TimeModel) -> None:
    width, heads = len(model.params["input"]["mean"]), model.heads
    FORMAT.save(
        folder, _Record(model.base, model.base_fingerprint, width, heads.config, heads.corpora), model.params
    )


def load_times(folder: str | os.PathLike[str] | None = None, *, base: str | None = None) -> TimeModel:
    """Loads what ``train_times`` wrote, or the shipped heads. ``base`` names another copy of their encoder.

    Raises:
        InputError: naming the file that is missing, damaged or too new.
    """
    stored = FORMAT.open(folder)
    record = stored.record
    heads = TimeHeads(record.network, record.corpora)
    shapes = stored_shapes(initial_params, heads, record.base_width)
    return TimeModel(base or record.base, record.base_fingerprint, heads, stored.params(shapes))
