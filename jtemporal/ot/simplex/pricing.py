"""Passes over the whole cost matrix: finding its minima, and pricing arcs for the simplex."""

from typing import NamedTuple

import numpy as np

from jtemporal.ot.simplex.network_simplex import Arcs
from jtemporal.ot.simplex.numba_jit import Pointer, allocate, at, kernel, minimum

_RUN = 16  # costs that are compared at once, by vector instructions


class DenseProblem(NamedTuple):
    """One problem without its padding. Vectors have an entry for each row, and then one for each column."""

    n: int
    m: int
    cost: Pointer
    weights: Pointer  # of mass 1 on either side
    minima: Pointer  # the row minima of C, and then the column minima of C minus those


class Scan(NamedTuple):
    """Buffers for pricing one row."""

    g: Pointer
    columns: Pointer
    reduced: Pointer


@kernel
def new_scan(arena: Pointer, m: int) -> Scan:
    return Scan(
        allocate(arena, m, np.float64), allocate(arena, m + 1, np.int64), allocate(arena, m, np.int64)
    )


@kernel
def shifted_cost(dense: DenseProblem, i: int, j: int) -> float:
    """C[i, j] minus its row and column minima, which keeps more digits and changes no optimal plan."""
    return dense.cost[i * dense.m + j] - dense.minima[i] - dense.minima[dense.n + j]


@kernel
def find_minima(dense: DenseProblem, maxima: Pointer) -> float:
    """Fills in ``dense.minima``, and returns the largest finite ``shifted_cost``.

    The result is NaN if a cost is NaN or −inf, and infinite if a point has no allowed partner.
    """
    m, minima, largest = dense.m, at(dense.minima, dense.n), 0.0
    for j in range(m):
        minima[j], maxima[j] = np.inf, 0.0
    for i in range(dense.n):
        row, unusable = at(dense.cost, i * m), False
        lowest = row[0]
        for j in range(m):
            unusable |= not row[j] > -np.inf
        if unusable:
            return np.nan
        for j in range(m):
            lowest = minimum(lowest, row[j])
        dense.minima[i], largest = lowest, largest if lowest < np.inf else np.inf
        for j in range(m):
            above = row[j] - np.float64(lowest)
            minima[j] = above if above < minima[j] else minima[j]
            maxima[j] = above if (above > maxima[j]) & (above < np.inf) else maxima[j]
    for j in range(m):
        largest = max(largest, abs(maxima[j] - minima[j]))
    return largest


@kernel
def _columns_below(row: Pointer, m: int, threshold: float, scan: Scan) -> int:
    """Lists and counts the columns with C − g < threshold. Most runs have none, and are skipped."""
    g, columns, found = scan.g, scan.columns, 0
    for start in range(0, m, _RUN):
        if start + _RUN <= m:
            lowest = np.inf
            for j in range(_RUN):
                lowest = minimum(lowest, row[start + j] - g[start + j])
            if lowest >= threshold:
                continue
        for j in range(start, min(start + _RUN, m)):
            columns[found] = j
            found += row[j] - g[j] < threshold
    return found


class Units(NamedTuple):
    """How a shifted cost is scaled to the simplex's integers."""

    unit: float
    limit: float  # an arc with a larger shifted cost is left out


@kernel
def add_arcs(
    dense: DenseProblem,
    potential: Pointer,
    units: Units,
    margin: float,
    quota: float,
    arcs: Arcs,
    count: int,
    scan: Scan,
) -> int:
    """Appends the arcs with a reduced cost below ``margin`` to the first ``count``. Returns the new count.

    Row i gets at most ``quota`` × (1 + m a[i]) of them, since a heavier row must serve more columns.
    """
    n, m, root, (unit, limit) = dense.n, dense.m, potential[dense.n + dense.m], units
    per_unit = 1 / unit
    highest = int(minimum(margin * per_unit, 2.0**62))
    for j in range(m):
        scan.g[j] = dense.minima[n + j] - unit * (potential[n + j] - root)
    for i in range(n):
        f, found = dense.minima[i] + unit * (potential[i] - root), 0
        for k in range(_columns_below(at(dense.cost, i * m), m, f + margin, scan)):
            j = scan.columns[k]
            above = shifted_cost(dense, i, j)
            reduced = int(minimum(above, limit) * per_unit) - potential[i] + potential[n + j]
            scan.columns[found], scan.reduced[found] = j, reduced
            found += (above <= limit) & (reduced < highest)
        # If there are too many, the best of each run is kept. Ties are broken by the row's index, or all rows
        # would choose the same columns.
        run, start = 1 + int(found / (quota * (1 + dense.weights[i] * m))), 0
        while start < found:
            best, stop = start, min(start + run, found)
            if run > 1:
                best += i % (stop - start)
                for k in range(start, stop):
                    best = k if scan.reduced[k] < scan.reduced[best] else best
            column = n + scan.columns[best]
            arcs.row[count], arcs.column[count] = i, column
            arcs.cost[count] = scan.reduced[best] + potential[i] - potential[column]
            count, start = count + 1, stop
    return count
