"""The suite's solvers. Each one's entrant gives the plans and the iterations, or None if it counts none."""

import contextlib
import functools
import importlib.util
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from benchmarks.harness import note
from benchmarks.transport.race import MOST_SWEEPS, Entrant, mapped
from benchmarks.transport.workloads import Batch
from jtemporal import ot
from jtemporal.functions import load_function

Solver = Callable[[Batch, float], Entrant]  # takes the problems and ε


def named_by(function: Callable[..., Any], **options: float) -> dict[str, float]:
    """Those of ``options`` that ``function`` has a parameter for."""
    return {name: value for name, value in options.items() if name in inspect.signature(function).parameters}


def from_function(solver: Callable[..., Any]) -> Solver:
    """Of any ``(cost, a, b) -> Solution``. It also gets ``epsilon`` and ``tol`` if it names them.

    It is compiled, as the peers are, unless it cannot be traced.
    """

    def solve(epsilon: float, tol: float, *arrays: jax.Array) -> tuple[Any, Any]:
        solution = solver(*arrays, **named_by(solver, epsilon=epsilon, tol=tol))
        return solution.plan, solution.iterations

    def enter(batch: Batch, epsilon: float) -> Entrant:
        arrays = jax.device_put((batch.cost, batch.a, batch.b))
        # A solver may need its settings as numbers, or be written in NumPy.
        for run in (jax.jit(solve), jax.jit(solve, static_argnums=(0, 1))):
            with contextlib.suppress(jax.errors.JAXTypeError):
                run.trace(epsilon, 1e-3, *arrays)
                return lambda tol, run=run: run(epsilon, tol, *arrays)
        note(f"{getattr(solver, '__name__', solver)} cannot be traced, and is timed without jit")
        return lambda tol: solve(epsilon, tol, *arrays)

    return enter


def _ott(log: bool, batch: Batch, epsilon: float) -> Entrant:
    from benchmarks.transport.peers import ott_jax

    def solve(*problem: jax.Array) -> tuple[jax.Array, jax.Array]:
        found = ott_jax.sinkhorn(log, epsilon, *problem)
        return found.matrix, found.n_iters

    return mapped(solve, batch.cost, batch.a, batch.b)


def _pot(batch: Batch, epsilon: float) -> Entrant:
    """In NumPy, and so on the CPU; in float64, since its float32 kernel underflows."""
    from benchmarks.transport.peers.pot import api as pot

    problems, side = batch.unpadded(np.float64), batch.cost.shape[-1]

    def solve(tol: float) -> tuple[list[np.ndarray], list[int]]:
        options = {"numItermax": MOST_SWEEPS, "stopThr": tol / np.sqrt(side), "log": True}
        found = [pot.sinkhorn(*problem, epsilon, **options) for problem in problems]
        return [plan for plan, _ in found], [log["niter"] + 1 for _, log in found]

    return solve


def gathered(solvers: Sequence[str], peers: bool) -> tuple[dict[str, Solver], list[str]]:
    """The entrants by name, and the peers that are not installed."""
    entrants = {"jtemporal": from_function(ot.sinkhorn)}
    entrants |= {name: from_function(load_function(name)) for name in solvers}
    makers = {
        ("OTT-JAX", "ott"): lambda: {
            "OTT-JAX log": functools.partial(_ott, True),
            "OTT-JAX kernel": functools.partial(_ott, False),
        },
        ("POT", "ot"): lambda: {"POT": _pot},
    }
    skipped = []
    for (library, module), make in makers.items() if peers else ():
        if importlib.util.find_spec(module):
            entrants |= make()
        else:
            note(f"{library} is not installed, and is skipped")
            skipped.append(library)
    return entrants, skipped
