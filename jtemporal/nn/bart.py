"""BART (Lewis et al. 2020)."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import chex
import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from jtemporal.errors import require
from jtemporal.nn.configs import TransformersConfig, read_architecture, record_of
from jtemporal.nn.layers import INITIALISER, Context, KeysValues, LayerNorm, TransformerLayer, project
from jtemporal.nn.stacks import LayerStep, run_layers

_POSITION_OFFSET = 2  # checkpoints leave the first two rows of the position table unused


@dataclass(frozen=True)
class BartConfig:
    """The architecture, under the names of a Hugging Face ``config.json`` and with its defaults."""

    vocab_size: int = 50265
    d_model: int = 1024
    encoder_layers: int = 12
    decoder_layers: int = 12
    encoder_attention_heads: int = 16
    decoder_attention_heads: int = 16
    encoder_ffn_dim: int = 4096
    decoder_ffn_dim: int = 4096
    max_position_embeddings: int = 1024
    activation_function: str = "gelu"
    scale_embedding: bool = False
    dropout: float = 0.1
    attention_dropout: float = 0.0
    activation_dropout: float = 0.0
    bos_token_id: int = 0
    pad_token_id: int = 1
    eos_token_id: int = 2
    decoder_start_token_id: int = 2


def bart_config(record: dict[str, Any], path: Path | str) -> BartConfig:
    """Reads the content of a ``config.json``. Errors name ``path``."""
    kind = record.get("model_type")
    require(kind == "bart", f"{path}: model_type is {kind!r}, but a BART model is needed")
    return read_architecture(BartConfig, record, path, "activation_function")


def as_bart_config(config: BartConfig | TransformersConfig) -> BartConfig:
    """Returns our config as it is, and converts a ``transformers.BartConfig``."""
    if isinstance(config, BartConfig):
        return config
    return bart_config(record_of(config, BartConfig), type(config).__name__)


class Cache(NamedTuple):
    """Each decoder layer's keys and values: of the source, and of the tokens that were fed so far.

    Fed tokens are kept in numbered slots, and the caller says which slots each new token sees. So the
    hypotheses of a beam can share one row: their common prefix and the source are stored once, and nothing
    is copied when the beam is reordered.
    """

    source: tuple[KeysValues, ...]
    source_mask: Array
    past: tuple[KeysValues, ...]


class _Stack(nn.Module):
    """The weights of the encoder or of the decoder."""

    config: BartConfig
    depth: int
    heads: int
    hidden: int
    is_decoder: bool
    lora_rank: int
    dtype: DTypeLike
    remat: bool

    def setup(self) -> None:
        config = self.config
        shape = (config.max_position_embeddings + _POSITION_OFFSET, config.d_model)
        self.positions = self.param("positions", INITIALISER, shape)
        self.embedding_norm = LayerNorm(self.dtype)
        self.drop = nn.Dropout(config.dropout)

    def run(
        self, step: LayerStep, x: Array, own: Sequence[Any] | None = None, deterministic: bool = True
    ) -> tuple[Array, tuple[Any, ...]]:
        config = self.config
        layer = TransformerLayer(
            width=config.d_model,
            heads=self.heads,
            hidden=self.hidden,
            activation=config.activation_function,
            dropout=config.dropout,
            attention_dropout=config.attention_dropout,
            dtype=self.dtype,
            activation_dropout=config.activation_dropout,
            lora_rank=self.lora_rank,
            has_cross_attention=self.is_decoder,
            parent=None,
        )
        return run_layers(
            self, layer, range(self.depth), step, x, own, deterministic=deterministic, remat=self.remat
        )

    def add_positions(self, embedded: Array, positions: Array | None, deterministic: bool) -> Array:
        if positions is None:
            length, most = embedded.shape[1], self.config.max_position_embeddings
            if length > most:
                raise ValueError(f"{length} tokens are more than the model's {most} positions")
            positions = jnp.arange(length)
        placed = embedded + jnp.take(self.positions, positions + _POSITION_OFFSET, axis=0, mode="clip")
        return self.drop(self.embedding_norm(placed), deterministic)


class Bart(nn.Module):
    """``model.apply({"params": params}, source, source_mask, decoder_input)`` gives float32 logits.

    Token arrays are ``[batch, length]``. With ``deterministic=False``, pass ``rngs={"dropout": key}``.

    Attributes:
        config: the architecture. A ``transformers.BartConfig`` is converted to ours.
        dtype: what to compute in. Weights, softmax and normalisation statistics stay float32.
        lora_rank: of the adapter on every linear layer; zero for none.
        extra_tokens: how many ids follow the vocabulary. They have a table of their own, so that they can be
            trained while the pretrained one is frozen.
        remat: whether gradients compute each layer again, to save memory.
    """

    config: BartConfig
    dtype: DTypeLike = jnp.float32
    lora_rank: int = 0
    extra_tokens: int = 0
    remat: bool = False

    def __post_init__(self) -> None:
        self.config = as_bart_config(self.config)
        super().__post_init__()

    def setup(self) -> None:
        config = self.config
        self.embedding = self.param("embedding", INITIALISER, (config.vocab_size, config.d_model))
        self.logits_bias = self.param("logits_bias", nn.initializers.zeros, (config.vocab_size,))
        if self.extra_tokens:
            shape = (self.extra_tokens, config.d_model)
            self.extra_embedding = self.param("extra_embedding", INITIALISER, shape)
        stack = functools.partial(
            _Stack, config, lora_rank=self.lora_rank, dtype=self.dtype, remat=self.remat
        )
        self.encoder = stack(
            config.encoder_layers, config.encoder_attention_heads, config.encoder_ffn_dim, is_decoder=False
        )
        self.decoder = stack(
            config.decoder_layers, config.decoder_attention_heads, config.decoder_ffn_dim, is_decoder=True
        )

    def __call__(
        self, source: Array, source_mask: Array, decoder_input: Array, deterministic: bool = True
    ) -> Array:
        encoded = self.encode(source, source_mask, deterministic)
        return self.logits(self.decode(decoder_input, encoded, source_mask, deterministic))

    def encode(self, source: Array, source_mask: Array, deterministic: bool = True) -> Array:
        """The encoder's last states."""
        chex.assert_rank([source, source_mask], 2)
        x = self.encoder.add_positions(self._embed(source), None, deterministic)

        def step(layer: TransformerLayer, x: Array, _: None) -> tuple[Array, None]:
            return layer.encode(x, source_mask, deterministic), None

        return self.encoder.run(step, x, deterministic=deterministic)[0]

    def decode(self, tokens: Array, encoded: Array, source_mask: Array, deterministic: bool = True) -> Array:
        """The decoder's last states. State t has read ``tokens[:t + 1]`` and predicts the next one."""
        chex.assert_rank([tokens, source_mask], 2)
        chex.assert_shape(encoded, (None, None, self.config.d_model))
        x = self.decoder.add_positions(self._embed(tokens), None, deterministic)

        def step(layer: TransformerLayer, x: Array, _: None) -> tuple[Array, None]:
            return layer.decode(x, encoded, source_mask, deterministic), None

        return self.decoder.run(step, x, deterministic=deterministic)[0]

    def start_cache(self, source: Array, source_mask: Array, slots: int) -> Cache:
        """Encodes the source, and makes room for ``slots`` decoder tokens in each row."""
        encoded = self.encode(source, source_mask)
        _, of_source = self.decoder.run(
            lambda layer, x, _: (x, layer.cross_attention.keys_values(x)), encoded
        )
        batch, heads, _, width = of_source[0].keys.shape
        empty = jnp.zeros_like(of_source[0].keys, shape=(batch, heads, slots, width))
        return Cache(of_source, source_mask, past=(KeysValues(empty, empty),) * len(of_source))

    def extend(
        self, cache: Cache, tokens: Array, positions: Array, slots: Array, visible: Array
    ) -> tuple[Array, Cache]:
        """Feeds more tokens to the decoder, and returns their states.

        ``tokens``, their ``positions`` and the ``slots`` to keep them in are ``[batch, new]``.
        ``visible`` is ``[batch, new, all slots]``, and should include each token's own slot.
        """
        chex.assert_rank([tokens, slots, visible], [2, 2, 3])
        x = self.decoder.add_positions(self._embed(tokens), positions, deterministic=True)

        def step(layer: TransformerLayer, x: Array, cached: Any) -> tuple[Array, KeysValues]:
            earlier, source = cached
            own = earlier.write(slots, layer.self_attention.keys_values(x))
            return layer(x, Context(own, visible), Context(source, cache.source_mask[:, None]), True), own

        x, past = self.decoder.run(step, x, list(zip(cache.past, cache.source, strict=True)))
        return x, cache._replace(past=past)

    def logits(self, states: Array) -> Array:
        """The logits of the vocabulary, followed by those of the extra tokens."""
        words = self.word_logits(states)
        return jnp.concatenate([words, self.extra_logits(states)], -1) if self.extra_tokens else words

    def word_logits(self, states: Array) -> Array:
        return project(states, self.embedding).astype(jnp.float32) + self.logits_bias

    def extra_logits(self, states: Array) -> Array:
        return project(states.astype(jnp.float32), self.extra_embedding)

    def _embed(self, tokens: Array) -> Array:
        # An id outside both tables gives NaN rather than some other token.
        embedded = jnp.take(self.embedding, tokens, axis=0)
        if self.extra_tokens:
            extra = tokens - self.config.vocab_size
            from_extra = jnp.take(self.extra_embedding, jnp.maximum(extra, 0), axis=0)
            embedded = jnp.where(extra[..., None] >= 0, from_extra, embedded)
        return embedded * (math.sqrt(self.config.d_model) if self.config.scale_embedding else 1.0)
