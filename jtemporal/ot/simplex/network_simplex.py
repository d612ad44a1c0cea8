"""The primal network simplex, on a list of arcs from rows to columns.

Flows and costs are integers, and the spanning tree stays strongly feasible (Cunningham 1976): an arc with no
flow points towards the root. So no basis comes twice, however many ties there are.

Nodes 0 … n − 1 are the rows, the next m the columns, and the last is an artificial root. A row's tree arc
points to its parent, and a column's away from it.
"""

from typing import NamedTuple

import numpy as np

from jtemporal.ot.simplex.numba_jit import Pointer, allocate, kernel, minimum

MASS = 2.0**60  # the total mass, in integer flows
ARTIFICIAL = 2**59  # an artificial arc's cost; real costs are scaled so that no path reaches it
UNBOUNDED = 2**63 - 1


class Tree(NamedTuple):
    """A basis. ``thread`` lists the nodes in preorder, so a subtree runs from its root to its ``last``."""

    parent: Pointer
    size: Pointer  # of the node's subtree
    last: Pointer
    thread: Pointer
    reverse_thread: Pointer
    flow: Pointer  # on the arc between the node and its parent
    potential: Pointer  # an arc's reduced cost is its cost − potential[row] + potential[column]


class Arcs(NamedTuple):
    row: Pointer
    column: Pointer  # as a node
    cost: Pointer


@kernel
def new_tree(arena: Pointer, nodes: int) -> Tree:
    parent, size, last = (
        allocate(arena, nodes, np.int32),
        allocate(arena, nodes, np.int32),
        allocate(arena, nodes, np.int32),
    )
    thread, reverse_thread = allocate(arena, nodes, np.int32), allocate(arena, nodes, np.int32)
    return Tree(
        parent,
        size,
        last,
        thread,
        reverse_thread,
        allocate(arena, nodes, np.int64),
        allocate(arena, nodes, np.int64),
    )


@kernel
def new_arcs(arena: Pointer, count: int) -> Arcs:
    return Arcs(
        allocate(arena, count, np.int32), allocate(arena, count, np.int32), allocate(arena, count, np.int64)
    )


@kernel
def hang_from_root(tree: Tree, root: int) -> None:
    """Makes the initial basis, of artificial arcs only. The caller sets the flows and the potentials."""
    for node in range(root + 1):
        tree.parent[node], tree.size[node], tree.last[node] = root, 1, node
        successor = node + 1 if node < root else 0
        tree.thread[node], tree.reverse_thread[successor] = successor, node
    tree.size[root], tree.last[root], tree.potential[root] = root + 1, root - 1, 0


@kernel
def optimise(
    tree: Tree, n: int, root: int, arcs: Arcs, count: int, block: int, start: int, budget: int
) -> tuple[int, int]:
    """Pivots until none of the first ``count`` arcs has a negative reduced cost.

    The rule is block search from ``start``: the entering arc is the most negative one in the next block that
    has any. It pauses once it has visited about ``budget`` nodes and arcs. Returns the pivots, and the arc to
    go on from, or −1 if it is done.
    """
    rows, columns, costs = arcs
    potential, pivots, unchanged = tree.potential, 0, 0
    while unchanged < count:
        stop = min(start + block, count)
        lowest, entering = 0, start
        for arc in range(start, stop):
            reduced = costs[arc] - potential[rows[arc]] + potential[columns[arc]]
            if reduced < lowest:
                lowest, entering = reduced, arc
        unchanged += stop - start
        start = stop if stop < count else 0
        if lowest < 0:
            budget -= unchanged + _pivot(tree, n, root, arcs, entering)
            pivots, unchanged = pivots + 1, 0
            if budget < 0:
                return pivots, start
    return pivots, -1


@kernel
def read_flows(tree: Tree, n: int, root: int, weights: Pointer, rounding: float, flows: Pointer) -> None:
    """The mass on each node's tree arc. ``rounding`` is the relative error of the weights.

    A flow is a signed sum of the weights on one side of its arc. If it is within their rounding error, it
    counts as zero, so that rounding never pays a huge cost.
    """
    for node in range(root):
        flows[node] = weights[node]  # at first, the weight of the node's subtree
    node = tree.reverse_thread[root]
    while node != root:
        parent, below, flows[node] = tree.parent[node], flows[node], 0.0
        if parent != root:
            flows[parent] += below
            lighter = minimum(weights[node], weights[parent])
            flow = minimum(tree.flow[node] / MASS, lighter)
            if flow > minimum(rounding * minimum(below, 2 - below), lighter / 2):
                flows[node] = flow
        node = tree.reverse_thread[node]


