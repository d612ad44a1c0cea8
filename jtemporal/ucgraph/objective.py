"""Graph mask training: hide edges, and restore them from the text and the rest (Eq. 3)."""

import dataclasses

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jtemporal.nn.layers import Params
from jtemporal.ucgraph.config import MaskConfig
from jtemporal.ucgraph.graphs import NA, OPEN, Graph
from jtemporal.ucgraph.network import Network


def hidden_edges(edges: Array, key: Array, config: MaskConfig) -> Array:
    """Flags the pairs to hide. A pair is held once, so both of its directions are hidden together."""
    pair_key, step_key = jax.random.split(key)
    draws, (rate, na_rate, empty, listed) = (
        jax.random.uniform(pair_key, edges.shape),
        jax.random.uniform(step_key, 4),
    )
    labelled = (edges >= 0) & (edges < NA)
    rates = jnp.where(labelled, rate, na_rate) if config.rate is None else config.rate
    hidden = (draws < rates) | (empty < config.empty_share) | (draws == jnp.where(labelled, draws, 1).min())
    return hidden & (labelled | ((edges == NA) & (listed >= config.listed_share)))


def loss(
    params: Params,
    network: Network,
    features: Array,
    gold: Graph,
    right: Array,
    key: Array,
    config: MaskConfig,
) -> tuple[Array, dict[str, Array]]:
    """One document's mean cross-entropy on hidden edges. ``right`` flags each pair's acceptable labels."""
    mask_key, dropout_key, noise_key = jax.random.split(key, 3)
    hidden = hidden_edges(jnp.asarray(gold.edges), mask_key, config)
    shown = gold.edges
    if config.noise:
        k1, k2, k3 = jax.random.split(noise_key, 3)
        own = jax.lax.stop_gradient(
            network.apply(
                {"params": params},
                features,
                dataclasses.replace(gold, edges=jnp.where(gold.edges >= 0, OPEN, -1)),
                deterministic=False,
                rngs={"dropout": k1},
            )
        )
        use = (jax.random.uniform(k2) < config.noise) & ((gold.edges == NA) & hidden).any()
        shown = jnp.where(
            use & (gold.edges >= 0) & ((gold.edges < NA) | (own[:, NA] < 0)), own[:, :NA].argmax(-1), shown
        )
    graph = dataclasses.replace(gold, edges=jnp.where(hidden, OPEN, shown))
    logits = jnp.asarray(
        network.apply({"params": params}, features, graph, deterministic=False, rngs={"dropout": dropout_key})
    )
    asked = hidden & (gold.edges < NA)
    log_p = jax.nn.log_softmax(logits[:, :NA])
    surprise = -jax.nn.logsumexp(jnp.where(right, log_p, -1e9), -1)
    na_surprise = optax.sigmoid_binary_cross_entropy(logits[:, NA], gold.edges == NA)
    # Where every NA edge is shown, a hidden one is plainly not NA, and there is nothing to learn.
    na_asked = hidden & (hidden & ~asked).any()
    correct = jnp.take_along_axis(right, log_p.argmax(-1, keepdims=True), -1)[:, 0]
    parts = {
        "labels": _mean(surprise, asked),
        "na": _mean(na_surprise, na_asked),
        "accuracy": _mean(correct, asked),
    }
    return parts["labels"] + config.na_weight * parts["na"], parts


def _mean(values: Array, chosen: Array) -> Array:
    return jnp.where(chosen, values, 0).sum() / jnp.maximum(chosen.sum(), 1)
