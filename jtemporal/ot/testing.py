"""Checks that a solver keeps the contract in docs/solvers.md."""

import functools
import operator
from collections.abc import Callable, Collection
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal.ot.core import descent
from jtemporal.ot.geometry.grid import Grid
from jtemporal.ot.geometry.points import Points
from jtemporal.ot.solution import Solution

__all__ = ["check_solver"]

Solver = Callable[[Array, Array, Array], Solution]
Objective = Callable[[Array, Array, Array, Array], Array]
Marginals = Literal["equal", "at most", "free"]
_DIFFERENTIABLE = ("plan", "cost", "objective", "f", "g")
_COUNT, _N, _M = 6, 5, 7
_SEGMENT = 0.2  # of a finite difference: long enough that the solver's tolerance does not dominate it
_CELLS = (8, 32, 128, 512)  # into which the segment is cut, until the derivatives explain the difference
_MOST_JUMPS = 3


def check_solver(
    solver: Solver,
    *,
    marginals: Marginals = "equal",
    tol: float = 1e-3,
    derivatives: Collection[str] = ("cost", "objective"),
    linear: bool = True,
    objective: Objective | None = None,
    geometry: Literal["matrix", "points", "grid"] = "matrix",
    seed: int = 0,
) -> None:
    """Runs ``solver(cost, a, b)`` on small, ragged problems with costs from 0 to 1.

    It checks the marginals, ``cost`` and ``converged``; padding; ``jit``; ``vmap``; and derivatives by the
    costs and the weights, against finite differences. The plan need be smooth only piecewise.

    Args:
        solver: any function that returns a ``Solution``. Fix its options with ``functools.partial``.
        marginals: whether the plan's must equal ``a`` and ``b``, may be below them, or are free.
        tol: the marginal error that ``converged`` promises.
        derivatives: the fields whose derivatives must be true. A solver that holds its plan constant gets
            only ``objective`` right.
        linear: whether ``cost`` must be ⟨plan, C⟩.
        objective: ``(plan, cost, a, b) ->`` the number that the solver minimises, in JAX, for one problem
            with no padding. If it is given, the field ``objective`` must equal it, and no plan may be better.
        geometry: what the solver gets as its cost. ``"points"`` are ``Points`` whose cost function reads the
            problem's matrix. ``"grid"`` is a ``Grid``, with no derivatives by its costs.
        seed: for the problems.

    Raises:
        AssertionError: naming each check that failed, and how.
    """
    if marginals not in ("equal", "at most", "free"):
        raise ValueError(f"marginals must be 'equal', 'at most' or 'free', not {marginals!r}")
    if not set(derivatives) <= set(_DIFFERENTIABLE):
        raise ValueError(f"derivatives must name some of {_DIFFERENTIABLE}, not {derivatives!r}")
    if objective is not None and not callable(objective):
        raise ValueError(f"objective must be a function (plan, cost, a, b) -> number, not {objective!r}")
    if geometry not in _ADAPTERS:
        raise ValueError(f"geometry must be one of {tuple(_ADAPTERS)}, not {geometry!r}")
    solver = functools.partial(_ADAPTERS[geometry], solver)
    trial = _Trial(solver, tol, seed, geometry == "grid")
    checks: dict[str, Callable[[], None]] = {
        "fields": functools.partial(trial.fields, linear),
        "marginals": functools.partial(trial.marginals, marginals),
        "padding": trial.padding,
        "jit": lambda: trial.agrees(jax.jit(solver)(*trial.problem), "a plain call"),
        "vmap": lambda: trial.agrees(jax.vmap(solver)(*trial.problem), "a batch"),
        "derivatives": functools.partial(trial.derivatives, tuple(derivatives)),
    }
    if objective is not None:
        checks["optimality"] = functools.partial(trial.optimality, objective, marginals)
    failures, cause = [], None
    for name, check in checks.items():
        try:
            check()
        except AssertionError as error:
            failures.append(f"{name}: {error}")
        except Exception as error:  # whatever the solver raises is its failure
            failures.append(f"{name}: raised {type(error).__name__}: {str(error).partition(chr(10))[0]}")
            cause = cause or error
    if failures:
        raise AssertionError("the solver fails these checks:\n- " + "\n- ".join(failures)) from cause


def _on_points(solver: Any, cost: Array, a: Array, b: Array) -> Solution:
    """A row's point is its costs, and a column's is the vector that picks one of them."""
    rows = jnp.where(b[..., None, :] > 0, cost, 0)
    solution = solver(Points(rows, np.eye(b.shape[-1], dtype=np.float32), jnp.dot), a, b)
    return solution._replace(plan=solution.plan.todense())


def _on_grid(solver: Any, _cost: Array, a: Array, b: Array) -> Solution:
    solution = solver(Grid([np.arange(a.shape[-1]) / _M]), a, b)
    return solution._replace(plan=solution.plan.todense())


_ADAPTERS: dict[str, Callable[..., Solution]] = {
    "matrix": operator.call,
    "points": _on_points,
    "grid": _on_grid,
}


def _expect(condition: Any, message: str) -> None:
    if not np.all(condition):
        raise AssertionError(message)


