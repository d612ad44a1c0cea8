"""Races Sinkhorn's distances between many histograms on one cost against POT's form for them.

python -m benchmarks.transport.shared_cost

POT's form compares one histogram with many, so both libraries solve that. We also solve distinct pairs.
"""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import tyro
from scipy.spatial.distance import cdist

from benchmarks.harness import RESULTS, interleaved, medians
from benchmarks.transport import geometry
from benchmarks.transport.peers.pot import api as pot
from benchmarks.transport.peers.pot import pot_backends
from benchmarks.transport.race import MOST_SWEEPS, Race, tried
from jtemporal import ot
from jtemporal.report.results import save

ACCURACY = 2e-3  # of each distance; a marginal error of 1e-3 leaves about this much


class Distances(NamedTuple):
    cost: jax.Array
    converged: jax.Array


@jax.jit
def distances(cost: jax.Array, a: jax.Array, b: jax.Array, epsilon: float) -> Distances:
    solution = ot.sinkhorn(cost, a, b, epsilon=epsilon)
    return Distances(solution.cost, solution.converged)


def race(cost: np.ndarray, a: np.ndarray, b: np.ndarray, epsilon: float, rounds: int) -> dict[str, Any]:
    def in_pot(a: Any, b: Any, cost: Any, threshold: float) -> Any:
        return pot.sinkhorn2(a, b, cost, epsilon, stopThr=threshold, numItermax=MOST_SWEEPS, warn=False)

    def error(found: Any, reference: Any) -> float:
        return float(
            np.nan_to_num(abs(np.float64(found[0]) / np.asarray(reference[0]) - 1), nan=np.inf).max()
        )

    entrants = pot_backends("sinkhorn2", in_pot, a[:1], np.ascontiguousarray(b.T)[None], cost[None])
    reference = entrants["POT sinkhorn2, numpy float64"](1e-6)
    inputs = {"one to many": (cost, a[0], b), "pairs": (cost, a, b)}
    runs = {name: functools.partial(distances, *map(jnp.asarray, x), epsilon) for name, x in inputs.items()}
    ours = error([runs["one to many"]().cost], reference)
    if not all(run().converged.all() for run in runs.values()):
        raise SystemExit("we did not converge")

    peer = tried(Race(lambda: reference, entrants, error, max(ACCURACY, ours)), reference)["POT"]
    seconds = medians(interleaved({**runs, "POT": peer.run}, rounds, 0.2))
    scratch = distances.lower(cost, a, b, epsilon).compile().memory_analysis().temp_size_in_bytes
    speedup = {name: seconds["POT"] / seconds[name] for name in runs}
    return {
        "speedup": speedup,
        "seconds": seconds,
        "scratch_mb": scratch / 1e6,
        "error": ours,
        "setting": peer.setting,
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
