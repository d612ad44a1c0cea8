"""Races of the variants that take points or grids in place of a cost matrix."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from skimage import data, transform

from benchmarks.transport.peers import ott_jax
from benchmarks.transport.peers.ott_jax import each_momentum
from benchmarks.transport.peers.pot import api as pot
from benchmarks.transport.peers.pot import looped, pot_backends
from benchmarks.transport.race import (
    MOST_SWEEPS,
    Race,
    gaussian_points,
    mapped,
    ours_jitted,
    relative_l1,
    value_or_gradient,
)
from jtemporal import ot


def divergence_points(count: int, size: int, gradient: bool = False, epsilon: float = 0.1) -> Race:
    """Against OTT-JAX in blocks of rows. POT, which stores its matrices, gives the reference."""
    x, y = gaussian_points(count, size, 8) / np.float32(4)
    y += np.float32(0.1)

    def in_pot(x: Any, y: Any, threshold: float) -> Any:
        def solve(p: Any, q: Any) -> Any:
            plan, log = pot.sinkhorn([], [], pot.dist(p, q), epsilon, stopThr=threshold, log=True)
            return 2 * (p / size - plan @ q) if gradient else epsilon * np.log(log["u"] * log["v"]).mean()

        return solve(x, y) - (solve(x, x) if gradient else (solve(x, x) + solve(y, y)) / 2)

    in_ott = functools.partial(
        ott_jax.divergence, False, epsilon, batch_size=min(size // 2, 250), static_b=gradient
    )

    def ours(x: jax.Array, y: jax.Array, tol: jax.Array) -> jax.Array:
        return ot.sinkhorn_divergence_points(x[0], y[0], epsilon=epsilon, tol=tol).value[None]

    entrants = ours_jitted(value_or_gradient(ours, gradient), x, y)
    entrants |= each_momentum(False, value_or_gradient(in_ott, gradient), x, y)
    return Race(lambda: looped(in_pot, (x, y), np.float64)(1e-7), entrants)


def photographs(count: int, side: int) -> np.ndarray:
    images = [transform.resize(load(), (side, side)) + 0.01 for load in (data.camera, data.coins, data.text)]
    return np.float32([image / image.sum() for image in images[:count]])


def grid(_: int, side: int, gradient: bool = False, epsilon: float = 0.01) -> Race:
    """At an ε for which OTT-JAX's fast kernel mode works. POT has no Sinkhorn on a grid."""
    a, b = photographs(2, side)[:, None]
    in_ott = functools.partial(ott_jax.grid, epsilon)

    def ours(a: jax.Array, b: jax.Array, tol: jax.Array) -> jax.Array:
        return ot.sinkhorn_grid(a[0], b[0], epsilon=epsilon, tol=tol).objective[None]

    def reference() -> Any:
        with jax.enable_x64():
            wide = (x / x.sum() for x in np.float64([a, b]))
            return np.asarray(mapped(value_or_gradient(in_ott, gradient), *wide)(1.5, 1e-6))

    def distance(*answers: Any) -> float:
        """A gradient by weights of fixed mass is defined up to a constant."""
        return relative_l1(*(x - np.mean(x) if gradient else x for x in map(np.asarray, answers)))

    entrants = ours_jitted(value_or_gradient(ours, gradient), a, b)
    return Race(
        reference, entrants | each_momentum(False, value_or_gradient(in_ott, gradient), a, b), distance
    )


def grid_barycenter(count: int, side: int, gradient: bool = False, epsilon: float = 0.01) -> Race:
    """The gradient is that of the barycenter's distance from the first histogram, by the weights' logits."""
    histograms, logits = photographs(count, side)[None], np.zeros((1, count), np.float32)

    def in_jax(solve: Any) -> Any:
        def answer(logits: jax.Array, histograms: jax.Array, threshold: jax.Array) -> jax.Array:
            found = solve(histograms, jax.nn.softmax(logits), threshold)
            return ((found - histograms[0]) ** 2).sum() if gradient else found

        return value_or_gradient(answer, gradient)

    def in_pot(logits: Any, histograms: Any, threshold: float) -> Any:
        logits = logits.clone().requires_grad_(gradient)
        found = pot.bregman.convolutional_barycenter2d(
            histograms, epsilon, logits.softmax(0), numItermax=MOST_SWEEPS, stopThr=threshold, warn=False
        )
        return torch.autograd.grad(((found - histograms[0]) ** 2).sum(), logits)[0] if gradient else found

    def ours(histograms: jax.Array, weights: jax.Array, tol: jax.Array) -> jax.Array:
        return ot.grid_barycenter(histograms, weights, epsilon=epsilon, tol=tol).histogram

    entrants = {
        "jtemporal": mapped(in_jax(ours), logits, histograms),
        # POT's NumPy backend runs these products without BLAS, many times more slowly.
        "POT torch float32": looped(in_pot, (logits, histograms), np.float32, on_torch=True),
    }
    if not gradient:  # OTT-JAX's raises a TypeError
        entrants["OTT-JAX kernel"] = mapped(
            in_jax(functools.partial(ott_jax.grid_barycenter, epsilon)), logits, histograms
        )
    return Race(lambda: looped(in_pot, (logits, histograms), np.float64, on_torch=True)(1e-5), entrants)


