"""All that is worth running on a borrowed GPU, with no network, in parts of under ten minutes each.

python -m benchmarks.card [--parts tests kernels] [--out card]

It needs the `test` extra, and races the peers that are installed. Each part is a process, which is stopped
when its time is up and keeps what it has measured. `report.md` gathers every part that the folder holds.
"""

import importlib.util
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import tyro

from benchmarks.harness import note
from jtemporal.files import read_json, write_json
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
    needs: tuple[str, ...] = ()


PARTS = {
    "tests": Part(
        "pytest -q -p no:cacheprovider",
        "-n 4 -m 'not corpora and not weights' tests/ot/kernels tests/ot/solvers/test_sinkhorn.py "
        "tests/ot/solvers/test_ipot.py tests/ot/solvers/test_sinkhorn_points.py",
        "tests/ot/kernels -k row_sums",
    ),
    "kernels": Part(_BACKENDS, "eot events tokens", "events --count 2 --rounds 1 --no-peer"),
    "clouds": Part(_BACKENDS, "clouds", "clouds --points 40 --rounds 1 --no-peer"),
    "eot": Part(
        _STEPS,
        "'EOT bf16' 'EOT bf16, pallas' 'EOT bf16, no transport' 'EOT float32'",
        f"'EOT bf16, pallas' --rounds 1 {_BART}",
    ),
    "ucgraph": Part(_STEPS, "'UCGraph bf16' 'UCGraph float32'", f"'UCGraph float32' --rounds 1 {_BERT}"),
    "pytorch": Part(
        _STEPS, "'PyTorch bf16' 'PyTorch bf16, compiled'", f"'PyTorch bf16' --rounds 1 {_BART}", ("torch",)
    ),
}
Name = Literal[tuple(PARTS)]


def run_part(name: str, part: Part, tiny: bool, seconds: float, folder: Path) -> dict[str, Any]:
    if missing := [module for module in part.needs if not importlib.util.find_spec(module)]:
        return {"outcome": f"skipped, since {' and '.join(missing)} is not installed", "passed": True}
    results, log = folder / f"{name}.json", folder / f"{name}.log"
    results.unlink(missing_ok=True)
    words = shlex.split(f"{part.command} {part.tiny if tiny else part.full}")
    command = [
        sys.executable,
        "-m",
        *(word.format(out=results, backend=jax.default_backend()) for word in words),
    ]
    start = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=CHECKOUT, stdout=output, stderr=output, start_new_session=True
        )
        try:
            outcome = "failed" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            outcome = "ran out of time"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)  # with its workers, which hold the card's memory
                process.wait()
    return {
        "outcome": f"{outcome} after {time.perf_counter() - start:.0f} s{', at a tiny size' * tiny}",
        "passed": outcome == "passed",
        "rows": read_json(results)["rows"] if results.exists() else {},
        "log": log.read_text(errors="replace").splitlines()[-1 if outcome == "passed" else -15 :],
    }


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
        lines += ["", f"## {name}: {part['outcome']}", ""]
        rows = {label: row or {} for label, row in part.get("rows", {}).items()}
        if columns := list(dict.fromkeys(column for row in rows.values() for column in row)):
            table = [["", *columns], ["---"] * (1 + len(columns))]
            table += [[label, *(_cell(row.get(column)) for column in columns)] for label, row in rows.items()]
            lines += [*(f"| {' | '.join(cells)} |" for cells in table), ""]
        if not (columns and part["passed"]):
            lines += [f"    {line}" for line in part.get("log", [])]
    return "\n".join(lines) + "\n"


def main(
    parts: tuple[Name, ...] = (), tiny: bool = False, seconds: float = 570, out: Path = Path("card")
) -> None:
    """The exit status is 1 if a part failed or ran out of time.

    Args:
        tiny: run each part at a size that a CPU can do, to check the script itself.
        seconds: the most that a part may take.
        out: the folder for the report, and for each part's log and figures.
    """
    os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "HF_HUB_OFFLINE": "1"}
    if jax.default_backend() != "gpu" and not tiny:
        raise SystemExit("JAX finds no GPU; install the `cuda13` extra, or pass --tiny to try the script")
    out.mkdir(parents=True, exist_ok=True)
    stored, here = out / "report.json", machine()
    record = read_json(stored) if stored.exists() else {"machine": here, "parts": {}}
    if record["machine"]["device"] != here["device"]:
        raise SystemExit(f"{out}: holds a report on {record['machine']['device']}; give another --out")
    for name in parts or PARTS:
        record["parts"][name] = run_part(name, PARTS[name], tiny, seconds, out.resolve())
        note(f"{name}: {record['parts'][name]['outcome']}")
        write_json(stored, record)
        (out / "report.md").write_text(report(record), encoding="utf-8")
    print(report(record))
    if not all(record["parts"][name]["passed"] for name in parts or PARTS):
        raise SystemExit(1)


if __name__ == "__main__":
    tyro.cli(main)