class _Inputs(NamedTuple):
    cost: Array
    a: Array
    b: Array


class _Trial:
    """A batch of random problems, and a method for each check."""

    def __init__(self, solver: Solver, tol: float, seed: int, on_grid: bool) -> None:
        self.solver, self.tol, self.rng = solver, tol, np.random.default_rng(seed)
        self.cost = self.rng.random((_COUNT, _N, _M), np.float32)
        if on_grid:
            self.cost = np.tile((np.arange(_M)[:, None] - np.arange(_M)) ** 2 / _M**2, (_COUNT, 1, 1)).astype(
                np.float32
            )
        self.a, self.b, self.on_grid = self._weights(self.cost.shape[1]), self._weights(_M), on_grid
        self.real = (self.a > 0)[:, :, None] & (self.b > 0)[:, None, :]
        self.problem = _Inputs(*map(jnp.asarray, (self.cost, self.a, self.b)))

    def _weights(self, size: int) -> np.ndarray:
        """The first problem has no padding, and the others have it anywhere."""
        lengths = np.r_[size, self.rng.integers(2, size, _COUNT - 1)]
        real = self.rng.permuted(np.arange(size) < lengths[:, None], axis=1)
        weights = self.rng.uniform(0.5, 1, real.shape) * real
        return (weights / weights.sum(1, keepdims=True)).astype(np.float32)

    @functools.cached_property
    def solution(self) -> Solution:
        return jax.tree.map(np.asarray, self.solver(*self.problem))

    def fields(self, linear: bool) -> None:
        shapes = {"plan": self.cost.shape, "f": self.a.shape, "g": self.b.shape}
        for name in Solution._fields:
            value, shape = getattr(self.solution, name), shapes.get(name, (_COUNT,))
            _expect(np.shape(value) == shape, f"{name} has shape {np.shape(value)}, not {shape}")
            _expect(np.isfinite(value), f"{name} is not finite")
        _expect(self.solution.converged, "converged is false on an easy problem")
        _expect(self.solution.error <= self.tol, f"converged is true, with error above {self.tol}")
        gap = np.abs(self.solution.cost - (self.solution.plan * self.cost).sum((1, 2))).max()
        _expect(not linear or gap <= self.tol, f"cost is {gap:.2g} away from ⟨plan, C⟩")

    def marginals(self, kind: Marginals) -> None:
        plan = self.solution.plan.astype(np.float64)
        _expect(plan >= 0, "the plan has a negative entry")
        _expect(plan.sum((1, 2)) > 0, "the plan is empty")
        excess = np.concatenate([plan.sum(2) - self.a, plan.sum(1) - self.b], 1)
        if kind != "free":
            error = (np.abs(excess) if kind == "equal" else np.maximum(excess, 0)).sum(1)
            _expect(error <= self.tol + 1e-5, f"the plan's are {error.max():.2g} away from a and b")
            _expect(error <= 1.05 * self.solution.error + 1e-5, "error is smaller than the plan's real error")

    def _padded_with(self, value: float) -> _Inputs:
        return self.problem._replace(cost=jnp.where(self.real, self.cost, value))

    def padding(self) -> None:
        _expect(self.solution.plan[~self.real] == 0, "the plan moves mass on padding")
        for junk in (np.nan, -1e6):
            self.agrees(self.solver(*self._padded_with(junk)), f"padding of {junk}")
        kept = (np.arange(_COUNT) > 0)[:, None]
        emptied = self.solver(self.problem.cost, jnp.asarray(self.a * kept), jnp.asarray(self.b * kept))
        zeros = not np.any(emptied.plan[0]) and emptied.cost[0] == emptied.objective[0] == 0
        _expect(zeros, "a problem with no mass does not give zeros")
        if self.on_grid:  # whose bins cannot move
            return
        # The same problems with their padding moved to the end, and with more of it.
        rows, columns = (np.argsort(weights == 0, axis=1, kind="stable") for weights in (self.a, self.b))
        index = np.arange(_COUNT)[:, None]
        cost = self.cost[index[..., None], rows[:, :, None], columns[:, None, :]]
        a, b = (
            np.pad(weights, [(0, 0), (0, 1)]) for weights in (self.a[index, rows], self.b[index, columns])
        )
        moved = self.solver(*map(jnp.asarray, (np.pad(cost, [(0, 0), (0, 1), (0, 1)]), a, b)))
        gap = np.abs(moved.objective - self.solution.objective).max()
        _expect(gap <= 3 * self.tol, f"objective changes by {gap:.2g} when the padding moves and grows")

    def agrees(self, other: Solution, against: str) -> None:
        for name, slack in (("cost", 3), ("objective", 3), ("plan", 20)):
            gap = np.abs(getattr(other, name) - getattr(self.solution, name)).max()
            _expect(gap <= slack * self.tol, f"{name} differs by {gap:.2g}, against {against}")

    def derivatives(self, fields: tuple[str, ...]) -> None:
        projections = {name: self.rng.normal(size=np.shape(getattr(self.solution, name))) for name in fields}

        def outputs(*problem: Array) -> Array:
            """One number for each field and problem."""
            solution = self.solver(*problem)
            values = {name: getattr(solution, name).reshape(_COUNT, -1) for name in fields}
            return jnp.stack(
                [
                    x[:, 0] if x.size == _COUNT else (x * projections[name].reshape(x.shape)).sum(1)
                    for name, x in values.items()
                ]
            )

        @jax.jit
        def with_gradients(cotangent: Array, *problem: Array) -> tuple[Array, tuple[Array, ...]]:
            values, pullback = jax.vjp(outputs, *problem)
            return values, pullback(cotangent)

        def along(field: int, index: int, direction: np.ndarray, step: float) -> np.ndarray:
            """A field's value and slope for each problem, after a step in one of the inputs."""
            moved = (
                x + step * direction if i == index else x for i, x in enumerate((self.cost, self.a, self.b))
            )
            values, parts = jax.device_get(with_gradients(cotangents[field], *moved))
            return np.stack([values[field], (parts[index] * direction).reshape(_COUNT, -1).sum(1)])

        cotangents = np.eye(len(fields), dtype=np.float32)[:, :, None].repeat(_COUNT, 2)
        for field, cotangent in zip(fields, cotangents, strict=True):
            _, parts = jax.device_get(with_gradients(cotangent, *self._padded_with(np.nan)))
            for part, real in zip(parts, (self.real, self.a > 0, self.b > 0), strict=True):
                _expect(np.isfinite(part), f"that of {field} is not finite, with NaN as padding")
                _expect(part[~real] == 0, f"that of {field} is not zero on padding")
        for index, name in enumerate(("cost", "a", "b")):
            direction = self._direction(index)
            for number, field in enumerate(fields):
                allowed = 0.002 + 2 * self.tol / _SEGMENT
                gap = self._unexplained_slope(functools.partial(along, number, index, direction), allowed)
                _expect(gap <= allowed, f"that of {field} by {name} is off by {gap:.2g}")

    def _unexplained_slope(self, along: Callable[[float], np.ndarray], allowed: float) -> float:
        """How far a finite difference is from the mean of the derivatives along its segment.

        The two are equal however many kinks the segment crosses; the derivative at one point would not be.
        """
        along = functools.cache(along)
        for cells in _CELLS:
            values, slopes = np.stack([along((i / cells - 0.5) * _SEGMENT) for i in range(cells + 1)], 1)
            misses = np.diff(values, axis=0) / _SEGMENT - (slopes[1:] + slopes[:-1]) / (2 * cells)
            if cells == _CELLS[-1]:  # a solver may jump, as from one local minimum to another
                ordinary = np.sort(np.abs(misses), 0)[-1 - _MOST_JUMPS]
                misses = np.where(np.abs(misses) > np.maximum(ordinary, allowed), 0, misses)
            gap = np.abs(misses.sum(0)).max()
            if gap <= allowed or np.isnan(gap):
                break
        return float(gap)

    def optimality(self, objective: Objective, kind: Marginals) -> None:
        differentiated = jax.jit(jax.value_and_grad(objective))
        for k in range(_COUNT):
            rows, columns = self.a[k] > 0, self.b[k] > 0
            cost, plan = (matrix[k][rows][:, columns] for matrix in (self.cost, self.solution.plan))
            problem = _Inputs(cost, self.a[k, rows], self.b[k, columns])
            self._is_best(differentiated, problem, np.asarray(plan), float(self.solution.objective[k]), kind)

    def _is_best(
        self, differentiated: Any, problem: _Inputs, plan: np.ndarray, claimed: float, kind: Marginals
    ) -> None:
        def evaluate(plan: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = differentiated(plan.astype(np.float32), *problem)
            return float(value), np.asarray(gradient, float)

        plan = np.maximum(plan.astype(float), descent.LEAST_ENTRY)
        value, _ = evaluate(plan)
        _expect(
            abs(claimed - value) <= 3 * self.tol,
            f"objective is {abs(claimed - value):.2g} from the given one",
        )
        # Rivals get the plan's own marginals, so that its marginal error gives neither side an advantage.
        rows, columns = plan.sum(1), plan.sum(0)
        if kind == "at most":
            rows, columns = (
                np.maximum(rows, np.asarray(problem.a)),
                np.maximum(columns, np.asarray(problem.b)),
            )
        project = functools.partial(descent.within, rows=rows, columns=columns, mass=plan.sum())
        blurred = 0.9 * plan + 0.1 * np.outer(rows, columns)  # mirror descent is slow to raise a zero
        gain = value - descent.lowest_value(evaluate, blurred, np.asarray if kind == "free" else project)
        _expect(gain <= self.tol + 1e-5, f"another plan's objective is lower by {gain:.2g}")

    def _direction(self, index: int) -> np.ndarray:
        """A random direction for the cost (index 0), a or b. It leaves the total mass unchanged."""
        values = (self.real, self.a, self.b)[index]
        direction = self.rng.normal(size=values.shape) * values
        return (direction - (values * direction.sum(1, keepdims=True) if index else 0)).astype(np.float32)
