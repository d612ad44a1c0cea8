import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from jtemporal import nn

BY_HAND = {
    "mean": lambda words: words.mean(0),
    "max": lambda words: words.max(0),
    "attention": lambda words: softmax(words @ words.mean(0) / 2) @ words,
}


@pytest.mark.parametrize("method", BY_HAND)
def test_pools_only_each_events_words(method):
    states = np.random.default_rng(0).normal(size=(2, 6, 4)).astype(np.float32)
    events = np.array([[-1, 0, 0, -1, 2, 2], [1, 1, 1, -1, -1, -1]])
    states[events < 0] = np.nan
    pooled, present = nn.pool_events(states, events, 3, method)
    assert_array_equal(present, [[True, False, True], [False, True, False]])
    for row, event in np.argwhere(present):
        assert_allclose(pooled[row, event], BY_HAND[method](states[row, events[row] == event]), atol=1e-6)
    assert not pooled[~present].any()
    gradient = jax.grad(lambda states: nn.pool_events(states, events, 3, method)[0].sum())(states)
    assert np.isfinite(gradient).all() and not gradient[events < 0].any()