def free_barycenter(count: int, size: int, gradient: bool = False, epsilon: float = 0.1) -> Race:
    """All start from the first cloud, and POT scores their points. Only we are charged for the gradient."""
    rng = np.random.default_rng(1)
    clouds = rng.uniform(-1, 1, (count, size, 2)) @ (np.eye(2) + rng.normal(size=(count, 2, 2)) / 3)
    clouds = np.float32(clouds + clouds[..., ::-1] ** 2 * rng.normal(size=(count, 1, 2)) / 2)[None]
    weights = np.full((1, count, size), 1 / size, np.float32)

    def objective(points: Any) -> float:
        costs = (pot.dist(np.float64(points), np.float64(cloud)) for cloud in clouds[0])
        logs = [pot.sinkhorn([], [], cost, epsilon, stopThr=1e-5, log=True)[1] for cost in costs]
        if not all(log["err"] and log["err"][-1] < 1e-4 for log in logs):
            return np.inf  # the points are NaN, or far from the clouds
        return float(np.mean([epsilon * np.log(size**2 * log["u"] * log["v"]).mean() for log in logs]))

    def in_pot(sweeps: int, y: Any, b: Any, threshold: float) -> Any:
        options = {
            "numItermax": 300,
            "numInnerItermax": sweeps,
            "stopThr": size * threshold**2,
            "warn": False,
        }
        return pot.bregman.free_support_sinkhorn_barycenter(list(y), list(b), y[0], epsilon, **options)

    def ours(y: jax.Array, tol: jax.Array) -> Any:
        def value(y: jax.Array) -> tuple[jax.Array, jax.Array]:
            found = ot.free_barycenter(y[0], y, epsilon=epsilon, tol=tol)
            return found.objective, found.points

        slope, points = (jax.grad(value, has_aux=True) if gradient else value)(y[0])
        return points, slope

    def excess(answers: Any, best: float) -> float:
        return float(np.nan_to_num(objective(answers[0]) / best - 1, nan=np.inf))

    entrants = ours_jitted(ours, clouds)
    for log in (False, True):
        entrants |= each_momentum(
            log, functools.partial(ott_jax.free_barycenter, log, epsilon), clouds, weights
        )
    for sweeps in (30, 100):
        entrants |= pot_backends(f"{sweeps} sweeps", functools.partial(in_pot, sweeps), clouds, weights)
    return Race(
        lambda: objective(in_pot(200, np.float64(clouds[0]), np.float64(weights[0]), 1e-3)), entrants, excess
    )


def low_rank(count: int, size: int, gradient: bool = False, rank: int = 10) -> Race:
    """Local minima differ. So a plan passes if it costs at most 1% more than the best that OTT-JAX finds."""
    x, y = gaussian_points(count, size, 8)
    y = np.float32(y * np.linspace(0.5, 1.5, 8) + 3 * np.eye(8)[np.arange(size) % 4])
    x, y = x / 4, y / 4  # the peers' step sizes suit costs of about 1

    def ours(x: jax.Array, y: jax.Array, tol: jax.Array) -> Any:
        found = ot.low_rank(x, y, rank=rank, tol=tol)
        return found.objective, (found.q, found.r, found.masses)

    def in_pot(x: Any, y: Any, threshold: float) -> Any:
        return pot.lowrank_sinkhorn(x, y, rank=rank, rescale_cost=False, stopThr=threshold / 100, warn=False)

    def cost(factors: Any) -> float:
        """⟨T, C⟩, or infinity if T's marginals are off by over 1%."""
        (q, r, g), p, z = (np.asarray(v, float) for v in factors), x[0], y[0]
        rows, columns = q @ (r.sum(0) / g), r @ (q.sum(0) / g)
        if not np.abs(np.r_[rows, columns] - 1 / size).sum() <= 0.01:
            return np.inf
        return rows @ (p**2).sum(1) + columns @ (z**2).sum(1) - 2 * ((p.T @ q) * (z.T @ r) / g).sum()

    def compiled(solve: Any) -> Any:
        run = functools.partial(
            jax.jit(jax.grad(solve, has_aux=True) if gradient else solve), *jnp.asarray([x[0], y[0]])
        )
        return lambda *settings: run(*settings)[::-1]

    entrants = {"jtemporal": compiled(ours)}
    for name in ("k-means", "random"):
        run = compiled(functools.partial(ott_jax.low_rank, name, rank))
        entrants |= {
            f"OTT-JAX {name}, gamma {gamma}": functools.partial(run, gamma) for gamma in (100.0, 30.0)
        }
    peers = [entrant for name, entrant in entrants.items() if name != "jtemporal"]
    entrants["POT numpy float64"] = looped(in_pot, (x, y), np.float64)
    return Race(
        lambda: min(cost(entrant(1e-4)[0]) for entrant in peers),
        entrants,
        lambda answers, best: float(cost(answers[0]) / best - 1),
        accuracy=0.01,
    )
