"""Certain-first completion (Algorithm 1), as one compiled loop."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ucgraph import constraints
from jtemporal.ucgraph.config import CompletionConfig
from jtemporal.ucgraph.graphs import NA, OPEN, VAGUE, Graph
from jtemporal.ucgraph.sampler import mc_dropout, vote_entropy

_DEFAULTS = CompletionConfig()
_SURELY_NA = 0.9


class Completion(NamedTuple):
    """``[pairs]`` arrays. A pair that was not open keeps its edge as its label, and has ``rank`` −1."""

    labels: Array
    confidence: Array  # the label's mean probability, given that the pair has one
    uncertainty: Array  # Eq. 4, in the round that inserted it
    step: Array  # that round, from 0
    rank: Array  # how many edges were inserted before it


class Belief(NamedTuple):
    probabilities: Array
    uncertainty: Array
    na: Array  # the probability that the pair has no link


class _State(NamedTuple):
    step: Array
    edges: Array
    order: Array  # of start and end points
    first_samples: Array
    result: Completion


def sample(predict: Callable[..., Array], graph: Graph, key: Array, samples: int) -> Array:
    """``[samples, pairs, 7]``: each label's probability given that the pair has one, then that of NA."""
    logits = mc_dropout(predict, graph, key=key, samples=samples)
    na = jax.nn.sigmoid(logits[..., NA:]) if logits.shape[-1] > NA else jnp.zeros_like(logits[..., :1])
    return jnp.concatenate([jax.nn.softmax(logits[..., :NA]), na], axis=-1)


def believe(samples: Array, vague_bias: float) -> Belief:
    votes, mean = samples[..., :NA] * jnp.exp(vague_bias * (jnp.arange(NA) == VAGUE)), samples.mean(0)
    return Belief(mean[:, :NA], vote_entropy(votes), mean[:, NA])


def complete(
    predict: Callable[..., Array], graph: Graph, key: Array, config: CompletionConfig = _DEFAULTS
) -> Completion:
    """Labels every open pair of ``graph``, a few each round, and shows the model what it has inserted.

    Args:
        predict: ``predict(graph, rngs={"dropout": key})`` gives ``[pairs, 6]`` logits in the order of
            ``algebra.LABELS``. A seventh column is taken as the log-odds of NA: a pair that is likely NA
            still gets a label, but late, so that it cannot overrule others, and stays NA in the graph.
        graph: any labels that it holds already are kept, and constrain the others in consistent mode.
        key: for dropout, and for the random order.
        config: static under ``jit``. Its ``window`` is for whoever builds the graph.
    """
    graph = jax.tree.map(jnp.asarray, graph)
    edges = jnp.asarray(graph.edges)
    places, total = jnp.arange(len(edges)), (edges == OPEN).sum()
    rounds = 1 if config.order == "independent" else config.rounds
    per_round = 1 if rounds is None else -(-total // rounds)

    def insert_round(state: _State) -> _State:
        step, edges, order, first_samples, result = state
        sample_key, order_key = jax.random.split(jax.random.fold_in(key, step))
        samples = sample(predict, dataclasses.replace(graph, edges=edges), sample_key, config.samples)
        if config.anchor:
            first_samples = jnp.where(step == 0, samples, first_samples)
            samples += config.anchor * (first_samples - samples)
        belief = believe(samples, config.vague_bias)
        preference = _preference(belief.probabilities, config.vague_bias)
        queue = _queue(belief, preference, edges == OPEN, order_key, config)
        count = jnp.minimum(per_round, total - step * per_round)
        labels = preference.argmax(-1)
        if config.consistent:
            order, labels = _one_by_one(order, graph, queue, count, preference)
        rank = jnp.zeros_like(places).at[queue].set(places)
        confidence = jnp.take_along_axis(belief.probabilities, labels[:, None], -1)[:, 0]
        news = Completion(labels, confidence, belief.uncertainty, step, step * per_round + rank)
        result = jax.tree.map(
            lambda new, old: jnp.where(rank < count, new, old).astype(old.dtype), news, result
        )
        edges = jnp.where(rank < count, jnp.where(belief.na > 0.5, NA, labels), edges).astype(edges.dtype)
        return _State(step + 1, edges, order, first_samples, result)

    order = constraints.unordered(len(graph.sentences) if config.consistent else 0)
    if config.consistent:
        given = (edges >= 0) & (edges < VAGUE)
        only_itself = _preference(jax.nn.one_hot(edges, NA), 0.0)
        order, _ = _one_by_one(order, graph, jnp.argsort(~given), given.sum(), only_itself)
    nothing, never = jnp.zeros(len(edges)), jnp.full_like(edges, -1)
    result = Completion(edges, nothing, nothing, never, never)
    first = _State(jnp.int32(0), edges, order, jnp.zeros((config.samples, len(edges), NA + 1)), result)
    return lax.while_loop(lambda state: state.step * per_round < total, insert_round, first).result


def _preference(probabilities: Array, vague_bias: float) -> Array:
    """A label of probability zero is never chosen, except ``vague``, as the last resort."""
    log_p = jnp.log(probabilities)
    return log_p.at[:, VAGUE].set(jnp.maximum(log_p[:, VAGUE] + vague_bias, -1e9))


def _queue(belief: Belief, preference: Array, is_open: Array, key: Array, config: CompletionConfig) -> Array:
    """All pairs, with the open ones first and in the order in which they should go in."""
    if config.order == "sequential":
        return jnp.argsort(~is_open)
    if config.order == "random":
        return jnp.argsort(jnp.where(is_open, jax.random.uniform(key, is_open.shape), 2))
    doubt = -preference.max(-1) - jnp.log1p(-belief.na)
    tier = jnp.where(is_open, belief.na > _SURELY_NA, 2) * 100.0  # more than any entropy
    return jnp.lexsort((doubt, tier + belief.uncertainty * (config.order == "uncertainty")))


def _one_by_one(
    order: Array, graph: Graph, queue: Array, count: Array, preference: Array
) -> tuple[Array, Array]:
    """Gives the first ``count`` pairs of ``queue`` the best label that those before them leave possible."""
    sources, targets = jnp.asarray(graph.sources), jnp.asarray(graph.targets)

    def insert(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        pair = queue[index]
        order, label = constraints.insert(state[0], sources[pair], targets[pair], preference[pair])
        return order, state[1].at[pair].set(label)

    return lax.fori_loop(0, count, insert, (order, preference.argmax(-1)))
