"""An extractor, and saving and loading one."""

import dataclasses
import os
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from jtemporal.compile_cache import stored_shapes
from jtemporal.extract.config import NetworkConfig
from jtemporal.extract.network import RoleHead, WordHead
from jtemporal.extract.tags import tag_count
from jtemporal.model_io import ModelFormat
from jtemporal.nn import Encoder, load_encoder
from jtemporal.nn.encoder import EncoderConfig
from jtemporal.nn.layers import Params


@dataclass(frozen=True)
class Model:
    """``params`` holds three heads: ``trigger``, ``root`` and ``roles``. ``labels`` are the last one's."""

    encoder: Encoder
    config: NetworkConfig
    labels: tuple[str, ...]
    params: Params = dataclasses.field(repr=False)

    @property
    def word_head(self) -> WordHead:
        return WordHead(self.config)

    @property
    def role_head(self) -> RoleHead:
        return RoleHead(self.config, tag_count(self.labels))


@dataclass(frozen=True)
class _Record:
    base: str
    base_fingerprint: str
    network: NetworkConfig
    labels: tuple[str, ...]


FORMAT = ModelFormat("extractor", 1, _Record)


def word_encoder(base: str) -> Encoder:
    """UCGraph's default encoder, with the lower layers' states added, which carry more of the syntax."""
    encoder = load_encoder(EncoderConfig(base=base))
    return dataclasses.replace(encoder, module=encoder.module.clone(layers=("middle", "lower")))


def initial_params(word_head: WordHead, role_head: RoleHead, width: int, key: Array) -> Params:
    vectors = jnp.zeros((1, 1, width))
    trigger_key, root_key, roles_key = jax.random.split(key, 3)
    roles = role_head.init(roles_key, vectors, jnp.ones((1, 1), bool), jnp.zeros(1, int))
    return {
        "trigger": word_head.init(trigger_key, vectors)["params"],
        "root": word_head.init(root_key, vectors)["params"],
        "roles": roles["params"],
    }


def save(folder: str | os.PathLike[str], model: Model) -> None:
    """Writes a folder that ``load`` and ``--extractor`` open. The encoder is named there, not stored."""
    record = _Record(os.fspath(model.encoder.base), model.encoder.fingerprint, model.config, model.labels)
    FORMAT.save(folder, record, model.params)


def load(folder: str | os.PathLike[str] | None = None, *, base: str | None = None) -> Model:
    """Loads what ``train`` wrote, or the shipped extractor. ``base`` names another copy of its encoder.

    Raises:
        InputError: naming the file that is missing, damaged or too new.
    """
    stored = FORMAT.open(folder)
    record = stored.record
    encoder = word_encoder(base or record.base)
    stored.require_base(encoder.base, encoder.fingerprint, record.base_fingerprint)
    model = Model(encoder, record.network, record.labels, {})
    shapes = stored_shapes(initial_params, model.word_head, model.role_head, encoder.width)
    return dataclasses.replace(model, params=stored.params(shapes))
