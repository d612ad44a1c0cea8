"""Times what a new process pays for new shapes, with no cache on disk, against OTT-JAX and POT.

python -m benchmarks.transport.first_calls

Memory and its maps are read from /proc, so this needs Linux.
"""

import functools
import multiprocessing
import os
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Literal

import jax
import numpy as np
import tyro

from benchmarks.harness import RESULTS, interleaved, medians, note, timed
from jtemporal import ot
from jtemporal.report.results import save

EPSILON, TOLERANCE = 0.05, 1e-3
sinkhorn = functools.partial(ot.sinkhorn, epsilon=EPSILON)


def random_costs(count: int, largest: int, seed: int) -> list[np.ndarray]:
    rng = np.random.default_rng(seed)
    return [rng.random(rng.integers(5, largest + 1, 2)) for _ in range(count)]


def compiles(sides: tuple[int, ...]) -> dict[int, dict[str, float]]:
    """Seconds for the first call on each shape, less those of the second."""
    from benchmarks.transport.peers.ott_jax import with_defaults

    ott_jax = jax.jit(functools.partial(with_defaults, EPSILON))

    def seconds(solve: Callable[..., Any], shape: tuple[int, int]) -> float:
        run = functools.partial(solve, np.random.default_rng(0).random(shape, np.float32))
        return timed(run).seconds - timed(run).seconds

    jax.block_until_ready(jax.numpy.ones(3) + 1)  # so that no solver pays for JAX's own start
    solvers = {"OTT-JAX": ott_jax, "plain call": sinkhorn, "under jit": jax.jit(sinkhorn)}
    return {n: {name: seconds(solve, (n, n + 1)) for name, solve in solvers.items()} for n in sides}


def _fastest_pot(name: str, costs: list[np.ndarray]) -> Callable[[], Any]:
    from benchmarks.transport.peers.pot import api as pot

    problems = [(*map(pot.unif, cost.shape), cost) for cost in costs]
    if name != "sinkhorn":
        return lambda: [pot.emd(*problem, check_marginals=False, center_dual=False) for problem in problems]

    def run(threshold: float) -> list[np.ndarray]:
        return [pot.sinkhorn(*problem, EPSILON, stopThr=threshold, warn=False) for problem in problems]

    def passes(threshold: float) -> bool:
        pairs = zip(run(threshold), problems, strict=True)
        return all(
            abs(plan.sum(1) - a).sum() + abs(plan.sum(0) - b).sum() <= TOLERANCE for plan, (a, b, _) in pairs
        )

    return functools.partial(run, next(filter(passes, (1e-3, 5e-4, 3e-4, 2e-4, 1e-4, 1e-5))))


def two_passes(name: str, count: int, largest: int, seed: int) -> dict[str, float]:
    """Solves problems of many shapes twice. The first pass compiles, and the second is raced against POT."""
    costs = random_costs(count, largest, seed)

    def ours() -> list[ot.Solution]:
        return list(map(sinkhorn if name == "sinkhorn" else getattr(ot, name), costs))

    first, solutions = timed(ours)
    seconds = medians(interleaved({"second pass": ours, "POT": _fastest_pot(name, costs)}, 9))
    return {"first pass": first, **seconds, "converged": sum(bool(s.converged) for s in solutions)}


def growth(counts: tuple[int, ...], largest: int, seed: int) -> list[dict[str, int]]:
    """The process's memory and memory maps after so many problems of random shapes, each from its points."""
    rng, rows = np.random.default_rng(seed), []
    for count in range(1, max(counts) + 1):
        x, y = (rng.random((rng.integers(5, largest), 3)) for _ in range(2))
        jax.block_until_ready(sinkhorn(ot.sqeuclidean_cost(x, y)))
        if count in counts:
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            maps = len(Path("/proc/self/maps").read_text().splitlines())
            rows.append({"shapes": count, "mb": pages * os.sysconf("SC_PAGE_SIZE") // 10**6, "maps": maps})
    return rows


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with tempfile.TemporaryDirectory() as empty:
        os.environ.update(NUMBA_CACHE_DIR=empty, JAX_ENABLE_COMPILATION_CACHE="false")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            result = pool.submit(function, *arguments).result()
    note(f"{function.__name__}{arguments}: {result}")
    return result


def main(
    sides: tuple[int, ...] = (50, 200, 400, 1000),
    solvers: tuple[Literal["sinkhorn", "exact", "ipot"], ...] = ("sinkhorn", "exact", "ipot"),
    count: int = 200,
    largest: int = 100,
    growth_counts: tuple[int, ...] = (250, 500, 750, 1000, 1250, 1500),
    growth_largest: int = 300,
    seed: int = 1,
    out: Path = RESULTS / "ot_first_calls.json",
) -> None:
    """Each measurement runs in a new process.

    Args:
        sides: the sizes at which one compilation is timed.
        count: how many problems each of the solvers gets, of random shapes.
        largest: the most points on a side of those.
        growth_counts: after how many problems memory is read.
        growth_largest: the bound on the points on a side of those.
    """
    shapes = in_new_process(compiles, sides)
    one_compile = statistics.median(row["OTT-JAX"] for row in shapes.values())
    results = {
        "compile_seconds": shapes,
        "compile_over_ott": {
            name: statistics.median(row[name] / row["OTT-JAX"] for row in shapes.values())
            for name in ("plain call", "under jit")
        },
        "growth": in_new_process(growth, growth_counts, growth_largest, seed),
    }
    for name in solvers:
        found = in_new_process(two_passes, name, count, largest, seed)
        results[name] = found | {
            "first_pass_in_ott_compiles": found["first pass"] / one_compile,
            "second_pass_over_pot": found["second pass"] / found["POT"],
        }
    print(*(f"{name}: {value}" for name, value in results.items()), sep="\n")
    save(out, results)


if __name__ == "__main__":
    tyro.cli(main)
