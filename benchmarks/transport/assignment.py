"""Races `assignment(backend="xla")` against Optax's Hungarian solver, and against our own on the host.

python -m benchmarks.transport.assignment

All three run under `jit`, and must reach SciPy's cost.
"""

import functools
from pathlib import Path

import jax
import numpy as np
import optax
import tyro
from scipy.optimize import linear_sum_assignment

from benchmarks.harness import RESULTS, interleaved, medians
from jtemporal import ot
from jtemporal.report.results import save


def costs(kind: str, count: int, n: int, m: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    if kind == "uniform":
        return rng.random((count, n, m), np.float32)
    features = 2 if kind == "points in 2-D" else 64
    return np.asarray(
        ot.sqeuclidean_cost(*(rng.normal(size=(count, size, features)) for size in (n, m))), np.float32
    )


def _optax(cost: jax.Array) -> jax.Array:
    rows, columns = optax.assignment.hungarian_algorithm(cost)
    return columns.at[rows].set(columns)


def main(
    shapes: tuple[str, ...] = ("24x45x280", "1x256x256"),
    rounds: int = 5,
    out: Path = RESULTS / "ot_assignment.json",
) -> None:
    """A shape is problems × rows × columns, with no more rows than columns."""
    solvers = {name: jax.jit(functools.partial(ot.assignment, backend=name)) for name in ("xla", "host")}
    solvers["Optax, vmap"] = jax.jit(jax.vmap(_optax))
    solvers["Optax, lax.map"] = jax.jit(functools.partial(jax.lax.map, _optax))
    rows = {}
    for shape in shapes:
        for kind in ("uniform", "points in 2-D", "points in 64-D"):
            cost = costs(kind, *map(int, shape.split("x")))
            runs = {name: functools.partial(solve, jax.device_put(cost)) for name, solve in solvers.items()}
            best = [matrix[linear_sum_assignment(matrix)].sum() for matrix in cost]
            for run in runs.values():
                found = np.take_along_axis(cost, np.asarray(run())[..., None], -1).sum((1, 2))
                np.testing.assert_allclose(found, best, rtol=1e-5)
            seconds = medians(interleaved(runs, rounds, 0.02))
            peer = min(time for name, time in seconds.items() if name.startswith("Optax"))
            rows[label := f"{shape}, {kind}"] = seconds | {"speedup": peer / seconds["xla"]}
            print(f"{label}: {rows[label]}", flush=True)
            save(out, {"rows": rows})


if __name__ == "__main__":
    tyro.cli(main)
