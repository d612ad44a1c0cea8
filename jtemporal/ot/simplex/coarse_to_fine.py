"""Exact transport between two clouds with no matrix, from coarse levels to the points themselves."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from jtemporal.ot.simplex import threads
from jtemporal.ot.simplex.clouds import Clouds, Distances, kd_order
from jtemporal.ot.simplex.level import Candidates, Level, Vertex, candidates, swept, vertex
from jtemporal.ot.simplex.network_simplex import MASS

_COARSEST = 64**2  # pairs, all of which are listed
_SMALL = 4096  # up to this many points, a level has four times as many as the last; beyond, twice
_HUGE = 1e3  # times the ordinary costs
_ATTEMPTS = 8

Report = Callable[[float, int], None]  # takes the share of the work that is done, and the pivots so far


class Errors(NamedTuple):
    """Both are relative."""

    weights: float  # from their rounding
    cost: float  # the most that is sought


class Optimum(NamedTuple):
    """For a mass of 1."""

    rows: np.ndarray
    columns: np.ndarray
    flows: np.ndarray
    costs: np.ndarray
    f: np.ndarray
    g: np.ndarray
    precise: bool
    isolated: bool  # whether a point has no allowed partner
    pivots: int = 0


def solve(
    clouds: Clouds, a: np.ndarray, b: np.ndarray, errors: Errors, report: Report, start: Any = None
) -> Optimum:
    """``a`` and ``b`` are positive and sum to 1. ``start`` is the rows, columns, f and g of a near plan."""
    if len(a) < len(b):  # most arcs are chosen by the rows
        found = solve(clouds.T, b, a, errors, report, start and (start[1], start[0], start[3], start[2]))
        return found._replace(rows=found.columns, columns=found.rows, f=found.g, g=found.f)
    if (
        isinstance(clouds, Distances)
        and clouds.x.shape[1] == 1
        and (line := _on_a_line(clouds, a, b, errors))
    ):
        return line
    p, q, n, done, pivots = kd_order(clouds.x), kd_order(clouds.y), len(a), 0.0, 0

    def count(more: int) -> None:
        nonlocal pivots
        pivots += more
        threads.stop_if_abandoned()
        report(done, pivots)

    weights = np.concatenate([a[p], b[q]])
    supplies = _integers(weights, n)
    finest = Level(dataclasses.replace(clouds, x=clouds.x[p], y=clouds.y[q]), supplies, count)
    level, *finer = [finest] if start else reversed(list(_levels(finest)))
    if start:
        arcs = swept(
            level, candidates(level.clouds, p.argsort()[start[0]], q.argsort()[start[1]], start[3][q])
        )
    else:
        shape = len(level.clouds.x), len(level.clouds.y)
        (rows, columns), g = np.indices(shape).reshape(2, -1), np.zeros(shape[1])
        arcs = candidates(level.clouds, rows, columns, g)
    for fine in finer:
        rows, columns, g = _refined(level.clouds, vertex(level, arcs, _first_cap(arcs), True), fine.clouds)
        level, done = fine, len(level.supplies) / len(supplies)
        arcs = swept(level, candidates(level.clouds, rows, columns, g))
    found = _proved(level, arcs, weights, errors)
    f, g = np.empty_like(a), np.empty_like(b)
    f[p], g[q] = found.f, found.g
    return found._replace(rows=p[found.rows], columns=q[found.columns], f=f, g=g, pivots=pivots)


def _integers(weights: np.ndarray, n: int) -> np.ndarray:
    """The rows' weights and the columns', with exactly equal sums."""
    supplies = np.maximum(weights * MASS, 1).astype(np.int64)
    supplies[supplies[:n].argmax()] -= supplies[:n].sum() - supplies[n:].sum()
    return supplies


def _on_a_line(clouds: Clouds, a: np.ndarray, b: np.ndarray, errors: Errors) -> Optimum | None:
    """The plan that keeps the points' order. Its tree is one long path, on which every pivot would be slow.

    None if the path must cross a huge gap with no real flow, which would swell the potentials.
    """
    p, q, n = clouds.x[:, 0].argsort(), clouds.y[:, 0].argsort(), len(a)
    supplies = _integers(np.concatenate([a[p], b[q]]), n)
    ends = np.concatenate([supplies[: n - 1].cumsum(), supplies[n:-1].cumsum()])
    order = ends.argsort(kind="stable")
    flows, next_row = np.diff(ends[order], prepend=0, append=supplies[:n].sum()) / MASS, order < n - 1
    rows, columns = p[np.append(0, next_row.cumsum())], q[np.append(0, (~next_row).cumsum())]
    costs, f, g = clouds.pairs(rows, columns), np.empty_like(a), np.empty_like(b)
    if costs.max() > _HUGE * costs.max(initial=0, where=flows > errors.weights):
        return None
    f[rows] = np.append(0, (np.diff(costs) * next_row).cumsum())
    g[columns] = costs - f[rows]
    used = np.flatnonzero(flows)
    return Optimum(rows[used], columns[used], flows[used], costs[used], f, g, precise=True, isolated=False)


def _levels(level: Level) -> Iterator[Level]:
    """Runs of neighbours are pooled. A much smaller side waits until the other has shrunk."""
    while True:
        yield level
        clouds, n, m = level.clouds, len(level.clouds.x), len(level.clouds.y)
        if n * m <= _COARSEST:
            return
        size, points, supplies = 4 if n <= _SMALL else 2, [], []
        for z, weights in ((clouds.x, level.supplies[:n]), (clouds.y, level.supplies[n:])):
            run = size if 2 * len(z) > n else 1
            points.append(np.ascontiguousarray(clouds.pooled(z, weights, run)))
            supplies.append(np.add.reduceat(weights, np.arange(0, len(z), run)))
        clouds = dataclasses.replace(clouds, x=points[0], y=points[1])
        level = Level(clouds, np.concatenate(supplies), level.report)


def _refined(coarse: Clouds, found: Vertex, fine: Clouds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The children of the plan's arcs, and the g that makes a column's arcs from the coarse rows tight."""

    def children(own: np.ndarray, before: int, after: int) -> tuple[np.ndarray, np.ndarray]:
        run = 1 << (-(-after // before) - 1).bit_length()
        every = (own[:, None] * run + np.arange(run)).ravel()
        real = np.flatnonzero(every < after)
        return real // run, every[real]

    m = len(fine.y)
    arcs, columns = children(found.columns, len(coarse.y), m)
    rows, flows = found.rows[arcs], found.flows[arcs]
    tight = dataclasses.replace(coarse, y=fine.y).pairs(rows, columns) - found.f[rows]
    tight = np.where(np.isfinite(tight), tight, found.g[found.columns[arcs]])
    g = np.bincount(columns, flows * tight, m) / np.bincount(columns, flows, m)
    arcs, rows = children(rows, len(coarse.x), len(fine.x))
    return rows, columns[arcs], g - np.partition(g, m // 2)[m // 2]


def _first_cap(arcs: Candidates) -> float:
    largest = arcs.reduced.max(initial=arcs.scale, where=arcs.reduced < np.inf)
    return min(256 * largest, 2**20 * arcs.scale)


def _proved(level: Level, arcs: Candidates, weights: np.ndarray, errors: Errors) -> Optimum:
    """Solves the finest level. Far outliers and forbidden pairs may need another cap, or another guess."""
    clouds, (n, m), cap, cold = level.clouds, (len(arcs.f), len(arcs.g)), _first_cap(arcs), False
    rounding, accuracy = errors
    for _ in range(_ATTEMPTS):
        found = vertex(level, arcs, cap, False)
        rows, columns, f, g = found.rows, found.columns, found.f, found.g
        costs, real = clouds.pairs(rows, columns), found.basis.real_flows(weights, rounding)[found.nodes]
        flows = np.minimum(found.flows, np.minimum(weights[rows], weights[n + columns]))
        sizes = np.where(costs < np.inf, np.abs(costs), 0)
        # A flow that is within the weights' rounding error is kept, unless its cost is huge.
        used = np.flatnonzero((real > 0) | (np.abs(costs) <= _HUGE * (real * sizes).sum()))
        size, dearest = (flows * sizes)[used].sum(), sizes[used].max(initial=0)
        needed = (costs - arcs.f[rows] - arcs.g[columns])[used].max(initial=0)
        potentials = np.abs(np.concatenate([f, g]))
        resolution = 2 * found.unit + 2.0**-51 * (weights * potentials).sum()
        precise = needed <= cap and (resolution <= 1e-6 * size or not size)
        if needed > cap:  # the plan has not paid its true costs
            enough = 256 * needed if needed < np.inf else _beyond_any_path(clouds, arcs)
            if not enough > cap:
                break
            cap = enough
        elif potentials.max() > _HUGE * dearest and not cold:  # an arc with no flow has swollen them
            arcs, cold = candidates(clouds, rows, columns, np.zeros(m)), True
            cap = 16 * max((costs - arcs.f[rows])[used].max(initial=0), 1e-6 * dearest, 1e-200)
        elif 2 * found.unit > accuracy * size > 0:
            arcs, cap = candidates(clouds, rows, columns, g), 16 * (m + 1) * found.unit
        else:
            break
    isolated = needed == np.inf and any(map(_has_isolated_row, (clouds, clouds.T)))
    used = used[costs[used] < np.inf]
    return Optimum(rows[used], columns[used], flows[used], costs[used], f, g, precise, isolated)


def _has_isolated_row(clouds: Clouds) -> bool:
    zeros = np.zeros(len(clouds.y))
    return bool(clouds.least(zeros, zeros.astype(int), np.inf).minima.max() == np.inf)


def _beyond_any_path(clouds: Clouds, arcs: Candidates) -> float:
    """A cap so high that a plan pays it only if it must use a forbidden pair."""
    return 4 * (len(arcs.g) + 1) * (clouds.largest() + abs(arcs.f).max() + abs(arcs.g).max() + 1e-200)
