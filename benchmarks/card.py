"""All that is worth running on a borrowed GPU, with no network, in 25 minutes.

python -m benchmarks.card [--parts tests kernels] [--out card]

It needs the `test` extra, and races the peers that are installed. Each part is a process, which is stopped
when its time is up. `report.md` is written again as each result comes, with the failures first.
"""

import contextlib
import importlib.util
import os
import shlex
import signal
import subprocess
import sys
import textwrap
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import tyro

from benchmarks.harness import note
from jtemporal.files import read_json, write_atomically, write_json
from jtemporal.report.results import machine

CHECKOUT = Path(__file__).parents[1]
_BART = (
    "--eot-config.learning-rate 0.003 "
    "--eot-config.base tests/fixtures/tiny-bart --eot-config.batch-size 4 --story-events 2 --event-tokens 4"
)
_BERT = (
    "--ucgraph-config.encoder.base tests/fixtures/tiny-bert --ucgraph-config.batch-size 1 "
    "--ucgraph-config.network.layers 1 --document-events 8 --document-tokens 32 "
    "--ucgraph-config.warmup-steps 0"
)
_STEPS = "benchmarks.models.paper_steps --out {out} --backend {backend} --only"
_BACKENDS = "benchmarks.transport.backends --out {out} --only"


class Part(NamedTuple):
    """``command`` follows ``python -m``, and then come the arguments for the full or the tiny size."""

    command: str
    full: str
    tiny: str
    seconds: float  # its share of the time
    needs: tuple[str, ...] = ()


# These come first: they may have failed on a card, or have never run on one.
_DOUBTFUL = (
    "tests/ot/core/test_buckets.py tests/ot/solvers/test_one_dimension.py tests/ot/test_costs.py "
    "tests/ot/solvers/test_shared_cost.py tests/ot/solvers/test_assignment_in_xla.py tests/nn/test_stacks.py"
)
PARTS = {
    "tests": Part(
        "pytest -q -p no:cacheprovider -p benchmarks.outcomes --outcomes={out}",
        f"-n 6 -m 'not corpora and not weights' {_DOUBTFUL} tests/ot/kernels "
        "tests/ot/solvers/test_sinkhorn.py tests/ot/solvers/test_ipot.py",
        "tests/ot/kernels -k row_sums",
        300,
    ),
    "assignment": Part("benchmarks.transport.assignment --out {out}", "", "--shapes 2x3x4 --rounds 1", 60),
    "batches": Part(_BACKENDS, "eot events tokens", "events --count 2 --rounds 1 --no-peer", 300),
    "clouds": Part(_BACKENDS, "clouds", "clouds --points 40 --rounds 1 --no-peer", 210),
    "eot": Part(
        _STEPS,
        "'EOT bf16' 'EOT bf16, xla' 'EOT bf16, unrolled'",
        f"'EOT bf16, pallas' --rounds 1 {_BART}",
        270,
    ),
    "pytorch": Part(
        _STEPS,
        "'PyTorch bf16' 'PyTorch bf16, compiled'",
        f"'PyTorch bf16' --rounds 1 {_BART}",
        180,
        ("torch",),
    ),
    "ucgraph": Part(_STEPS, "'UCGraph bf16'", f"'UCGraph float32' --rounds 1 {_BERT}", 120),
}
Name = Literal[tuple(PARTS)]
_LONGEST = 570  # seconds for one part, since a card is often lent for ten minutes at a time
_BETWEEN_LOOKS = 2


