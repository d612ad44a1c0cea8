"""Races ot.exact on grids against GridOT, and on clouds against POT. Then solves the largest problems alone.

python -m benchmarks.transport.exact_geometries [--gridot BINARY] [--only grids] [--sides 32 64]

GridOT (Rauch and Zanotti) is in C++, and is skipped without its binary. That reads a side s, then s × s
integer supplies and s × s negative demands, and prints the total cost and the processor seconds of its solve.
"""

import functools
import json
import multiprocessing
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tyro

from benchmarks.harness import RESULTS, timed
from benchmarks.transport import real_data
from jtemporal import ot
from jtemporal.report.results import save

ACCURACY = 1e-6
_MASS = 2**30  # GridOT's masses are 32-bit integers
_PATIENCE = 60  # seconds, after which GridOT is stopped, and counted as if it had finished
Part = Literal["grids", "scans", "large grid", "large clouds"]


def _images(side: int) -> Iterator[tuple[str, list[np.ndarray]]]:
    """Each class's last two images, in whole numbers. The solver was tuned on the first two."""
    for kind, images in real_data.dotmark(side).items():
        sums = (np.round(image.cumsum() / image.sum() * _MASS).astype(int) for image in images[-2:])
        yield kind, [np.diff(total, prepend=0).reshape(side, side) for total in sums]


def _ours(*problem: Any) -> tuple[float, float, float]:
    """The cost, the seconds, and the processor seconds of all threads."""
    start = time.process_time()
    seconds, solution = timed(lambda: ot.exact(*problem))
    if not solution.converged:
        raise SystemExit("our solve did not converge")
    return float(solution.cost), seconds, time.process_time() - start


def _gridot(binary: Path, a: np.ndarray, b: np.ndarray) -> tuple[float, ...]:
    given = " ".join(map(str, [len(a), *a.flat, *(-b).flat]))
    try:
        printed = subprocess.check_output([binary], input=given, text=True, timeout=_PATIENCE)
    except subprocess.TimeoutExpired:
        return np.nan, _PATIENCE
    return tuple(map(float, printed.split()))


def _emd2(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Its time leaves out making the matrix."""
    from benchmarks.transport.peers.pot import api as pot

    return timed(functools.partial(pot.emd2, [], [], pot.dist(x, y), numItermax=10**9))[::-1]


def _race(ours: Any, peer: Any, rounds: int) -> dict[str, float]:
    """They take turns, and each keeps its median."""
    turns = np.array([(*ours(), *(peer() if peer else ())) for _ in range(rounds)])
    cost, seconds, processor_seconds, *theirs = np.median(turns, 0)
    row = {"seconds": seconds, "processor_seconds": processor_seconds}
    if peer:
        row |= {"peer_seconds": theirs[1], "speedup": theirs[1] / seconds}
        if abs(cost - theirs[0]) > ACCURACY * theirs[0]:
            raise SystemExit(f"our cost is {cost}, and the peer's {theirs[0]}")
    return row


def race_grids(side: int, binary: Path | None) -> dict[str, Any]:
    grid, rounds = ot.Grid([np.arange(side)] * 2), 7 if side <= 64 else 1
    rows = {
        kind: _race(
            functools.partial(_ours, grid, *pair),
            binary and functools.partial(_gridot, binary, *pair),
            rounds,
        )
        for kind, pair in _images(side)
    }
    means = {
        key: statistics.geometric_mean(row[key] for row in rows.values()) for key in next(iter(rows.values()))
    }
    return {**means, "classes": rows}


def race_scans(size: int, seed: int) -> dict[str, float]:
    x, y = (np.random.default_rng(seed).permutation(cloud)[:size] for cloud in real_data.scans())
    return _race(functools.partial(_ours, ot.Points(x, y)), functools.partial(_emd2, x, y), 3)


def _warm_up() -> None:
    ot.exact(ot.Points(*np.random.default_rng(0).random((2, 600, 2))))


def _with_memory(*problem: Any) -> dict[str, float]:
    _warm_up()
    _, seconds, processor_seconds = _ours(*problem)
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"seconds": seconds, "processor_seconds": processor_seconds, "megabytes": int(peak) * 1024 / 1e6}


def alone(*problem: Any) -> dict[str, float]:
    """In a new process, whose peak memory includes Python, JAX and Numba. Linux only."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_with_memory, problem)


def main(
    gridot: Path | None = None,
    only: tuple[Part, ...] = ("grids", "scans", "large grid", "large clouds"),
    sides: tuple[int, ...] = (32, 64, 128, 256),
    scan_size: int = 5000,
    large_side: int = 512,
    large_sizes: tuple[int, ...] = (20_000, 100_000),
    seed: int = 1,
    out: Path = RESULTS / "ot_exact_geometries.json",
) -> None:
    """Prints a line for each race. The results replace those of the same name in ``out``."""
    races = json.loads(out.read_text())["races"] if out.exists() else {}

    def report(name: str, row: dict[str, Any]) -> None:
        races[name] = row
        print(
            name,
            *(f"{key} {value:.4g}" for key, value in row.items() if key != "classes"),
            sep=", ",
            flush=True,
        )
        save(out, {"seed": seed, "races": races})

    _warm_up()
    for side in sides if "grids" in only else ():
        report(f"DOTmark {side}", race_grids(side, gridot))
    if "scans" in only:
        report(f"scans {scan_size}", race_scans(scan_size, seed))
    for kind, pair in _images(large_side) if "large grid" in only else ():
        report(f"{kind} {large_side}", alone(ot.Grid([np.arange(large_side)] * 2), *pair))
    for size in large_sizes if "large clouds" in only else ():
        x, y = np.random.default_rng(seed).random((2, size, 3))
        report(f"random points {size}", alone(ot.Points(x, y * y)))


if __name__ == "__main__":
    tyro.cli(main)
