"""Races Sinkhorn and IPOT, with default options, against OTT-JAX and POT at equal accuracy.

python -m benchmarks.transport.solvers [--suite main|other] [--only events tokens] [--ipot-alone]

It runs on the device that JAX finds. On a GPU, POT's Sinkhorn does too, through PyTorch; its exact solver has
only the CPU.
"""

import dataclasses
import functools
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import tyro

from benchmarks.harness import RESULTS, interleaved, medians, note, timed
from benchmarks.transport.peers.ott_jax import search_ott
from benchmarks.transport.peers.pot import api as pot
from benchmarks.transport.peers.pot import search_pot
from benchmarks.transport.race import ON_CPU, fastest, for_marginals
from benchmarks.transport.workloads import SUITES, Batch, make
from jtemporal import ot
from jtemporal.report.results import save

_BURST, _TOLERANCE = 0.3, 1e-3


@jax.jit
def _gradient(cost: jax.Array, a: jax.Array, b: jax.Array, epsilon: float) -> Any:
    return jax.grad(lambda cost: ot.sinkhorn(cost, a, b, epsilon=epsilon).objective.sum())(cost)


def _memory_floor(batch: Batch, solution: ot.Solution) -> tuple[Callable[[], Any], float]:
    """A call that reads the costs 16 times, and how many such calls our solve's memory traffic amounts to."""
    flat = jnp.asarray(batch.cost).reshape(-1)
    read = jax.jit(lambda x: jax.lax.fori_loop(0, 16, lambda i, top: top + (x + top).max(), 0.0))
    # Each sweep reads the kernel twice. Four more passes make the kernel from the cost, and the plan from it.
    return functools.partial(read, flat), (2 * float(solution.iterations.mean()) + 4) / 16


def race_sinkhorn(batch: Batch, fraction: float, gradient: bool, rounds: int) -> dict[str, Any]:
    epsilon = fraction * batch.mean_cost
    inputs = [jnp.asarray(x) for x in (batch.cost, batch.a, batch.b)]
    solve = functools.partial(ot.sinkhorn, *inputs, epsilon=epsilon)
    ours = {"jtemporal": lambda _: _gradient(*inputs, epsilon) if gradient else solve().plan}
    searches = (
        functools.partial(search_ott, batch, epsilon, gradient),
        functools.partial(search_pot, batch, epsilon),
    )
    best, solution = fastest(for_marginals(batch, ours, *searches), None), solve()
    read, reads = _memory_floor(batch, solution)
    runs = {**{library: passed.run for library, passed in best.items()}, "floor": read}
    seconds = medians(interleaved(runs, rounds, _BURST))
    seconds["floor"] *= reads
    peers = best.keys() - {"jtemporal"}
    return {
        "epsilon": fraction,
        "speedup": min(seconds[library] for library in peers) / seconds["jtemporal"],
        "seconds": seconds,
        "error": {library: passed.distance for library, passed in best.items()},
        "mean_iterations": float(solution.iterations.mean()),
        "settings": {library: best[library].setting for library in sorted(peers)},
    }


def race_ipot(batch: Batch, rounds: int) -> dict[str, Any]:
    problems = batch.unpadded(np.float64)
    runs = {
        "jtemporal": functools.partial(ot.ipot, *(jnp.asarray(x) for x in (batch.cost, batch.a, batch.b))),
        "emd2": lambda: [pot.emd2(*problem) for problem in problems],
        "emd2 unchecked": lambda: [
            pot.emd2(*problem, check_marginals=False, center_dual=False) for problem in problems
        ],
        "bare C": lambda: [pot.lp.emd_wrap.emd_c(*problem, 100_000, 1) for problem in problems],
    }
    first_call, solution = timed(runs["jtemporal"])
    error = batch.worst_error(list(np.asarray(solution.plan)))
    excess = float(np.abs(np.asarray(solution.cost) / np.array(runs["emd2"]()) - 1).max())
    if max(error, excess) > _TOLERANCE or not solution.converged.all():
        raise SystemExit(f"our own answer fails the accuracy test: error {error}, cost off by {excess}")
    seconds = medians(interleaved(runs, rounds, _BURST))
    return {
        "speedup": {name: seconds[name] / seconds["jtemporal"] for name in list(runs)[1:]},
        "seconds": seconds,
        "first_call_seconds": first_call,
        "error": error,
        "cost_off_by": excess,
        "mean_iterations": float(solution.iterations.mean()),
    }


def main(
    suite: Literal["main", "other"] = "main",
    only: tuple[str, ...] = (),
    count: int | None = None,
    epsilons: tuple[float, ...] = (),
    ipot_alone: bool = False,
    dimension: int = 64,
    seed: int = 1,
    rounds: int = 7,
    out: Path | None = None,
) -> None:
    """Prints a line for each race, and writes everything as JSON.

    Args:
        only: the names of the workloads to run.
        count: problems in a batch, in place of each workload's own number.
        epsilons: shares of the mean cost, in place of each workload's own.
        ipot_alone: skips Sinkhorn's races, which take most of the time, and writes a file of its own.
    """
    sinkhorn, ipot = [], []
    for name, workload in SUITES[suite].items():
        if only and name not in only:
            continue
        batch = make(dataclasses.replace(workload, count=count or workload.count), dimension, seed)
        for fraction in () if ipot_alone else epsilons or workload.epsilons:
            note(f"{name}, epsilon {fraction}")
            sinkhorn.append(
                row := {"workload": name, **race_sinkhorn(batch, fraction, workload.gradient, rounds)}
            )
            print(f"sinkhorn {name}, {fraction}: {row['speedup']:.1f}×  {_milliseconds(row)}", flush=True)
        if workload.exact:
            ipot.append(row := {"workload": name, **race_ipot(batch, rounds)})
            print(f"ipot {name}: {row['speedup']['emd2']:.1f}×  {_milliseconds(row)}", flush=True)
    device = "" if ON_CPU else f"_{jax.default_backend()}"
    if not sinkhorn:
        results = {"dimension": dimension, "seed": seed, "ipot": ipot}
        return save(out or RESULTS / f"ot_ipot_{suite}{device}.json", results)
    mean = statistics.geometric_mean(row["speedup"] for row in sinkhorn)
    gaussian = [row["speedup"] for row in sinkhorn if not SUITES[suite][row["workload"]].family] or [mean]
    print(
        f"sinkhorn, geometric mean: {mean:.1f}×; Gaussian alone: {statistics.geometric_mean(gaussian):.1f}×"
    )
    results = {
        "dimension": dimension,
        "seed": seed,
        "geometric_mean": mean,
        "geometric_mean_on_gaussian_points": statistics.geometric_mean(gaussian),
        "sinkhorn": sinkhorn,
        "ipot": ipot,
    }
    save(out or RESULTS / f"ot_solvers_{suite}{device}.json", results)


def _milliseconds(row: dict[str, Any]) -> str:
    return ", ".join(f"{name} {seconds * 1e3:.1f} ms" for name, seconds in row["seconds"].items())


if __name__ == "__main__":
    tyro.cli(main)
