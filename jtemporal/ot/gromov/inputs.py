"""From a user's structures, each a matrix or ``Points``, to checked ``Graphs``."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.autodiff.semidual import each_problem
from jtemporal.ot.core import precision
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, normalised, select, vecmat
from jtemporal.ot.core.precision import Parts, difference, leading, map_parts
from jtemporal.ot.core.problem import Fault, Problem
from jtemporal.ot.entropic.variants import Strengths
from jtemporal.ot.frontend.buckets import Uniform, Whole
from jtemporal.ot.geometry.base import Arrays
from jtemporal.ot.geometry.distances import central_point
from jtemporal.ot.geometry.points import Points
from jtemporal.ot.gromov.graphs import Graphs, Structure

BAD_SETTING = (
    "alpha must be from 0 to 1, rho positive and on one side finite, and the graphs finite outside padding. "
    "A cloud is given as Points(x, x)"
)


class Given(NamedTuple):
    x: Arrays
    y: Arrays
    cost: Arrays | None
    a: Any
    b: Any
    alpha: Any
    epsilon: Any
    rho: Any


_COSTS = (tuple((f"{p}*", f"{q}*", p + q, Whole())) for p, q in ("nn", "mm", "nm"))
AXES = (*_COSTS, Uniform("n"), Uniform("m"), "", "", ("", ""))


def parts(costs: Any) -> tuple[Arrays | None, Any]:
    """The arrays, and their form, which is None for a matrix."""
    if isinstance(costs, Points):
        return costs.parts()
    return None if costs is None else Arrays(matrix=precision.split(costs)), None


def factorises(given: Given, forms: tuple[Any, ...]) -> bool:
    return all(arrays is None or (form and form.factor) for arrays, form in zip(given, forms, strict=False))


def checked(given: Given, forms: tuple[Any, ...], rank: int | None) -> tuple[Graphs, Array]:
    """A problem with a ``Fault`` is all zeros."""
    leaves = [leading(z) for arrays in given[:3] if arrays for z in arrays[:3] if z]
    shapes = [_shape(arrays) for arrays in given[:3] if arrays]
    n, m = shapes[0][:1], shapes[1][:1]
    if shapes != [n + n, m + m, n + m][: len(shapes)] or min(z.ndim for z in leaves) < 2 or 0 in n + m:
        raise ValueError(
            f"the shapes {shapes} do not match: the graphs must be n × n and m × m, a cost n × m"
        )
    dtype = problems.working_type(*leaves, given.a, given.b)
    a, b = (
        problems.given_or_uniform("a", given.a, n[0], dtype),
        problems.given_or_uniform("b", given.b, m[0], dtype),
    )
    settings = jax.tree.map(lambda x: jnp.asarray(x, dtype), given[5:])
    zero = problems.batch_zeros(
        dtype, *(z[..., 0, 0] for z in leaves), a[..., 0], b[..., 0], *jax.tree.leaves(settings)
    )
    alpha, epsilon, rho = jax.tree.map(zero.__add__, settings)
    a, b, usable, fault = problems.validated(
        a + zero[..., None], b + zero[..., None], zero + 1 if epsilon is None else epsilon
    )
    valid = (alpha >= 0) & (alpha <= 1)
    if rho is None:
        a, b, mass_fault = problems.balanced(a, b, problems.mass_tolerance(given.a, given.b))
        fault = jnp.maximum(fault, mass_fault)
    else:
        rho, strong = Strengths(*rho).checked()
        valid &= strong

    build = _factored if factorises(given, forms) else _dense
    x, y, offset, nodes, cost_fault = build(given, forms, a, b, 1 - alpha, rho)
    valid &= jnp.isfinite(x.core).all((-2, -1)) & jnp.isfinite(y.core).all((-2, -1))
    fault = (
        jnp.stack([fault, cost_fault, jnp.where(valid, Fault.NONE, Fault.SETTING)]).max(0).astype(jnp.int32)
    )
    arrays = x, y, nodes, a, b, alpha, offset
    arrays = select(fault == Fault.NONE, arrays, jax.tree.map(jnp.zeros_like, arrays))
    return Graphs(*arrays, None if epsilon is None else usable, rho, rank), fault  # type: ignore[call-arg]


def _shape(arrays: Arrays) -> tuple[int, ...]:
    if arrays.matrix:
        return leading(arrays.matrix).shape[-2:]
    return leading(arrays.x).shape[-2:-1] + leading(arrays.y).shape[-2:-1]


def _dense(given: Given, forms: Any, a: Array, b: Array, share: Array, rho: Any) -> tuple[Any, ...]:
    """The two structures, the offset between them, the nodes' costs times ``share``, and their ``Fault``."""
    faults = []

    def matrix(arrays: Arrays | None, form: Any, a: Array, b: Array) -> Parts:
        found = arrays.matrix if arrays else (jnp.zeros(()),)
        if arrays and form:
            arrays, _, _, fault = form.checked(arrays, a, b)
            costs = functools.partial(form.costs, closed_over=arrays.shared)
            found = (each_problem(costs, fault.shape, *form.embedded(arrays)),)
            faults.append(fault)
        return map_parts(lambda part: jnp.where(Problem(a, a, b, a).unpadded, part.astype(a.dtype), 0), found)

    rows, columns, costs = map(matrix, given[:3], forms, (a, b, a), (a, b, b))
    (offset_x, x), (offset_y, y) = _levelled(rows, a), _levelled(columns, b)
    problem = Problem(leading(costs), a, b, a)
    wrong = (jnp.isnan(problem.cost) | jnp.isneginf(problem.cost)).any((-2, -1))
    for axis, weights, strength in zip((-1, -2), (a, b), rho or (jnp.inf, jnp.inf), strict=True):
        stranded = ((weights > 0) & ~problem.allowed.any(axis)).any(-1) & jnp.isinf(strength)
        faults.append(jnp.where(wrong, Fault.COST, jnp.where(stranded, Fault.ISOLATED, Fault.NONE)))
    nodes = share[..., None, None] * jnp.where(problem.allowed, problem.cost, 0)
    nodes = jnp.where(problem.allowed | ~problem.unpadded, nodes, jnp.inf)
    return Structure(x), Structure(y), difference(offset_x, offset_y), nodes, jnp.stack(faults).max(0)


