"""Races of the variants that store their cost matrices, each as jtemporal, POT and OTT-JAX state it."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.transport.peers import ott_jax
from benchmarks.transport.peers.ott_jax import each_momentum, mode
from benchmarks.transport.peers.pot import api as pot
from benchmarks.transport.peers.pot import pot_backends
from benchmarks.transport.race import (
    MOST_SWEEPS,
    Race,
    gaussian_points,
    mapped,
    ours_jitted,
    value_or_gradient,
)
from jtemporal import ot


def unbalanced(count: int, size: int) -> Race:
    return _unbalanced(count, size, False, 1.0, 1.0)


def one_side_exact(count: int, size: int, gradient: bool = False) -> Race:
    return _unbalanced(count, size, gradient, 0.5, np.inf)


def _unbalanced(
    count: int, size: int, gradient: bool, rho_a: float, rho_b: float, epsilon: float = 0.02
) -> Race:
    """The answer is the plan, which is also the objective's gradient. The peers give the plan either way."""
    cost, weights = (
        np.asarray(ot.cosine_cost(*gaussian_points(count, size))),
        np.full((count, size), 1 / size),
    )

    def in_pot(method: str, cost: Any, a: Any, threshold: float) -> Any:
        return pot.sinkhorn_unbalanced(
            a, a, cost, epsilon, (rho_a, rho_b), method, numItermax=MOST_SWEEPS, stopThr=threshold
        )

    def in_ott(log: bool, cost: jax.Array, momentum: jax.Array, threshold: jax.Array) -> jax.Array:
        return ott_jax.relaxed(log, epsilon, rho_a, rho_b, cost, momentum, threshold).matrix

    def ours(cost: jax.Array, tol: jax.Array) -> jax.Array:
        solve = functools.partial(ot.unbalanced, epsilon=epsilon, rho_a=rho_a, rho_b=rho_b, tol=tol)
        return jax.grad(lambda cost: solve(cost).objective.sum())(cost) if gradient else solve(cost).plan

    entrants = ours_jitted(ours, cost)
    for log in (False, True):
        entrants |= each_momentum(log, functools.partial(in_ott, log), cost)
    for method in ("sinkhorn_translation_invariant", "sinkhorn")[rho_b == np.inf :]:
        entrants |= pot_backends(method, functools.partial(in_pot, method), cost, weights)
    return Race(lambda: entrants["POT sinkhorn, numpy float64"](1e-7), entrants)


def unbalanced_divergence(
    count: int, size: int, gradient: bool = False, epsilon: float = 0.1, rho: float = 1.0
) -> Race:
    """Neither peer has this formula. Each gets its solves, and the value or the gradient from its plans."""
    x, y = gaussian_points(count, size, 8) / np.float32(4)

    def from_solves(solve: Any, x: Any, y: Any) -> Any:
        def dual(p: Any, q: Any) -> Any:
            plan, u, v = solve(p, q)
            return -rho * (u ** (-epsilon / rho) + v ** (-epsilon / rho)).mean() - epsilon * plan.sum()

        def slope(q: Any) -> Any:
            plan, _, _ = solve(x, q)
            return 2 * (plan.sum(1)[:, None] * x - plan @ q)

        return slope(y) - slope(x) if gradient else dual(x, y) - (dual(x, x) + dual(y, y)) / 2

    def in_pot(method: str, x: Any, y: Any, a: Any, threshold: float) -> Any:
        def solve(p: Any, q: Any) -> tuple[Any, ...]:
            options = {"numItermax": MOST_SWEEPS, "stopThr": threshold, "log": True}
            plan, log = pot.sinkhorn_unbalanced(a, a, pot.dist(p, q), epsilon, rho, method, **options)
            return plan, np.e ** log["logu"], np.e ** log["logv"]

        return from_solves(solve, x, y)

    def in_ott(x: jax.Array, y: jax.Array, momentum: jax.Array, threshold: jax.Array) -> jax.Array:
        def solve(p: jax.Array, q: jax.Array) -> tuple[jax.Array, ...]:
            found = ott_jax.relaxed(False, epsilon, rho, rho, ott_jax.distances(p, q), momentum, threshold)
            return found.matrix, jnp.exp(found.f / epsilon), jnp.exp(found.g / epsilon)

        return from_solves(solve, x, y)

    def ours(x: jax.Array, y: jax.Array, tol: jax.Array) -> jax.Array:
        return ot.unbalanced_divergence(x, y, epsilon=epsilon, rho=rho, tol=tol).value

    entrants = ours_jitted(value_or_gradient(ours, gradient), x, y) | each_momentum(False, in_ott, x, y)
    for method in ("sinkhorn_translation_invariant", "sinkhorn"):
        entrants |= pot_backends(
            method, functools.partial(in_pot, method), x, y, np.full((count, size), 1 / size)
        )
    return Race(lambda: entrants["POT sinkhorn, numpy float64"](1e-7), entrants)