def run_part(name: str, part: Part, tiny: bool, seconds: float, folder: Path) -> Iterator[dict[str, Any]]:
    """What the part has found so far, again and again until it ends."""
    if missing := [module for module in part.needs if not importlib.util.find_spec(module)]:
        yield {"outcome": f"skipped, since {' and '.join(missing)} is not installed", "passed": True}
        return
    results, log = folder / f"{name}.json", folder / f"{name}.log"
    results.unlink(missing_ok=True)
    words = shlex.split(f"{part.command} {part.tiny if tiny else part.full}")
    command = [
        sys.executable,
        "-m",
        *(word.format(out=results, backend=jax.default_backend()) for word in words),
    ]
    start = time.perf_counter()

    def so_far(outcome: str) -> dict[str, Any]:
        found = read_json(results) if results.exists() else {}
        return {
            "outcome": f"{outcome} after {time.perf_counter() - start:.0f} s{', at a tiny size' * tiny}",
            "passed": outcome == "passed",
            "rows": found.get("rows", {}),
            "failures": found.get("failures", {}),
            "log": log.read_text(errors="replace").splitlines()[-15:],
        }

    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=CHECKOUT, stdout=output, stderr=output, start_new_session=True
        )
        try:
            while process.poll() is None and (left := start + seconds - time.perf_counter()) > 0:
                yield so_far("unfinished")
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(min(left, _BETWEEN_LOOKS))
            outcome = {None: "ran out of time", 0: "passed"}.get(process.poll(), "failed")
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)  # with its workers, which hold the card's memory
                process.wait()
    yield so_far(outcome)


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_cell, value))
    return "–" if value is None else f"{value:.4g}"


def report(record: dict[str, Any]) -> str:
    found = record["machine"]
    versions = ", ".join(f"{name} {version}" for name, version in found["versions"].items())
    lines = [
        f"# jtemporal on {found['device']}",
        "",
        f"{found['processor']}; {versions}. Times are in seconds.",
    ]
    for name, part in record["parts"].items():
        failures = part.get("failures") or ({} if part["passed"] else {name: "\n".join(part["log"])})
        for what, details in failures.items():
            lines += ["", f"## Not passed: {what}", "", textwrap.indent(details, "    ")]
    for name, part in record["parts"].items():
        lines += ["", f"## {name}: {part['outcome']}", ""]
        rows = {label: row or {} for label, row in part.get("rows", {}).items()}
        if columns := list(dict.fromkeys(column for row in rows.values() for column in row)):
            table = [["", *columns], ["---"] * (1 + len(columns))]
            table += [[label, *(_cell(row.get(column)) for column in columns)] for label, row in rows.items()]
            lines += [*(f"| {' | '.join(cells)} |" for cells in table), ""]
    return "\n".join(lines) + "\n"


def main(
    parts: tuple[Name, ...] = (), tiny: bool = False, minutes: float = 25, out: Path = Path("card")
) -> None:
    """The exit status is 1 if a part failed or ran out of time.

    Args:
        tiny: run each part at a size that a CPU can do, to check the script itself.
        minutes: for all the parts. Each gets its share of what the earlier ones have left.
        out: the folder for the report, and for each part's log and figures.
    """
    deadline = time.monotonic() + 0.98 * 60 * minutes  # the rest is for starting and for the report
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "HF_HUB_OFFLINE": "1"}
    if jax.default_backend() != "gpu" and not tiny:
        raise SystemExit("JAX finds no GPU; install the `cuda13` extra, or pass --tiny to try the script")
    out.mkdir(parents=True, exist_ok=True)
    stored, here = out / "report.json", machine()
    record = read_json(stored) if stored.exists() else {"machine": here, "parts": {}}
    if record["machine"]["device"] != here["device"]:
        raise SystemExit(f"{out}: holds a report on {record['machine']['device']}; give another --out")
    chosen = list(parts or PARTS)
    for index, name in enumerate(chosen):
        share = PARTS[name].seconds / sum(PARTS[later].seconds for later in chosen[index:])
        seconds = min(share * (deadline - time.monotonic()), _LONGEST)
        for found in run_part(name, PARTS[name], tiny, seconds, out.resolve()):
            record["parts"][name] = found
            write_json(stored, record)
            write_atomically(out / "report.md", report(record).encode())
        note(f"{name}: {record['parts'][name]['outcome']}")
    print(report(record))
    if not all(record["parts"][name]["passed"] for name in chosen):
        raise SystemExit(1)


if __name__ == "__main__":
    tyro.cli(main)
