import dataclasses
import functools
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jtemporal import algebra, ucgraph
from jtemporal.algebra import LABELS
from jtemporal.ucgraph.graphs import NA, OPEN, PADDING, VAGUE

EVENTS = 18  # more than one word of points
PAIRS = list(itertools.combinations(range(EVENTS), 2))
GRAPH = ucgraph.Graph(
    np.zeros(EVENTS, int), *np.array([*PAIRS, (0, 0)]).T, np.array([OPEN] * len(PAIRS) + [PADDING])
)


@functools.cache
def completer(**settings):
    """Of a model with fixed logits, plus dropout-like noise of a given size for each pair."""

    def run(logits, noise, graph):
        def predict(graph, rngs):
            return logits + noise[:, None] * jax.random.normal(rngs["dropout"], logits.shape)

        return ucgraph.complete(predict, graph, jax.random.key(0), ucgraph.CompletionConfig(**settings))

    run = jax.jit(run)

    def call(logits, noise=0.0, graph=GRAPH):
        return jax.device_get(run(logits, np.zeros(len(logits)) + noise, graph))

    return call


def random_logits(seed):
    logits = np.random.default_rng(seed).normal(size=(len(PAIRS) + 1, 7))
    logits[:, VAGUE], logits[:, NA] = -1e9, -30
    return logits


@pytest.mark.parametrize("seed", range(4))
def test_consistent_mode_gives_each_edge_the_best_label_that_is_still_possible(seed):
    logits = random_logits(seed)
    result, links = completer(vague_bias=0.0)(logits), []
    for pair in np.argsort(result.rank)[1:]:
        ranked = ((*PAIRS[pair], LABELS[label]) for label in np.argsort(-logits[pair, :NA]))
        links.append(next(link for link in ranked if not algebra.contradictions([*links, link])))
        assert LABELS[result.labels[pair]] == links[-1][2]
    assert len(links) == len(PAIRS)
    assert (result.labels[:-1] != logits[:-1, :NA].argmax(1)).any()
    assert_allclose(
        result.confidence[:-1],
        jax.nn.softmax(logits[:, :NA])[np.arange(len(PAIRS)), result.labels[:-1]],
        atol=1e-6,
    )


def test_a_pair_with_no_possible_label_is_vague_and_given_edges_bind():
    # 0 and 1 both include 2. But 0 includes 3, which is before 1, and 1 includes 4, which is after 0.
    given = {(0, 2): 2, (1, 2): 2, (0, 3): 2, (1, 3): 1, (1, 4): 2, (0, 4): 0}
    edges = np.array([given.get(pair, OPEN) for pair in PAIRS] + [PADDING])
    result = completer(vague_bias=0.0)(random_logits(0), graph=dataclasses.replace(GRAPH, edges=edges))
    assert result.labels[PAIRS.index((0, 1))] == VAGUE
    assert (result.labels == edges)[edges != OPEN].all()
    assert ((result.rank < 0) == (edges != OPEN)).all()


def test_certain_edges_go_first_and_ties_go_by_probability():
    logits, noise = random_logits(1), np.r_[np.full(50, 30.0), np.zeros(len(PAIRS) - 49)]
    logits[100, NA] = 30
    result = completer(vague_bias=0.0)(logits, noise)
    order = np.argsort(result.rank)[1:]
    steady = [pair for pair in np.argsort(-jax.nn.softmax(logits[:, :NA]).max(1)) if 50 <= pair < len(PAIRS)]
    assert order[:102].tolist() == [pair for pair in steady if pair != 100]
    assert order[-1] == 100
    assert (result.uncertainty[:50] > 0.5).all()
    assert (result.uncertainty[50:] == 0).all()
    assert np.bincount(result.step[:-1]).tolist() == [8] * 19 + [1]


@pytest.mark.parametrize("order", ["logits", "sequential", "random", "independent"])
def test_the_other_orders(order):
    logits = random_logits(2)
    result = completer(order=order, rounds=None, samples=1, consistent=False)(logits)
    rank, by_probability = result.rank[:-1], np.argsort(np.argsort(-jax.nn.softmax(logits[:-1, :NA]).max(1)))
    assert sorted(rank) == list(range(len(PAIRS)))
    assert (result.labels[:-1] == logits[:-1, :NA].argmax(1)).all()
    assert (result.step[:-1] == (0 if order == "independent" else rank)).all()
    assert (rank == np.arange(len(PAIRS))).all() == (order == "sequential")
    assert (rank == by_probability).all() == (order in ("logits", "independent"))


def test_the_model_sees_what_was_inserted():
    def predict(graph, rngs):
        rarer = (graph.edges == 0).sum() - (graph.edges == 1).sum()
        return jnp.tile(jax.nn.one_hot(rarer, 6), (len(graph.edges), 1))

    config = ucgraph.CompletionConfig(order="sequential", rounds=None, samples=1, consistent=False, anchor=0)
    assert ucgraph.complete(predict, GRAPH, jax.random.key(0), config).labels[:6].tolist() == [0, 1] * 3
    anchored = dataclasses.replace(config, anchor=0.6)
    assert ucgraph.complete(predict, GRAPH, jax.random.key(0), anchored).labels[:6].tolist() == [0] * 6


def test_mc_dropout_draws_a_mask_for_each_sample_of_any_model():
    sample = jax.jit(
        lambda key: ucgraph.mc_dropout(nn.Dropout(0.5).apply, {}, jnp.ones(64), key=key, deterministic=False)
    )
    first, again, other = (np.asarray(sample(jax.random.key(seed))) for seed in (0, 0, 1))
    assert len(np.unique(first, axis=0)) == len(first) == 20
    assert (first == again).all()
    assert (first != other).any()


def test_equation_4_sums_over_distinct_labels():
    votes = np.eye(3)[[[0, 0, 0], [0, 1, 1], [0, 1, 2], [0, 0, 2]]]
    assert_allclose(jax.jit(ucgraph.vote_entropy)(votes), np.log(2) * np.array([0, 1, 1.5]), atol=1e-6)
