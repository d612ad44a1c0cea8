"""One level of a problem between clouds: the simplex on the arcs that pricing finds, from a guess of g."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jtemporal.ot.simplex.arc_lists import listed, sweep
from jtemporal.ot.simplex.basis import Basis
from jtemporal.ot.simplex.clouds import Clouds
from jtemporal.ot.simplex.network_simplex import ARTIFICIAL, MASS

_MIN_SWEPT, _MAX_SWEEPS, _SWEEPS_AT_ONCE = 500, 200, 10
_MAX_UNPRICED = 1024  # the mistakes of so small a coarse level are cheap to mend on the next
_ROUGH = 0.05  # a coarse level is done when pricing finds fewer arcs than this for each row
# In units of the arcs' typical reduced cost:
_EPSILON = 0.2
_FIRST_LIFT, _LIFTS = 0.07, 8  # the artificial arcs' first cost, which is doubled so many times
_NEAR = 0.25  # pivots look only at the arcs below this, until none of those is violated


class Level(NamedTuple):
    clouds: Clouds
    supplies: np.ndarray  # the integer weights of the rows, and then of the columns
    report: Callable[[int], None]  # is told of the pivots


class Candidates(NamedTuple):
    """Arcs that hold a feasible plan, and potentials with f + g ≤ C for all pairs."""

    ends: np.ndarray
    reduced: np.ndarray  # C − f − g
    f: np.ndarray
    g: np.ndarray
    scale: float  # a typical reduced cost


class Vertex(NamedTuple):
    """The tree's arcs that have flow."""

    nodes: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    flows: np.ndarray
    f: np.ndarray
    g: np.ndarray
    basis: Basis
    unit: float  # of the integer costs


def partners_of(size: int, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    partners = np.zeros(size, np.intp)
    partners[own] = other
    return partners


def candidates(clouds: Clouds, rows: np.ndarray, columns: np.ndarray, g: np.ndarray) -> Candidates:
    """These arcs, and each row's cheapest columns under ``g``."""
    i, j, f = clouds.least(g, partners_of(len(g), columns, rows), np.inf)
    return _joined(clouds, (rows, i), (columns, j), f, g)


def _joined(clouds: Clouds, rows: Any, columns: Any, f: np.ndarray, g: np.ndarray) -> Candidates:
    ends = listed(
        np.concatenate(rows, dtype=np.int32), np.concatenate(columns, dtype=np.int32), len(f), len(g)
    )
    potentials = np.concatenate([f, g])
    potentials[potentials == np.inf] = 0  # a point with no allowed partner
    reduced = clouds.reduced(ends, potentials)
    sample = reduced[:: len(reduced) // 1000 * 2 + 1]
    sample = np.sort(sample[(sample > 0) & (sample < np.inf)])
    scale = sample[len(sample) // 2] if len(sample) else 1.0
    return Candidates(ends, reduced, potentials[: len(f)], potentials[len(f) :], scale)


def swept(level: Level, arcs: Candidates) -> Candidates:
    """With better potentials, from Sinkhorn's sweeps. These cost far less than the pivots that they save."""
    n, weights, epsilon = len(arcs.f), level.supplies / MASS, _EPSILON * arcs.scale
    if n < _MIN_SWEPT:
        return arcs
    gibbs, scalings = np.exp(np.clip(arcs.reduced / -epsilon, -60, 0)), weights.copy()
    for done in range(0, min(int(0.6 * n**0.5), _MAX_SWEEPS), _SWEEPS_AT_ONCE):
        sweep(arcs.ends, gibbs, weights, n, scalings, np.zeros_like(weights), done, done + _SWEEPS_AT_ONCE)
        level.report(0)
    f, rows, columns = arcs.f + epsilon * np.log(scalings[:n] / weights[:n]), arcs.ends[0], arcs.ends[1] - n
    j, i, g = level.clouds.T.least(f, partners_of(n, rows, columns), np.inf)
    return _joined(level.clouds, (rows, i), (columns, j), f, g)


def vertex(level: Level, arcs: Candidates, cap: float, rough: bool) -> Vertex:
    """The optimum for the costs min(C − f − g, ``cap``), which are scaled to integers.

    If ``rough``, it may be only near the optimum.
    """
    clouds, n, m = level.clouds, len(arcs.f), len(arcs.g)
    unit, basis = cap * (min(n, m) + 1) / ARTIFICIAL, Basis(level.supplies, n, level.report)

    def integers(reduced: np.ndarray) -> np.ndarray:
        return (np.clip(reduced, 0, cap) / unit).astype(np.int64)

    ends, costs = arcs.ends, integers(arcs.reduced)
    scale = min(arcs.scale, cap) / unit
    # While the artificial arcs are cheap, the potentials stay near the guess and the subtrees stay small.
    for lift in _FIRST_LIFT * scale * 2 ** np.arange(_LIFTS):
        if lift > ARTIFICIAL / 2 or not basis.lift(int(lift)):
            break
        basis.optimise(ends, costs, int(lift))
    basis.lift(2 * ARTIFICIAL)
    by_rows, potential = False, basis.potential
    while True:
        while basis.optimise(ends, costs, int(_NEAR * scale)):
            pass
        nodes = np.flatnonzero(basis.flow)
        rows, columns = np.minimum(nodes, basis.parent[nodes]), np.maximum(nodes, basis.parent[nodes]) - n
        rise = potential - potential[0]
        rise = unit * (rise - np.partition(rise, n // 2)[n // 2])
        f, g = arcs.f + rise[:n], arcs.g - rise[n:]
        found = Vertex(nodes, rows, columns, basis.flow[nodes] / MASS, f, g, basis, unit)
        if rough and n <= _MAX_UNPRICED:
            return found
        # Rows and columns take turns, since a heavy point on either side needs many partners.
        if by_rows := not by_rows:
            i, j, _ = clouds.least(g, partners_of(m, columns, rows), f - 2 * unit)
        else:
            j, i, _ = clouds.T.least(f, partners_of(n, rows, columns), g - 2 * unit)
        new = integers(clouds.reduced(np.array([i, n + j], np.int32), np.concatenate([arcs.f, arcs.g])))
        real = np.flatnonzero(new - potential[i] + potential[n + j] < 0)
        if len(real) <= _ROUGH * n * rough:
            return found
        ends = np.concatenate([ends, [i[real], n + j[real]]], 1, dtype=np.int32)
        costs = np.concatenate([costs, new[real]])
