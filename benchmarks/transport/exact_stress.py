"""Checks ot.exact on clouds and grids against the same problems as matrices.

python -m benchmarks.transport.exact_stress [--count 2000] [--seed 0]
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import tyro
from numpy.random import Generator
from scipy.spatial.distance import cdist

from jtemporal import ot

LAYOUTS = (
    "normal",
    "shifted",
    "clusters",
    "repeated",
    "lattice",
    "identical",
    "outlier",
    "far groups",
    "line",
)
COSTS = ("sqeuclidean", "euclidean", "cosine", "cityblock", "product", "banded", "grid")
ACCURACY = 1e-8


def _cityblock(p: jax.Array, q: jax.Array) -> jax.Array:
    return jnp.abs(p - q).sum()


def _product(p: jax.Array, q: jax.Array) -> jax.Array:
    return -p @ q


def _banded(p: jax.Array, q: jax.Array) -> jax.Array:
    return jnp.where(jnp.abs(p[0] - q[0]) > 2.5, jnp.inf, jnp.abs(p - q).sum())


class Case(NamedTuple):
    geometry: Any
    matrix: np.ndarray
    a: np.ndarray
    b: np.ndarray


def _clouds(rng: Generator, layout: str, n: int, m: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    x, y = rng.normal(size=(n, d)), rng.normal(size=(m, d))
    towns = 10 * rng.normal(size=(6, d))
    if layout == "shifted":
        return x + 1e4, 0.3 * y + 1e4 + 5
    if layout in ("clusters", "repeated"):
        spread = 0.01 * (layout == "clusters")
        return rng.choice(towns, n) + spread * x, rng.choice(towns[1:], m) + spread * y
    if layout == "lattice":
        return np.round(2 * x), np.round(2 * y)
    if layout == "identical":
        return x, rng.permutation(x) + rng.choice([0, 1e-5]) * x
    if layout == "outlier":
        x[0] *= 1e6
        y[0] = rng.choice([x[0] + 1, y[0], 1e5 * y[0]])
    if layout == "far groups":
        x[: n // 2] += 1e5
        y[: m // 2] += 1e5
    return (x[:, :1] * towns[0], y[:, :1] * towns[0]) if layout == "line" else (x, y)


def _weights(rng: Generator, kind: int, shape: tuple[int, ...]) -> np.ndarray:
    weights = [np.ones(shape), rng.random(shape), rng.lognormal(0, 4, shape), rng.integers(3, size=shape)][
        kind
    ]
    weights.flat[0] += not weights.any()
    return weights / weights.sum()


def make(rng: Generator, layout: str, cost: str, largest: int) -> Case:
    n, m = (int(largest ** rng.random() ** 0.3) for _ in range(2))
    m, kind = rng.choice([n, m]), max(rng.integers(-1, 4), 0)
    if cost == "grid":
        d = rng.integers(1, 4)
        axes = [rng.choice([np.arange(k), rng.normal(size=k)]) for k in rng.integers(1, n ** (1 / d) + 2, d)]
        bins = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
        a, b = (_weights(rng, k, bins.shape[:-1]) for k in (kind, rng.integers(4)))
        return Case(ot.Grid(axes), cdist(*[bins.reshape(-1, d)] * 2, "sqeuclidean"), a, b)
    function = {"cityblock": _cityblock, "product": _product, "banded": _banded}.get(cost)
    x, y = _clouds(rng, layout, n, m, 2 if function else rng.choice([1, 2, 3, 6, 20]))
    if cost == "cosine":
        x, y = x + 0.1, y + 0.1  # no zero vectors
        matrix = cdist(*(z / np.linalg.norm(z, axis=1, keepdims=True) for z in (x, y)), "sqeuclidean") / 2
    else:
        matrix = -x @ y.T if cost == "product" else cdist(x, y, "cityblock" if function else cost)
    if cost == "banded":
        matrix[abs(x[:, :1] - y[:, 0]) > 2.5] = np.inf
    return Case(ot.Points(x, y, function or cost), matrix, *(_weights(rng, kind, (len(z),)) for z in (x, y)))


def _solved(*problem: Any) -> ot.Solution | None:
    try:
        solution = ot.exact(*problem)
    except ValueError as error:
        assert "infeasible" in str(error)
        return None
    return solution if solution.converged and solution.error < ACCURACY else None


def error_of(case: Case) -> float:
    """The largest relative error among the cost, the marginals and the potentials' proof."""
    matrix, a, b = case.matrix, case.a.ravel(), case.b.ravel()
    with jax.enable_x64():
        found, dense = _solved(case.geometry, case.a, case.b), _solved(matrix, a, b)
    if found is None or dense is None:
        return 0.0 if dense is None and (found is None or np.isfinite(matrix).all()) else np.inf
    plan, (cost, f, g) = (
        jax.tree.map(np.asarray, found.plan),
        (np.asarray(x).ravel() for x in (found.cost, found.f, found.g)),
    )
    paid, real = np.where(plan.masses > 0, matrix[plan.sources, plan.targets], 0), np.outer(a > 0, b > 0)
    finite = np.abs(matrix[np.isfinite(matrix)])
    size = plan.masses @ abs(paid) + 1e-4 * (np.median(finite) + 1e-6)
    slack = matrix - f[:, None] - g + 1e-14 * (abs(f)[:, None] + abs(g))
    errors = (
        cost[0] - float(dense.cost),
        cost[0] - plan.masses @ paid,
        cost[0] - a @ f - b @ g,
        min(slack[real].min(), 0),
    )
    marginals = abs(np.bincount(plan.sources, plan.masses, len(a)) - a).sum()
    return max(np.abs(errors).max() / size, marginals + abs(plan.columns - b).sum())


def main(count: int = 2000, seed: int = 0, largest: int = 500) -> None:
    """Prints each problem that is wrong, and the largest error.

    Args:
        largest: the most points on a side.
    """
    errors = []
    for index in range(count):
        layout, cost = LAYOUTS[index % len(LAYOUTS)], COSTS[index % len(COSTS)]
        case = make(np.random.default_rng([seed, index]), layout, cost, largest)
        errors.append(error_of(case))
        if not errors[-1] <= ACCURACY:
            print(f"problem {index} ({layout}, {cost}, {case.matrix.shape}): {errors[-1]:.1e}", flush=True)
    right = sum(error <= ACCURACY for error in errors)
    print(f"{right} of {count} are right; the largest relative error is {max(errors):.1e}")
    if right < count:
        raise SystemExit(1)


if __name__ == "__main__":
    tyro.cli(main)
