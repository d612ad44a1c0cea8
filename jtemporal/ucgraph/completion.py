"""Certain-first completion (Algorithm 1), as one compiled loop."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal.algebra import LABELS
from jtemporal.ucgraph import constraints
from jtemporal.ucgraph.config import CompletionConfig
from jtemporal.ucgraph.graphs import ACCEPTABLE, NA, OPEN, VAGUE, Graph
from jtemporal.ucgraph.loops import while_in_blocks
from jtemporal.ucgraph.sampler import Estimate, estimate, sample_probabilities

_DEFAULTS = CompletionConfig()
_SURELY_NA = 0.9
_BLOCKS_OF_ROUNDS = 400
_STARTS = [np.flatnonzero(ACCEPTABLE[1, LABELS.index(label)]) for label in ("before", "after")]
_TINY = 1e-9


class Completion(NamedTuple):
    """``[pairs]`` arrays. A pair that was not open keeps its edge as its label, and has ``rank`` −1."""

    labels: Array
    confidence: Array  # the label's mean probability, given that the pair has one
    uncertainty: Array  # Eq. 4, in the round that inserted it
    step: Array  # that round, from 0
    rank: Array  # how many edges were inserted before it


class _State(NamedTuple):
    step: Array
    edges: Array
    point_order: Array  # what the edges so far imply, in consistent mode
    first_samples: Array  # of the first round, for the anchor
    result: Completion
    starts_first: Array


def complete(
    predict: Callable[..., Array],
    graph: Graph,
    key: Array,
    config: CompletionConfig = _DEFAULTS,
    *,
    settled: Array | None = None,
) -> Completion:
    """Algorithm 1: labels every open pair of ``graph``, a few each round, the most certain first.

    Args:
        predict: ``predict(graph, rngs={"dropout": key})`` gives ``[pairs, 6]`` logits in the order of
            ``algebra.LABELS``. A seventh column is taken as the log-odds of NA: a pair that is likely NA
            still gets a label, but late, so that it cannot overrule others, and stays NA in the graph.
        graph: any labels that it holds already are kept, and constrain the others in consistent mode.
        key: for dropout, and for the random order.
        config: static under ``jit``. Its ``window`` is for whoever builds the graph.
        settled: an order of start and end points that no label may contradict, such as the calendar's. It
            has the form that ``constraints`` describes.
    """
    return complete_with_starts(predict, graph, key, config, settled)[0]


def complete_with_starts(
    predict: Callable[..., Array], graph: Graph, key: Array, config: CompletionConfig, settled: Array | None
) -> tuple[Completion, Array]:
    """Also each pair's probability that its source starts first, if one of its events does."""
    graph, settled = jax.tree.map(jnp.asarray, (graph, settled))
    chex.assert_equal_shape([graph.sources, graph.targets, graph.edges])
    open_pairs = jnp.sum(graph.edges == OPEN)
    rounds = 1 if config.order == "independent" else config.rounds
    per_round = 1 if rounds is None else -(-open_pairs // rounds)
    most_rounds = rounds or len(graph.edges)
    most_per_round = 1 if rounds is None else -(-len(graph.edges) // rounds)

    def is_incomplete(state: _State) -> Array:
        return state.step * per_round < open_pairs

    def insert_round(state: _State) -> _State:
        sample_key, order_key = jax.random.split(jax.random.fold_in(key, state.step))

        # Line 3: predict every missing edge, K times.
        so_far, first_samples = dataclasses.replace(graph, edges=state.edges), state.first_samples
        samples = sample_probabilities(predict, so_far, sample_key, config.samples)
        if config.anchor:
            first_samples = jnp.where(state.step == 0, samples, first_samples)
            samples += config.anchor * (first_samples - samples)

        # Line 4: estimate their uncertainty by Eq. 4.
        found = estimate(samples, config.vague_bias)

        # Line 5: select the least uncertain, and insert them.
        scores = _label_scores(found.probabilities, config.vague_bias)
        queue = _queue(found, scores, state.edges == OPEN, order_key, config)
        count = jnp.clip(open_pairs - state.step * per_round, 0, per_round)
        point_order, labels = state.point_order, scores.argmax(-1)
        if config.consistent:
            point_order, labels = _insert_in_turn(point_order, graph, queue[:most_per_round], count, scores)
        elif settled is not None:
            possible = jax.vmap(constraints.possible_labels, (None, 0, 0))(
                settled, graph.sources, graph.targets
            )
            labels = jnp.where(possible, scores, -jnp.inf).argmax(-1)
        place = jnp.zeros_like(queue).at[queue].set(jnp.arange(len(queue)))
        selected = place < count
        edges = jnp.where(selected, jnp.where(found.na > 0.5, NA, labels), state.edges)

        confidence = jnp.take_along_axis(found.probabilities, labels[:, None], -1)[:, 0]
        inserted = Completion(
            labels, confidence, found.uncertainty, state.step, state.step * per_round + place
        )
        result = jax.tree.map(
            lambda new, old: jnp.where(selected, new, old).astype(old.dtype), inserted, state.result
        )
        first, second = (found.probabilities[:, its].sum(-1) + _TINY for its in _STARTS)
        starts_first = jnp.where(selected, first / (first + second), state.starts_first)
        edges = edges.astype(state.edges.dtype)
        return _State(state.step + 1, edges, point_order, first_samples, result, starts_first)

    start = _initial_state(graph, config, settled)
    end = while_in_blocks(is_incomplete, insert_round, start, most_rounds, _BLOCKS_OF_ROUNDS)
    return end.result, end.starts_first


def _initial_state(graph: Graph, config: CompletionConfig, settled: Array | None) -> _State:
    """Line 1. The graph is usually empty, but any labels that it has are constraints from the start."""
    edges = jnp.asarray(graph.edges)
    point_order = constraints.unordered(len(graph.sentences) if config.consistent else 0)
    if config.consistent:
        point_order |= 0 if settled is None else settled
        given = (edges >= 0) & (edges < VAGUE)
        own_label_only = _label_scores(jax.nn.one_hot(edges, NA), 0.0)
        point_order, _ = _insert_in_turn(point_order, graph, jnp.argsort(~given), given.sum(), own_label_only)
    zeros, never = jnp.zeros(len(edges)), jnp.full_like(edges, -1)
    result = Completion(edges, confidence=zeros, uncertainty=zeros, step=never, rank=never)
    first_samples = jnp.zeros((config.samples, len(edges), NA + 1))
    return _State(jnp.int32(0), edges, point_order, first_samples, result, starts_first=zeros)


def _label_scores(probabilities: Array, vague_bias: float) -> Array:
    """Log-probabilities to choose by. That of ``vague`` is kept finite, since it is the last resort."""
    log_p = jnp.log(probabilities)
    return log_p.at[:, VAGUE].set(jnp.maximum(log_p[:, VAGUE] + vague_bias, -1e9))


def _queue(found: Estimate, scores: Array, is_open: Array, key: Array, config: CompletionConfig) -> Array:
    """All pairs, with the open ones first and in the order in which they should go in."""
    if config.order == "sequential":
        return jnp.argsort(~is_open)
    if config.order == "random":
        return jnp.argsort(jnp.where(is_open, jax.random.uniform(key, is_open.shape), 2))
    nll = -scores.max(-1) - jnp.log1p(-found.na)  # breaks ties in uncertainty
    # Likely links, then likely NA, then closed pairs. No entropy is as large as the gap between the tiers.
    tier = jnp.where(is_open, found.na > _SURELY_NA, 2) * 100.0
    return jnp.lexsort((nll, tier + found.uncertainty * (config.order == "uncertainty")))


def _insert_in_turn(
    point_order: Array, graph: Graph, queue: Array, count: Array, scores: Array
) -> tuple[Array, Array]:
    """Gives the first ``count`` pairs of ``queue`` the best label that those before them leave possible."""
    sources, targets = jnp.asarray(graph.sources)[queue], jnp.asarray(graph.targets)[queue]
    point_order, labels = constraints.insert(point_order, sources, targets, scores[queue], count)
    return point_order, scores.argmax(-1).at[queue].set(labels)