def _levelled(graph: Parts, weights: Array) -> tuple[Parts, Array]:
    """A typical entry of the graph, and the graph minus it. A large offset, squared, would swamp the rest."""
    pairs = normalised(weights)[..., :, None] * normalised(weights)[..., None, :]
    entries = map_parts(lambda part: part.reshape(*part.shape[:-2], -1, 1), graph)
    offset = central_point(entries, pairs.reshape(*pairs.shape[:-2], -1))
    real = Problem(pairs, weights, weights, weights).unpadded
    return map_parts(lambda part: part[..., 0, 0], offset), jnp.where(real, difference(graph, offset), 0)


def _factored(given: Given, forms: Any, a: Array, b: Array, share: Array, rho: Any) -> tuple[Any, ...]:
    """``_dense`` for squared distances: ‖p − q‖² = [p, ‖p‖², 1] K [q, ‖q‖², 1]ᵀ."""
    faults = []

    def factors(arrays: Arrays, form: Any, a: Array, b: Array) -> tuple[Array, Array, Array]:
        arrays, _, _, fault = form.checked(arrays, a, b)
        faults.append(fault)
        x, y = form.embedded(arrays)
        anchor, weights = central_point(x, a), normalised(lax.stop_gradient(a))
        x, y = (jnp.where(w[..., None] > 0, difference(z, anchor), 0) for z, w in ((x, a), (y, b)))
        radius = jnp.sqrt(lax.stop_gradient(inner(weights, inner(x, x))))[..., None, None]
        radius, d = jnp.where(radius > 0, radius, 1), x.shape[-1]
        x, y = (
            jnp.concatenate([z, inner(z, z)[..., None], z[..., :1] ** 0], -1)
            for z in (x / radius, y / radius)
        )
        core = jnp.zeros((d + 2, d + 2), x.dtype).at[:d, :d].set(-2 * jnp.eye(d, dtype=x.dtype))
        return x, form.factor * radius**2 * core.at[(d, d + 1), (d + 1, d)].set(1), y

    def structure(arrays: Arrays, form: Any, weights: Array) -> Structure:
        features, core, _ = factors(arrays._replace(y=arrays.x), form, weights, weights)
        same = (difference(arrays.x, arrays.y) == 0).all(-1) | (weights == 0)
        return Structure(jnp.where(same.all(-1)[..., None, None], core, jnp.nan), features)

    x, y = map(structure, given[:2], forms, (a, b))
    nodes = a[..., None][..., :0], b[..., None][..., :0]
    if given.cost:
        u, core, v = factors(given.cost, forms[2], a, b)
        nodes = share[..., None, None] * vecmat(u, core[..., None, :, :]), v
    return x, y, jnp.zeros_like(share), nodes, jnp.stack(faults).max(0)
