"""Exact transport on a batch of ``Points`` or on a ``Grid``, in NumPy: checks, padding and progress."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jtemporal.ot.core.problem import Fault
from jtemporal.ot.geometry.base import Arrays
from jtemporal.ot.simplex import coarse_to_fine
from jtemporal.ot.simplex.clouds import AnyCosts, Clouds, Distances
from jtemporal.ot.simplex.entries import Entries, is_converged


class _BadInput(Exception):
    """Its argument is a ``Fault``."""


def solve(
    problem: Any, ranks: Any, form: Any, dtype: np.dtype, rounding: float, tolerance: float, progress: bool
) -> Entries:
    """``problem`` is the ``Arrays``, a and b. ``ranks`` has, for each array, its axes after the batch's."""
    (leaves, tree), ranks = jax.tree.flatten(problem), jax.tree.leaves(ranks)
    batch = np.broadcast_shapes(*(x.shape[: x.ndim - rank] for x, rank in zip(leaves, ranks, strict=True)))
    leaves = [
        np.broadcast_to(x, batch + x.shape[x.ndim - rank :]) for x, rank in zip(leaves, ranks, strict=True)
    ]
    types = Entries.types(problem[1].shape[-1], problem[2].shape[-1], dtype)
    found = Entries(*(np.zeros(batch + kind.shape, kind.dtype) for kind in types))
    with _reporter(progress, found.cost.size) as report, np.errstate(all="ignore"):
        for number, index in enumerate(np.ndindex(batch)):
            arrays, a, b = jax.tree.unflatten(tree, [x[index] for x in leaves])
            one, (a, b) = Entries(*(x[(*index, ...)] for x in found)), (w.astype(np.float64) for w in (a, b))
            try:
                if not (min(a.min(), b.min()) >= 0 and a.sum() + b.sum() < np.inf):
                    raise _BadInput(Fault.WEIGHT)
                if abs(a.sum() - b.sum()) > tolerance * a.sum():
                    raise _BadInput(Fault.MASS)
                one.converged[...] = not a.any()
                if a.any():
                    clouds = _clouds(arrays, form, np.flatnonzero(a), np.flatnonzero(b), dtype)
                    _solve_one(clouds, a, b, rounding, functools.partial(report, number), one)
            except _BadInput as bad:
                (one.fault[...],) = bad.args
    return found


def _solve_one(
    clouds: Clouds, a: np.ndarray, b: np.ndarray, rounding: float, report: Any, out: Entries
) -> None:
    rows, columns, mass = np.flatnonzero(a), np.flatnonzero(b), (a.sum() + b.sum()) / 2
    a, b = a[rows] / a.sum(), b[columns] / b.sum()
    errors = coarse_to_fine.Errors(rounding, 1e-9 if out.cost.dtype == np.float64 else 1e-7)
    found = coarse_to_fine.solve(clouds, a, b, errors, report)
    if found.isolated:
        raise _BadInput(Fault.ISOLATED)
    # The spare entries repeat a pair that is in use, whose cost has a derivative.
    for target, indices in ((out.rows, rows[found.rows]), (out.columns, columns[found.columns])):
        target[: len(indices)], target[len(indices) :] = indices, indices[:1].sum()
    shift = ((a * found.f).sum() - (b * found.g).sum()) / 2
    out.flows[: len(found.flows)], out.f[rows], out.g[columns] = (
        mass * found.flows,
        found.f - shift,
        found.g + shift,
    )
    error = sum(
        abs(np.bincount(k, found.flows, len(w)) - w).sum() for k, w in ((found.rows, a), (found.columns, b))
    )
    out.cost[...], out.error[...], out.pivots[...] = (
        mass * (found.flows * found.costs).sum(),
        error,
        found.pivots,
    )
    out.converged[...] = is_converged(found.precise, error, out.cost)


