"""Races ot.exact on matrices against POT's emd2, and SciPy's and lapx's assignments.

python -m benchmarks.transport.exact [--sizes 256 512] [--seed 1]

Each library gets its own kind of array. The peers' best setting is chosen for each row, and then timed anew.
"""

import dataclasses
import functools
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import jax.numpy as jnp
import lap
import numpy as np
import tyro
from scipy.optimize import linear_sum_assignment

from benchmarks.harness import RESULTS, interleaved, medians, timed
from benchmarks.transport import geometry, workloads
from benchmarks.transport.peers.pot import api as pot
from jtemporal import ot
from jtemporal.report.results import save

ACCURACY = 1e-5
_PIVOTS, _BURST = 10**9, 0.1  # POT's default limit would stop it short of the optimum
Run = Callable[[], Any]


def _for_pot(cost: np.ndarray, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, ...]:
    """In float64, and without the empty bins."""
    weights = (np.float64(w[w > 0]) for w in (a, b))
    return *(w / w.sum() for w in weights), np.ascontiguousarray(cost[a > 0][:, b > 0], float)


def _emd2(problem: tuple[np.ndarray, ...]) -> float:
    return pot.emd2(*problem, numItermax=_PIVOTS, check_marginals=False, center_dual=False)


def _assigned(cost: np.ndarray) -> float:
    return cost[linear_sum_assignment(cost)].mean()


def _on_threads(problems: list[tuple[np.ndarray, ...]]) -> list[float]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(_emd2, problems))


def race(inputs: tuple[np.ndarray, ...], peers: dict[str, list[Run]], rounds: int) -> dict[str, Any]:
    """``peers`` lists each peer's settings. The first setting of the first peer gives the reference cost."""
    ours = functools.partial(ot.exact, *map(jnp.asarray, inputs))
    solution, trials = ours(), {run: timed(run) for runs in peers.values() for run in runs}
    reference = np.array(next(iter(trials.values())).result)
    error = float(np.max(abs(np.float64(solution.cost) - reference) / np.maximum(reference, 1e-12)))
    if not (error <= ACCURACY and solution.converged.all()):
        raise SystemExit(f"our cost is {error} from the optimum")
    best = {name: min(runs, key=lambda run: trials[run].seconds) for name, runs in peers.items()}
    return _timings({"jtemporal": ours, **best}, rounds) | {"error": error}


def _timings(runs: dict[str, Run], rounds: int) -> dict[str, Any]:
    seconds = medians(interleaved(runs, rounds, _BURST))
    over = {name: seconds[name] / seconds["jtemporal"] for name in runs if name != "jtemporal"}
    return {"speedup": min(over.values()), "over": over, "seconds": seconds}


def _by_lapx(cost: np.ndarray) -> list[Run]:
    """Its solvers, without their costs, and with float32 for the one that works in it."""
    solvers = {lap.lapjv: cost, lap.lapjvc: cost, lap.lapjvs: np.float32(cost)}
    return [functools.partial(solve, matrix, return_cost=False) for solve, matrix in solvers.items()]


def race_one(clouds: geometry.Clouds, rounds: int, lapx: bool = False) -> dict[str, Any]:
    inputs = clouds.cost, clouds.a, clouds.b
    a, b, cost = problem = _for_pot(*inputs)
    peers: dict[str, list[Run]] = {"emd2": [functools.partial(_emd2, problem)]}
    if len(a) == len(b) and np.ptp(a) == np.ptp(b) == 0:  # its time depends on which side is the rows
        peers["SciPy"] = [functools.partial(_assigned, matrix) for matrix in (cost, cost.T.copy())]
        peers |= {"lapx": _by_lapx(cost)} if lapx else {}
    return race(inputs, peers, rounds)


def race_wide(cost: np.ndarray, rounds: int) -> dict[str, Any]:
    """lapx is left out, since it would pad the matrix to a square."""
    runs = {"jtemporal": lambda: ot.assignment(cost), "SciPy": lambda: linear_sum_assignment(cost)[1]}
    if not np.array_equal(*(run() for run in runs.values())):
        raise SystemExit("our assignment is not SciPy's")
    return _timings(runs, rounds)