@kernel
def _pivot(tree: Tree, n: int, root: int, arcs: Arcs, entering: int) -> int:
    parent, size, flow, row, column = (
        tree.parent,
        tree.size,
        tree.flow,
        arcs.row[entering],
        arcs.column[entering],
    )
    reduced = arcs.cost[entering] - tree.potential[row] + tree.potential[column]
    # Find the leaving arc. Flow falls on the rows' arcs above ``row``, and on the columns' arcs above
    # ``column``. Of those that reach zero first, the last one round the cycle from its apex leaves, which
    # keeps the tree strongly feasible.
    left, right, left_flow, right_flow = row, column, UNBOUNDED, UNBOUNDED
    left_leaving, right_leaving = row, column
    while left != right:
        if size[left] < size[right]:
            if (left < n) & (flow[left] < left_flow):
                left_flow, left_leaving = flow[left], left
            left = parent[left]
        else:
            if (right >= n) & (flow[right] <= right_flow):
                right_flow, right_leaving = flow[right], right
            right = parent[right]
    apex, step = left, min(left_flow, right_flow)
    if right_flow <= left_flow:
        leaving, inside, outside, shift, push = right_leaving, column, row, -reduced, step
    else:
        leaving, inside, outside, shift, push = left_leaving, row, column, reduced, -step

    moved = size[leaving]
    node, change = inside, 0
    while node != apex:
        flow[node] += push if node < n else -push
        size[node] -= change
        change = moved if node == leaving else change
        node = parent[node]
    node = outside
    while node != apex:
        flow[node] -= push if node < n else -push
        size[node] += moved
        node = parent[node]
    tail = _regraft(tree, leaving, inside, outside, step)

    # Only differences of potentials matter, so the smaller side of the cut is shifted. The differences stay
    # right even if the potentials overflow.
    first, count = inside, moved
    if 2 * count > root:
        first, tail, count, shift = tree.thread[tail], outside, root + 1 - count, -shift
    for _ in range(count // 2):  # from both ends at once, since each step waits on the last load
        tree.potential[first] += shift
        tree.potential[tail] += shift
        first, tail = tree.thread[first], tree.reverse_thread[tail]
    tree.potential[first] += shift * (count % 2)
    return count


@kernel
def _regraft(tree: Tree, leaving: int, inside: int, outside: int, new_flow: int) -> int:
    """Cuts off the subtree of ``leaving``, re-roots it at ``inside``, and attaches it below ``outside``.

    Returns the subtree's new last node.
    """
    parent, size, last, thread, reverse_thread, flow, _ = tree
    moved, old_tail, before = size[leaving], last[leaving], reverse_thread[leaving]
    after = thread[old_tail]
    node = parent[leaving]
    while last[node] == old_tail:
        last[node] = before
        node = parent[node]

    # The path from ``inside`` to ``leaving`` is reversed. Each node on it takes along the rest of its
    # subtree: the part of the thread before its former child, and the part after.
    child, tail = inside, last[inside]
    child_last, child_before, child_after = tail, reverse_thread[inside], thread[tail]
    node, child_size, child_flow = parent[inside], size[inside], flow[inside]
    parent[inside], size[inside], flow[inside] = outside, moved, new_flow
    while child != leaving:
        node_last, node_before, above = last[node], reverse_thread[node], parent[node]
        node_after = child_after if node_last == child_last else thread[node_last]
        thread[tail], reverse_thread[node] = node, tail
        tail = child_before
        if node_last != child_last:
            thread[tail], reverse_thread[child_after] = child_after, tail
            tail = node_last
        parent[node] = child
        size[node], child_size = moved - child_size, size[node]
        flow[node], child_flow = child_flow, flow[node]
        child, node, child_last, child_before, child_after = node, above, node_last, node_before, node_after
    while child != outside:
        last[child] = tail
        child = parent[child]

    thread[before], reverse_thread[after] = after, before
    after = thread[outside]
    thread[outside], reverse_thread[inside] = inside, outside
    thread[tail], reverse_thread[after] = after, tail
    while last[child] == outside:
        last[child] = tail
        child = parent[child]
    return tail
