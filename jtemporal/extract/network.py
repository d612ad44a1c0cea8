"""The heads on the frozen encoder: one word's score, and one predicate's roles."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal.extract.config import NetworkConfig
from jtemporal.nn import BiLSTM

_DISTANCES = np.array([1, 2, 3, 4, 5, 7, 10, 15, 25])  # in words, where each class begins


class Standardised(nn.Module):
    """A few of RoBERTa's features are a hundred times the others. Training sets these two, and holds them."""

    @nn.compact
    def __call__(self, vectors: Array) -> Array:
        mean = self.param("mean", nn.initializers.zeros, vectors.shape[-1:])
        deviation = self.param("deviation", nn.initializers.ones, vectors.shape[-1:])
        return (vectors.astype(jnp.float32) - jax.lax.stop_gradient(mean)) / jax.lax.stop_gradient(deviation)


def distance_classes(width: int, offsets: Array | np.ndarray) -> Array:
    """A learnt vector for each offset between two words."""
    classes = len(_DISTANCES) + jnp.sign(offsets) * (jnp.abs(offsets)[..., None] >= _DISTANCES).sum(-1)
    return nn.Embed(2 * len(_DISTANCES) + 1, width, embedding_init=nn.initializers.normal(1.0))(classes)


class WordHead(nn.Module):
    """``[words, any]`` → ``[words]`` log-odds."""

    config: NetworkConfig

    @nn.compact
    def __call__(self, vectors: Array, *, deterministic: bool = True) -> Array:
        # These heads see each word many times, and need twice the dropout of the role labeller.
        drop = nn.Dropout(1 - (1 - self.config.feature_dropout) ** 2, deterministic=deterministic)
        hidden = nn.Dense(self.config.width // 2, name="hidden")(drop(Standardised(name="input")(vectors)))
        return nn.Dense(1, name="output")(drop(nn.gelu(hidden)))[..., 0]


class RoleHead(nn.Module):
    """``[batch, words, any]``, and a predicate's place in each row → ``[batch, words, tags]`` logits."""

    config: NetworkConfig
    tags: int

    @nn.compact
    def __call__(
        self, vectors: Array, mask: Array, predicates: Array, *, deterministic: bool = True
    ) -> Array:
        config, rows = self.config, jnp.arange(len(vectors))
        drop = nn.Dropout(config.dropout, deterministic=deterministic)
        # One mask for a whole sentence, since drawing one for each word would cost more than the layer.
        drop_features = nn.Dropout(config.feature_dropout, (1,), deterministic)
        vectors = drop_features(Standardised(name="input")(vectors))
        words = nn.Dense(config.width, name="words")(vectors)
        shift, gain = jnp.split(nn.Dense(2 * config.width, name="predicate")(words[rows, predicates]), 2, -1)
        offsets = jnp.arange(vectors.shape[1]) - predicates[:, None]
        states = (
            words * (1 + jnp.tanh(gain)[:, None]) + shift[:, None] + distance_classes(config.width, offsets)
        )
        for _ in range(config.layers):
            reader = BiLSTM(config.width, config.dropout)
            states = nn.LayerNorm()(states)
            states = states + 2 * reader(states, mask, deterministic=deterministic)
        hidden = nn.gelu(nn.Dense(config.width, name="hidden")(drop(nn.LayerNorm()(states))))
        return nn.Dense(self.tags, name="output")(hidden)
