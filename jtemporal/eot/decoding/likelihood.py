"""How likely the model finds a given output."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal.compile_cache import stored_jit
from jtemporal.eot.decoding import shapes
from jtemporal.eot.examples import Batch, Example, collate
from jtemporal.eot.model import Model
from jtemporal.eot.nll import score_tokens, shifted_right
from jtemporal.nn import Bart
from jtemporal.nn.layers import Params

_ROWS_AT_ONCE = 4


class Likelihood(NamedTuple):
    """Log-probabilities at each of an example's labels."""

    labels: np.ndarray  # of the label itself
    tags: np.ndarray  # of each of the model's extra tokens


@functools.partial(stored_jit, static_argnames=("model", "words"))
def _teacher_forced(model: Bart, params: Params, batch: Batch, words: bool) -> tuple[Array, Array]:
    bart = model.bind({"params": params})
    source, source_mask, labels = map(jnp.asarray, (batch.source, batch.source_mask, batch.labels))
    states = bart.decode(shifted_right(model, labels), bart.encode(source, source_mask), source_mask)
    if not words:
        return jnp.full(labels.shape, jnp.nan), jax.nn.log_softmax(bart.extra_logits(states))
    scores = score_tokens(bart, states, labels)
    return -scores.nll, scores.tag_log_p


def likelihoods(model: Model, examples: Sequence[Example], *, words: bool = True) -> list[Likelihood]:
    """Without ``words``, which is a third faster, only ``tags`` is known, and is normalised over the tags."""
    config, found = model.bart.config, {}
    for members, shape in shapes.grouped(examples, config, _ROWS_AT_ONCE):
        batch = collate([examples[index] for index in members], config.pad_token_id, shape)
        labels, tags = jax.device_get(_teacher_forced(model.bart, model.params, batch, words))
        for row, index in enumerate(members):
            length = len(examples[index].labels)
            found[index] = Likelihood(labels[row, :length], tags[row, :length])
    return [found[index] for index in range(len(examples))]
