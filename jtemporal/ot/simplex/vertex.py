"""One transport problem solved to an optimal vertex, by the simplex on a growing list of arcs."""

import math
from typing import NamedTuple

import numpy as np

from jtemporal.ot.simplex import network_simplex as simplex
from jtemporal.ot.simplex.network_simplex import ARTIFICIAL, MASS, UNBOUNDED, Arcs, Tree
from jtemporal.ot.simplex.numba_jit import Pointer, allocate, at, kernel, minimum
from jtemporal.ot.simplex.pricing import DenseProblem, Scan, Units, add_arcs, new_scan, shifted_cost

_FIRST_QUOTA, _QUOTA = 24.0, 6.0  # arcs for each point, in the first pricing and in later ones
_CAPACITY = 48  # arcs for each point that the list holds; when it is full, only the first ones are kept
_PRECISE = 1e-9  # the relative error of the objective that is accepted


class Vertex(NamedTuple):
    """A plan of mass 1, with an entry for each node's tree arc; and potentials for the shifted costs."""

    row: Pointer
    column: Pointer
    flow: Pointer
    potentials: Pointer


class Workspace(NamedTuple):
    tree: Tree
    arcs: Arcs
    scan: Scan
    vertex: Vertex
    spare: Pointer  # a float for each node


@kernel
def new_workspace(arena: Pointer, n: int, m: int) -> Workspace:
    nodes = n + m + 1
    row, column = allocate(arena, nodes, np.int64), allocate(arena, nodes, np.int64)
    vertex = Vertex(row, column, allocate(arena, nodes, np.float64), allocate(arena, nodes, np.float64))
    tree, arcs = simplex.new_tree(arena, nodes), simplex.new_arcs(arena, _CAPACITY * nodes)
    return Workspace(tree, arcs, new_scan(arena, m), vertex, allocate(arena, nodes, np.float64))


@kernel
def solve(
    dense: DenseProblem, limit: float, margin: float, rounding: float, space: Workspace
) -> tuple[int, float]:
    """Solves into ``space.vertex``, from its potentials. Returns the pivots and the cost's error bound.

    ``limit`` is the largest finite shifted cost. The first arcs are those with a reduced cost below
    ``margin``. ``rounding`` is the relative error of the weights.
    """
    n, root, (tree, arcs, scan, vertex, _) = dense.n, dense.n + dense.m, space
    longest_path, limited, pivots = min(n, dense.m) + 1, False, 0
    while True:
        units = Units(max(limit / ARTIFICIAL * longest_path, 1e-300), limit)
        _start(dense, units.unit, vertex.potentials, tree)
        first = count = add_arcs(dense, tree.potential, units, margin, _FIRST_QUOTA, arcs, np.int64(0), scan)
        for node in range(n, root):  # only now, so that the first arcs are chosen by the potentials alone
            tree.potential[node] -= 2 * ARTIFICIAL
        while True:
            block = 16 + int(0.7 * math.sqrt(count))
            pivots += simplex.optimise(tree, n, root, arcs, count, block, np.int64(0), UNBOUNDED)[0]
            if first == n * dense.m:
                break
            # Price the whole matrix. If no arc has a negative reduced cost, the plan is optimal.
            kept = count if count + _QUOTA * (root + 1) <= _CAPACITY * root else first
            count = add_arcs(dense, tree.potential, units, 0.0, _QUOTA, arcs, kept, scan)
            if count == kept:
                break

        objective, max_used_cost = _read_plan(dense, rounding, tree, vertex)
        max_potential = 0.0
        for node in range(root):
            max_potential = max(
                max_potential, abs(units.unit * (tree.potential[node] - tree.potential[root]))
            )
        resolution = units.unit + 2.0**-51 * max_potential if objective > 0 else 0.0
        # Huge costs make the integer unit too coarse for the others. But no better plan uses an arc that
        # costs more than a path of this plan's arcs. So such arcs are dropped, and it is solved again in a
        # finer unit.
        if resolution <= _PRECISE * objective or not 2 * longest_path * max_used_cost < limit:
            break
        limit, limited = longest_path * max_used_cost, True
    for node in range(root):
        potential = units.unit * (tree.potential[node] - tree.potential[root])
        vertex.potentials[node] = potential if node < n else -potential
    if limited or max_potential > 1e3 * max_used_cost:
        _shrink_potentials(dense, vertex, space.spare, scan.columns)
    return pivots, resolution


@kernel
def _start(dense: DenseProblem, unit: float, guess: Pointer, tree: Tree) -> None:
    """Puts all mass on the artificial arcs, whose costs are offset by ``guess`` to guide the first pivots."""
    n, root, surplus, heaviest = dense.n, dense.n + dense.m, 0, 0
    simplex.hang_from_root(tree, root)
    for node in range(root):
        sign, offset = 1 if node < n else -1, guess[node] / unit
        tree.potential[node] = sign * int(offset) if abs(offset) < ARTIFICIAL / 4 else 0
        tree.flow[node] = max(int(dense.weights[node] * MASS), 1)
        surplus += sign * tree.flow[node]
        heaviest = node if tree.flow[node] > tree.flow[heaviest] else heaviest
    tree.flow[heaviest] -= surplus if heaviest < n else -surplus


@kernel
def _read_plan(dense: DenseProblem, rounding: float, tree: Tree, vertex: Vertex) -> tuple[float, float]:
    """Writes the tree's flows to the vertex. Returns their cost, and the largest cost of an arc with flow."""
    n, root, objective, max_used_cost = dense.n, dense.n + dense.m, 0.0, 0.0
    simplex.read_flows(tree, n, root, dense.weights, rounding, vertex.flow)
    for node in range(root):
        i, j = min(node, tree.parent[node]), max(node, tree.parent[node]) - n
        vertex.row[node], vertex.column[node] = i, j
        if vertex.flow[node] > 0:
            cost = shifted_cost(dense, i, j)
            objective, max_used_cost = objective + vertex.flow[node] * cost, max(max_used_cost, cost)
    return objective, max_used_cost


@kernel
def _shrink_potentials(dense: DenseProblem, vertex: Vertex, rise: Pointer, unvisited: Pointer) -> None:
    """Of all optimal potentials, takes those with the highest g ≤ 0, by Dijkstra's algorithm.

    A tree arc without flow can make the potentials so large that float32 loses their differences.
    """
    n, m, f, g = dense.n, dense.m, vertex.potentials, at(vertex.potentials, dense.n)
    for j in range(m):
        rise[j], unvisited[j] = -g[j], 1
    for _ in range(m):
        nearest = -1
        for j in range(m):
            if unvisited[j] and (nearest < 0 or rise[j] < rise[nearest]):
                nearest = j
        unvisited[nearest] = 0
        for node in range(n + m):
            if vertex.column[node] == nearest and vertex.flow[node] > 0:
                i, reached = vertex.row[node], rise[nearest]
                for j in range(m):
                    rise[j] = minimum(rise[j], reached + max(shifted_cost(dense, i, j) - f[i] - g[j], 0.0))
    for j in range(m):
        g[j] += rise[j]
    for i in range(n):
        lowest = np.inf
        for j in range(m):
            lowest = minimum(lowest, shifted_cost(dense, i, j) - g[j])
        f[i] = lowest
