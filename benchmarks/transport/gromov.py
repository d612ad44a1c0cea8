"""Gromov-Wasserstein on real data: the race with POT on scans, cells that were measured twice, and memory.

python -m benchmarks.transport.gromov [--only scans cells large]
"""

import functools
import json
import multiprocessing
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tyro
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from benchmarks.harness import RESULTS, timed
from benchmarks.transport import real_data
from benchmarks.transport.race import Race, result
from jtemporal import ot
from jtemporal.report.results import save

Part = Literal["scans", "cells", "large"]
Rows = Iterator[tuple[str, dict[str, Any]]]
EPSILONS = (None, 1e-3, 3e-3, 1e-2)
_STEPS = 100  # the most for each entropic solve


def _samples(size: int, seed: int) -> list[np.ndarray]:
    rng = np.random.default_rng(seed)
    return [scan[rng.choice(len(scan), size, replace=False)] for scan in real_data.scans()]


def _loss(x: np.ndarray, y: np.ndarray, plan: Any) -> float:
    plan = np.asarray(plan, float)
    rows, columns = plan.sum(1), plan.sum(0)
    return float(rows @ x**2 @ rows + columns @ y**2 @ columns - 2 * (x @ plan * (plan @ y)).sum())


def scans(size: int) -> Rows:
    """Both with their defaults; and each at its loosest threshold that comes within 1% of POT's last loss."""
    from benchmarks.transport.peers.pot import api as pot

    for seed, metric in enumerate(("euclidean", "sqeuclidean")):
        x, y = (cdist(z, z, metric) for z in _samples(size, seed))
        ours, theirs = (functools.partial(f, x, y) for f in (ot.gromov_wasserstein, pot.gromov_wasserstein))
        ours()
        (seconds, found), (pot_seconds, plan) = timed(ours), timed(theirs)
        best, loss = _loss(x, y, plan), functools.partial(_loss, x, y)
        entrants = {
            "jtemporal": lambda tol, run=ours: run(tol=tol).plan,
            "POT": lambda tol, run=theirs: run(tol_rel=tol, symmetric=True),
        }
        race = Race(
            lambda x=best: x,
            entrants,
            lambda plan, x, f=loss: f(plan) / x - 1,
            0.01,
            (1e-2, 1e-3, 1e-4, 1e-9),
        )  # type: ignore[arg-type,misc]
        defaults = {"seconds": seconds, "pot_seconds": pot_seconds, "loss_ratio": loss(found.plan) / best}
        yield (
            f"scans, {metric}",
            {"defaults": defaults | {"speedup": pot_seconds / seconds}, **result(race, 1)},
        )


def cells(size: int) -> Rows:
    """As in Demetci et al. 2022: hops among the nearest tenth, and the share nearer than the partner."""
    from benchmarks.transport.peers.pot import api as pot

    views = [z[:size] / np.linalg.norm(z[:size], axis=1, keepdims=True) for z in real_data.snare_seq()]
    shuffle = np.random.default_rng(0).permutation(len(views[0]))  # so that no tie favours the true partner
    ranks = (cdist(z, z, "correlation").argsort(1).argsort(1) for z in (views[0], views[1][shuffle]))
    hops = (shortest_path(csr_array(k <= len(k) // 10), directed=False, unweighted=True) for k in ranks)
    x, y = (np.minimum(h / h[np.isfinite(h)].max(), 1) for h in hops)

    def scores(plan: Any) -> dict[str, float]:
        distances = cdist(ot.barycentric_map(plan, views[1][shuffle]), views[1])
        nearer = [(z < np.diag(z)[:, None]).mean() for z in (distances, distances.T)]
        return {"nearer": float(np.mean(nearer)), "loss": _loss(x, y, plan)}

    ours = functools.partial(ot.gromov_wasserstein, x, y)
    exact = ours().plan
    options = {"tol": 1e-6, "max_iter": _STEPS, "warmstart": True, "numItermax": 100, "warn": False}
    for epsilon in EPSILONS:
        runs: dict[str, Any] = {"jtemporal": lambda: ours().plan, "POT": lambda: pot.gromov_wasserstein(x, y)}
        if epsilon:
            runs["jtemporal"] = lambda e=epsilon: ours(epsilon=e, init=exact, max_iters=_STEPS).plan
            runs["POT"] = lambda e=epsilon: pot.gromov.entropic_gromov_wasserstein(x, y, epsilon=e, **options)
        found = {name: timed(run) for name, run in runs.items()}
        yield (
            f"cells, epsilon {epsilon}",
            {name: {"seconds": t, **scores(z)} for name, (t, z) in found.items()},
        )


def _alone(x: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    run = functools.partial(ot.gromov_wasserstein, ot.Points(x, x), ot.Points(y, y))
    first, (seconds, found) = timed(run).seconds, timed(run)
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    measures = {"first_seconds": first, "seconds": seconds, "megabytes": int(peak) * 1024 / 1e6}
    return measures | {name: getattr(found, name).item() for name in ("cost", "iterations", "converged")}


def large(size: int) -> Rows:
    """In a new process, whose peak memory includes Python, JAX and Numba. Linux only."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield f"scans as Points, {size}", pool.apply(_alone, _samples(size, 0))


def main(
    only: tuple[Part, ...] = ("scans", "cells", "large"),
    size: int | None = None,
    out: Path = RESULTS / "ot_gromov.json",
) -> None:
    """``size`` takes the place of each part's number of points. The results replace their rows in ``out``."""
    rows = json.loads(out.read_text())["rows"] if out.exists() else {}
    for part, usual in ((scans, 1000), (cells, 1047), (large, 20_000)):
        for name, row in part(size or usual) if part.__name__ in only else ():
            rows[name] = row
            print(name, row, flush=True)
            save(out, {"rows": rows})


if __name__ == "__main__":
    tyro.cli(main)
