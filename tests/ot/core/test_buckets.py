"""Outside jit, many shapes share a few programs, and the padding never shows."""

import contextlib
import functools
import gc
import weakref

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jtemporal import ot
from jtemporal.ot.frontend import buckets, host


@contextlib.contextmanager
def counted_compiles():
    compiles = []

    def listen(event, _seconds, **_):
        compiles.extend([event] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield compiles
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def graph(x):
    return abs(x[:, :1] - x[:, 0])


def histograms(cost):
    return cost[:3] / cost[:3].sum(1, keepdims=True)


CALLS = {
    "sinkhorn": lambda cost, x, y: ot.sinkhorn(cost),
    "ipot": lambda cost, x, y: ot.ipot(cost),
    "exact": lambda cost, x, y: ot.exact(cost),
    "unbalanced": lambda cost, x, y: ot.unbalanced(cost),
    "partial": lambda cost, x, y: ot.partial(cost, mass=0.5),
    "order_preserving": lambda cost, x, y: ot.order_preserving(cost),
    "graphs": lambda cost, x, y: ot.fused_gromov_wasserstein(cost, graph(x), graph(y), alpha=0.2),
    "barycenter": lambda cost, x, y: ot.barycenter(cost, histograms(cost)),
    "divergence": lambda cost, x, y: ot.sinkhorn_divergence(x, y),
    "points": lambda cost, x, y: ot.sinkhorn_points(x, y),
    "sqeuclidean": lambda cost, x, y: ot.sqeuclidean_cost(x, y),
    "cosine": lambda cost, x, y: ot.cosine_cost(x, y),
    "time": lambda cost, x, y: ot.time_aware_cost(cost, x[:, 0], y[:, 0]),
}


def problem(n, m):
    rng = np.random.default_rng(n * m)
    return [rng.random(shape, np.float32) for shape in [(n, m), (n, 3), (m, 3)]]


@pytest.mark.parametrize("name", CALLS)
def test_new_shapes_compile_nothing(name):
    CALLS[name](*problem(5, 6))
    with counted_compiles() as compiles:
        for shape in [(7, 90), (33, 4), (101, 128)]:
            jax.block_until_ready(CALLS[name](*problem(*shape)))
        assert not compiles
        jax.jit(lambda x: x + 1)(0.0)
    assert len(compiles) == 1


@pytest.mark.parametrize("committed", [False, True])
def test_on_an_accelerator_a_shape_compiles_its_padding_only_if_it_comes_often(monkeypatch, committed):
    monkeypatch.setattr(host, "is_on_accelerator", lambda x: isinstance(x, jax.Array))
    monkeypatch.setattr(buckets, "_COMPILE_BYTES", 3 * buckets._TRIP_BYTES)
    buckets._calls.cache_clear()

    def cosines(n, m):
        _, x, y = jax.device_put(problem(n + committed, m), jax.devices()[0] if committed else None)
        found = ot.cosine_cost(x, y)
        assert found.shape == (len(x), len(y)) and found.committed == committed
        return found

    cosines(5, 6)
    with counted_compiles() as compiles:
        *_, through_the_host = (cosines(*shape) for shape in [(9, 91), (35, 4), (35, 4)])
        assert not compiles
        assert_allclose(cosines(35, 4), through_the_host)
        assert compiles


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
def test_a_padded_call_agrees_with_jit(name):
    padded, whole = (call(*problem(11, 5)) for call in (CALLS[name], jax.jit(CALLS[name])))
    for found, expected in zip(jax.tree.leaves(padded), jax.tree.leaves(whole), strict=True):
        assert isinstance(found, jax.Array) and (found.shape, found.dtype) == (expected.shape, expected.dtype)
        if found.dtype != np.int32:
            assert_allclose(found, expected, atol=5e-3)


def test_a_batch_keeps_its_shape_its_settings_and_the_place_of_its_fault():
    cost, epsilon = np.random.default_rng(0).random((5, 1, 3, 4), np.float32), np.linspace(0.05, 1, 7)
    found = ot.sinkhorn(cost, epsilon=epsilon)
    assert found.plan.shape == (5, 7, 3, 4) and found.converged.all()
    assert_allclose(found.plan[4, 6], ot.sinkhorn(cost[4, 0], epsilon=1.0).plan, atol=1e-3)
    cost[3, 0, 2, 3] = np.nan
    with pytest.raises(ValueError, match=r"problem \[3, 0\]"):
        ot.sinkhorn(cost, epsilon=epsilon)


def test_a_gradient_outside_jit_shares_the_solver_too(caplog):
    def gradient(cost):
        return jax.grad(lambda cost: ot.sinkhorn(cost).objective)(cost)

    gradient(problem(14, 15)[0])
    cost = problem(13, 9)[0]
    with jax.log_compiles():
        found = gradient(cost)
    assert "Compiling" in caplog.text and "Compiling jit(solution_and_fault)" not in caplog.text
    assert_allclose(found, ot.sinkhorn(cost).plan, atol=1e-3)


def test_programs_used_longest_ago_are_freed(monkeypatch):
    made, make = [], buckets._program.__wrapped__

    def remembered(*key):
        made.append(weakref.ref(program := make(*key)))
        return program

    monkeypatch.setattr(buckets, "_program", functools.lru_cache(2)(remembered))
    before = len(jax.devices()[0].client.live_executables())
    for width in range(1, 9):
        ot.cosine_cost(np.ones((4, width), "f4"), np.ones((5, width), "f4"))
    gc.collect()
    assert len(made) == 8 and sum(program() is not None for program in made) == 2
    assert len(jax.devices()[0].client.live_executables()) <= before + 3
