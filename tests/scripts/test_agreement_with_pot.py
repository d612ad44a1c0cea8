"""Each solver on each geometry, against POT on that geometry's matrix."""

import geometries
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jtemporal import ot

pytestmark = pytest.mark.scripts
EPSILON, RHO, TIGHT = 0.1, 0.5, {"numItermax": 20_000, "stopThr": 1e-10}


@pytest.mark.parametrize("name", ["sqeuclidean", "own", "grid"])
def test_every_solver_agrees_with_pot(name):
    pot = pytest.importorskip("ot")
    geometry, shaped, ((x, y), *_), (a, *_), (b, *_) = geometries.case(name)
    geometry = geometry if name == "grid" else ot.Points(x, y, geometry.cost)
    cost, weights = (
        geometries.matrix(name, x, y).astype(float),
        [w / w.sum(dtype=float) for w in (a.astype(float), b.astype(float))],
    )
    ours = {"epsilon": EPSILON, "tol": 1e-5}

    def balanced(a, b, cost):
        return pot.sinkhorn(a, b, cost, EPSILON, **TIGHT)

    def unbalanced(a, b, cost):
        return pot.sinkhorn_unbalanced(a, b, cost, EPSILON, RHO, reg_type="kl", **TIGHT)

    for solver, options, plan in [
        (ot.sinkhorn, {}, balanced(*weights, cost)),
        (ot.unbalanced, {"rho": RHO}, unbalanced(*weights, cost)),
        (
            ot.partial,
            {"mass": 0.6},
            pot.partial.entropic_partial_wasserstein(*weights, cost, EPSILON, 0.6, **TIGHT),
        ),
    ]:
        assert_allclose(
            solver(geometry, shaped(a), shaped(b), **ours, **options).plan.todense(), plan, atol=2e-5
        )

    def objective(solve, p, q, a, b):
        def kl(p, q):
            return (p * np.log(p / q) - p + q).sum()

        cost = geometries.matrix(name, p, q).astype(float)
        plan = solve(a, b, cost)
        return (
            (plan * cost).sum()
            + EPSILON * kl(plan, np.outer(a, b))
            + RHO * (kl(plan.sum(1), a) + kl(plan.sum(0), b))
        )

    for divergence, options, solve in [
        (ot.sinkhorn_divergence, {}, balanced),
        (ot.unbalanced_divergence, {"rho": RHO}, unbalanced),
    ]:
        within = sum(objective(solve, z, z, w, w) for z, w in zip((x, y), weights, strict=True))
        found = divergence(geometry, shaped(a), shaped(b), **ours, **options).value
        assert_allclose(found, objective(solve, x, y, *weights) - within / 2, atol=2e-5)

    middle = pot.bregman.barycenter(np.transpose(weights), cost.T, EPSILON, **TIGHT)
    assert_allclose(
        np.ravel(ot.barycenter(geometry, shaped(np.stack([a, b])), **ours).histogram), middle, atol=2e-5
    )
