"""Unregularised Gromov-Wasserstein in JAX: the call to the host, the plan and the derivatives."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jtemporal.ot.autodiff.semidual import as_optimal_value, each_problem
from jtemporal.ot.core.linalg import inner
from jtemporal.ot.core.problem import Options
from jtemporal.ot.core.results import extended
from jtemporal.ot.frontend.callback import fill_on_host
from jtemporal.ot.geometry.sparse import SparsePlan
from jtemporal.ot.gromov.graphs import Graphs
from jtemporal.ot.solution import Solution


def solve(graphs: Graphs, init: Any, tol: Array, options: Options, rough: bool = False) -> Solution:
    """``init`` is a plan, times the columns' features if there are any. ``rough`` matches only samples."""
    fixed = lax.stop_gradient(dataclasses.replace(graphs, epsilon=None, rho=None))
    (n, m), dtype, batch = (graphs.a.shape[-1], graphs.b.shape[-1]), tol.dtype, tol.shape
    leaves, tree = jax.tree.flatten(lax.stop_gradient((fixed, init, tol)))
    ranks = [x.ndim - len(batch) for x in leaves]
    entries = [((n + m,), np.int32)] * 2 + [((n + m,), dtype)] if graphs.factored else [((n, m), dtype)]
    fields = [(shape, dtype) for shape in ((n,), (m,), (), (options.max_iters,))]

    def fill(outputs: list[np.ndarray], *arrays: np.ndarray) -> None:
        batch = outputs[2].shape  # ``vmap`` may have added to it
        arrays = tuple(
            np.broadcast_to(x, batch + x.shape[x.ndim - k :]) for x, k in zip(arrays, ranks, strict=True)
        )
        for index in np.ndindex(batch):
            problem, start, tolerance = jax.tree.unflatten(tree, [x[index] for x in arrays])
            _fill_one([x[(*index, ...)] for x in outputs], problem, start, tolerance, rough)

    types = tuple(jax.ShapeDtypeStruct(*field) for field in fields + entries)
    f, g, value, errors, *plans = fill_on_host(fill, types, *zip(leaves, ranks, strict=True))
    plan: Any = plans[0]
    if graphs.factored:
        sums = (
            each_problem(functools.partial(jax.ops.segment_sum, num_segments=size), batch, plans[2], ends)
            for ends, size in zip(plans, (n, m), strict=False)
        )
        plan = SparsePlan(plans[0], plans[1], plans[2], next(sums), next(sums))
    f, g = fixed.potentials(f, g)
    steps = (errors >= 0).sum(-1, dtype=jnp.int32)
    error = jnp.where(steps > 0, jnp.take_along_axis(errors, steps[..., None] - 1, -1)[..., 0], 0)
    value = as_optimal_value(_lagrangian, graphs, (plan, f, g), value)
    solution = Solution(plan, value, value, f, g, error, steps, error <= tol)
    return extended(solution, history=errors if options.history else None)


def _lagrangian(graphs: Graphs, held: tuple[Any, Array, Array]) -> Array:
    plan, f, g = held
    return graphs.cost(plan) + inner(f, graphs.a) + inner(g, graphs.b)


def _fill_one(outputs: list[np.ndarray], graphs: Any, init: Any, tol: Any, rough: bool) -> None:
    from jtemporal.ot.gromov import conditional_gradient, host_problems  # Numba takes long to import

    f, g, value, errors, *plan = outputs
    for output in outputs:
        output[...] = np.nan if output is errors else 0
    rows, columns = np.flatnonzero(graphs.a), np.flatnonzero(graphs.b)
    if not (len(rows) and len(columns)):
        return
    a, b = graphs.a[rows].astype(float), graphs.b[columns].astype(float)
    mass = float(np.sqrt(a.sum() * b.sum()))
    problem, init = host_problems.of(graphs, rows, columns, a / a.sum(), b / b.sum(), mass, init)
    with np.errstate(all="ignore"):
        found = conditional_gradient.solve(problem, init, float(tol), len(errors), rough)
        (i, j, flows), errors[: len(found.errors)] = found.plan, found.errors
        if not rough:
            value[...], f[rows], g[columns] = mass * problem.value(found.plan), found.vertex.f, found.vertex.g
    if len(plan) == 1:
        plan[0][rows[i], columns[j]] = mass * flows
    else:
        plan[0][: len(i)], plan[1][: len(i)], plan[2][: len(i)] = rows[i], columns[j], mass * flows