def _clouds(arrays: Arrays, form: Any, rows: np.ndarray, columns: np.ndarray, dtype: np.dtype) -> Clouds:
    """The costs between the points that are not padding."""
    if form.grid:
        if not all(np.isfinite(axis).all() for axis in arrays.shared):
            raise _BadInput(Fault.AXES)
        bins = np.stack(np.meshgrid(*arrays.shared, indexing="ij"), -1, dtype=np.float64).reshape(
            -1, len(form.grid)
        )
        return Distances(bins.take(rows, 0), bins.take(columns, 0), True)
    xs, ys = (
        [part[k].astype(np.float64) for part in parts] for parts, k in ((arrays.x, rows), (arrays.y, columns))
    )
    if not (np.isfinite(xs[0]).all() and np.isfinite(ys[0]).all()):
        raise _BadInput(Fault.POINT)
    if callable(form.cost):
        return AnyCosts(xs[0].astype(dtype), ys[0].astype(dtype), _Evaluated(form.cost, arrays.shared))
    if form.cost == "cosine":
        return Distances(_on_sphere(sum(xs), 0), _on_sphere(sum(ys), 1), True)
    # A common offset goes before the parts of a 64-bit integer are added.
    centre = np.sort(ys[0], 0)[len(columns) // 2] if len(xs) + len(ys) > 2 else 0
    x, y = (np.ascontiguousarray(sum(rest, first - centre)) for first, *rest in (xs, ys))
    return Distances(x, y, form.cost == "sqeuclidean")


def _on_sphere(points: Any, axis: int) -> np.ndarray:
    """As ``CloudForm.embedded``, and scaled so that the squared distance is the cosine cost."""
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    unit = np.concatenate(
        [points / np.where(lengths, lengths, 1), (lengths == 0) * (np.arange(2) == axis)], 1
    )
    return np.ascontiguousarray(unit * 0.5**0.5)


@dataclasses.dataclass(frozen=True)
class _Evaluated:
    """A user's JAX function. It runs on a thread and a CPU client of its own.

    Under ``jit``, the caller's program holds a thread of the usual client, which may be its only one.
    """

    cost: Any
    closed_over: tuple[np.ndarray, ...]

    def __call__(self, x: np.ndarray, y: np.ndarray, swapped: bool) -> np.ndarray:
        thread, device = _evaluator()

        def run() -> np.ndarray:
            with jax.enable_x64(x.dtype == np.float64 or _is_wide(self.cost.jaxpr)):
                given = jax.device_put((self.closed_over, *((y, x) if swapped else (x, y))), device)
                return np.array(_broadcast(self.cost, *given), np.float64, order="C")

        costs = thread.submit(run).result()
        if not costs.min() > -np.inf:
            raise _BadInput(Fault.COST)
        return costs


def _is_wide(jaxpr: Any) -> bool:
    """Whether the function was traced in JAX's 64-bit mode, which is a setting of each thread."""
    variables = [*jaxpr.constvars, *jaxpr.invars, *(out for step in jaxpr.eqns for out in step.outvars)]
    return any(variable.aval.dtype.itemsize == 8 for variable in variables)


@functools.cache
def _evaluator() -> tuple[ThreadPoolExecutor, Any]:
    from jaxlib import xla_client

    client: Any = xla_client.make_cpu_client(asynchronous=False)
    return ThreadPoolExecutor(1), client.local_devices()[0]


@functools.partial(jax.jit, static_argnums=0)
def _broadcast(cost: Any, closed_over: Any, x: Any, y: Any) -> Any:
    return jax.numpy.vectorize(functools.partial(cost, closed_over), signature="(d),(e)->()")(x, y)


@contextlib.contextmanager
def _reporter(shown: bool, problems: int) -> Iterator[Callable[[int, float, int], None]]:
    """Gives a function of a problem's number, the share of it that is done, and its pivots."""
    if not shown:
        yield lambda *_: None
        return
    from jtemporal.progress import progress_bar

    with progress_bar() as bar:
        task = bar.add_task("exact transport", total=problems)
        yield lambda number, done, pivots: bar.update(
            task, completed=number + done, description=f"exact transport, {pivots:,} pivots"
        )
        bar.update(task, completed=problems)
