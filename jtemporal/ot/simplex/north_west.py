"""The optimal plan between points on a line, by NumPy's vectorised sort and the north-west corner rule."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jtemporal.ot.simplex.numba_jit import entry_point


def fill_plan(plan: Sequence[np.ndarray], x: np.ndarray, y: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """Writes the rows, columns and masses of the plan's n + m − 1 entries. The batch shapes broadcast."""
    *batch, entries = plan[0].shape
    sides: list[np.ndarray] = []
    for points, weights in ((x, a), (y, b)):
        sides += [*_rows_of(_order(points), batch), *_rows_of(weights, batch)]
    _walk(*sides, *(part.reshape(-1, entries) for part in plan))


def _order(points: np.ndarray) -> np.ndarray:
    """``argsort``, in the low 32 bits. A float32 and its index sort as one integer, several times faster."""
    if points.dtype != np.float32:
        return np.argsort(points)
    keys = np.empty(points.shape, np.int64)
    _pack(_read_only(points.view(np.int32), points.shape[-1]), keys.reshape(-1, points.shape[-1]))
    keys.sort()
    return keys


def _rows_of(values: np.ndarray, batch: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and each problem's index among them."""
    rows = _read_only(values, values.shape[-1])
    return rows, np.broadcast_to(np.arange(len(rows)).reshape(values.shape[:-1]), batch).flatten()


def _read_only(values: np.ndarray, width: int) -> np.ndarray:
    """Numba would compile again for each layout, and for writable arrays."""
    rows = np.ascontiguousarray(values).reshape(-1, width)
    rows.flags.writeable = False
    return rows


@entry_point
def _pack(bits: Any, keys: Any) -> None:
    for row in range(bits.shape[0]):
        for i in range(bits.shape[1]):
            word = np.int64(bits[row, i])
            keys[row, i] = (word ^ ((word >> 31) & 0x7FFFFFFF)) << 32 | i  # negative floats sort backwards


@entry_point
def _walk(
    x_order: Any,
    x_of: Any,
    a: Any,
    a_of: Any,
    y_order: Any,
    y_of: Any,
    b: Any,
    b_of: Any,
    rows: Any,
    columns: Any,
    masses: Any,
) -> None:
    """Merges the two cumulative distributions, in float64."""
    n, m = a.shape[1], b.shape[1]
    for problem in range(len(rows)):
        xs, ys, supply, demand = (
            x_order[x_of[problem]],
            y_order[y_of[problem]],
            a[a_of[problem]],
            b[b_of[problem]],
        )
        total_supply = total_demand = 0.0
        for i in range(n):
            total_supply += supply[i]
        for j in range(m):
            total_demand += demand[j]
        ratio = total_supply / total_demand if total_demand > 0 else 0.0
        i = j = 0
        row, column = xs[0] & 0xFFFFFFFF, ys[0] & 0xFFFFFFFF
        left, wanted = np.float64(supply[row]), ratio * demand[column]
        for k in range(n + m - 1):
            mass = left if left < wanted else wanted
            rows[problem, k], columns[problem, k], masses[problem, k] = row, column, mass
            if i < n - 1 and (left <= wanted or j == m - 1):
                i += 1
                row = xs[i] & 0xFFFFFFFF
                left, wanted = np.float64(supply[row]), wanted - mass
            elif j < m - 1:
                j += 1
                column = ys[j] & 0xFFFFFFFF
                left, wanted = left - mass, ratio * demand[column]
