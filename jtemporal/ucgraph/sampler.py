"""A model's uncertainty, from Monte Carlo dropout (Gal and Ghahramani 2016)."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


def mc_dropout(apply: Callable[..., Any], *args: Any, key: Array, samples: int = 20, **kwargs: Any) -> Any:
    """Calls ``apply(*args, rngs={"dropout": k}, **kwargs)`` for ``samples`` keys, as one ``vmap``.

    Turn the model's dropout on through ``kwargs``. Each output gains a leading axis of samples, and whatever
    no dropout comes before is computed once.
    """
    if samples < 1:
        raise ValueError(f"samples must be 1 or more, not {samples}")
    return jax.vmap(lambda k: apply(*args, rngs={"dropout": k}, **kwargs))(jax.random.split(key, samples))


def vote_entropy(logits: Array) -> Array:
    """Eq. 4: ``[samples, ..., labels]`` → ``[...]``, the entropy in nats of the samples' labels."""
    votes = (logits.argmax(-1, keepdims=True) == jnp.arange(logits.shape[-1])).sum(0)
    # Sorted, so that equal tallies give equal bits, and ties stay ties.
    return jax.scipy.special.entr(jnp.sort(votes, axis=-1) / len(logits)).sum(-1) + 0.0
