"""Races each variant against POT and OTT-JAX, all at the same accuracy.

python -m benchmarks.transport.variants [--only partial graphs]
"""

import inspect
import json
import statistics
from collections.abc import Callable
from pathlib import Path

import tyro

from benchmarks.harness import RESULTS
from benchmarks.transport import matrix_free_races, variant_races
from benchmarks.transport.race import Race, result
from jtemporal.report.results import save

# Each race's sizes: a number of problems, or of histograms, and their points or the side of their grid.
SHAPES: dict[Callable[..., Race], tuple[tuple[int, int], ...]] = {
    variant_races.unbalanced: ((128, 16), (1, 1024)),
    variant_races.partial: ((64, 16), (1, 512)),
    variant_races.divergence: ((128, 16), (1, 1024)),
    variant_races.graphs: ((32, 16), (1, 256)),
    variant_races.barycenter: ((4, 256), (16, 1024)),
    variant_races.one_side_exact: ((128, 16), (16, 128), (1, 1024)),
    variant_races.unbalanced_divergence: ((128, 16), (16, 128), (1, 1024)),
    matrix_free_races.divergence_points: ((1, 750), (1, 1500), (1, 3000)),
    matrix_free_races.grid: ((1, 64), (1, 128), (1, 256)),
    matrix_free_races.grid_barycenter: ((3, 64), (3, 128), (3, 256)),
    matrix_free_races.free_barycenter: ((4, 50), (4, 100), (4, 200)),
    matrix_free_races.low_rank: ((1, 300), (1, 900), (1, 2700)),
}


def main(
    only: tuple[str, ...] = (),
    shape: tuple[int, int] | None = None,
    rounds: int = 3,
    out: Path = RESULTS / "ot_variants.json",
) -> None:
    """The races that are run replace their rows in ``out``.

    Args:
        only: the races to run.
        shape: a number of problems and their size, to race at in place of each variant's own.
    """
    if unknown := set(only) - {make.__name__ for make in SHAPES}:
        raise SystemExit(f"there is no race named {', '.join(sorted(unknown))}")
    rows = json.loads(out.read_text())["races"] if out.exists() else []
    for make, shapes in SHAPES.items():
        name = make.__name__
        if only and name not in only:
            continue
        rows = [row for row in rows if row["variant"] != name]
        for options in [{}, {"gradient": True}][: 1 + ("gradient" in inspect.signature(make).parameters)]:
            label, speedups = f"{name}, {'gradient' if options else 'value'}", []
            for count, size in [shape] if shape else shapes:
                found = result(make(count, size, **options), rounds)
                rows.append(
                    {"variant": name, "gradient": bool(options), "count": count, "size": size, **found}
                )
                speedups.append(found["speedup"])
                print(f"{label}, {count} of {size}: {found['speedup']:.1f}×", flush=True)
            print(f"{label}, geometric mean: {statistics.geometric_mean(speedups):.1f}×", flush=True)
        save(out, {"races": rows})


if __name__ == "__main__":
    tyro.cli(main)
