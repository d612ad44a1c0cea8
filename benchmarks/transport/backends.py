"""Races the solvers with and without the Pallas kernels, and against the peers that are installed.

python -m benchmarks.transport.backends [--only events clouds]

The peers are OTT-JAX, GeomLoss and FlashSinkhorn, each at its fastest setting that passes.
It is meant for a GPU or TPU. A CPU only interprets the kernels, so its times say nothing of them.
"""

import dataclasses
import functools
import importlib.util
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import tyro

from benchmarks.harness import RESULTS, interleaved, medians, note, timed
from benchmarks.transport.race import for_marginals, tried
from benchmarks.transport.workloads import Batch, Workload, make
from jtemporal import ot
from jtemporal.report.results import save

BACKENDS = {"default": None, "xla": "xla", "pallas": "pallas"}
_SWEEPS = [round(4 * 1.5**power) for power in range(15)]
WORKLOADS = {
    "eot": Workload(64, 32, 128, (0.05,), fewest=3),
    "events": Workload(1024, 16, 16, (0.05, 0.01), fewest=3),
    "tokens": Workload(64, 128, 128, (0.01,)),
}
_TOLERANCE = 1e-3
_BURST = 0.1
_PEERS = ("ott", "torch")  # what each kind of peer needs
Runs = dict[str, Callable[[], Any]]


def _ours(solve: Callable[..., Any], *arrays: np.ndarray, **settings: Any) -> Runs:
    """A backend that fails, or does not converge, is left out of the race."""
    inputs, runs = jax.device_put(arrays), {}
    for backend, name in BACKENDS.items():
        run = functools.partial(jax.jit(functools.partial(solve, backend=name, **settings)), *inputs)
        try:
            converged = run().converged.all()
        except Exception as error:  # a card may lack what the kernels need, and its other times still count
            note(f"{backend} failed: {type(error).__name__}: {error}")
            continue
        if converged:
            runs[backend] = run
        else:
            note(f"{backend} did not converge")
    return runs


def _ott_on_matrices(batch: Batch, epsilon: float) -> Runs:
    from benchmarks.transport.peers.ott_jax import search_ott

    best = tried(for_marginals(batch, {}, functools.partial(search_ott, batch, epsilon, False)), None)
    return {library: passed.run for library, passed in best.items()}


def _ott_on_clouds(x: np.ndarray, y: np.ndarray, epsilon: float) -> Runs:
    """The fastest of its block sizes and momenta that converges."""
    from benchmarks.transport.peers.ott_jax import on_clouds

    def converges(rows: int, momentum: float, x: jax.Array, y: jax.Array) -> jax.Array:
        return on_clouds(True, epsilon, np.inf, rows, x, y, momentum, _TOLERANCE).converged

    runs = [
        functools.partial(
            jax.jit(functools.partial(converges, rows, momentum)), jnp.asarray(x), jnp.asarray(y)
        )
        for rows in {min(len(x), size) for size in (1024, 8192)}
        for momentum in (1.0, 1.5)
    ]
    passed = [run for run in runs if run()]
    return {"OTT-JAX": min(passed, key=lambda run: timed(run).seconds)} if passed else {}


@jax.jit
def _cloud_error(x: jax.Array, y: jax.Array, f: jax.Array, g: jax.Array, epsilon: float) -> jax.Array:
    """The L1 error of both marginals, for even weights."""

    def of_rows(x: jax.Array, y: jax.Array, f: jax.Array, g: jax.Array) -> jax.Array:
        def share(row: tuple[jax.Array, jax.Array]) -> jax.Array:
            return jnp.exp((row[1] + g - jnp.square(row[0] - y).sum(-1)) / epsilon).mean()

        return jnp.abs(jax.lax.map(share, (x, f), batch_size=64) - 1).mean()

    return of_rows(x, y, f, g) + of_rows(y, x, g, f)


def _fewest_sweeps(solve: Callable[[int], Any], error: Callable[[Any], float]) -> tuple[float, float, int]:
    """The error if it is above the tolerance, the seconds, and the sweeps. It gives up at a second a call."""
    solve(_SWEEPS[0])  # which may compile
    for sweeps in _SWEEPS:
        seconds, found = timed(functools.partial(solve, sweeps))
        if (reached := error(found)) <= _TOLERANCE:
            return 0, seconds, sweeps
        if seconds > 1:
            break
    return reached, seconds, sweeps


