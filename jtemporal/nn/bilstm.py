"""A bidirectional LSTM (Hochreiter and Schmidhuber 1997).

It has the weights and the results of Flax's ``OptimizedLSTMCell`` in ``nn.Bidirectional``. Those take twice
as long to trace, which every run of the command line pays for.
"""

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

_GATES = "ifgo"  # input, forget, cell and output
# Flax traces a weight's initialiser whenever the weight is used. Under jit, that is once for each shape.
_INPUT = jax.jit(nn.initializers.lecun_normal(), static_argnums=1)
_RECURRENT = jax.jit(nn.initializers.orthogonal(), static_argnums=1)


class BiLSTM(nn.Module):
    """``features`` counts both directions. Inputs wider than one direction are first projected to it."""

    features: int = 256
    dropout: float = 0.3

    @nn.compact
    def __call__(self, vectors: Array, mask: Array, *, deterministic: bool = True) -> Array:
        """``[batch, length, width]`` → ``[batch, length, features]``. Padding is at the end of a row."""
        chex.assert_shape(mask, (..., vectors.shape[-2]))
        half = self.features // 2
        if vectors.shape[-1] > half:
            vectors = nn.Dense(half, name="projection")(vectors)
        vectors = nn.Dropout(self.dropout)(vectors, deterministic)
        length = vectors.shape[-2]
        last_first = ((mask.sum(-1, keepdims=True) - 1 - jnp.arange(length)) % length)[..., None]
        forward = _LSTM(half, name="forward")(vectors)
        backward = _LSTM(half, name="backward")(jnp.take_along_axis(vectors, last_first, -2))
        return jnp.concatenate([forward, jnp.take_along_axis(backward, last_first, -2)], -1)


class _Gate(nn.Module):
    """One gate's weights on the input, or with ``is_recurrent`` on the hidden state."""

    shape: tuple[int, int]
    is_recurrent: bool = False

    def setup(self) -> None:
        self.kernel = self.param("kernel", _RECURRENT if self.is_recurrent else _INPUT, self.shape)
        if self.is_recurrent:
            self.bias = self.param("bias", nn.initializers.zeros, self.shape[1:])


class _LSTM(nn.Module):
    features: int

    @nn.compact
    def __call__(self, vectors: Array) -> Array:
        width = self.features
        on_input = [_Gate((vectors.shape[-1], width), name=f"i{gate}") for gate in _GATES]
        on_state = [_Gate((width, width), is_recurrent=True, name=f"h{gate}") for gate in _GATES]
        return _recur(
            vectors,
            jnp.concatenate([gate.kernel for gate in on_input], -1),
            jnp.concatenate([gate.kernel for gate in on_state], -1),
            jnp.concatenate([gate.bias for gate in on_state]),
        )


@jax.jit  # so that all layers and both directions share one trace
def _recur(vectors: Array, on_input: Array, on_state: Array, bias: Array) -> Array:
    """``[..., length, width]`` inputs → ``[..., length, features]`` hidden states."""

    def step(state: tuple[Array, Array], x: Array) -> tuple[tuple[Array, Array], Array]:
        cell, hidden = state
        i, f, g, o = jnp.split(hidden @ on_state + bias + x @ on_input, len(_GATES), -1)
        cell = nn.sigmoid(f) * cell + nn.sigmoid(i) * nn.tanh(g)
        hidden = nn.sigmoid(o) * nn.tanh(cell)
        return (cell, hidden), hidden

    zeros = jnp.zeros((*vectors.shape[:-2], len(on_state)), jnp.result_type(vectors, on_input))
    return jnp.moveaxis(jax.lax.scan(step, (zeros, zeros), jnp.moveaxis(vectors, -2, 0))[1], 0, -2)
