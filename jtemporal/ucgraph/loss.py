"""Graph mask training: hide some edges, and restore them from the text and the other edges (Eq. 3)."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jtemporal.nn.layers import Params
from jtemporal.ucgraph.config import MaskConfig
from jtemporal.ucgraph.graphs import NA, OPEN, PADDING, Graph
from jtemporal.ucgraph.network import Network

_DEFAULTS = MaskConfig()
_SAMPLE = 1024  # pairs for each part of the loss, in a graph too large to classify whole


def mask_edges(edges: Array, key: Array, config: MaskConfig) -> Array:
    """Random edge masking: flags the pairs to hide. A pair is held once, so both directions go together."""
    pair_key, step_key = jax.random.split(key)
    draws = jax.random.uniform(pair_key, edges.shape)
    rate, na_rate, empty_draw, listed_draw = jax.random.uniform(step_key, (4,))
    labelled = (edges >= 0) & (edges < NA)
    rates = jnp.where(labelled, rate, na_rate) if config.rate is None else config.rate
    at_least_one = draws == jnp.where(labelled, draws, 1).min()
    masked = (draws < rates) | (empty_draw < config.empty_share) | at_least_one
    return masked & (labelled | ((edges == NA) & (listed_draw >= config.listed_share)))


def own_edges(logits: Array, edges: Array, share: Array | float) -> Array:
    """``edges``, with the model's guesses on the most confident ``share`` of the open pairs."""
    is_open = edges == OPEN
    confidence = jnp.where(is_open, jax.nn.softmax(logits[:, :NA]).max(-1), jnp.nan)
    guesses = jnp.where(logits[:, NA] > 0, NA, logits[:, :NA].argmax(-1))
    return jnp.where(is_open & (confidence > jnp.nanquantile(confidence, 1 - share)), guesses, edges)


def _with_guesses(
    predict: Callable[..., Any], gold: Graph, masked: Array, key: Array, config: MaskConfig
) -> tuple[Graph, Array]:
    """In some steps, hides every gold edge, and gives a graph as completion might have it part of the way."""
    dropout_key, step_key = jax.random.split(key)
    guessed_draw, share = jax.random.uniform(step_key, (2,))
    start = jnp.where(gold.edges == PADDING, PADDING, OPEN if gold.given is None else gold.given)
    # Dropout stays on, or the guesses about a training document would be nearly gold.
    logits = predict(
        dataclasses.replace(gold, edges=start), jnp.arange(len(start)), rngs={"dropout": dropout_key}
    )
    guesses = own_edges(jax.lax.stop_gradient(logits), start, jnp.maximum(share - config.empty_share, 0))
    is_guessed = guessed_draw < config.guessed_share
    given = jnp.where(is_guessed, guesses, start)
    return dataclasses.replace(gold, given=given), jnp.where(is_guessed, start != PADDING, masked)


def loss(
    params: Params,
    network: Network,
    features: Array,
    gold: Graph,
    acceptable: Array,
    key: Array,
    *,
    config: MaskConfig = _DEFAULTS,
    deterministic: bool = False,
) -> tuple[Array, dict[str, Array]]:
    """Eq. 3 for one document: the mean of −log p(true label) over the masked edges.

    Whether a pair has a link at all (NA) is a second, binary term, with the weight ``config.na_weight``.

    Args:
        params: the network's.
        network: the R-GCN and its pair classifier.
        features: ``[events, width]``, standardised.
        gold: the graph with its true labels.
        acceptable: ``[pairs, 6]`` flags for the labels that count as right.
        key: for the mask and for dropout.
        config: which edges are masked.
        deterministic: turns dropout off.

    Returns:
        The loss, and its unweighted parts and the accuracy on the masked edges.
    """
    chex.assert_shape(features, (len(gold.sentences), None))
    chex.assert_shape(acceptable, (len(gold.edges), NA))
    mask_key, dropout_key, sample_key = jax.random.split(key, 3)
    gold = jax.tree.map(jnp.asarray, gold)
    edges = jnp.asarray(gold.edges)
    masked, is_na = mask_edges(edges, mask_key, config), edges == NA
    predict = functools.partial(network.apply, {"params": params}, features, deterministic=deterministic)
    if config.guessed_share:
        gold, masked = _with_guesses(predict, gold, masked, jax.random.fold_in(key, 3), config)
    remaining = dataclasses.replace(gold, edges=jnp.where(masked, OPEN, edges))
    if gold.given is not None:
        remaining = dataclasses.replace(
            gold, edges=jnp.where(gold.given == OPEN, remaining.edges, gold.given)
        )
        masked &= gold.given == OPEN
    # If no NA edge is masked, a masked edge is plainly not NA, and the second term has nothing to teach.
    scored = _scored_pairs(masked & ~is_na, masked & (masked & is_na).any(), sample_key)

    logits = jnp.asarray(predict(remaining, scored.pairs, rngs={"dropout": dropout_key}))
    log_p, acceptable = jax.nn.log_softmax(logits[:, :NA]), jnp.asarray(acceptable)[scored.pairs]
    nll = -jax.nn.logsumexp(jnp.where(acceptable, log_p, -1e9), -1)
    na_nll = jax.nn.softplus(jnp.where(is_na[scored.pairs], -logits[:, NA], logits[:, NA]))
    correct = jnp.take_along_axis(acceptable, log_p.argmax(-1, keepdims=True), -1)[:, 0]
    metrics = {
        "labels": _mean(nll, scored.for_label),
        "na": _mean(na_nll, scored.for_na),
        "accuracy": _mean(correct, scored.for_label),
    }
    return metrics["labels"] + config.na_weight * metrics["na"], metrics


class _ScoredPairs(NamedTuple):
    """The pairs to classify, and which of them count in each term of the loss."""

    pairs: Array
    for_label: Array
    for_na: Array


def _scored_pairs(for_label: Array, for_na: Array, key: Array) -> _ScoredPairs:
    """All pairs of a small graph. A large one gives a uniform sample for each term."""
    if len(for_label) <= 2 * _SAMPLE:
        return _ScoredPairs(jnp.arange(len(for_label)), for_label, for_na)
    samples = [
        jax.random.choice(key, len(flags), (_SAMPLE,), p=flags.astype(float))
        for key, flags in zip(jax.random.split(key), (for_label, for_na), strict=True)
    ]
    pairs, in_first = jnp.concatenate(samples), jnp.arange(2 * _SAMPLE) < _SAMPLE
    return _ScoredPairs(pairs, for_label[pairs] & in_first, for_na[pairs] & ~in_first)


def _mean(values: Array, chosen: Array) -> Array:
    return jnp.where(chosen, values, 0).sum() / jnp.maximum(chosen.sum(), 1)
