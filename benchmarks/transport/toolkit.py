"""Races the quadratic solver, the 1-D family, p-norms and the barycentric map, in value and in gradient.

python -m benchmarks.transport.toolkit [--only quadratic sliced]
"""

import statistics
from pathlib import Path

import tyro

from benchmarks.harness import RESULTS
from benchmarks.transport.race import result
from benchmarks.transport.toolkit_races import RACES
from jtemporal.report.results import save


def main(
    only: tuple[str, ...] = (),
    shape: tuple[int, int] | None = None,
    rounds: int = 3,
    out: Path = RESULTS / "ot_toolkit.json",
) -> None:
    """``shape`` is a number of problems and their size, to race at in place of each function's own three."""
    if unknown := set(only) - RACES.keys():
        raise SystemExit(f"--only takes some of {list(RACES)}, not {sorted(unknown)}")
    rows = []
    for name in only or RACES:
        make, shapes = RACES[name]
        for timed in ("value", "gradient"):
            races = [
                {"count": count, "size": size, **result(make(count, size, timed == "gradient"), rounds)}
                for count, size in ([shape] if shape else shapes)
            ]
            speedups = [race["speedup"] for race in races]
            mean = statistics.geometric_mean(speedups)
            rows.append({"function": name, "timed": timed, "geometric_mean": mean, "races": races})
            print(
                f"{name}, {timed}: {', '.join(f'{x:.1f}×' for x in speedups)}; mean {mean:.1f}×", flush=True
            )
    save(out, {"functions": rows})


if __name__ == "__main__":
    tyro.cli(main)
