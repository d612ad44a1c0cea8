"""Order-preserving transport between two sequences."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, outer_sum
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.core.precision import unconverged_if_not_finite
from jtemporal.ot.core.problem import Fault, Gradient
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic.balanced import solution_and_fault
from jtemporal.ot.frontend.batching import chunked_if_cost_is_shared
from jtemporal.ot.frontend.buckets import MATRIX_AXES, bucketed
from jtemporal.ot.frontend.narrowing import solve_narrowed
from jtemporal.ot.solution import Solution


def order_preserving(
    cost: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    locality: ArrayLike | None = None,
    epsilon: ArrayLike | None = None,
    sigma: ArrayLike = 1.0,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
) -> Solution:
    """Minimises ⟨T, C⟩ − λ₁ Σ T / (δ² + 1) + λ₂ Σ T log(T / P) between two sequences (Su and Hua 2017).

    Here δ = i/N − j/M, counting only real points from 1, and P is the normal density, of deviation σ, at the
    distance |δ| / √(1/N² + 1/M²) from the diagonal. ``cost`` is ⟨T, C⟩, the authors' distance. The
    potentials are ``sinkhorn``'s for the cost C − λ₁ / (δ² + 1) − λ₂ log P.

    Args:
        locality: λ₁, in the cost's units. By default it follows their scale, as ε does.
        epsilon: λ₂, in the cost's units.
        sigma: σ, in steps along the sequences.

    The other arguments are ``sinkhorn``'s.
    """
    problems.check_options(tol, max_iters, gradient)
    epsilon, locality = defaults.completed(
        lambda: defaults.order_preserving(cost, a, b), epsilon=epsilon, locality=locality
    )

    def solve(*problem: Array, start: Any = None) -> Solution:
        solution, fault = _order_preserving(
            *problem, epsilon, locality, sigma, tol, start, max_iters, gradient, history
        )
        problems.raise_if_known(fault, "epsilon", "sigma must be positive, and locality zero or more")
        return solution

    return solve_narrowed(solve, (cost, a, b), init=init)


@bucketed(**MATRIX_AXES, epsilon="", locality="", sigma="", init=("n", "m"))
@chunked_if_cost_is_shared(static=3)
def _order_preserving(
    cost: Array,
    a: Array | None,
    b: Array | None,
    epsilon: Array,
    locality: Array,
    sigma: Array,
    tol: Array,
    init: Any,
    max_iters: int,
    gradient: str,
    history: bool,
) -> tuple[Solution, Array]:
    problem, bias, fault = _biased(cost, a, b, epsilon, locality, sigma)
    biased = problem._replace(cost=problem.cost + bias)
    solution, cost_fault = solution_and_fault(*biased, tol, init, max_iters, gradient, "xla", history)
    fault = jnp.maximum(fault, cost_fault)
    return _without_bias(problem, solution, fault), fault


def _biased(
    cost: Array, a: Array | None, b: Array | None, epsilon: Array, locality: Array, sigma: Array
) -> tuple[problems.Problem, Array, Array]:
    """The problem, the term −λ₁ / (δ² + 1) − λ₂ log P to add to its cost, and its ``Fault``."""
    problem, fault = problems.build(cost, a, b, epsilon)
    valid = (sigma > 0) & (locality >= 0) & jnp.isfinite(sigma + locality)
    locality, sigma, epsilon = (
        jnp.where(valid, x, 1).astype(problem.cost.dtype)[..., None, None]
        for x in (locality, sigma, problem.regularisation)
    )
    i, j = (jnp.cumsum(weights > 0, -1).astype(epsilon.dtype) for weights in (problem.a, problem.b))
    n, m = jnp.maximum(i[..., -1:], 1), jnp.maximum(j[..., -1:], 1)
    squared_lag = outer_sum(i / n, -j / m) ** 2
    log_prior = -squared_lag / (2 * sigma**2 * (n**-2 + m**-2)[..., None]) - jnp.log(
        sigma * math.sqrt(math.tau)
    )
    bias = -locality / (squared_lag + 1) - epsilon * log_prior
    return problem, bias, jnp.where(valid, fault, Fault.SETTING)


def _without_bias(problem: problems.Problem, solution: Solution, fault: Array) -> Solution:
    """Converts Sinkhorn's solution: its cost includes the added term, and its entropy is relative to a⊗b."""
    _, a, b, epsilon = problem
    constant = inner(a, safe_log(a)) + inner(b, safe_log(b)) + problem.mass * (1 - problem.mass)
    cost = jnp.where(jnp.isnan(solution.cost), jnp.nan, problems.transport_cost(solution.plan, problem.cost))
    solution = solution._replace(cost=cost, objective=solution.objective + epsilon * constant)
    return problems.mark_faults(unconverged_if_not_finite(solution), fault)
