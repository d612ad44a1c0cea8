"""The recurrent layer, the probability of starting first, and what makes tuning fast."""

import functools

import jax
import numpy as np
import pytest

from jtemporal import data, ucgraph
from jtemporal.nn.products import frozen_product, in_bfloat16
from jtemporal.ucgraph.completion import complete_with_starts
from jtemporal.ucgraph.graphs import OPEN, PADDING
from jtemporal.ucgraph.row_pairs import RowPairs

NETWORK = ucgraph.Network(ucgraph.NetworkConfig(width=5, layers=0, recurrent=True))
PAIRS = np.array([0, 0, 1, 0]), np.array([1, 2, 2, 0])
GRAPH = ucgraph.Graph(np.array([0, 1, 2, 0, 0]), *PAIRS, np.array([OPEN, OPEN, OPEN, PADDING]), 5)
FEATURES = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
logits = jax.jit(lambda params, features: NETWORK.apply({"params": params}, features, GRAPH)[:3])


@pytest.fixture(scope="module")
def params():
    rng, shapes = np.random.default_rng(0), jax.eval_shape(NETWORK.init, jax.random.key(0), FEATURES, GRAPH)
    return jax.tree.map(lambda x: rng.normal(size=x.shape).astype(np.float32), shapes["params"])


@pytest.mark.parametrize(("node", "matters"), [(1, True), (3, False), (4, False)])
def test_a_pair_depends_on_what_is_told_between_and_not_on_padding(params, node, matters):
    changed = FEATURES + (np.arange(5) == node)[:, None]
    assert np.allclose(logits(params, FEATURES)[1], logits(params, changed)[1]) != matters


def test_starting_first_sums_the_labels_that_agree_on_it():
    probabilities = np.tile([0.25, 0.3, 0.25, 0.05, 0.1, 0.05], (4, 1))
    config = ucgraph.CompletionConfig(samples=1, rounds=1, consistent=False)
    complete = functools.partial(complete_with_starts, lambda *_, **__: np.log(probabilities), config=config)
    result, starts_first = jax.jit(complete)(GRAPH, jax.random.key(0), settled=None)
    assert result.labels[0] == 1 and starts_first[0] == pytest.approx(0.5 / 0.85)


def test_a_product_in_bfloat16_is_close_and_so_is_its_gradient():
    rounded = in_bfloat16({"weight": FEATURES})
    y, pull_back = jax.vjp(lambda x: frozen_product(x, **rounded), FEATURES[None, :2])
    np.testing.assert_allclose(y[0], FEATURES[:2] @ FEATURES.T, atol=0.03)
    np.testing.assert_allclose(pull_back(y)[0][0], y[0] @ FEATURES, atol=0.1)


def test_short_texts_share_a_row_and_keep_their_own_states_and_links(fixtures):
    encoder = ucgraph.load(fixtures / "stored" / "ucgraph-2", base=str(fixtures / "tiny-roberta")).encoder
    events = data.Mention("a", "ran", 3, 6), data.Mention("b", "sat", 11, 14)
    labels = {"We": "before", "He": "after", "It": "includes"}
    texts = [data.Document(x, f"{x} ran and sat.", events, (data.Link("a", "b", labels[x]),)) for x in labels]
    batch = RowPairs([texts], encoder, seed=0)(0)
    assert set(batch.passages[0]) == {0, 1, 2, 3} and (batch.corpora >= 0).sum() == 3
    pooled = batch.pooling @ batch.shared.reshape(-1, encoder.width)
    for source, target, label in zip(batch.sources, batch.targets, batch.labels[:3], strict=False):
        alone = encoder.shared_vectors(encoder.cut(texts[label]), {})
        np.testing.assert_allclose(pooled[[source, target]], alone, atol=5e-3)
