"""Large clouds: the memory of their solves, and a race of unbalanced transport between cells.

python -m benchmarks.transport.clouds [--only memory unbalanced]

A search for each peer's best setting would take hours at the full size. So it runs on fewer cells, and each
library's winner then runs once on all. A peer that was far behind another there is left out.
"""

import functools
import importlib.util
import json
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import tyro

from benchmarks.harness import RESULTS, timed
from benchmarks.transport import real_data
from benchmarks.transport.peers import ott_jax
from benchmarks.transport.peers.pot import api as pot
from benchmarks.transport.peers.pot import pot_backends
from benchmarks.transport.race import MOST_SWEEPS, Race, fastest, ours_jitted
from jtemporal import ot
from jtemporal.report.results import save

_FAR_BEHIND = 2


def _scratch(function: Any, *shapes: tuple[int, int]) -> float:
    """The working memory that the compiler plans, in MB."""
    program = (
        jax.jit(function).lower(*(jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes)).compile()
    )
    return program.memory_analysis().temp_size_in_bytes / 1e6


def memory(size: int) -> dict[str, float]:
    def pushed(x: jax.Array, y: jax.Array) -> jax.Array:
        return ot.barycentric_map(ot.unbalanced(ot.Points(x, y)).plan, y)

    values = {
        "jtemporal": lambda x, y: ot.sinkhorn(ot.Points(x, y), epsilon=0.05).objective,
        "OTT-JAX": lambda x, y: ott_jax.on_clouds(False, 0.05, np.inf, 100, x, y, 1.0, 1e-3).reg_ot_cost,
    }
    found = {f"solved and pushed, {5 * size} × 30": _scratch(pushed, *[(5 * size, 30)] * 2)}
    for name, value in values.items():
        found[f"{name}, with the gradient, {size} × 64"] = _scratch(
            jax.value_and_grad(value, (0, 1)), *[(size, 64)] * 2
        )
    return found


def cells(size: int) -> list[np.ndarray]:
    """Two donors' cells, drawn again with a little noise until there are enough."""
    rng, donors = np.random.default_rng(0), real_data.donors()[:2]
    drawn = [rng.choice(x, size) + 0.2 * x.std(0) * rng.normal(size=(size, x.shape[1])) for x in donors]
    return [np.float32(x / np.sqrt(donors[0].var(0).sum())) for x in drawn]


def unbalanced(size: int, epsilon: float, rho: float) -> Race:
    """The answer is the plan times a column of ones and three of y's, as when labels are pushed."""
    x, y = cells(size)
    values = np.c_[np.ones(size, np.float32), y[:, :3]]

    def ours(x: jax.Array, y: jax.Array, tol: jax.Array) -> jax.Array:
        return (ot.unbalanced(ot.Points(x, y), epsilon=epsilon, rho=rho, tol=tol).plan @ values)[None]

    def in_pot(method: str, x: Any, y: Any, values: Any, threshold: float) -> Any:
        a, options = values[:, 0] / size, {"numItermax": MOST_SWEEPS, "stopThr": threshold}
        return pot.sinkhorn_unbalanced(a, a, pot.dist(x, y), epsilon, rho, method, **options) @ values

    def in_ott(log: bool, x: jax.Array, y: jax.Array, *settings: jax.Array) -> jax.Array:
        found = ott_jax.on_clouds(log, epsilon, rho, min(size, 500), x, y, *settings)
        return found.apply(jnp.asarray(values.T), axis=1).T * size ** (-2 * epsilon / (epsilon + 2 * rho))

    entrants = ours_jitted(ours, x, y)
    for method in ("sinkhorn_translation_invariant", "sinkhorn"):
        entrants |= pot_backends(method, functools.partial(in_pot, method), x[None], y[None], values[None])
    for log in (False, True):
        entrants |= ott_jax.each_momentum(log, functools.partial(in_ott, log), x[None], y[None])
    if importlib.util.find_spec("geomloss"):
        from benchmarks.transport.peers import geomloss

        entrants["GeomLoss torch"] = lambda threshold: [
            geomloss.unbalanced(epsilon, rho, x, y, values, threshold)
        ]
    return Race(lambda: entrants["POT sinkhorn, numpy float64"](1e-7), entrants)


def raced(size: int, search_size: int) -> dict[str, Any]:
    settings = jax.tree.map(float, ot.default_settings(ot.unbalanced, ot.Points(*cells(search_size))))
    small = unbalanced(search_size, **settings)
    best = fastest(small, small.reference())
    limit = _FAR_BEHIND * min(passed.seconds for library, passed in best.items() if library != "jtemporal")
    race, seconds, distance = unbalanced(size, **settings), {}, {}
    reference = jax.block_until_ready(race.entrants["jtemporal"](1e-4))  # which also compiles it
    for library, passed in best.items():
        if passed.seconds <= limit or library == "jtemporal":
            run = functools.partial(race.entrants[passed.name], passed.threshold)
            if library == "OTT-JAX":
                jax.block_until_ready(race.entrants[passed.name](1e9))  # compiles it
            seconds[library], answers = timed(run)
            distance[library] = race.distance(answers, reference)
    return settings | {
        "size": size,
        "speedup": min(time for name, time in seconds.items() if name != "jtemporal") / seconds["jtemporal"],
        "seconds": seconds,
        "distance": distance,
        "search": {"size": search_size, **{x.setting: x.seconds for x in best.values()}},
    }


def main(
    only: tuple[Literal["memory", "unbalanced"], ...] = ("memory", "unbalanced"),
    size: int = 20_000,
    search_size: int = 1000,
    out: Path = RESULTS / "ot_clouds.json",
) -> None:
    """The parts that are run replace their own in ``out``."""
    parts = json.loads(out.read_text())["parts"] if out.exists() else {}
    for name in only:
        parts[name] = memory(size) if name == "memory" else raced(size, search_size)
        print(parts[name], flush=True)
        save(out, {"parts": parts})


if __name__ == "__main__":
    tyro.cli(main)
