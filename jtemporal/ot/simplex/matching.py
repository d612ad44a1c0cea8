"""Easy assignments, by shortest augmenting paths (Jonker and Volgenant 1987).

Where the paths are short, or the rows are few, this ends in a few passes over the matrix, before the simplex
would have started. Anything else it gives up early, bad input included, and leaves to the simplex.
"""

from typing import Any, NamedTuple

import numpy as np

from jtemporal.ot.simplex import threads
from jtemporal.ot.simplex.lanes import WIDTH, lesser, load, lowest_bit, repeated, smallest, store
from jtemporal.ot.simplex.numba_jit import Pointer, at, entry_point, kernel, minimum

_CROWDED = 0.55  # if this share of the rows find their cheapest column taken, the paths will be long
_SCANS = 24  # of a row of the matrix, for each column, which take about as long as the simplex would
_FEW_ENTRIES = 64**2  # so few that it never pays to give up
_SWOLLEN = 1e4  # potentials of this many times the costs in use have lost too many digits


class Matchings(NamedTuple):
    columns: np.ndarray  # −1 for padding
    f: np.ndarray
    g: np.ndarray
    scans: np.ndarray  # −1 for a problem that was given up


def solve(costs: np.ndarray, cost_index: np.ndarray, weights: np.ndarray) -> Matchings:
    """Gives each row its own column. The input is as for ``batches.solve``, but weights are only masks."""
    count, (n, m) = len(cost_index), costs.shape[1:]
    found = Matchings(
        np.empty((count, n), np.int32), np.empty((count, n)), np.empty((count, m)), np.empty(count)
    )
    flat, step = costs.reshape(-1), threads.for_batch(count, n * m)
    flat.flags.writeable = False

    def task(first: int) -> None:
        _solve_some(flat, cost_index, weights, *found, first, step, np.empty((6, max(n, m) + WIDTH)))

    threads.share(task, range(step))
    return found


class _Search(NamedTuple):
    """Indices are held as floats, so that one array serves."""

    g: Pointer  # −inf for a column that is padding, or that the search has closed
    distance: Pointer
    taken: Pointer  # inf for a column that has a row, and else 0
    owner: Pointer
    visited: Pointer  # the rows of the search, in order
    reach: Pointer  # their distances
    closed_g: Pointer  # the g of their columns


@entry_point
def _solve_some(
    costs: Any,
    index: Any,
    weights: Any,
    columns: Any,
    f: Any,
    g: Any,
    scans: Any,
    first: int,
    step: int,
    work: Any,
) -> None:
    n, m, k = f.shape[1], g.shape[1], work.shape[1]
    for problem in range(first, len(index), step):
        distance, taken, owner, visited = at(work, 0), at(work, k), at(work, 2 * k), at(work, 3 * k)
        search = _Search(
            at(g, problem * m), distance, taken, owner, visited, at(work, 4 * k), at(work, 5 * k)
        )
        cost, masks = at(costs, index[problem] * n * m), at(weights, problem * (n + m))
        scans[problem] = _match(cost, masks, n, m, at(columns, problem * n), at(f, problem * n), search)


@kernel
def _match(
    cost: Pointer, masks: Pointer, n: int, m: int, column: Pointer, f: Pointer, search: _Search
) -> int:
    g, distance, taken, owner, visited, reach, closed_g = search
    left, scans, done = 0, 0, 0
    for j in range(m):
        g[j], taken[j] = 0 if masks[n + j] > 0 else -np.inf, 0
    for node in range(n + m):
        if not masks[node] >= 0:
            return -1
    for i in range(n):  # each row takes its cheapest column, if that is free
        row, column[i], f[i], unusable = at(cost, i * m), -1, 0, False
        if masks[i] > 0:
            for j in range(m):
                distance[j] = np.inf
                unusable |= (not row[j] > -np.inf) & (g[j] == 0)
            f[i], j = _nearest(row, 0.0, m, search)
            if unusable or f[i] == np.inf:
                return -1
            if taken[j]:
                left += 1
            else:
                column[i], owner[j], taken[j] = j, i, np.inf

    for start in range(n):
        if column[start] >= 0 or not masks[start] > 0:
            continue
        for j in range(m):
            distance[j] = np.inf
        i, length, count, done = start, 0.0, 0, done + 1
        while True:  # Dijkstra's algorithm, as far as the first free column
            visited[count], reach[count], count = i, length, count + 1
            length, j = _nearest(at(cost, i * m), length - f[i], m, search)
            if not length < np.inf:
                return -1
            if not taken[j]:
                break
            i, closed_g[count], g[j], distance[j] = int(owner[j]), g[j], -np.inf, np.inf
        # Later paths are longer, so a slow start foretells a slow end.
        scans += count
        if (left > _CROWDED * m or scans > m * (2 + _SCANS * (done / left) ** 2)) and n * m > _FEW_ENTRIES:
            return -1
        for k in range(1, count):
            g[column[int(visited[k])]] = closed_g[k] - (length - reach[k])
        taken[j], before = np.inf, count
        while before:  # back along the path: each column goes to the earlier row that reached it first
            least, best = np.inf, 0
            for k in range(before):
                i = int(visited[k])
                through = cost[i * m + j] + (reach[k] - f[i])
                if through < least:
                    least, best = through, k
            i, before = int(visited[best]), best
            owner[j], column[i], j = i, j, column[i]
        for k in range(count):
            f[int(visited[k])] += length - reach[k]

    paid = swollen = 0.0
    for i in range(n):
        if column[i] >= 0:
            paid, swollen = paid + abs(cost[i * m + column[i]]), swollen + abs(f[i]) - g[column[i]]
    return scans if swollen <= _SWOLLEN * paid else -1


@kernel
def _nearest(row: Pointer, offset: float, m: int, search: _Search) -> tuple[float, int]:
    """Relaxes a row's arcs. Returns the least distance and its column. A free column wins a tie."""
    g, distance, taken = search.g, search.distance, search.taken
    lows = free_lows = repeated(np.inf)
    for k in range(m // WIDTH):
        values = lesser(load(row, k) + repeated(offset) - load(g, k), load(distance, k))
        lows, free_lows = lesser(values, lows), lesser(values + load(taken, k), free_lows)
        store(distance, k, values)
    least, least_free = smallest(lows), smallest(free_lows)
    for j in range(m // WIDTH * WIDTH, m):
        through, known = row[j] + offset - g[j], distance[j]
        known = distance[j] = through if through < known else known
        least, least_free = minimum(least, known), minimum(least_free, known + taken[j])
    k, others = 0, 0
    while least < np.inf:
        values = load(distance, k) + load(taken, k) if least_free == least else load(distance, k)
        others = repeated(least) < values
        if others != 2**WIDTH - 1:
            break
        k += 1
    return least, k * WIDTH + lowest_bit(~others)
