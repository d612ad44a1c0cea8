"""Every iterative solver records its errors, and finishes sooner from its own answer."""

import every_solver
import numpy as np
import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.slow


def potentials(found):
    return found.f, found.g


STARTS = {
    **dict.fromkeys(
        ["sinkhorn", "ipot", "unbalanced", "partial", "order_preserving", "quadratic"], potentials
    ),
    "unbalanced_divergence": lambda found: potentials(found.between),
    "sinkhorn_divergence": lambda found: potentials(found.between),
    "fused_gromov_wasserstein": lambda found: found.plan,
    "low_rank": lambda found: (found.q, found.r),
    "barycenter": lambda found: found.g,
    "free_barycenter": None,  # its start is its first argument
}


@pytest.mark.parametrize("name", STARTS)
def test_history_and_init(name):
    problem = every_solver.clouds(0, 3)
    cold = every_solver.solve(name, *problem, history=True)
    main = getattr(cold, "between", cold)
    for history, count in zip(np.asarray(main.history), main.iterations, strict=True):
        assert (history[:count] >= 0).all() and np.isnan(history[count:]).all()
        assert history[count - 1] <= 2e-3 and history[count - 1] <= history[0]
    if STARTS[name]:
        warm = every_solver.solve(name, *problem, init=STARTS[name](cold))
        assert warm.converged.all() and not hasattr(warm, "history")
        assert getattr(warm, "between", warm).iterations.sum() < 0.6 * main.iterations.sum()
        assert_allclose(every_solver.value(warm), every_solver.value(cold), rtol=0.01)
