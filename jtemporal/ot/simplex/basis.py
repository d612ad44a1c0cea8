"""The simplex on a list of arcs that Python holds, run in short spells."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jtemporal.ot.simplex import network_simplex as simplex
from jtemporal.ot.simplex.network_simplex import Arcs, Tree
from jtemporal.ot.simplex.numba_jit import at, entry_point, kernel

_SPELL = 2**25  # nodes and arcs to visit before Python gets its turn, in about a tenth of a second


class Basis:
    """A spanning tree, at first of artificial arcs that cost nothing."""

    def __init__(self, supplies: np.ndarray, n: int, report: Callable[[int], None]) -> None:
        self.n, self.root, self.report = n, len(supplies), report
        self.links = np.empty((5, self.root + 1), np.int32)
        self.values = np.zeros((2, self.root + 1), np.int64)
        self.parent, (self.flow, self.potential) = self.links[0, :-1], self.values[:, :-1]
        self.flow[:] = supplies
        _hang(self.links, self.values)

    def lift(self, cost: int) -> bool:
        """Makes the artificial arcs dearer. Returns whether they carry any flow."""
        return _lift(self.links, self.values, self.n, cost)

    def optimise(self, ends: np.ndarray, costs: np.ndarray, margin: int) -> int:
        """Pivots among the arcs whose reduced cost is now below ``margin``. Returns the pivots."""
        near, total, start = (np.empty_like(ends), np.empty_like(costs)), 0, 0
        while start >= 0:
            pivots, start = _spell(self.links, self.values, self.n, ends, costs, *near, margin, start)
            total += pivots
            self.report(pivots)
        return total

    def real_flows(self, weights: np.ndarray, rounding: float) -> np.ndarray:
        flows = np.empty(self.root)
        _read(self.links, self.values, self.n, weights, rounding, flows)
        return flows


@kernel
def _tree(links: Any, values: Any) -> Tree:
    k = links.shape[1]
    parent, size, last = at(links, 0), at(links, k), at(links, 2 * k)
    return Tree(parent, size, last, at(links, 3 * k), at(links, 4 * k), at(values, 0), at(values, k))


@entry_point
def _hang(links: Any, values: Any) -> None:
    simplex.hang_from_root(_tree(links, values), links.shape[1] - 1)


@entry_point
def _lift(links: Any, values: Any, n: int, cost: int) -> bool:
    tree, root, shift, used = _tree(links, values), links.shape[1] - 1, 0, False
    node = tree.thread[root]
    while node != root:
        if tree.parent[node] == root:
            shift, used = cost * (node >= n), used | (node >= n)
        tree.potential[node] -= shift
        node = tree.thread[node]
    return used


@entry_point
def _spell(
    links: Any,
    values: Any,
    n: int,
    ends: Any,
    costs: Any,
    near_ends: Any,
    near_costs: Any,
    margin: int,
    start: int,
) -> tuple[int, int]:
    tree, total, count = _tree(links, values), len(costs), 0
    arcs = Arcs(at(ends, 0), at(ends, total), at(costs, 0))
    near = Arcs(at(near_ends, 0), at(near_ends, total), at(near_costs, 0))
    for arc in range(total):
        row, column, cost = arcs.row[arc], arcs.column[arc], arcs.cost[arc]
        near.row[count], near.column[count], near.cost[count] = row, column, cost
        count += cost - tree.potential[row] + tree.potential[column] < margin
    block, start = 16 + int(0.5 * math.sqrt(count)), start if start < count else 0
    return simplex.optimise(tree, n, links.shape[1] - 1, near, count, block, start, np.int64(_SPELL))


@entry_point
def _read(links: Any, values: Any, n: int, weights: Any, rounding: float, flows: Any) -> None:
    simplex.read_flows(_tree(links, values), n, len(flows), at(weights, 0), rounding, at(flows, 0))
