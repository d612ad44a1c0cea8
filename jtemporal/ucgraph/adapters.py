"""Saving and loading the LoRA adapters that ``tune`` trains."""

import dataclasses
import os
from dataclasses import dataclass

import jax

from jtemporal.compile_cache import stored_shapes
from jtemporal.config import PositiveCount
from jtemporal.errors import require
from jtemporal.model_io import ModelFormat
from jtemporal.nn import BertConfig, Encoder, upper_layers
from jtemporal.nn.layers import Params


@dataclass(frozen=True)
class _Record:
    base: str
    base_fingerprint: str
    lora_rank: PositiveCount


FORMAT = ModelFormat("adapters", 1, _Record)


def _adaptable(encoder: Encoder) -> BertConfig:
    bert, config = encoder.module.bert, encoder.config
    require(
        config.kind == "frozen" and config.states == "middle",
        "adapters need a frozen encoder that reads the middle layers, as the laptop preset has it",
    )
    assert bert is not None
    return bert


def new_adapters(encoder: Encoder, key: jax.Array, rank: int) -> Params:
    return upper_layers.new_adapters(_adaptable(encoder), encoder.params["body"], key, rank)


def adapter_shapes(encoder: Encoder, rank: int) -> Params:
    return stored_shapes(upper_layers.initial_adapters, _adaptable(encoder), rank)


def save_adapters(folder: str | os.PathLike[str], encoder: Encoder) -> None:
    assert encoder.adapters is not None
    record = _Record(os.fspath(encoder.base), encoder.fingerprint, upper_layers.rank_of(encoder.adapters))
    FORMAT.save(folder, record, encoder.adapters)


def with_adapters(encoder: Encoder, folder: str | os.PathLike[str]) -> Encoder:
    """The encoder with the adapters that ``tune`` wrote to ``folder``."""
    stored = FORMAT.open(folder)
    stored.require_base(encoder.base, encoder.fingerprint, stored.record.base_fingerprint)
    adapters = stored.params(adapter_shapes(encoder, stored.record.lora_rank))
    return dataclasses.replace(encoder, adapters=adapters)
