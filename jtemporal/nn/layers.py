"""The parts of a transformer layer."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.ad_checkpoint import checkpoint_name
from jax.typing import DTypeLike

from jtemporal.nn import functions, products
from jtemporal.nn.functions import KEPT

Params = dict[str, Any]

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": functions.gelu,
    "gelu_new": functools.partial(jax.nn.gelu, approximate=True),
    "relu": jax.nn.relu,
    "silu": jax.nn.silu,
}
INITIALISER = nn.initializers.normal(0.02)
LORA_SCALE = 2.0


def project(x: Array, weight: Array) -> Array:
    """``x @ weight.T`` in the type of ``x``, as one plain matrix product."""
    return (x.reshape(-1, x.shape[-1]) @ weight.astype(x.dtype).T).reshape(*x.shape[:-1], len(weight))


def lora_down(key: Array, shape: tuple[int, int]) -> Array:
    """The initialiser of LoRA's matrix A, which is ``[rank, in]``."""
    bound = shape[1] ** -0.5
    return jax.random.uniform(key, shape, jnp.float32, -bound, bound)


class Linear(nn.Module):
    """y = x Wᵀ + b, plus 2 x Aᵀ Bᵀ when ``lora_rank`` is positive (LoRA, Hu et al. 2021).

    W is ``[out, in]``, as checkpoints store it.
    """

    features: int
    lora_rank: int = 0

    @nn.compact
    def __call__(self, x: Array) -> Array:
        weight = self.param("weight", INITIALISER, (self.features, x.shape[-1]))
        transposed: Array | None = self.get_variable("params", products.TRANSPOSED)
        y = project(x, weight) if transposed is None else products.frozen_product(x, weight, transposed)
        if self.lora_rank:
            down = self.param("lora_down", lora_down, (self.lora_rank, x.shape[-1]))
            up = self.param("lora_up", nn.initializers.zeros, (self.features, self.lora_rank))
            # Scaling Bᵀ makes XLA compute its gradient as [rank, out], which is faster on a CPU.
            y += project(checkpoint_name(project(x, down), KEPT), (LORA_SCALE * up.T).T)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return checkpoint_name(y + bias.astype(x.dtype), KEPT)


class Dropout(nn.Module):
    """Flax's ``Dropout``, with its draws marked as ``KEPT``."""

    rate: float

    def __call__(self, x: Array, deterministic: bool) -> Array:
        if deterministic or not self.rate:
            return x
        stays = jax.random.bernoulli(self.make_rng("dropout"), 1 - self.rate, x.shape)
        return jnp.where(checkpoint_name(stays, KEPT), x / (1 - self.rate or 1), 0)


class LayerNorm(nn.Module):
    """Flax's ``LayerNorm``, with a gradient that keeps half as much. It computes in float32."""

    dtype: DTypeLike
    epsilon: float = 1e-5

    @nn.compact
    def __call__(self, x: Array) -> Array:
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        x = x.astype(jnp.promote_types(x.dtype, jnp.float32))
        return (functions.standardise(x, self.epsilon) * scale + bias).astype(self.dtype)


class KeysValues(NamedTuple):
    """Attention's keys and values, each ``[batch, heads, slots, head width]``."""

    keys: Array
    values: Array

    def write(self, slots: Array, new: "KeysValues") -> "KeysValues":
        """Stores ``new`` at ``slots`` (``[batch, tokens]``). A slot past the end stores nothing."""
        put = jax.vmap(lambda old, slots, new: old.at[:, slots].set(new, mode="drop"))
        return KeysValues(put(self.keys, slots, new.keys), put(self.values, slots, new.values))


class Context(NamedTuple):
    """What queries attend to, and which of its slots each query may see."""

    memory: KeysValues
    visible: Array  # [batch or 1, queries or 1, slots]


