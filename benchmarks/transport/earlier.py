"""Races this checkout against an earlier one, on our own side of the other races.

git archive COMMIT | tar -x -C /tmp/earlier
python -m benchmarks.transport.earlier /tmp/earlier [--only scans grid]

Both run in one process, in turns, at ``tol=1e-3``. A speed-up below 1 means that this checkout is slower.
"""

import functools
import importlib
import inspect
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
import tyro

from benchmarks.harness import RESULTS, interleaved, medians
from benchmarks.transport import matrix_free_races, real_data, toolkit_races, variant_races, workloads
from benchmarks.transport.variants import SHAPES
from jtemporal import ot
from jtemporal.report.results import save

Run = Callable[[], Any]


def _imported(checkout: Path) -> Any:
    """The ``ot`` of another checkout, beside our own."""
    with mock.patch.dict(sys.modules), mock.patch.object(sys, "path", [str(checkout), *sys.path]):
        for name in [name for name in sys.modules if name.partition(".")[0] == "jtemporal"]:
            del sys.modules[name]
        found = importlib.import_module("jtemporal.ot")
    if not Path(found.__file__ or "").is_relative_to(checkout):
        raise SystemExit(f"{checkout} holds no jtemporal")
    return found


def _our_side(make: Callable[..., Any], version: Any) -> Run:
    """A race's own entrant, which is compiled while the races' ``ot`` is this ``version``."""
    modules = variant_races, matrix_free_races, toolkit_races
    with (
        mock.patch.object(modules[0], "ot", version),
        mock.patch.object(modules[1], "ot", version),
        mock.patch.object(modules[2], "ot", version),
    ):
        run = functools.partial(make().entrants["jtemporal"], 1e-3)
        run()
    return run


def _sinkhorn(workload: workloads.Workload, version: Any) -> Run:
    batch = workloads.make(workload, 64, 1)
    arrays = jax.device_put((batch.cost, batch.a, batch.b))
    return functools.partial(version.sinkhorn, *arrays, epsilon=min(workload.epsilons) * batch.mean_cost)


def _scans(size: int, version: Any) -> Run:
    rng = np.random.default_rng(0)
    x, y = (np.float32(rng.choice(points, size, replace=False)) for points in real_data.scans())
    epsilon = 1e-3 * ((x**2).sum(1).mean() + (y**2).sum(1).mean() - 2 * x.mean(0) @ y.mean(0))
    return functools.partial(jax.jit(lambda x, y: version.sinkhorn_points(x, y, epsilon=epsilon).cost), x, y)


def _cases(every_size: bool) -> Iterator[tuple[str, str, Callable[[Any], Run]]]:
    yield "scans", "8,000 points, ε = 1e-3 of the mean cost", functools.partial(_scans, 8000)
    for name, workload in workloads.SUITES["main"].items():
        if workload.epsilons:
            yield "sinkhorn", name, functools.partial(_sinkhorn, workload)
    races = {make.__name__: (make, shapes) for make, shapes in SHAPES.items()}
    # The sorted lines call the host, and import their code only then.
    races |= {name: race for name, race in toolkit_races.RACES.items() if name not in ("line", "sliced")}
    for name, (make, shapes) in races.items():
        for count, size in shapes if every_size else shapes[1:2]:
            for options in (
                [{"gradient": False}, {"gradient": True}]
                if "gradient" in inspect.signature(make).parameters
                else [{}]
            ):
                label = f"{count} of {size}{', gradient' * options.get('gradient', False)}"
                yield (
                    name,
                    label,
                    functools.partial(_our_side, functools.partial(make, count, size, **options)),
                )


def main(
    checkout: tyro.conf.Positional[Path],
    only: tuple[str, ...] = (),
    every_size: bool = False,
    rounds: int = 5,
    out: Path = RESULTS / "ot_earlier.json",
) -> None:
    """Without ``every_size``, each variant runs at its second size. Races replace their rows in ``out``."""
    versions = {"now": ot, "earlier": _imported(checkout.resolve())}
    rows = json.loads(out.read_text())["rows"] if only and out.exists() else []
    rows = [row for row in rows if row["race"] not in only]
    for name, label, make in _cases(every_size):
        if not only or name in only:
            runs = {key: make(version) for key, version in versions.items()}
            interleaved(runs, 1)  # compiles them
            seconds = medians(interleaved(runs, rounds, 0.03))
            rows.append(
                {
                    "race": name,
                    "case": label,
                    "speedup": seconds["earlier"] / seconds["now"],
                    "seconds": seconds,
                }
            )
            print(f"{name}, {label}: {rows[-1]['speedup']:.2f}×", flush=True)
            save(out, {"rows": rows})


if __name__ == "__main__":
    tyro.cli(main)
