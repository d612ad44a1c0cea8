"""One Gromov-Wasserstein problem of mass 1 in NumPy, from matrices or from their factors.

For a plan T with the right marginals, the gradient is ``base`` + ``product``(T), but for offsets of its rows
and columns. The product takes X and Y with their rows centred, so a plan between samples serves as well.
"""

from typing import Any, NamedTuple

import numpy as np

from jtemporal.ot.simplex import batches, coarse_to_fine
from jtemporal.ot.simplex.clouds import Distances
from jtemporal.ot.simplex.numba_jit import entry_point

_WEIGHTS = 2.0**-23  # their relative error
_HOPS = 4
_SKETCH = 24  # random projections, which keep the distances between a matrix's rows


class Entries(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    flows: np.ndarray

    def times(self, values: np.ndarray, height: int) -> np.ndarray:
        product = np.zeros((height, values.shape[1]), values.dtype)
        _add_rows(self.rows, self.columns, self.flows.astype(values.dtype), values, product)
        return product


@entry_point
def _add_rows(rows: Any, columns: Any, flows: Any, values: Any, product: Any) -> None:
    for k in range(len(rows)):
        row, column, flow = rows[k], columns[k], flows[k]
        for j in range(values.shape[1]):
            product[row, j] += flow * values[column, j]


def merged(*terms: tuple[Entries, float]) -> Entries:
    """The sum of the plans, each times its factor."""
    pairs, places = np.unique(
        np.concatenate([p.rows << 32 | p.columns for p, _ in terms]), return_inverse=True
    )
    flows = np.bincount(places, np.concatenate([factor * p.flows for p, factor in terms]))
    kept = np.abs(flows) > 1e-15
    return Entries(pairs[kept] >> 32, pairs[kept] & 2**32 - 1, flows[kept])


class Vertex(NamedTuple):
    plan: Entries
    f: Any
    g: Any
    feasible: bool


def _vertex_of_factors(u: np.ndarray, v: np.ndarray, a: np.ndarray, b: np.ndarray, last: Any) -> Vertex:
    """For the costs u vᵀ. But for offsets, they are squared distances in as many dimensions as their rank."""
    mean_u, mean_v = a @ u, b @ v
    (qu, ru), (qv, rv) = np.linalg.qr(u - mean_u), np.linalg.qr(v - mean_v)
    left, sizes, right = np.linalg.svd(ru @ rv.T, full_matrices=False)
    roots = np.sqrt(sizes[: max((sizes > 1e-12 * sizes[0]).sum(), 1)] / 2)
    balance = (len(u) / len(v)) ** 0.25
    x, y = -balance * qu @ (left[:, : len(roots)] * roots), qv @ (right.T[:, : len(roots)] * roots) / balance
    errors = coarse_to_fine.Errors(_WEIGHTS, 1e-7)
    p, q = (u - mean_u) @ mean_v - (x**2).sum(1), v @ mean_u - (y**2).sum(1)
    start = last and (*last.plan[:2], last.f - p, last.g - q)
    found = coarse_to_fine.solve(Distances(x, y, True), a, b, errors, lambda *_: None, start)
    f, g = found.f + p, found.g + q
    return Vertex(Entries(found.rows.astype(int), found.columns.astype(int), found.flows), f, g, True)


class Matrices:
    """Minimises ⟨T, ``nodes``⟩ + ``alpha`` Σ (x + ``offset`` − y)² T T. A gradient is a matrix."""

    concave = False  # as far as is known

    def __init__(self, x: Any, y: Any, nodes: Any, a: Any, b: Any, alpha: float, offset: float = 0) -> None:
        self.x, self.y, self.nodes, self.weights, self.alpha, self.offset = x, y, nodes, (a, b), alpha, offset
        a, b = a.astype(x.dtype), b.astype(x.dtype)
        pairs = [(x, y)] if (x == x.T).all() and (y == y.T).all() else [(x, y), (x.T, y.T)]
        factor = -4 * alpha / len(pairs)
        self.means = np.stack([factor * (p @ a) for p, _ in pairs], 1), np.stack([q @ b for _, q in pairs], 1)
        # Transposed, so that a point's column is one run of memory.
        self.terms = [
            (np.ascontiguousarray(factor * (p - a @ p)), np.ascontiguousarray(q - b @ q)) for p, q in pairs
        ]
        self.base = nodes + self.means[0] @ self.means[1].T
        self.squares = squares = alpha * float(a @ (x * x) @ a + b @ (y * y) @ b)
        # The loss counts no offset, neither the structures' nor that of a row of ``nodes``.
        self.constant = squares - alpha * float(a @ x @ a - b @ y @ b) ** 2 - float(a @ nodes.min(1))
        self.rounding = float(np.finfo(x.dtype).eps) * squares

    def product(self, plan: Entries) -> np.ndarray:
        rows, places = np.unique(plan.rows, return_inverse=True)
        first, *rest = (p[rows].T @ plan._replace(rows=places).times(q, len(rows)) for p, q in self.terms)
        return sum(rest, first)

    def cost(self, matrix: np.ndarray, plan: Entries) -> float:
        return float(matrix[plan.rows, plan.columns] @ plan.flows)

    def loss(self, gradient: np.ndarray, plan: Entries) -> float:
        return self.constant + (self.cost(self.nodes, plan) + self.cost(gradient, plan)) / 2

    def value(self, plan: Entries) -> float:
        """The objective, in float64, since its terms cancel where the structures match."""
        (n, m), x, y = self.nodes.shape, self.x.T.astype(float, "C") + self.offset, self.y.astype(float, "C")
        r, c = np.bincount(plan.rows, plan.flows, n), np.bincount(plan.columns, plan.flows, m)
        pushed = Entries(plan.columns, plan.rows, plan.flows).times(x, m)
        squares = r @ (x * x) @ r + c @ (y * y) @ c - 2 * np.einsum("ji,ij", pushed, plan.times(y, n))
        return self.cost(self.nodes, plan) + self.alpha * max(squares, 0)

    def vertex(self, gradient: np.ndarray, last: Vertex | None) -> Vertex:
        (a, b), (n, m) = self.weights, gradient.shape
        if gradient is self.base and n * m > 256**2 and not self.nodes.any():
            return _vertex_of_factors(self.means[0].astype(float), self.means[1].astype(float), a, b, None)
        # The dense solver's own first sweeps find potentials as good as the ``last`` ones.
        costs = np.ascontiguousarray(gradient, self.x.dtype)[None]
        found = batches.solve(costs, np.zeros(1, int), np.concatenate([a, b])[None], _WEIGHTS, 1e-6)
        used, (f, g) = found.flows[0] > 0, np.split(found.potentials[0], [n])
        plan = Entries(found.places[0, used] // m, found.places[0, used] % m, found.flows[0, used])
        return Vertex(plan, f, g, not found.fault[0] and found.error[0] < 4e-6)

    def resumed(self, init: np.ndarray) -> tuple[np.ndarray, Entries | None]:
        """The gradient at ``init``, and that plan itself if it is feasible."""
        places = np.flatnonzero(init)
        plan = Entries(places // init.shape[1], places % init.shape[1], init.take(places).astype(float))
        error = sum(abs(init.sum(1 - axis) - w).sum() for axis, w in enumerate(self.weights))
        feasible = error < 4e-6 and self.cost(self.nodes, plan) < np.inf
        return self.base + self.product(plan), plan if feasible else None

    def embeddings(self) -> list[np.ndarray]:
        """For each side, points that are near if their rows and columns are alike."""
        return [
            z @ (noise := np.random.default_rng(0).normal(size=(2, len(z), _SKETCH)).astype(z.dtype))[0]
            + z.T @ noise[1]
            for z in (self.x, self.y)
        ]

    def between(self, rows: np.ndarray, columns: np.ndarray, a: np.ndarray, b: np.ndarray) -> "Matrices":
        x, y = self.x[np.ix_(rows, rows)], self.y[np.ix_(columns, columns)]
        return Matrices(x, y, self.nodes[np.ix_(rows, columns)], a, b, self.alpha)

    def signatures(self) -> np.ndarray:
        """A gradient that matches points by their degrees, their neighbours' degrees, and so on."""
        sides = []
        for z, w in zip((self.x, self.y), self.weights, strict=True):
            w = w.astype(z.dtype)
            found = [(z * z) @ w + w @ (z * z)]
            for k in range(_HOPS):
                centred = found[k] - w @ found[k]
                spread = np.sqrt(w @ centred**2)
                found[k] = centred / spread if spread > 1e-5 * abs(found[k]).max() else 0 * centred
                found.append(z @ (w * found[k]) + 0.5 * (w * found[k]) @ z)
            sides.append(np.stack(found[:-1], 1))
        return self.base - self.squares * sides[0] @ sides[1].T

    def principal_axes(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """u and v, such that −u vᵀ is the ``product`` of a plan that would match the top eigenvectors."""
        axes, count = [], min(count, *self.nodes.shape)
        for z, w in zip((self.x, self.y), self.weights, strict=True):
            z = (z + z.T) / 2
            z, root = z - w @ z - (z @ w)[:, None] + w @ z @ w, np.sqrt(w)[:, None]
            values, vectors = np.linalg.eigh(root * z * root.T)
            top = vectors[:, np.argsort(-abs(values))[:count]]
            axes.append(z @ (root * top))
        return 4 * self.alpha * axes[0], axes[1]


class Factors:
    """The same for x = Φ K Φᵀ, y = Ψ L Ψᵀ and nodes = u vᵀ. A gradient G stands for the costs G [Ψ v]ᵀ."""

    concave = True

    def __init__(self, x: Any, y: Any, nodes: Any, a: Any, b: Any, alpha: float) -> None:
        self.x, self.y, self.nodes, self.weights, self.alpha = x, y, nodes, (a, b), alpha
        self.means = a @ x[0], b @ y[0]
        self.right, self.centred = np.hstack([y[0], nodes[1]]), np.ascontiguousarray(y[0] - self.means[1])
        self.base = np.hstack([self._slope(np.outer(*self.means)), nodes[0]])
        self.squares = sum(np.trace((z := (p.T * w) @ p @ core) @ z) for (p, core), w in ((x, a), (y, b)))
        self.rounding = 1e-12 * alpha * self.squares

    def _slope(self, moments: np.ndarray) -> np.ndarray:
        return self.x[0] @ (-4 * self.alpha * self.x[1] @ moments @ self.y[1])

    def _of_pushed(self, pushed: np.ndarray) -> np.ndarray:
        return np.hstack([self._slope((self.x[0] - self.means[0]).T @ pushed), 0 * self.nodes[0]])

    def product(self, plan: Entries) -> np.ndarray:
        return self._of_pushed(plan.times(self.centred, len(self.base)))

    def cost(self, left: np.ndarray, plan: Entries) -> float:
        return np.vdot(left, plan.times(self.right, len(left)))

    def loss(self, gradient: np.ndarray, plan: Entries) -> float:
        nodes = np.hstack([np.zeros((len(gradient), len(self.y[1]))), self.nodes[0]])
        return max(self.alpha * self.squares + self.cost(gradient + nodes, plan) / 2, 0)

    def value(self, plan: Entries) -> float:
        return self.loss(self.base + self.product(plan), plan)

    def vertex(self, gradient: np.ndarray, last: Vertex | None) -> Vertex:
        return _vertex_of_factors(gradient, self.right, *self.weights, last)

    def resumed(self, init: np.ndarray) -> tuple[np.ndarray, None]:
        """``init`` is a plan times Ψ, whose last column is 1. No step can rise, as the loss is concave."""
        return self.base + self._of_pushed(init - init[:, -1:] * self.means[1]), None

    def embeddings(self) -> list[np.ndarray]:
        return [features[:, :-2] for features, _ in (self.x, self.y)]

    def between(self, rows: np.ndarray, columns: np.ndarray, a: np.ndarray, b: np.ndarray) -> Matrices:
        x, y = (np.float32(p[k] @ core @ p[k].T) for (p, core), k in ((self.x, rows), (self.y, columns)))
        nodes = np.float32(self.nodes[0][rows] @ self.nodes[1][columns].T)
        coarse = Matrices((x + x.T) / 2, (y + y.T) / 2, nodes, a, b, self.alpha)
        coarse.concave = True
        return coarse


Problem = Matrices | Factors


def of(graphs: Any, rows: Any, columns: Any, a: Any, b: Any, mass: float, init: Any) -> tuple[Problem, Any]:
    """``Graphs`` and a start, on the real ``rows`` and ``columns``, and divided by the mass."""
    alpha = mass * float(graphs.alpha)
    if graphs.factored:
        sides = (graphs.x, rows), (graphs.y, columns)
        x, y = ((side.features[k].astype(float), side.core.astype(float)) for side, k in sides)
        nodes = graphs.nodes[0][rows].astype(float), graphs.nodes[1][columns].astype(float)
        return Factors(x, y, nodes, a, b, alpha), None if init is None else init[rows] / mass
    x, y = graphs.x.core[rows].take(rows, 1), graphs.y.core[columns].take(columns, 1)
    problem = Matrices(x, y, graphs.nodes[rows].take(columns, 1), a, b, alpha, float(graphs.offset))
    return problem, None if init is None else init[rows].take(columns, 1) / mass
