"""Races this checkout against an earlier one: how soon commands start, and that the work is no slower.

git archive COMMIT | tar -x -C /tmp/earlier
python -m benchmarks.models.starting /tmp/earlier [--only timeline order] [--only step] [--only compile]

The checkouts take turns, each with an empty cache of its own. `compile` needs the `cuda13` extra, but no GPU.
"""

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

Case = Literal["timeline", "order", "step", "compile"]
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
    def worker(self, *arguments: object) -> Iterator[Callable[[], None]]:
        """A function that has a waiting process do its job once more."""
        with self.start(_WORKER, *arguments) as process:

            def again() -> None:
                print(file=process.stdin, flush=True)
                if not (process.stdout and process.stdout.readline()):
                    raise SystemExit(f"{self.folder}: failed on {arguments}")

            if process.stdout:
                process.stdout.readline()  # it has loaded its model
            yield again


def _row(seconds: dict[str, float]) -> dict[str, float]:
    return seconds | {"speedup": seconds["earlier"] / seconds["this"]}


def _race(runs: dict[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    return _row(medians(interleaved(runs, rounds)))


def _repeated(jobs: dict[str, Any], rounds: int) -> tuple[dict[str, float], dict[str, float]]:
    """The first turn of each worker, and the later ones."""
    with contextlib.ExitStack() as stack:
        runs = {name: stack.enter_context(job) for name, job in jobs.items()}
        return _race(runs, 1), _race(runs, rounds)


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

    Args:
        base: for the training step, which has the default settings and one batch of `data`.
        compile_flags: for `jtemporal compile`. It takes minutes, and is timed in seconds of the processor.
    """
    rows = read_json(out)["rows"] if out.exists() else {}

    def record(name: str, row: dict[str, float]) -> None:
        rows[name] = row
        print(f"{name}: {row}", flush=True)
        save(out, {"rows": rows})

    for case in only:
        with tempfile.TemporaryDirectory() as caches:
            folders = {"earlier": earlier.resolve(), "this": EXAMPLES.parent}
            trees = {name: Checkout(folder, Path(caches, name)) for name, folder in folders.items()}
            if case == "step":
                jobs = {name: tree.worker(case, data, base) for name, tree in trees.items()}
                first, later = _repeated(jobs | {"scan": trees["this"].worker("scan", data, base)}, rounds)
                record("step, first", first)
                record("step, later", later)
                continue
            file = text if case == "timeline" else events
            words = compile_flags.split() if case == "compile" else [file, *models.flags(case)]
            runs = {
                name: functools.partial(t.run, "-m", "jtemporal", case, *words) for name, t in trees.items()
            }
            if case == "compile":
                record(case, _row({name: _processor_seconds(run) for name, run in runs.items()}))
                continue
            record(f"{case}, first process", _race(runs, 1))
            record(f"{case}, later process", _race(runs, rounds))
            jobs = {name: tree.worker(case, *words) for name, tree in trees.items()}
            record(f"{case}, again in a process", _repeated(jobs, rounds)[1])


if __name__ == "__main__":
    tyro.cli(main)
