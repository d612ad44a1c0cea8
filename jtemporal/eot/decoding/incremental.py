"""Feeding BART's decoder a token at a time, for several hypotheses that share a prefix."""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal.compile_cache import stored_jit
from jtemporal.eot.decoding.shapes import padded_length
from jtemporal.eot.examples import padded
from jtemporal.eot.model import Model
from jtemporal.nn.bart import Bart, Cache
from jtemporal.nn.layers import Params


@functools.partial(stored_jit, static_argnames=("model", "slots"))
def _start(model: Bart, params: Params, source: Array, prefix: Array, slots: int) -> Cache:
    bart, places = model.bind({"params": params}), jnp.arange(prefix.shape[1])[None]
    cache = bart.start_cache(source, source != model.config.pad_token_id, slots)
    _, cache = bart.extend(cache, prefix, places, places, jnp.arange(slots) <= places[..., None])
    return cache


@functools.partial(stored_jit, static_argnames="model", donate_argnames="cache")
def _step(model: Bart, params: Params, cache: Cache, *new: Array) -> tuple[Array, Cache]:
    bart = model.bind({"params": params})
    states, cache = bart.extend(cache, *(x[None] for x in new))
    return jax.nn.log_softmax(bart.logits(states))[0], cache


class IncrementalDecoder:
    """Holds ``width`` hypotheses, which all begin as ``prefix`` and can be fed ``steps`` more tokens."""

    def __init__(
        self, model: Model, source: Sequence[int], prefix: Sequence[int], width: int, steps: int
    ) -> None:
        config = model.bart.config
        length = padded_length(max(len(source), len(prefix)), config)
        self._model, self._position, self._free = model, len(prefix), length
        inputs = (padded([tokens], (1, length), config.pad_token_id) for tokens in (source, prefix))
        self._cache = _start(model.bart, model.params, *inputs, length + width * steps)
        self._visible = np.tile(np.arange(length + width * steps) < len(prefix), (width, 1))

    def feed(self, parents: Sequence[int], tokens: Sequence[int]) -> np.ndarray:
        """Hypothesis i becomes ``parents[i]`` and ``tokens[i]``. Gives each one's next token's log p."""
        width = len(self._visible)
        slots = np.arange(self._free, self._free + width)
        self._visible = self._visible[np.resize(parents, width)]
        self._visible[np.arange(width), slots] = True
        new = np.resize(tokens, width), np.full(width, self._position), slots, self._visible
        log_p, self._cache = _step(self._model.bart, self._model.params, self._cache, *new)
        self._position, self._free = self._position + 1, self._free + width
        return np.array(log_p)[: len(tokens)]