def race_loop(shapes: np.ndarray, rng: np.random.Generator, rounds: int) -> dict[str, Any]:
    """A Python loop that reads each cost. It starts from NumPy arrays, and POT has its default checks."""
    problems = [(geometry.uniform(n), geometry.uniform(m), rng.random((n, m))) for n, m in shapes]
    problems = [_for_pot(cost, a, b) for a, b, cost in problems]
    runs = {
        "jtemporal": lambda: [float(ot.exact(cost, a, b).cost) for a, b, cost in problems],
        "emd2": lambda: [pot.emd2(*problem) for problem in problems],
    }
    if not np.allclose(*(run() for run in runs.values()), rtol=ACCURACY):
        raise SystemExit("our costs are not POT's")
    return _timings(runs, rounds)


def race_histograms(clouds: geometry.Clouds, rounds: int) -> dict[str, Any]:
    cost = clouds.cost
    problems = [_for_pot(cost, a, b) for a, b in zip(clouds.a, clouds.b, strict=True)]
    settings = [lambda: list(map(_emd2, problems)), functools.partial(_on_threads, problems)]
    return race((cost, clouds.a, clouds.b), {"emd2": settings}, rounds)


def race_tiny(count: int, seed: int, rounds: int) -> dict[str, Any]:
    batch = workloads.make(dataclasses.replace(workloads.SUITES["main"]["events"], count=count), 64, seed)
    problems = batch.unpadded(np.float64)
    peers: dict[str, list[Run]] = {
        "emd2": [lambda: [pot.emd2(*problem) for problem in problems]],
        "emd2 unchecked": [lambda: list(map(_emd2, problems))],
        "bare C": [lambda: [pot.lp.emd_wrap.emd_c(*problem, _PIVOTS, 1) for problem in problems]],
    }
    return race((batch.cost, batch.a, batch.b), peers, rounds)


def main(
    sizes: tuple[int, ...] = (256, 512, 1024, 2048),
    families: tuple[Literal[tuple(geometry.FAMILIES)], ...] = tuple(geometry.FAMILIES),
    tiny_count: int = 1024,
    easy_size: int = 1024,
    seed: int = 1,
    rounds: int = 3,
    out: Path = RESULTS / "ot_exact.json",
) -> None:
    """Prints a line for each race, and writes everything as JSON.

    Args:
        sizes: points on each side, for each of the families.
        tiny_count: how many problems of 3 to 16 points are solved as one batch.
        easy_size: points on each side of the problems that are easy for the peers.
    """
    rng, rows = np.random.default_rng(seed), []

    def report(family: str, size: int, row: dict[str, Any]) -> dict[str, Any]:
        times = ", ".join(f"{name} {seconds * 1e3:.1f} ms" for name, seconds in row["seconds"].items())
        print(f"{family}, {size}: {row['speedup']:.1f}×  {times}", flush=True)
        return {"family": family, "size": size, **row}

    for family in families:
        make = geometry.FAMILIES[family]
        rows += [report(family, size, race_one(make(rng, size), rounds)) for size in sizes]
    histograms = geometry.digit_histograms(rng, max(sizes) // 2)
    rows.append(report("digit histograms", len(histograms.a), race_histograms(histograms, rounds)))
    tiny = report("events", tiny_count, race_tiny(tiny_count, seed, 3 * rounds))
    near, (x_bits, y_bits) = geometry.clusters(rng, easy_size), rng.integers(2, size=(2, easy_size, 1))
    x, y = 10 * rng.normal(size=(12, 2))[np.arange(720) % 12] + 0.05 * rng.normal(size=(2, 720, 2))
    towns = geometry.Clouds(rng.permutation(x), rng.permutation(y), *[geometry.uniform(720)] * 2)
    squares = {
        "twelve towns": towns,
        "near-identical clouds": near._replace(y=near.x + 1e-4),
        "costs of 0 or 1": near._replace(x=x_bits, y=y_bits),
    }
    easy = [report(name, len(one.a), race_one(one, rounds, lapx=True)) for name, one in squares.items()]
    easy.append(report("20 rows", 30_000, race_wide(rng.random((20, 30_000)), rounds)))
    loops = {
        "loop, one shape": np.full((tiny_count, 2), 10),
        "loop, many shapes": rng.integers(3, 17, (tiny_count, 2)),
    }
    easy += [report(name, tiny_count, race_loop(shapes, rng, rounds)) for name, shapes in loops.items()]
    mean = statistics.geometric_mean(row["speedup"] for row in rows)
    print(f"geometric mean {mean:.1f}×, least {min(row['speedup'] for row in rows):.1f}×")
    save(out, {"seed": seed, "geometric_mean": mean, "races": rows, "tiny": tiny, "easy": easy})


if __name__ == "__main__":
    tyro.cli(main)
