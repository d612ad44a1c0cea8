"""Races this checkout against an earlier one: how soon commands start, and that the work is no slower.

git archive COMMIT | tar -x -C /tmp/earlier
python -m benchmarks.models.starting /tmp/earlier [--only timeline order] [--only again step compile]

The checkouts take turns, each with an empty cache of its own. `compile` needs the `cuda13` extra, but no GPU.
"""

import compileall
import contextlib
import functools
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import tyro

from benchmarks.harness import RESULTS, interleaved, medians
from benchmarks.models.commands import EXAMPLES, Models
from jtemporal.files import read_json
from jtemporal.report.results import save

Case = Literal["timeline", "order", "again", "step", "compile"]
_WORKER = Path(__file__).with_name("repeating.py")


@dataclass(frozen=True)
class Checkout:
    folder: Path
    cache: Path

    def start(self, *arguments: object) -> subprocess.Popen[str]:
        environment = os.environ | {"PYTHONPATH": str(self.folder), "JTEMPORAL_CACHE": str(self.cache)}
        command, pipe = [sys.executable, "-P", *map(str, arguments)], subprocess.PIPE
        return subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True)

    def run(self, *arguments: object) -> None:
        with self.start(*arguments) as process:
            process.communicate()
        if process.returncode:
            raise SystemExit(f"{self.folder}: failed on {arguments}")

    @contextlib.contextmanager
    def worker(self, *arguments: object) -> Iterator[Callable[[], float]]:
        """A function that has a waiting process do its job once more, and gives the processor's seconds."""
        with self.start(_WORKER, *arguments) as process:

            def again() -> float:
                print(file=process.stdin, flush=True)
                if not (process.stdout and (line := process.stdout.readline())):
                    raise SystemExit(f"{self.folder}: failed on {arguments}")
                return float(line)

            yield again


def _row(seconds: dict[str, float]) -> dict[str, float]:
    return seconds | {"speedup": seconds["earlier"] / seconds["this"]}


def _race(runs: dict[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    return _row(medians(interleaved(runs, rounds)))


def _repeated(trees: dict[str, Checkout], rounds: int, *job: object) -> list[dict[str, float]]:
    """The processor's seconds for the first turn, which compiles, and for a later one."""
    with contextlib.ExitStack() as stack:
        runs = {name: stack.enter_context(tree.worker(*job)) for name, tree in trees.items()}
        first, *later = [{name: run() for name, run in runs.items()} for _ in range(1 + rounds)]
    return [_row(first), _row(medians({name: [turn[name] for turn in later] for name in trees}))]


def _processor_seconds(run: Callable[[], Any]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(
    earlier: tyro.conf.Positional[Path],
    models: Models,
    only: tuple[Case, ...] = ("timeline", "order"),
    text: Path = EXAMPLES / "news.txt",
    events: Path = EXAMPLES / "events.txt",
    base: str = "facebook/bart-base",
    data: str = "rocstories",
    compile_flags: str = "eot --preset paper --topology h100-1",
    rounds: int = 3,
    out: Path = RESULTS / "starting.json",
) -> None:
    """Each row is saved as it comes, beside those that the file holds already.

    `timeline` and `order` are timed on the clock, and the other cases in seconds of the processor.

    Args:
        base: for the training step, which has the default settings and one batch of `data`.
        compile_flags: for `jtemporal compile`. It takes minutes.
    """

    def record(name: str, row: dict[str, float]) -> None:
        rows = (read_json(out)["rows"] if out.exists() else {}) | {name: row}
        print(f"{name}: {row}", flush=True)
        save(out, {"rows": rows})

    commands: dict[str, list[Any]] = {
        "timeline": ["timeline", text, *models.flags("timeline")],
        "order": ["order", events, *models.flags("order")],
        "compile": ["compile", *compile_flags.split()],
    }
    folders = {"earlier": earlier.resolve(), "this": EXAMPLES.parent}
    for folder in folders.values():
        compileall.compile_dir(folder / "jtemporal", quiet=1)  # as installing does
    for case in only:
        with tempfile.TemporaryDirectory() as caches:
            trees = {name: Checkout(folder, Path(caches, name)) for name, folder in folders.items()}
            runs = {
                name: functools.partial(tree.run, "-m", "jtemporal", *commands.get(case, []))
                for name, tree in trees.items()
            }
            if case == "step":
                first, later = _repeated(trees, rounds, case, data, base)
                record("step, first", first)
                record("step, later", later)
            elif case == "again":
                for name in ("timeline", "order"):
                    record(f"{name}, again in a process", _repeated(trees, rounds, *commands[name])[1])
            elif case == "compile":
                record(case, _row({name: _processor_seconds(run) for name, run in runs.items()}))
            else:
                record(f"{case}, first process", _race(runs, 1))
                record(f"{case}, later process", _race(runs, rounds))


if __name__ == "__main__":
    tyro.cli(main)
