"""Races Sinkhorn's distances between many histograms on one cost against POT's form for them.

python -m benchmarks.transport.shared_cost

POT's form compares one histogram with many, so both libraries solve that. We also solve distinct pairs.
"""

import functools
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import ot as pot
import torch
import tyro
from scipy.spatial.distance import cdist

from benchmarks.harness import RESULTS, interleaved, medians, note, timed
from benchmarks.transport import geometry
from jtemporal import ot
from jtemporal.report.results import save

ACCURACY = 2e-3  # of each distance; a marginal error of 1e-3 leaves about this much
warnings.filterwarnings("ignore", module=r"ot\.")


class Distances(NamedTuple):
    cost: jax.Array
    converged: jax.Array


@jax.jit
def distances(cost: jax.Array, a: jax.Array, b: jax.Array, epsilon: float) -> Distances:
    solution = ot.sinkhorn(cost, a, b, epsilon=epsilon)
    return Distances(solution.cost, solution.converged)


def race(cost: np.ndarray, a: np.ndarray, b: np.ndarray, epsilon: float, rounds: int) -> dict[str, Any]:
    def peer(dtype: type, convert: Any, threshold: float, sweeps: int) -> Any:
        inputs = [convert(np.ascontiguousarray(x, dtype)) for x in (a[0], b.T, cost)]
        return functools.partial(
            pot.sinkhorn2, *inputs, epsilon, stopThr=threshold, numItermax=sweeps, warn=False
        )

    def error(found: Any) -> float:
        return float(np.nan_to_num(abs(np.float64(found) / reference - 1), nan=np.inf).max())

    reference = peer(np.float64, np.asarray, 1e-6, 10_000)()
    inputs = {"one to many": (cost, a[0], b), "pairs": (cost, a, b)}
    runs = {name: functools.partial(distances, *map(jnp.asarray, x), epsilon) for name, x in inputs.items()}
    ours = error(runs["one to many"]().cost)
    if not all(run().converged.all() for run in runs.values()):
        raise SystemExit("we did not converge")

    passed, passed_seconds = {}, {}  # by the name of the setting
    for dtype in (np.float32, np.float64):
        for convert in (np.asarray, torch.from_numpy):
            for threshold in (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5):
                run = peer(dtype, convert, threshold, 2000)
                seconds, found = timed(run)
                if error(found) <= max(ACCURACY, ours):
                    name = f"{convert.__name__} {np.dtype(dtype)}, threshold {threshold}"
                    passed[name], passed_seconds[name] = run, seconds
                    break
                if seconds > 3 * min(passed_seconds.values(), default=2):
                    break
    note(str(passed_seconds))
    setting = min(passed, key=passed_seconds.__getitem__)
    seconds = medians(interleaved({**runs, "POT": passed[setting]}, rounds, 0.2))
    scratch = distances.lower(cost, a, b, epsilon).compile().memory_analysis().temp_size_in_bytes
    speedup = {name: seconds["POT"] / seconds[name] for name in runs}
    return {
        "speedup": speedup,
        "seconds": seconds,
        "scratch_mb": scratch / 1e6,
        "error": ours,
        "setting": setting,
    }


def main(
    count: int = 500,
    epsilons: tuple[float, ...] = (0.05, 0.01),
    seed: int = 1,
    rounds: int = 3,
    out: Path = RESULTS / "ot_shared_cost.json",
) -> None:
    """The histograms are photographs' brightness on a grid of 16 × 32. ε is a share of the mean cost."""
    rng, bins = np.random.default_rng(seed), np.indices((16, 32)).reshape(2, -1).T / 32
    pairs = [geometry.grid(rng, 1024) for _ in range(count)]
    a, b = (geometry.normalised(np.array([getattr(pair, side)[:512] for pair in pairs])) for side in "ab")
    cost, rows = np.float32(cdist(bins, bins, "sqeuclidean")), []
    for fraction in epsilons:
        rows.append({"epsilon": fraction, **race(cost, a, b, fraction * float(cost.mean()), rounds)})
        print(rows[-1], flush=True)
    save(out, {"count": count, "seed": seed, "races": rows})


if __name__ == "__main__":
    tyro.cli(main)