def _in_torch(solvers: Iterable[tuple[str, Callable[[int], Any]]], error: Callable[[Any], float]) -> Runs:
    """Each library's best setting. One that never passes is named with the error that it reached."""
    tried: dict[str, list[Any]] = {}
    for library, solve in solvers:
        try:
            found = _fewest_sweeps(solve, error)
        except Exception as failure:  # such as for want of memory; the others' times still count
            note(f"{library} failed: {type(failure).__name__}: {failure}")
            continue
        tried.setdefault(library, []).append((*found, solve))
    runs: Runs = {}
    for library, settings in tried.items():
        reached, _, sweeps, solve = min(settings, key=lambda setting: setting[:2])
        runs[library + f", only to {reached:.0e}" * bool(reached)] = functools.partial(solve, sweeps)
    return runs


def _torch_on_matrices(batch: Batch, epsilon: float) -> Runs:
    from benchmarks.transport.peers import on_a_card

    return _in_torch(on_a_card.on_matrices(batch, epsilon), batch.worst_error)


def _torch_on_clouds(x: np.ndarray, y: np.ndarray, epsilon: float) -> Runs:
    from benchmarks.transport.peers import on_a_card

    def error(potentials: Any) -> float:
        return float(_cloud_error(x, y, *(p.cpu().numpy().ravel() for p in potentials), epsilon))

    return _in_torch(on_a_card.on_clouds(x, y, epsilon), error)


class _Race(NamedTuple):
    label: str
    ours: Runs
    problem: tuple[Any, ...] = ()
    peers: tuple[Callable[..., Runs], ...] = ()  # for each of _PEERS


def _races(name: str, count: int | None, points: int) -> Iterator[_Race]:
    if name == "clouds":
        for features in (3, 64):
            x, y = np.random.default_rng(1).random((2, points, features), np.float32)
            epsilon = 0.05 * features / 6  # a twentieth of the mean cost
            runs = _ours(
                lambda x, y, **settings: ot.sinkhorn(ot.Points(x, y), **settings), x, y, epsilon=epsilon
            )
            label = f"sinkhorn, {points} points in {features} dimensions"
            yield _Race(label, runs, (x, y, epsilon), (_ott_on_clouds, _torch_on_clouds))
        return
    workload = dataclasses.replace(WORKLOADS[name], count=count or WORKLOADS[name].count)
    batch, size = make(workload, 64, 1), f"{workload.count} of {workload.n} × {workload.m}"
    yield _Race(f"ipot, {size}", _ours(ot.ipot, *dataclasses.astuple(batch)))
    for fraction in workload.epsilons:
        epsilon = fraction * batch.mean_cost
        runs = _ours(ot.sinkhorn, *dataclasses.astuple(batch), epsilon=epsilon)
        yield _Race(
            f"sinkhorn, {size}, ε = {fraction}",
            runs,
            (batch, epsilon),
            (_ott_on_matrices, _torch_on_matrices),
        )


def main(
    only: tuple[Literal["eot", "events", "tokens", "clouds"], ...] = (),
    count: int | None = None,
    points: int = 32_768,
    peer: bool = True,
    rounds: int = 5,
    out: Path = RESULTS / "ot_backends.json",
) -> None:
    """It saves after each race, and runs ours alone first. It exits with 1 if one of ours was left out.

    Args:
        count: problems in a batch, in place of each workload's own number.
        points: in each large cloud.
        peer: whether to race the peers too.
    """
    rows, races = {}, []

    def record(race: _Race, peers: Runs) -> None:
        rows[race.label] = dict.fromkeys(BACKENDS) | medians(interleaved(race.ours | peers, rounds, _BURST))
        print(f"{race.label}: {rows[race.label]}", flush=True)
        save(out, {"rows": rows})

    for name in only or (*WORKLOADS, "clouds"):
        for race in _races(name, count, points):
            record(race, {})
            races.append(race)
    for race in races if peer else ():
        peers: Runs = {}
        for module, entrants in zip(_PEERS, race.peers, strict=False):
            if importlib.util.find_spec(module):
                peers |= entrants(*race.problem)
                record(race, peers)
    if any(None in row.values() for row in rows.values()):
        raise SystemExit(1)


if __name__ == "__main__":
    tyro.cli(main)
