"""Passes over a list of arcs. Its ``ends`` are ``[2, arcs]``: the rows, and the columns as nodes."""

from typing import Any

import numpy as np

from jtemporal.ot.simplex.numba_jit import at, entry_point, minimum

_MOMENTUM = 0.8
_STREAMS = 4


def listed(rows: np.ndarray, columns: np.ndarray, n: int, m: int) -> np.ndarray:
    """The ends of the distinct arcs, in the order of their rows."""
    ends = np.empty((2, len(rows)), np.int32)
    count = _list(rows, columns, n, np.zeros(n + m + 1, np.int64), ends)
    return np.ascontiguousarray(ends[:, :count])


@entry_point
def _list(rows: Any, columns: Any, n: int, counters: Any, ends: Any) -> int:
    """A counting sort. Then each column remembers the last row that had it."""
    total, row, column, counter = len(rows), at(rows, 0), at(columns, 0), at(counters, 0)
    first, second, last_row, count = at(ends, 0), at(ends, total), at(counters, 1), 0
    for arc in range(total):
        counter[row[arc] + 1] += 1
    for i in range(n):
        counter[i + 1] += counter[i]
    for arc in range(total):
        place = counter[row[arc]]
        first[place], second[place], counter[row[arc]] = row[arc], n + column[arc], place + 1
    for arc in range(total):
        i, node = first[arc], second[arc]
        first[count], second[count] = i, node
        count, last_row[node] = count + (last_row[node] != i + 1), i + 1
    return count


@entry_point
def sweep(
    ends: Any, gibbs: Any, weights: Any, n: int, scalings: Any, sums: Any, first: int, last: int
) -> None:
    """Over-relaxed Sinkhorn sweeps. ``weights``, ``scalings`` and ``sums`` have an entry for each node."""
    arcs, entries, part = len(gibbs), at(gibbs, 0), len(gibbs) // _STREAMS
    for half in range(2 * first, 2 * last):
        side, momentum, scale, total = half % 2, _MOMENTUM * (half > 3), at(scalings, 0), at(sums, 0)
        own, other = at(ends, side * arcs), at(ends, arcs - side * arcs)
        for start in range(part):  # several rows at once, since each sum waits on the last
            for stream in range(_STREAMS):
                arc = start + stream * part
                total[own[arc]] += entries[arc] * scale[other[arc]]
        for arc in range(_STREAMS * part, arcs):
            total[own[arc]] += entries[arc] * scale[other[arc]]
        weight, scale, total = at(weights, side * n), at(scalings, side * n), at(sums, side * n)
        for k in range(len(weights) - n if side else n):
            exact = minimum(weight[k] / (total[k] + 1e-100) + 1e-50, 1e50)
            scale[k], total[k] = exact + momentum * (exact - scale[k]) * minimum(exact / scale[k], 1.0), 0
