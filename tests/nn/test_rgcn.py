import functools

import jax
import jraph
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jtemporal import nn


def random_graph(seed, nodes, reach):
    rng = np.random.default_rng(seed)
    receivers = rng.integers(nodes, size=5 * nodes)
    senders = np.clip(receivers + rng.integers(-reach, reach + 1, len(receivers)), 0, nodes - 1)
    kinds = rng.integers(-1, 4, len(receivers))  # −1 and 3 are no edges
    features = rng.normal(size=(nodes, 5)).astype(np.float32)
    return jraph.GraphsTuple(
        features, kinds, receivers, senders, None, np.array([nodes]), np.array([len(kinds)])
    )


def equation_1(params, graph, normalisation):
    h = graph.nodes
    for layer in range(2):
        total = h @ params[f"self_{layer}"]["kernel"] + params[f"self_{layer}"]["bias"]
        for sender, receiver, kind in zip(graph.senders, graph.receivers, graph.edges, strict=True):
            if 0 <= kind < 3:
                counted = [kind] if normalisation == "relation" else range(3)
                count = np.isin(graph.edges[graph.receivers == receiver], counted).sum()
                total[receiver] += h[sender] @ params[f"relations_{layer}"][kind] / count
        h = np.maximum(total, 0)
    return h


def run(model, params, graph, block=None):
    return jax.jit(functools.partial(model.apply, block=block))({"params": params}, graph).nodes


@pytest.fixture(scope="module")
def params():
    return jax.device_get(jax.jit(nn.RGCN(7, 3, 2).init)(jax.random.key(0), random_graph(0, 4, 2))["params"])


@pytest.mark.parametrize("normalisation", ["relation", "degree"])
@pytest.mark.parametrize("block", [None, 3, 20], ids=["edges", "banded", "dense"])
def test_every_form_is_equation_1(params, normalisation, block):
    graph = random_graph(1, 20, 3)
    found = run(nn.RGCN(7, 3, 2, normalisation=normalisation), params, graph, block)
    assert_allclose(found, equation_1(params, graph, normalisation), atol=1e-5)


@pytest.mark.parametrize("block", [None, 4])
def test_batching_and_padding_change_nothing(params, block):
    graphs = [random_graph(2, 9, 4), random_graph(3, 4, 3)]
    found = run(nn.RGCN(7, 3, 2), params, jraph.pad_with_graphs(jraph.batch_np(graphs), 16, 80, 3), block)
    assert_allclose(
        found[:13], np.concatenate([equation_1(params, g, "relation") for g in graphs]), atol=1e-5
    )


def test_an_edge_beyond_the_blocks_is_not_lost_in_silence(params):
    assert np.isnan(run(nn.RGCN(7, 3, 2), params, random_graph(1, 20, 15), 2)).any()
