"""Seeded problems of real geometry with awkward numbers, and their optima by linear programming."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.transport import geometry
from benchmarks.transport.geometry import Clouds, normalised

FAMILIES = (*geometry.FAMILIES, "digit histograms")
TWISTS = ("plain", "ties", "uneven weights", "near-identical", "huge entries")


class Case(NamedTuple):
    family: str
    twist: str
    cost: np.ndarray
    a: np.ndarray
    b: np.ndarray


def case(seed: int, largest: int, families: Sequence[str] = FAMILIES) -> Case:
    """Seeds in a row go through every family with every twist."""
    rng = np.random.default_rng(seed)
    family, twist = families[seed % len(families)], TWISTS[seed // len(families) % len(TWISTS)]
    if family in geometry.FAMILIES:
        clouds = geometry.FAMILIES[family](rng, round(8 * (largest / 8) ** rng.random()))
    else:
        clouds = geometry.digit_histograms(rng, 1)
        clouds = clouds._replace(a=clouds.a[0], b=clouds.b[0])
    if twist == "uneven weights":
        spread = rng.uniform(0.5, 3)
        a, b = (normalised(w * rng.lognormal(0, spread, len(w))) for w in (clouds.a, clouds.b))
        clouds = clouds._replace(a=a, b=b)
    elif twist == "near-identical":
        order, noise = rng.permutation(len(clouds.x)), 10 ** rng.uniform(-5, -1) * clouds.x.std()
        clouds = clouds._replace(
            y=clouds.x[order] + noise * rng.normal(size=clouds.x.shape), b=clouds.a[order]
        )
    cost = clouds.cost
    if twist == "ties":
        step = cost.max() / rng.choice([2, 5, 20, 100])
        cost = np.float32(np.round(cost / step))
    elif twist == "huge entries":
        cost = _with_huge_entries(rng, cost, clouds)
    return Case(family, twist, cost, clouds.a, clouds.b)


def _with_huge_entries(rng: Generator, cost: np.ndarray, clouds: Clouds) -> np.ndarray:
    """On up to 40% of the pairs, but not near those of the north-west corner rule's plan."""
    rows, columns = np.cumsum(clouds.a)[:, None], np.cumsum(clouds.b)
    overlap = np.minimum(rows, columns) - np.maximum(rows - clouds.a[:, None], columns - clouds.b)
    chosen = (rng.random(cost.shape) < rng.uniform(0.01, 0.4)) & (overlap < -1e-5)
    return np.where(chosen, np.float32(rng.choice([1e9, 1e15, 1e30, np.inf])), cost)


def bounds_on_optimum(cost: np.ndarray, a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """From below and above, by HiGHS, for weights of mass 1. Entries from 1e9 up count as forbidden.

    Its tolerances are absolute, so the costs are scaled, and scaled again to the optimum that it finds.
    """
    cost, a, b = (np.float64(x) for x in (cost[a > 0][:, b > 0], a[a > 0], b[b > 0]))
    (n, m), weights = cost.shape, np.r_[a / a.sum(), b / b.sum()]
    i, j = np.nonzero(cost < 1e9)
    sums = sparse.csr_array(
        (np.ones(2 * len(i)), (np.r_[i, n + j], np.tile(np.arange(len(i)), 2))), (n + m, len(i))
    )
    options = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10, "presolve": False}
    unit = cost[i, j].max() or 1
    for _ in range(4):
        result = linprog(np.minimum(cost[i, j] / unit, 1e6), A_eq=sums, b_eq=n * weights, options=options)
        upper = cost[i, j] @ result.x / n
        f = (np.where(cost < 1e9, cost, np.inf) - unit * result.eqlin.marginals[n:]).min(1)
        lower = max(weights @ np.r_[f, unit * result.eqlin.marginals[n:]], cost.min())
        if upper - lower <= 1e-7 * abs(upper):
            break
        unit = abs(upper)
    return lower, upper
