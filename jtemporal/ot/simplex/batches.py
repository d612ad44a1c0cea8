"""Exact transport for a batch in NumPy arrays, on every core."""

from typing import NamedTuple

import numpy as np

from jtemporal.ot.core.problem import Fault
from jtemporal.ot.simplex import matching, threads, vertex, warm_start
from jtemporal.ot.simplex.numba_jit import Pointer, allocate, at, entry_point, kernel
from jtemporal.ot.simplex.pricing import DenseProblem, find_minima

_COST, _ERROR, _PRECISE, _PIVOTS, _FAULT = range(5)
_MIN_MATCHED = 64  # a smaller assignment is solved before another solver could be called
_MIN_WARM_PROBLEM = 1000  # a problem with fewer entries gains nothing from a warm start
_MIN_WARM_BATCH = 128**2  # a batch with fewer entries is not worth compiling the warm start for


class Vertices(NamedTuple):
    """The solutions of a batch. Each plan is a list of n + m entries; unused entries have zero flow."""

    places: np.ndarray  # indices into the flattened plan
    flows: np.ndarray
    potentials: np.ndarray  # f, and then g
    cost: np.ndarray
    error: np.ndarray
    precise: np.ndarray  # whether the costs, scaled to integers, kept enough digits
    pivots: np.ndarray
    fault: np.ndarray


def solve(
    costs: np.ndarray, cost_index: np.ndarray, weights: np.ndarray, rounding: float, mass_tolerance: float
) -> Vertices:
    """Problem k has the costs ``costs[cost_index[k]]``, and ``weights[k]`` holds its a and then its b."""
    (count, nodes), (n, m) = weights.shape, costs.shape[1:]
    places, (flows, potentials) = np.zeros((count, nodes), np.int64), np.zeros((2, count, nodes))
    measures = np.zeros((count, 5))
    found = Vertices(places, flows, potentials, *measures.T)
    if n == m >= _MIN_MATCHED:
        matched = _matched(costs, cost_index, weights, found)
        if matched.all():
            return found
        weights = np.where(matched[:, None], 0, weights)  # the simplex leaves a problem with no mass as it is
    flat = costs.reshape(-1)
    flat.flags.writeable = False  # like JAX's arrays, so that Numba compiles only one signature
    warm = True if n * m > _MIN_WARM_PROBLEM and count * n * m > _MIN_WARM_BATCH else None
    given = (
        flat,
        cost_index,
        weights,
        n,
        m,
        rounding,
        mass_tolerance,
        warm,
        places,
        flows,
        potentials,
        measures,
    )
    words = _solve_some(*given, count, 1, np.empty(8, np.int64))  # only measures the memory
    step = threads.for_batch(count, n * m)
    threads.share(lambda first: _solve_some(*given, first, step, np.empty(words, np.int64)), range(step))
    return found


def _matched(costs: np.ndarray, cost_index: np.ndarray, weights: np.ndarray, found: Vertices) -> np.ndarray:
    """Writes the solutions of the problems that are easy assignments, and says which those are."""
    n, weight = costs.shape[1], weights[:, 0]
    matched = (weights == weight[:, None]).all(1) & (weight > 0) & (weight < np.inf)
    if matched.any():
        columns, f, g, scans = matching.solve(costs, cost_index[matched], weights[matched])
        matched[matched] = done = scans >= 0
        columns, f, g, rows = columns[done], f[done], g[done], np.arange(n)
        shift = (f - g).mean(1, keepdims=True) / 2
        found.places[matched, :n], found.flows[matched, :n] = rows * n + columns, weight[matched, None]
        found.potentials[matched] = np.concatenate([f - shift, g + shift], 1)
        found.cost[matched] = weight[matched] * costs[cost_index[matched, None], rows, columns].sum(1, float)
        found.precise[matched], found.pivots[matched] = 1, scans[done]
    return matched


