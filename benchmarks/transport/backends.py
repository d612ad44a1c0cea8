"""Races the solvers with and without the Pallas kernels, and against OTT-JAX if that is installed.

python -m benchmarks.transport.backends [--only events clouds]

It is meant for a GPU or TPU. A CPU only interprets the kernels, so its times say nothing of them.
"""

import dataclasses
import functools
import importlib.util
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import tyro

from benchmarks.harness import RESULTS, interleaved, medians, note, timed
from benchmarks.transport.race import for_marginals, tried
from benchmarks.transport.workloads import Batch, Workload, make
from jtemporal import ot
from jtemporal.report.results import save

BACKENDS = ("xla", "pallas")
WORKLOADS = {
    "eot": Workload(64, 32, 128, (0.05,), fewest=3),
    "events": Workload(1024, 16, 16, (0.05, 0.01), fewest=3),
    "tokens": Workload(64, 128, 128, (0.01,)),
}
_TOLERANCE = 1e-3
_BURST = 0.1
Runs = dict[str, Callable[[], Any]]


def _ours(solve: Callable[..., Any], *arrays: np.ndarray, **settings: Any) -> Runs:
    """A backend that fails, or does not converge, is left out of the race."""
    inputs, runs = jax.device_put(arrays), {}
    for backend in BACKENDS:
        run = functools.partial(jax.jit(functools.partial(solve, backend=backend, **settings)), *inputs)
        try:
            converged = run().converged.all()
        except Exception as error:  # a card may lack what the kernels need, and its other times still count
            note(f"{backend} failed: {type(error).__name__}: {error}")
            continue
        if converged:
            runs[backend] = run
        else:
            note(f"{backend} did not converge")
    return runs


def _ott_on_matrices(batch: Batch, epsilon: float) -> Runs:
    from benchmarks.transport.peers.ott_jax import search_ott

    best = tried(for_marginals(batch, {}, functools.partial(search_ott, batch, epsilon, False)), None)
    return {library: passed.run for library, passed in best.items()}


def _ott_on_clouds(x: np.ndarray, y: np.ndarray, epsilon: float) -> Runs:
    """The fastest of its block sizes and momenta that converges."""
    from benchmarks.transport.peers.ott_jax import on_clouds

    def converges(rows: int, momentum: float, x: jax.Array, y: jax.Array) -> jax.Array:
        return on_clouds(True, epsilon, np.inf, rows, x, y, momentum, _TOLERANCE).converged

    runs = [
        functools.partial(
            jax.jit(functools.partial(converges, rows, momentum)), jnp.asarray(x), jnp.asarray(y)
        )
        for rows in {min(len(x), size) for size in (1024, 8192)}
        for momentum in (1.0, 1.5)
    ]
    passed = [run for run in runs if run()]
    return {"OTT-JAX": min(passed, key=lambda run: timed(run).seconds)} if passed else {}


def _races(name: str, count: int | None, points: int, peer: bool) -> Iterator[tuple[str, Runs]]:
    if name == "clouds":
        for features in (3, 64):
            x, y = np.random.default_rng(1).random((2, points, features), np.float32)
            epsilon = 0.05 * features / 6  # a twentieth of the mean cost
            runs = _ours(ot.sinkhorn_points, x, y, epsilon=epsilon)
            label = f"sinkhorn_points, {points} points in {features} dimensions"
            yield label, runs | (_ott_on_clouds(x, y, epsilon) if peer else {})
        return
    workload = dataclasses.replace(WORKLOADS[name], count=count or WORKLOADS[name].count)
    batch, size = make(workload, 64, 1), f"{workload.count} of {workload.n} × {workload.m}"
    yield f"ipot, {size}", _ours(ot.ipot, *dataclasses.astuple(batch))
    for fraction in workload.epsilons:
        epsilon = fraction * batch.mean_cost
        runs = _ours(ot.sinkhorn, *dataclasses.astuple(batch), epsilon=epsilon)
        yield f"sinkhorn, {size}, ε = {fraction}", runs | (_ott_on_matrices(batch, epsilon) if peer else {})


def main(
    only: tuple[Literal["eot", "events", "tokens", "clouds"], ...] = (),
    count: int | None = None,
    points: int = 32_768,
    peer: bool = True,
    rounds: int = 5,
    out: Path = RESULTS / "ot_backends.json",
) -> None:
    """It saves after each race. The exit status is 1 if one of our backends had to be left out.

    Args:
        count: problems in a batch, in place of each workload's own number.
        points: in each large cloud.
        peer: whether to race OTT-JAX too, at its fastest setting that passes.
    """
    if peer and not importlib.util.find_spec("ott"):
        note("OTT-JAX is not installed, so it is left out")
        peer = False
    rows = {}
    for name in only or (*WORKLOADS, "clouds"):
        for label, runs in _races(name, count, points, peer):
            rows[label] = dict.fromkeys(BACKENDS) | medians(interleaved(runs, rounds, _BURST))
            print(f"{label}: {rows[label]}", flush=True)
            save(out, {"rows": rows})
    if any(None in row.values() for row in rows.values()):
        raise SystemExit(1)


if __name__ == "__main__":
    tyro.cli(main)
