"""Finding each row's columns of least C − g: in a k-d tree for distances, or in a block of any costs.

Points are in k-d order, so any aligned run of 2^k of them is a cell. A *group* is eight cells, or eight
points, whose numbers lie side by side: d centres, a height, d half-widths and d slopes. Inside a cell, g is
at most height + slope · (y − centre), plus |y − centre|² for the squared distance. The distance is convex,
so that bounds C − g from below, and as tightly however far the mass moves.
"""

import math
from typing import Any

import numpy as np

from jtemporal.ot.simplex.lanes import WIDTH, inserted, lane, load, lowest_bit, repeated, sqrt, store
from jtemporal.ot.simplex.numba_jit import Pointer, at, entry_point, inlined, minimum

_ROUNDING = 2.0**-49  # a bound is loosened by this fraction of its terms
STACK = 256  # enough for eight cells, and their bounds, on each level of any tree


@entry_point
def sort_cells(points: Any, order: Any, size: int) -> None:
    """Splits each run of ``size`` points of ``order`` at its middle, along its widest axis."""
    (count, d), x, index = points.shape, at(points, 0), at(order, 0)
    for start in range(0, count - size // 2, size):
        low, high, middle, axis, widest = start, min(start + size, count) - 1, start + size // 2, 0, 0.0
        for t in range(d):
            least = most = np.inf
            for k in range(low, high + 1, 1 + (high - low) // 256 * 2):
                least, most = minimum(least, x[index[k] * d + t]), minimum(most, -x[index[k] * d + t])
            if -most - least > widest:
                axis, widest = t, -most - least
        while low < high:  # Hoare's selection, with a pivot that no regular order defeats
            pivot, i, j = x[index[low + (low + high) * 1000003 % (high - low + 1)] * d + axis], low, high
            while i <= j:
                while x[index[i] * d + axis] < pivot:
                    i += 1
                while x[index[j] * d + axis] > pivot:
                    j -= 1
                if i <= j:
                    index[i], index[j], i, j = index[j], index[i], i + 1, j - 1
            low, high = i if j < middle else low, j if middle < i else high


@entry_point
def bound_cells(points: Any, partners: Any, g: Any, squared: bool, groups: Any, children: Any) -> None:
    """Fills the groups, from the points up. A slope is the mean gradient of the cost from ``partners``."""
    (m, d), y, x, size, first, below = points.shape, at(points, 0), at(partners, 0), 1, 0, 0
    while first < len(children):
        count = (m - 1) // (size * WIDTH) + 1
        for index in range(count * WIDTH):
            group, start, stop = first + index // WIDTH, index * size, min(index * size + size, m)
            cell, height = at(groups, group * (3 * d + 1) * WIDTH + index % WIDTH), -np.inf
            children[group] = below + index // WIDTH * WIDTH if first else -1
            for t in range(d if start < m else 0):
                least, most, slope = np.inf, np.inf, 0.0
                for j in range(start, stop):
                    least, most = minimum(least, y[j * d + t]), minimum(most, -y[j * d + t])
                centre = (least - most) / 2
                for j in range(start, stop):
                    if squared:
                        slope += 2 * (centre - x[j * d + t])
                    else:
                        slope += (y[j * d + t] - x[j * d + t]) / (_distance(x, j, y, j, d, squared) + 1e-300)
                cell[t * WIDTH], cell[(2 * d + 1 + t) * WIDTH] = centre, slope / (stop - start)
                cell[(d + 1 + t) * WIDTH] = -minimum(least - centre, centre + most)
            for j in range(start, stop):
                rise = 0.0
                for t in range(d):
                    step = y[j * d + t] - cell[t * WIDTH]
                    term = step * (cell[(2 * d + 1 + t) * WIDTH] + step * squared)
                    rise += term - _ROUNDING * abs(term)
                height = -minimum(-height, rise - g[j])
            cell[d * WIDTH] = height
        size, below, first = size * WIDTH, first, first + count


@entry_point
def search_cells(
    points: Any, squared: bool, groups: Any, children: Any, columns: Any, values: Any, stack: Any
) -> None:
    """Each row of ``values`` starts as a threshold, and ends as the eight least C − g below it, in order."""
    d, child, pending = points.shape[1], at(children, 0), at(stack, 0)
    for i in range(len(points)):
        x, found, least = at(points, i * d), load(columns, i), load(values, i)
        pending[0], pending[1], top = len(children) - 1, -np.inf, 2
        while top:
            top -= 2
            if pending[top + 1] >= lane(least, WIDTH - 1):
                continue
            group = int(pending[top])
            cells, cost = at(groups, group * (3 * d + 1) * WIDTH), repeated(0.0)
            for t in range(d):
                step = load(cells, t) - repeated(x[t])
                cost = cost + step * step
            cost = cost if squared else sqrt(cost)
            bound = cost - load(cells, d)
            if child[group] < 0:
                found, least = _keep_least(bound, group * WIDTH, found, least)
                continue
            rate = repeated(2.0) if squared else repeated(1.0) / (cost + repeated(1e-300))
            bound = bound - cost * repeated(_ROUNDING)
            for t in range(d):
                slope = rate * (load(cells, t) - repeated(x[t])) - load(cells, 2 * d + 1 + t)
                bound = bound - abs(slope) * load(cells, d + 1 + t)
            bits, base = bound < repeated(lane(least, WIDTH - 1)), top
            while bits:  # the most promising cell goes on top
                k, place = lowest_bit(bits), top
                if top > base and pending[top - 1] < lane(bound, k):
                    pending[top], pending[top + 1], place = pending[top - 2], pending[top - 1], top - 2
                pending[place], pending[place + 1] = child[group] + k, lane(bound, k)
                bits, top = bits & (bits - 1), top + 2
        store(columns, i, found)
        store(values, i, least)


@entry_point
def search_block(costs: Any, g: Any, first: int, columns: Any, values: Any) -> None:
    """As ``search_cells``, among the columns from ``first`` on. The block's width is a multiple of eight."""
    width, potentials = costs.shape[1], at(g, first)
    for i in range(len(columns)):
        row, found, least = at(costs, i * width), load(columns, i), load(values, i)
        for k in range(width // WIDTH):
            found, least = _keep_least(load(row, k) - load(potentials, k), first + k * WIDTH, found, least)
        store(columns, i, found)
        store(values, i, least)


@inlined
def _keep_least(reduced: Any, first: int, found: Any, least: Any) -> tuple[Any, Any]:
    bits = reduced < repeated(lane(least, WIDTH - 1))
    while bits:
        k, bits = lowest_bit(bits), bits & (bits - 1)
        value, column = repeated(lane(reduced, k)), repeated(np.float64(first + k))
        found, least = inserted(least, value, found, column), inserted(least, value, least, value)
    return found, least


@entry_point
def reduced_distances(x: Any, y: Any, squared: bool, ends: Any, potentials: Any, costs: Any) -> None:
    (n, d), potential = x.shape, at(potentials, 0)
    for arc in range(len(costs)):
        i, node = np.int64(ends[0, arc]), np.int64(ends[1, arc])
        costs[arc] = _distance(at(x, 0), i, at(y, 0), node - n, d, squared) - potential[i] - potential[node]


@inlined
def _distance(x: Pointer, i: int, y: Pointer, j: int, d: int, squared: bool) -> float:
    total = 0.0
    for t in range(d):
        total += (x[i * d + t] - y[j * d + t]) * (x[i * d + t] - y[j * d + t])
    return total if squared else math.sqrt(total)