@entry_point
def _solve_some(
    costs: np.ndarray,
    cost_index: np.ndarray,
    weights: np.ndarray,
    n: int,
    m: int,
    rounding: float,
    mass_tolerance: float,
    warm: bool | None,
    places: np.ndarray,
    flows: np.ndarray,
    potentials: np.ndarray,
    measures: np.ndarray,
    first: int,
    step: int,
    memory: np.ndarray,
) -> int:
    """Solves the problems ``first``, ``first + step``, …, and returns how many words of ``memory`` it needs.

    If ``warm`` is None, Numba does not compile the warm start.
    """
    arena, nodes = at(memory, 0), n + m
    arena[0] = 8 - (np.int64(memory.ctypes.data) >> 3 & 7)  # so that each part starts a cache line
    space, points = vertex.new_workspace(arena, n, m), allocate(arena, nodes, np.int64)
    buffers = DenseProblem(
        n,
        m,
        allocate(arena, n * m, costs.dtype),
        allocate(arena, nodes, np.float64),
        allocate(arena, nodes, np.float64),
    )
    if warm is not None:
        sweeps = warm_start.new_sweeps(arena, n, m)
    for k in range(first, len(cost_index), step):
        measure, start = at(measures, 5 * k), k * nodes
        dense, mass, measure[_FAULT] = _without_padding(
            at(costs, cost_index[k] * n * m), at(weights, start), mass_tolerance, buffers, points
        )
        measure[_PRECISE] = 1
        if not mass:
            continue
        largest = find_minima(dense, space.spare)
        if not largest < np.inf:
            measure[_FAULT] = Fault.ISOLATED.value if largest == np.inf else Fault.COST.value
            continue
        margin = np.inf
        for node in range(nodes):
            space.vertex.potentials[node] = 0
        if warm is not None and dense.n * dense.m > _MIN_WARM_PROBLEM and min(dense.n, dense.m) > 3:
            margin = warm_start.rough_potentials(dense, space.vertex.potentials, sweeps)
        measure[_PIVOTS], resolution = vertex.solve(dense, largest, margin, rounding, space)
        _write_potentials(dense, space.vertex.potentials, points, at(potentials, start))
        cost, size, measure[_ERROR] = _write_plan(
            dense, space.vertex, points, n, m, mass, at(places, start), at(flows, start), space.spare
        )
        measure[_COST], measure[_PRECISE] = mass * cost, resolution <= 1e-6 * size
    return arena[0] + 8


@kernel
def _without_padding(
    cost: Pointer, weights: Pointer, mass_tolerance: float, buffers: DenseProblem, points: Pointer
) -> tuple[DenseProblem, float, int]:
    """The problem without padding, its mass, and its weights' ``Fault``. ``points`` gets the real indices."""
    n, count, mass_a, mass_b, valid = 0, 0, 0.0, 0.0, True
    for node in range(buffers.n + buffers.m):
        weight, points[count] = weights[node], node
        count, valid = count + (weight > 0), valid & (weight >= 0)
        if node < buffers.n:
            n, mass_a = count, mass_a + weight
        else:
            mass_b += weight
    if not (valid and mass_a + mass_b < np.inf):
        return buffers, 0.0, Fault.WEIGHT.value
    if abs(mass_a - mass_b) > mass_tolerance * mass_a:
        return buffers, 0.0, Fault.MASS.value
    m = count - n
    for node in range(count):
        buffers.weights[node] = weights[points[node]] / (mass_a if node < n else mass_b)
    if count < buffers.n + buffers.m:
        for i in range(n):
            for j in range(m):
                buffers.cost[i * m + j] = cost[points[i] * buffers.m + points[n + j] - buffers.n]
        cost = buffers.cost
    return DenseProblem(n, m, cost, buffers.weights, buffers.minima), (mass_a + mass_b) / 2, 0


@kernel
def _write_potentials(dense: DenseProblem, found: Pointer, points: Pointer, potentials: Pointer) -> None:
    """Adds back the minima that were subtracted from the costs, centres the potentials, and writes them."""
    shift = 0.0
    for node in range(dense.n + dense.m):
        found[node] += dense.minima[node]
        shift += dense.weights[node] * found[node] * (0.5 if node < dense.n else -0.5)
    for node in range(dense.n + dense.m):
        potentials[points[node]] = found[node] - (shift if node < dense.n else -shift)


@kernel
def _write_plan(
    dense: DenseProblem,
    found: vertex.Vertex,
    points: Pointer,
    n: int,
    m: int,
    mass: float,
    places: Pointer,
    flows: Pointer,
    residual: Pointer,
) -> tuple[float, float, float]:
    """Writes the plan's entries. Returns ⟨plan, C⟩, ⟨plan, |C|⟩ and the marginal error, for a mass of 1."""
    nodes, cost, size, error = dense.n + dense.m, 0.0, 0.0, 0.0
    for node in range(nodes):
        residual[node] = dense.weights[node]
    for node in range(nodes):
        i, j, flow = found.row[node], found.column[node], found.flow[node]
        if flow > 0:
            places[node], flows[node] = points[i] * m + points[dense.n + j] - n, mass * flow
            term = flow * dense.cost[i * dense.m + j]
            cost, size = cost + term, size + abs(term)
            residual[i] -= flow
            residual[dense.n + j] -= flow
    for node in range(nodes):
        error += abs(residual[node])
    return cost, size, error
