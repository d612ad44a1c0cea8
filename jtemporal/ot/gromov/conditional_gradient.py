"""Unregularised Gromov-Wasserstein on the host, by conditional gradient (Vayer et al. 2019).

Each step solves exact transport for the objective's gradient, and moves to the best plan on the way to that
vertex. The plan is a list of entries, and only those that change enter the gradient's update.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from jtemporal.ot.gromov.host_problems import Entries, Matrices, Problem, Vertex, merged

_SAMPLE = 128  # points of each side, on which the starts are compared
_AXES = 3  # principal axes, each of which is tried in both directions
_SMOOTH = 0.2  # a sample that misses less of the variance than this stands for the whole
_NEAR = 0.05  # after a step that gains less than this, the simplex starts from its vertex
_SCOUTING, _FINALISTS = 3, 2  # the steps that every start gets, and how many starts then go on


class Descent(NamedTuple):
    plan: Entries
    gradient: np.ndarray
    vertex: Vertex  # of the last step
    loss: float
    errors: tuple[float, ...]


def solve(problem: Problem, init: Any, tol: float, max_iters: int, rough: bool) -> Descent:
    """The lowest minimum that its starts lead to. If ``rough``, a plan between samples is enough."""
    if init is not None:
        return _descend(problem, _started(problem, *problem.resumed(init)), tol, max_iters)
    if isinstance(problem, Matrices) and max(map(len, problem.weights)) <= _SAMPLE:
        return _best_of_many(problem, tol, max_iters)
    (rows, a, missed_a), (columns, b, missed_b) = map(_sample, problem.embeddings(), problem.weights)
    coarse = _best_of_many(problem.between(rows, columns, a, b), 1e-3, 100)
    plan = Entries(rows[coarse.plan.rows], columns[coarse.plan.columns], coarse.plan.flows)
    if rough:
        return coarse._replace(plan=plan)
    starts = [_started(problem, problem.base)]
    if coarse.loss < np.inf:  # forbidden pairs may leave the samples no plan
        starts.append(_started(problem, problem.base + problem.product(plan)))
    if max(missed_a, missed_b) < _SMOOTH:
        return _lowest(problem, starts, 1, tol, max_iters)
    if isinstance(problem, Matrices):
        starts.append(_started(problem, problem.signatures()))
    return _lowest(problem, starts, len(starts), tol, max_iters)


def _best_of_many(problem: Matrices, tol: float, max_iters: int) -> Descent:
    """From a⊗b, from the signatures, and from each way to lay one side's principal axes on the other's."""
    plain = _descend(problem, _started(problem, problem.base), tol, max_iters)
    if not problem.rounding < plain.loss < np.inf:
        return plain
    u, v = problem.principal_axes(_AXES)
    turns = itertools.product((1, -1), repeat=u.shape[1])
    gradients = problem.signatures(), *(problem.base - (u * signs) @ v.T for signs in turns)
    scouts = [_descend(problem, _started(problem, g), tol, min(_SCOUTING, max_iters)) for g in gradients]
    return min(plain, _lowest(problem, scouts, _FINALISTS, tol, max_iters), key=_loss)


def _loss(descent: Descent) -> float:
    return descent.loss


def _lowest(problem: Problem, starts: list[Descent], count: int, tol: float, max_iters: int) -> Descent:
    starts = sorted(starts, key=_loss)[:count]
    if starts[0].loss <= problem.rounding:  # a perfect match
        del starts[1:]
    return min((_descend(problem, start, tol, max_iters) for start in starts), key=_loss)


def _started(problem: Problem, gradient: np.ndarray, plan: Entries | None = None) -> Descent:
    """At ``plan``, or else at the vertex for this gradient."""
    vertex = Vertex(plan, None, None, True) if plan else problem.vertex(gradient, None)
    if not plan:
        gradient = problem.base + problem.product(vertex.plan)
    loss = problem.loss(gradient, vertex.plan) if vertex.feasible else np.inf
    return Descent(vertex.plan, gradient, vertex, loss, () if plan else (np.inf,))


def _descend(problem: Problem, state: Descent, tol: float, max_iters: int) -> Descent:
    """A step's error is what its vertex gains on the linearised problem, as a share of the loss."""
    while state.loss < np.inf and len(state.errors) < max_iters and not min(state.errors, default=2) <= tol:
        near = state.vertex if min(state.errors, default=1) < _NEAR else None
        plan, gradient, vertex = state.plan, state.gradient, problem.vertex(state.gradient, near)
        direction = merged((vertex.plan, 1), (plan, -1))
        gap = -problem.cost(gradient, direction)
        error = gap / max(state.loss, gap) if gap > problem.rounding else 0.0
        if error > tol:
            change = problem.product(direction)
            curvature = problem.cost(change, direction)
            length = 1 if curvature <= gap or problem.concave else gap / curvature
            plan = vertex.plan if length == 1 else merged((plan, 1), (direction, length))
            gradient = gradient + (change if length == 1 else length * change)
        state = Descent(plan, gradient, vertex, problem.loss(gradient, plan), (*state.errors, error))
    return state


def _sample(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Farthest points, the weights of their neighbourhoods, and the share of the variance that they miss."""
    if len(points) <= _SAMPLE:
        return np.arange(len(points)), weights, 0.0
    points = points - weights @ points
    norms = (points**2).sum(1)
    nearest, owners = np.full(len(points), np.inf), np.zeros(len(points), int)
    chosen = norms.argmin()
    for _ in range(_SAMPLE):
        squares = norms - 2 * (points @ points[chosen]) + norms[chosen]
        owners[squares < nearest], nearest = chosen, np.minimum(nearest, squares)
        chosen = (weights * nearest).argmax()
    indices, places = np.unique(owners, return_inverse=True)
    return indices, np.bincount(places, weights), weights @ nearest / max(weights @ norms, 1e-300)