class Attention(nn.Module):
    """Multi-head attention. Keys and values are computed apart, so that a decoder can cache them."""

    width: int
    heads: int
    dropout: float
    lora_rank: int

    def setup(self) -> None:
        self.query, self.key, self.value, self.output = (Linear(self.width, self.lora_rank) for _ in range(4))
        self.drop = Dropout(self.dropout)

    def keys_values(self, x: Array) -> KeysValues:
        return KeysValues(self._by_head(self.key(x)), self._by_head(self.value(x)))

    def __call__(self, x: Array, context: Context, deterministic: bool) -> Array:
        batch, length, _ = x.shape
        memory = context.memory
        chex.assert_shape(context.visible, ({batch, 1}, {length, 1}, memory.keys.shape[2]))
        queries = self._by_head(self.query(x)) * (self.width // self.heads) ** -0.5
        scores = jnp.einsum("bhqd,bhkd->bhqk", queries, memory.keys, preferred_element_type=jnp.float32)
        weights = functions.softmax(jnp.where(context.visible[:, None], scores, -1e30)).astype(x.dtype)
        mixed = jnp.einsum("bhqk,bhkd->bhqd", self.drop(weights, deterministic), memory.values)
        return self.output(checkpoint_name(mixed.swapaxes(1, 2).reshape(x.shape), KEPT))

    def _by_head(self, x: Array) -> Array:
        return x.reshape(*x.shape[:2], self.heads, -1).swapaxes(1, 2)


class FeedForward(nn.Module):
    width: int
    activation: str
    dropout: float
    lora_rank: int

    @nn.compact
    def __call__(self, x: Array, deterministic: bool) -> Array:
        hidden = ACTIVATIONS[self.activation](Linear(self.width, self.lora_rank, name="expand")(x))
        hidden = Dropout(self.dropout)(hidden, deterministic)
        return Linear(x.shape[-1], self.lora_rank, name="contract")(hidden)


class TransformerLayer(nn.Module):
    """Attention and then a feed-forward step, each added to its input and normalised afterwards."""

    width: int
    heads: int
    hidden: int
    activation: str
    dropout: float
    attention_dropout: float
    dtype: DTypeLike
    activation_dropout: float = 0.0
    epsilon: float = 1e-5
    lora_rank: int = 0
    has_cross_attention: bool = False

    def setup(self) -> None:
        attention = (self.width, self.heads, self.attention_dropout, self.lora_rank)
        norm = (self.dtype, self.epsilon)
        self.self_attention, self.self_norm = Attention(*attention), LayerNorm(*norm)
        if self.has_cross_attention:
            self.cross_attention, self.cross_norm = Attention(*attention), LayerNorm(*norm)
        self.feed_forward = FeedForward(self.hidden, self.activation, self.activation_dropout, self.lora_rank)
        self.final_norm = LayerNorm(*norm)
        self.drop = Dropout(self.dropout)

    def __call__(self, x: Array, own: Context, source: Context | None, deterministic: bool) -> Array:
        """Self-attention attends to ``own``, and a decoder's cross-attention to ``source``."""
        x = self.self_norm(x + self.drop(self.self_attention(x, own, deterministic), deterministic))
        if source is not None:
            x = self.cross_norm(x + self.drop(self.cross_attention(x, source, deterministic), deterministic))
        return self.final_norm(x + self.drop(self.feed_forward(x, deterministic), deterministic))

    def encode(self, x: Array, mask: Array, deterministic: bool) -> Array:
        """An encoder's layer: every token attends to those that ``mask``, or its own row of it, marks."""
        chex.assert_shape(mask, (len(x), ..., x.shape[1]))
        visible = mask.reshape(len(x), -1, x.shape[1])
        return self(x, Context(self.self_attention.keys_values(x), visible), None, deterministic)

    def decode(self, x: Array, encoded: Array, source_mask: Array, deterministic: bool) -> Array:
        """A decoder's layer: every token attends to those up to itself, and then to the source."""
        own = Context(self.self_attention.keys_values(x), jnp.tri(x.shape[1], dtype=bool)[None])
        source = Context(self.cross_attention.keys_values(encoded), source_mask[:, None])
        return self(x, own, source, deterministic)