def partial(count: int, size: int, epsilon: float = 0.03, mass: float = 0.6) -> Race:
    cost, weights = (
        np.asarray(ot.cosine_cost(*gaussian_points(count, size))),
        np.full((count, size), 1 / size),
    )

    def in_pot(cost: Any, a: Any, threshold: float) -> Any:
        return pot.partial.entropic_partial_wasserstein(
            a, a, cost, epsilon, mass, numItermax=MOST_SWEEPS, stopThr=threshold / size
        )

    entrants = ours_jitted(lambda cost, tol: ot.partial(cost, mass=mass, epsilon=epsilon, tol=tol).plan, cost)
    entrants |= pot_backends("sinkhorn", in_pot, cost, weights)
    return Race(lambda: entrants["POT sinkhorn, numpy float64"](1e-6), entrants)


def divergence(count: int, size: int, epsilon: float = 0.1) -> Race:
    """POT's function of that name leaves the entropy out, so POT gets three solves and the definition."""
    x, y = gaussian_points(count, size, 8) / np.float32(4)

    def in_pot(x: Any, y: Any, a: Any, threshold: float) -> float:
        def value(p: Any, q: Any) -> float:
            options = {"numItermax": MOST_SWEEPS, "stopThr": threshold, "log": True, "warn": False}
            _, log = pot.sinkhorn(a, a, pot.dist(p, q), epsilon, **options)
            return epsilon * sum(np.log(np.asarray(log[scaling])).mean() for scaling in "uv")

        return value(x, y) - (value(x, x) + value(y, y)) / 2

    entrants = ours_jitted(
        lambda x, y, tol: ot.sinkhorn_divergence(x, y, epsilon=epsilon, tol=tol).value, x, y
    )
    for log in (False, True):
        entrants |= each_momentum(log, functools.partial(ott_jax.divergence, log, epsilon), x, y)
    entrants |= pot_backends("sinkhorn", in_pot, x, y, np.full((count, size), 1 / size))
    return Race(lambda: entrants["POT sinkhorn, numpy float64"](1e-6), entrants)


def graphs(count: int, size: int, epsilon: float = 0.02, alpha: float = 0.5) -> Race:
    """Symmetric graphs, since OTT-JAX takes no others: distances in the plane."""
    cost, weights = (
        np.asarray(ot.cosine_cost(*gaussian_points(count, size))),
        np.full((count, size), 1 / size),
    )
    x, y = (np.sqrt(np.asarray(ot.sqeuclidean_cost(p, p))) / 4 for p in gaussian_points(count, size, 2))

    def in_pot(cost: Any, x: Any, y: Any, a: Any, threshold: float) -> Any:
        inner = {"warmstart": True, "stopThr": threshold / size, "symmetric": True}
        return pot.gromov.entropic_fused_gromov_wasserstein(
            cost, x, y, a, a, epsilon=epsilon, alpha=alpha, tol=threshold / size, max_iter=200, **inner
        )

    def ours(cost: jax.Array, x: jax.Array, y: jax.Array, tol: jax.Array) -> jax.Array:
        return ot.fused_gromov_wasserstein(cost, x, y, alpha=alpha, epsilon=epsilon, tol=tol).plan

    entrants = ours_jitted(ours, cost, x, y)
    for log in (True, False):
        entrants[f"OTT-JAX {mode(log)}"] = mapped(
            functools.partial(ott_jax.graphs, log, epsilon, alpha), cost, x, y
        )
    entrants |= pot_backends("PGD", in_pot, cost, x, y, weights)
    return Race(lambda: entrants["POT PGD, numpy float64"](1e-6), entrants)


def barycenter(histograms: int, size: int, epsilon: float = 0.01) -> Race:
    """Bumps on a square grid."""
    side, rng = np.linspace(0, 1, round(size**0.5)), np.random.default_rng(1)
    grid = np.stack(np.meshgrid(side, side), -1).reshape(-1, 2)
    bumps = np.exp(-pot.dist(rng.random((histograms, 2)), grid) / 0.03) + 1e-3
    arrays = np.float32(pot.dist(grid))[None], np.float32(bumps / bumps.sum(1, keepdims=True))[None]

    def in_pot(cost: Any, histograms: Any, threshold: float) -> Any:
        return pot.bregman.barycenter(
            histograms.T, cost, epsilon, numItermax=MOST_SWEEPS, stopThr=threshold, warn=False
        )

    def ours(cost: jax.Array, histograms: jax.Array, tol: jax.Array) -> jax.Array:
        return ot.barycenter(cost, histograms, epsilon=epsilon, tol=tol).histogram[None]

    entrants = ours_jitted(ours, *(x[0] for x in arrays)) | pot_backends("sinkhorn", in_pot, *arrays)
    entrants |= {
        f"OTT-JAX {mode(log)}": mapped(functools.partial(ott_jax.barycenter, log, epsilon), *arrays)
        for log in (False, True)
    }
    return Race(lambda: entrants["POT sinkhorn, numpy float64"](1e-7), entrants)
