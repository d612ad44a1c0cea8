"""A bidirectional LSTM (Hochreiter and Schmidhuber 1997)."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array


class BiLSTM(nn.Module):
    """``features`` is the width of both directions together. Wider word vectors are first projected."""

    features: int = 256
    dropout: float = 0.3

    @nn.compact
    def __call__(self, vectors: Array, mask: Array, *, deterministic: bool = True) -> Array:
        """``[batch, length, width]`` → ``[batch, length, features]``. Padding is at the end of a row."""
        half = self.features // 2
        if vectors.shape[-1] > half:
            vectors = nn.Dense(half, name="projection")(vectors)
        vectors = nn.Dropout(self.dropout)(vectors, deterministic)
        forward, backward = (
            nn.RNN(nn.OptimizedLSTMCell(half, name=name)) for name in ("forward", "backward")
        )
        return jnp.asarray(nn.Bidirectional(forward, backward)(vectors, seq_lengths=mask.sum(-1)))
