"""Sweeps size, batch, ε and precision on whatever device JAX finds, and draws the results.

python -m benchmarks.transport.suite --out my-run [--solver my_file.py:my_solver] [--quick]
    [--problems mine.npz] [--reference my_file.py:my_reference] [--error my_file.py:my_error]
"""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import tyro

from benchmarks.harness import interleaved, medians, note, timed
from benchmarks.transport import suite_plots
from benchmarks.transport.suite_entrants import Solver, gathered
from benchmarks.transport.suite_judging import Judge
from benchmarks.transport.suite_problems import read_problems
from benchmarks.transport.workloads import Batch, Workload, make
from jtemporal.errors import InputError, require
from jtemporal.report.results import save

TOLERANCES = (1e-2, 2e-3, 5e-4, 1e-4, 1e-5)
PATIENCE = 0.7  # seconds; a solver that took longer gets no tighter tolerance


@dataclass(frozen=True)
class Case:
    source: str = "synthetic"
    size: int = 64
    count: int = 16
    epsilon: float = 0.02  # of the mean cost
    precision: str = "float32"


def sweep_cases(quick: bool) -> dict[Case, list[str]]:
    """Each case, and the sweeps that it belongs to. A sweep varies one field of the default case."""
    sweeps = {
        "size": (16, 64, 256, 1024),
        "count": (1, 16, 256),
        "epsilon": (0.1, 0.02, 0.005, 0.001),
        "precision": ("bfloat16", "float32", "float64"),
    }
    found = {Case(): ["accuracy"]}
    for sweep, values in sweeps.items():
        for value in [getattr(Case, sweep)] if quick else values:
            found.setdefault(Case(**{sweep: value}), []).append(sweep)
    return found


def given_cases(batches: dict[str, Batch], epsilon: float | None) -> dict[Case, list[str]]:
    def case(name: str, batch: Batch) -> Case:
        share = epsilon / batch_mean(batch) if epsilon and batch_mean(batch) > 0 else Case.epsilon
        return Case(name, batch.cost.shape[-1], len(batch.cost), share)

    return {case(name, batch): ["accuracy"] for name, batch in batches.items()}


def batch_mean(batch: Batch) -> float:
    """The mean cost between real points, of the pairs that are allowed."""
    cost = batch.cost.astype(batch.a.dtype)
    return Batch(np.where(np.isfinite(cost), cost, 0), batch.a, batch.b).mean_cost


def measured(
    case: Case, batch: Batch, solvers: dict[str, Solver], judge: Judge, rounds: int, epsilon: float | None
) -> dict[str, list[dict[str, float]]]:
    weights = np.float64 if case.precision == "float64" else np.float32
    batch = Batch(
        batch.cost.astype(jnp.dtype(case.precision)), batch.a.astype(weights), batch.b.astype(weights)
    )
    epsilon = epsilon or case.epsilon * batch_mean(batch)
    error_of, runs = judge.for_batch(batch, epsilon), {name: list[dict[str, float]]() for name in solvers}
    with jax.enable_x64(case.precision == "float64"):
        entrants = {name: enter(batch, epsilon) for name, enter in solvers.items()}
        for tol in TOLERANCES:
            calls = {
                name: functools.partial(entrant, tol)
                for name, entrant in entrants.items()
                if not any(
                    run["seconds"] > PATIENCE or not run["distance"] < judge.hopeless for run in runs[name]
                )
            }
            first = {name: timed(call) for name, call in calls.items()}
            slow = any(timed(call).seconds > PATIENCE for call in calls.values())
            for name, seconds in medians(interleaved(calls, 1 if slow else rounds, 0.02)).items():
                plans, counts = first[name].result
                run = {"tol": tol, "seconds": seconds, "distance": error_of(plans)}
                runs[name].append(run if counts is None else run | {"iterations": float(np.mean(counts))})
    return runs


def main(
    out: Path,
    solver: tuple[str, ...] = (),
    problems: tuple[Path, ...] = (),
    reference: str | None = None,
    error: str | None = None,
    epsilon: float | None = None,
    accuracy: float = suite_plots.ACCURACY,
    peers: bool = True,
    bart: bool = True,
    model: Path | None = None,
    quick: bool = False,
    rounds: int = 3,
) -> None:
    """Writes ot_suite.json and its plots.

    Args:
        out: the folder for them.
        solver: your own functions (cost, a, b) -> Solution, as FILE.py:FUNCTION or MODULE:FUNCTION.
        problems: .npz files, each with a batch `cost` and, if they are not uniform, `a` and `b`. They replace
            the suite's own problems.
        reference: your function (cost, a, b) -> the right plan, in place of Sinkhorn's.
        error: your function (plan, right_plan, cost, a, b) -> a number, in place of their L1 distance.
        epsilon: for your problems, in the cost's units. By default it is 0.02 of each batch's mean cost.
        accuracy: the error at which the scaling plot compares times.
        peers: whether to run OTT-JAX and POT, if they are installed.
        bart: whether to add costs from BART's states, which downloads it.
        model: the EOT model that gives those costs, in place of the shipped one.
        quick: one synthetic case, in place of the sweeps.
        rounds: turns that each solver takes at each tolerance.
    """
    require(
        epsilon is None or (problems and 0 < epsilon < np.inf),
        "--epsilon must be positive, and needs --problems",
    )
    real, rows = {str(path): read_problems(path) for path in problems}, []
    for name, batch in real.items():
        require(epsilon or batch_mean(batch) > 0, f"{name}: the mean cost is not positive, so give --epsilon")
    judge, (entrants, skipped) = Judge.named(reference, error), gathered(solver, peers)
    if bart and not problems:
        from benchmarks.transport.bart_costs import event_and_token_costs

        real = event_and_token_costs(model)
    for case, sweeps in (({} if problems else sweep_cases(quick)) | given_cases(real, epsilon)).items():
        note(str(case))
        batch = real.get(case.source) or make(Workload(case.count, case.size, case.size, ()), 64, 1)
        for name, runs in measured(case, batch, entrants, judge, rounds, epsilon).items():
            rows.append({**dataclasses.asdict(case), "sweeps": sweeps, "solver": name, "runs": runs})
    save(
        out / "ot_suite.json", {"skipped": skipped, "error": judge.label, "accuracy": accuracy, "rows": rows}
    )
    suite_plots.draw(out / "ot_suite.json", out)


if __name__ == "__main__":
    try:
        tyro.cli(main)
    except InputError as mistake:
        raise SystemExit(str(mistake)) from None
