"""Times both papers' full-size training steps on one GPU, and EOT's against PyTorch's.

python -m benchmarks.models.paper_steps [--only "EOT bf16" "PyTorch bf16"]

Weights and tokens are random, so nothing is downloaded. Each case has a process, so that its peak memory is
its own. They compile side by side, and are then timed one at a time.
"""

import functools
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Annotated, Any, Literal

import jax
import tyro

from benchmarks.harness import RESULTS, note, timed
from benchmarks.models.paper_cases import CASES, Case, Sizes
from jtemporal.report.results import save

_STEPS_A_ROUND = 10  # with no wait between them, as in training


def _serve(case: Callable[[], Case], rounds: int, parent: Connection) -> None:
    """Compiles, reports how long that took, waits for its turn, and reports its timings."""
    began = time.perf_counter()
    prepared = case()
    parent.send(time.perf_counter() - began)
    parent.recv()
    step = prepared.start()

    def steps() -> list[float]:
        return [float(loss) for loss in [step() for _ in range(_STEPS_A_ROUND)]]

    first, *later = [timed(steps) for _ in range(1 + rounds)]
    first_loss, last_loss = first.result[0], later[-1].result[-1]
    if not last_loss < first_loss:
        raise SystemExit(f"the loss on one batch did not fall: {first_loss} became {last_loss}")
    seconds = [round_.seconds / _STEPS_A_ROUND for round_ in later]
    parent.send(
        {
            "seconds": statistics.median(seconds),
            "fastest_and_slowest": [min(seconds), max(seconds)],
            "peak_gib": prepared.peak_bytes() / 2**30 or None,
            "first_and_last_loss": [first_loss, last_loss],
        }
    )


def race(cases: Mapping[str, Callable[[], Case]], rounds: int, out: Path) -> dict[str, Any]:
    """It saves after each case, so that a run that is cut short keeps what it has measured."""
    context, workers, pipes, rows = multiprocessing.get_context("spawn"), {}, {}, {}
    for name, case in cases.items():
        pipes[name], theirs = context.Pipe()
        workers[name] = context.Process(target=_serve, args=(case, rounds, theirs))
        workers[name].start()
        theirs.close()

    def answer(name: str) -> Any:
        try:
            return pipes[name].recv()
        except EOFError:
            note(f"{name} failed")
            return None

    def record(name: str, row: Any) -> None:
        rows[name] = row
        print(f"{name}: {row}", flush=True)
        save(out, {"rows": rows})

    for name in workers:
        compiling = answer(name)
        record(name, compiling and {"compile_seconds": compiling})
    for name, worker in workers.items():
        if rows[name]:
            pipes[name].send("go")
            record(name, (timings := answer(name)) and timings | rows[name])
        worker.join()
    return rows


def main(
    sizes: Annotated[Sizes, tyro.conf.arg(name="")],
    only: tuple[str, ...] = (),
    rounds: int = 5,
    backend: Literal["gpu", "cpu"] = "gpu",
    out: Path = RESULTS / "paper_steps.json",
) -> None:
    """A case that fails, such as for want of memory, is recorded as null, and the exit status is 1."""
    if unknown := set(only) - CASES.keys():
        raise SystemExit(f"{sorted(unknown)}: the cases are {list(CASES)}")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the processes share the card
    if jax.default_backend() != backend:
        raise SystemExit(
            f"JAX runs on the {jax.default_backend()}, not the {backend}; on a CPU, see eot_step.py"
        )
    rows = race({name: functools.partial(CASES[name], sizes) for name in only or CASES}, rounds, out)
    if None in rows.values():
        raise SystemExit(1)


if __name__ == "__main__":
    tyro.cli(main)
