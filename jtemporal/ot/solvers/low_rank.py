"""Transport by a plan of low rank, in time and memory linear in the number of points."""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.autodiff import semidual
from jtemporal.ot.core import precision
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, matmul, matvec, safe_divide, vecmat
from jtemporal.ot.core.precision import Parts, difference
from jtemporal.ot.core.problem import Gradient, Options
from jtemporal.ot.core.results import blank_history, extended, with_axes
from jtemporal.ot.frontend.buckets import Uniform, bucketed
from jtemporal.ot.frontend.narrowing import narrowed_weights
from jtemporal.ot.geometry.clouds import CloudProblem, centred_differentiably, checked_clouds
from jtemporal.ot.geometry.plans import FactoredPlan, Plan
from jtemporal.ot.nonconvex import factors
from jtemporal.ot.nonconvex.factors import FactorProblem
from jtemporal.ot.nonconvex.roots import as_root


@with_axes(q="n", r="m")
class LowRankSolution(NamedTuple):
    """The plan T = Q diag(1 / ``masses``) Rᵀ. Every field leads with the batch dimensions.

    Attributes:
        q: ``[..., n, rank]``, the mass that each point of x sends to each cluster.
        r: ``[..., m, rank]``, the mass that each point of y gets from it.
        masses: ``[..., rank]``, the clusters' masses, which are positive unless the problem has no mass.
        cost: ⟨T, C⟩.
        objective: ``cost`` plus the regulariser.
        error: the larger of T's marginal error, relative to the mass, and of how far one more step would move
            the clusters' means, relative to the clouds' radii.
        iterations: the steps spent.
        converged: whether ``error <= tol``.
    """

    q: Array
    r: Array
    masses: Array
    cost: Array
    objective: Array
    error: Array
    iterations: Array
    converged: Array

    @property
    def plan(self) -> Plan:
        return FactoredPlan(self.q, self.r, self.masses)


def low_rank(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    rank: int = 16,
    smoothing: ArrayLike = 2e-3,
    tol: ArrayLike = 1e-3,
    max_iters: int = 1000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
) -> LowRankSolution:
    """Minimises ⟨T, C⟩ + ε Σ Q log(Q / a) + ε Σ R log(R / b) over T = Q diag(1/g) Rᵀ (Scetbon et al. 2021).

    C is the squared distance. Q has the marginals a and g, R has b and g, and g is free. The problem is not
    convex, and the answer is a local minimum. Its ``cost`` is an upper bound on that of exact transport.

    Args:
        x: ``[..., n, d]`` points, with weights ``a``.
        y: ``[..., m, d]`` points, with weights ``b`` of the same mass.
        rank: the number of columns of Q and R. It is static under ``jit``.
        smoothing: ε, as a fraction of the product of the clouds' root-mean-square radii. It is there to make
            the answer differentiable, and the default changes the cost little.
        max_iters: the most steps, each of which takes a few passes over the points.
        init: the factors ``(q, r)`` of a similar problem's result, to start from.

    The other arguments are ``sinkhorn``'s.
    """
    problems.check_options(tol, max_iters, gradient)
    problems.check_count("rank", rank)
    weights = map(narrowed_weights, problems.as_arrays(a, b))
    points = precision.split(x), precision.split(y)
    solution, fault = _low_rank(
        *points,
        *weights,
        smoothing,
        tol,
        None if init is None else problems.as_arrays(*init),
        rank,
        Options(max_iters, gradient, history),
    )
    problems.raise_if_known(fault, "smoothing")
    return solution


@bucketed(x="nd", y="md", a=Uniform("n"), b=Uniform("m"), smoothing="", tol="", init=("n*", "m*"))
def _low_rank(
    x: Parts,
    y: Parts,
    a: Array | None,
    b: Array | None,
    smoothing: Array,
    tol: Array,
    init: Any,
    rank: int,
    options: Options,
) -> tuple[LowRankSolution, Array]:
    problem, fault = checked_clouds(x, y, a, b, smoothing)
    solve = functools.partial(_solve_one, rank=rank, options=options)
    if init is not None:
        if (shapes := [z.shape[-2:] for z in init]) != [(w.shape[-1], rank) for w in (problem.a, problem.b)]:
            raise ValueError(
                f"init must hold q and r, of shapes [..., n, rank] and [..., m, rank], not {shapes}"
            )
        init = [
            jnp.where((w[..., None] > 0) & (z > 0), z, 0).astype(w.dtype)
            for z, w in zip(init, (problem.a, problem.b), strict=True)
        ]
    solution = semidual.each_problem(solve, fault.shape, problem, jnp.zeros_like(problem.epsilon) + tol, init)
    return problems.mark_faults(precision.unconverged_if_not_finite(solution), fault), fault


def _solve_one(given: CloudProblem, tol: Array, init: Any, rank: int, options: Options) -> LowRankSolution:
    mass, (max_iters, gradient) = given.a.sum(), options[:2]
    a, b = safe_divide(given.a, mass), safe_divide(given.b, given.b.sum())
    x, y = _standardised(given.x, a), _standardised(given.y, b)
    gap = difference(x.anchor, y.anchor)[0] + (x.mean - y.mean)
    problem = FactorProblem(x.points, y.points, a, b, given.epsilon)

    found = factors.search(
        *lax.stop_gradient((problem, tol, init)),
        blank_history(tol, options.history, max_iters),
        rank,
        max_iters,
    )
    clusters = found.clusters
    if gradient == "unrolled":
        clusters = factors.unrolled(problem, clusters, max_iters)
    elif gradient == "implicit":
        clusters = as_root(FactorProblem.residual, problem, clusters, ())
    rows, columns = problem.sides(clusters)
    q, r = (mass * side.weights * side.shares for side in (rows, columns))
    if gradient == "envelope":
        q, r = lax.stop_gradient((q, r))

    # With g the sums of R, the rows of T are exact. The cost is that of this very plan, from its moments.
    sent, masses = q.sum(-1), r.sum(-1) + mass * 1e-30
    from_x, to_y = x.radius * x.points + gap, y.radius * y.points
    means = safe_divide(matmul(r, to_y), masses[:, None])
    squares = safe_divide(matvec(r, (to_y**2).sum(-1)), masses)
    # An empty cluster passes nothing on.
    passed_on = vecmat(lax.stop_gradient(safe_divide(r.sum(-1), masses)), q)
    cost = (
        inner(passed_on, (from_x**2).sum(-1)) + inner(sent, squares) - 2 * (matmul(q, from_x) * means).sum()
    )

    value = inner(a, rows.softmin) + inner(b, columns.softmin)
    if gradient != "unrolled":
        value = semidual.as_optimal_value(FactorProblem.lagrangian, problem, clusters, value)
    objective = mass * (inner(gap, gap) + x.radius**2 + y.radius**2 + x.radius * y.radius * value)
    solution = LowRankSolution(
        q.T, r.T, masses, cost, objective, found.error, found.iterations, found.error <= tol
    )
    return extended(solution, history=found.history)


class _Standardised(NamedTuple):
    anchor: Parts
    mean: Array  # minus the anchor
    radius: Array
    points: Array  # of mean 0 and radius 1, or all zero


def _standardised(points: Parts, weights: Array) -> _Standardised:
    anchor, mean, offsets = centred_differentiably(points, weights)
    variance = (weights * (offsets**2).sum(-1)).sum()
    radius = jnp.where(variance > 0, jnp.sqrt(jnp.where(variance > 0, variance, 1)), 0)
    return _Standardised(anchor, mean, radius, safe_divide(offsets, radius))
