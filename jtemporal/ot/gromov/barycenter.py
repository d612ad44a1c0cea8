"""The barycenter of graphs, under unregularised Gromov-Wasserstein."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, matmul, safe_divide, select
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.core.results import with_axes
from jtemporal.ot.frontend.buckets import Uniform, bucketed
from jtemporal.ot.frontend.histograms import checked_histograms
from jtemporal.ot.frontend.narrowing import narrowed_weights
from jtemporal.ot.geometry.costs import sqeuclidean_cost
from jtemporal.ot.gromov.solver import gromov_wasserstein

_BAD = (
    "a and each b must have one mass, alpha be from 0 to 1, and graphs and features be finite outside padding"
)


@with_axes(graph="nn", features="n", plans="knm")
class GraphBarycenter(NamedTuple):
    """Every field leads with the batch dimensions.

    Attributes:
        graph: ``[..., n, n]``; zero on padding.
        features: ``[..., n, d]``, where d is 0 if none were given.
        plans: ``[..., k, n, m]``, from the barycenter to each graph.
        cost: the weighted mean of the k losses.
        objective: the same.
        error: the share of the loss that the last step gained, or that one more step of a plan promises.
        iterations: the steps spent.
        converged: whether ``error <= tol``.
    """

    graph: Array
    features: Array
    plans: Array
    cost: Array
    objective: Array
    error: Array
    iterations: Array
    converged: Array


def graph_barycenter(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    *,
    features: tuple[ArrayLike, ArrayLike] | None = None,
    alpha: ArrayLike = 0.5,
    tol: ArrayLike = 1e-3,
    max_iters: int = 100,
) -> GraphBarycenter:
    """Changes the graph X to minimise Σ w GW(X, Yₖ) over k graphs (Peyré et al. 2016; Vayer et al. 2019).

    Each step matches X to every graph, and makes it the mean of what it was matched to: Σ w T Y Tᵀ / a aᵀ.
    The answer is a local minimum. Its derivatives hold the plans constant, as in ``gromov_wasserstein``.

    Args:
        x: ``[..., n, n]``, a graph to start from, such as one of the k. It gets no derivative.
        y: ``[..., k, m, m]``, the graphs.
        a: ``[..., n]``, the barycenter's weights, which stay fixed. Uniform by default.
        b: ``[..., k, m]``, the graphs' weights, each of the same mass as ``a``. Uniform by default.
        weights: ``[..., k]``, uniform by default, and scaled to sum to 1. A zero marks padding.
        features: those of the start's nodes and of the graphs', ``[..., n, d]`` and ``[..., k, m, d]``. The
            problem is then fused, with their squared distance as its cost.
        alpha: the share of the edges in a fused problem.
        tol: the largest ``error`` at which to stop.
        max_iters: the most steps.
    """
    problems.check_options(tol, max_iters, "implicit")
    start, graphs, a, masses, weights = problems.as_arrays(x, y, a, b, weights)
    if start.ndim < 2 or graphs.ndim < 3 or 0 in graphs.shape[-3:]:
        raise ValueError(
            f"x and y must be [..., n, n] and [..., k, m, m], not {start.shape} and {graphs.shape}"
        )
    if masses is None:
        masses = np.full(graphs.shape[-3:-1], 1 / graphs.shape[-2], problems.working_type(start, graphs, a))
    if features is None:
        features, alpha = (np.zeros((*z.shape[:-1], 0), np.float32) for z in (start, graphs)), 1.0  # type: ignore[assignment]
    given = map(narrowed_weights, (a, masses, weights))
    result, fault = _barycenter(start, graphs, problems.as_arrays(*features), *given, alpha, tol, max_iters)  # type: ignore[misc]
    problems.raise_if_known(fault, "", _BAD)
    return result


@bucketed(
    x="nn", y="kmm", features=("nd", "kmd"), a=Uniform("n"), b="km", weights=Uniform("k"), alpha="", tol=""
)
def _barycenter(
    x: Array,
    y: Array,
    features: Any,
    a: Any,
    b: Array,
    weights: Any,
    alpha: Array,
    tol: Array,
    max_iters: int,
) -> tuple[GraphBarycenter, Array]:
    dtype = problems.working_type(x, y, *features, a, b, weights)
    a, alpha = problems.given_or_uniform("a", a, x.shape[-1], dtype), jnp.asarray(alpha, dtype)
    batches = (
        x[..., 0, 0],
        y[..., 0, 0, 0],
        a[..., 0],
        alpha,
        features[0].sum((-2, -1)),
        features[1].sum((-3, -2, -1)),
    )
    b, weights, _, mass, fault = checked_histograms(b, weights, jnp.ones(()), dtype, *batches)
    b, each_a = mass[..., None, None] * b, jnp.where(weights[..., None] > 0, a[..., None, :], 0)
    y = jnp.where((b[..., :, None] > 0) & (b[..., None, :] > 0), y, 0).astype(dtype)
    labels = jnp.where(b[..., None] > 0, features[1], 0).astype(dtype)

    def matched(graph: Array, own: Array, init: Any) -> Any:
        graph, own = lax.stop_gradient((graph, own))  # at the optimum, they change no loss
        cost = sqeuclidean_cost(own[..., None, :, :], labels) if own.shape[-1] else None
        options = {
            "cost": cost,
            "alpha": alpha[..., None],
            "tol": jnp.asarray(tol)[..., None] / 10,
            "init": init,
        }
        return gromov_wasserstein(graph[..., None, :, :], y, each_a, b, **options)

    def means(plans: Array) -> tuple[Array, Array]:
        shares, w = safe_divide(plans, plans.sum(-1, keepdims=True)), weights[..., None, None]
        return (w * matmul(matmul(shares, y), shares.mT)).sum(-3), (w * matmul(shares, labels)).sum(-3)

    def step(state: Any) -> Any:
        plans, loss, error, steps = state
        found = matched(*means(plans), plans)
        lower = inner(weights, found.cost)
        gain = jnp.where(loss - lower > rounding, safe_divide(loss - lower, loss), 0 * lower)
        return lax.stop_gradient(select(error > tol, (found.plan, lower, gain, steps + 1), state))

    first = matched(x, features[0], None)
    rounding = 1e-10 * inner(weights, inner(b, matmul(y**2, b[..., None])[..., 0]))
    start = first.plan, inner(weights, first.cost), 0 * mass + jnp.inf, jnp.zeros_like(fault)
    plans, _, error, steps = lax.while_loop(
        lambda state: ((state[2] > tol) & (state[3] < max_iters)).any(), step, lax.stop_gradient(start)
    )
    graph, own = means(plans)
    last = matched(graph, own, plans)
    cost, error = inner(weights, last.cost), jnp.maximum(error, last.error.max(-1))
    fault = jnp.where((fault == Fault.NONE) & jnp.isnan(cost + first.cost.sum(-1)), Fault.SETTING, fault)
    return problems.mark_faults(
        GraphBarycenter(graph, own, last.plan, cost, cost, error, steps, error <= tol), fault
    ), fault
