"""The default backend, on a CPU that stands in for an H100."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jtemporal import ot
from jtemporal.ot.pallas import choice

SMALL = np.random.default_rng(0).random((2, 5, 7), np.float32)


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setattr(choice, "_has_tried_card", lambda: True)


@pytest.mark.parametrize(
    ("capability", "version", "tried"),
    [
        ("9.0", (0, 11, 2), True),
        ("8.0", (0, 11, 2), False),
        ("10.0", (0, 12, 1), False),
        ("9.0", (0, 10, 2), False),
    ],
)
def test_only_the_cards_and_versions_that_were_tried_count(monkeypatch, capability, version, tried):
    monkeypatch.setattr(jax, "local_devices", lambda: [SimpleNamespace(compute_capability=capability)])
    monkeypatch.setattr(jax, "__version_info__", version)
    assert choice._has_tried_card.__wrapped__() == tried


def test_only_a_plain_call_on_a_small_matrix_tries_the_kernel(card):
    def chosen(cost=SMALL, backend=None, gradient="implicit", is_plain=True, history=False):
        return choice.chosen_backend(
            backend, gradient, cost is not None and (cost, None, None), is_plain, history
        )

    assert chosen() == chosen(np.float64(SMALL)) == "kernel first"
    others = [{"cost": np.ones((2, 129))}, {"cost": None}, {"backend": "xla"}, {"gradient": "unrolled"}]
    assert {chosen(**change) for change in [*others, {"is_plain": False}, {"history": True}]} == {"xla"}
    with jax.sharding.use_abstract_mesh(
        jax.sharding.AbstractMesh((2,), ("x",), (jax.sharding.AxisType.Manual,))
    ):
        assert chosen() == "xla"
    with jax.enable_x64():
        assert chosen(np.float64(SMALL)) == "xla"


@pytest.mark.slow
@pytest.mark.parametrize("solve", [ot.sinkhorn, ot.ipot])
def test_the_kernel_is_lowered_only_for_a_gpu(card, solve):
    traced = jax.jit(jax.grad(lambda cost: solve(cost).cost.sum())).trace(SMALL)
    assert "mosaic_gpu" in traced.lower(lowering_platforms=("cuda",)).as_text()
    assert "tpu_custom_call" not in traced.lower(lowering_platforms=("tpu",)).as_text()


@pytest.mark.slow
def test_a_cost_that_vmap_shares_gets_no_kernel(card):
    weights = np.full((3, 5), 0.2, np.float32)
    traced = jax.jit(jax.vmap(lambda a: ot.sinkhorn(SMALL[0], a, epsilon=0.1).cost)).trace(weights)
    assert "mosaic_gpu" not in traced.lower(lowering_platforms=("cuda",)).as_text()


@pytest.mark.parametrize(("converged", "expected"), [([True, True], 1), ([True, False], 2)])
def test_the_plain_solver_takes_over_if_the_kernel_leaves_a_problem_open(monkeypatch, converged, expected):
    monkeypatch.setattr(
        choice, "_PLATFORM", "cuda" if jax.default_backend() == "gpu" else jax.default_backend()
    )

    def solve(backend):
        return (ot.Solution(*[1 + (backend == "xla")] * 7, np.array(converged)),)

    assert_allclose(jax.jit(lambda: choice.run_choice("kernel first", solve))()[0].cost, expected)
