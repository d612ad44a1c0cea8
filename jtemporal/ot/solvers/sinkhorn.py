"""Sinkhorn: optimal transport with an entropic regulariser."""

from typing import Any

from jax import Array
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.problem import Gradient, Options
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic import variants
from jtemporal.ot.entropic.balanced import solution_and_fault
from jtemporal.ot.frontend import geometries
from jtemporal.ot.frontend.narrowing import solve_narrowed
from jtemporal.ot.geometry.base import Geometry
from jtemporal.ot.geometry.points import CloudForm
from jtemporal.ot.pallas.choice import Backend, chosen_backend
from jtemporal.ot.solution import Solution


def sinkhorn(
    cost: ArrayLike | Geometry,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
    backend: Backend | None = None,
) -> Solution:
    """Minimises ⟨T, C⟩ + ε KL(T | a⊗b) over plans T with marginals a and b (Cuturi 2013).

    The optimum is T = a b exp((f + g − C) / ε). A batch of weights on one cost is solved on one kernel.

    Args:
        cost: ``[..., n, m]``, where ``+inf`` forbids a pair; or ``Points`` or a ``Grid``, for which no matrix
            is formed, and the result's ``plan`` is a ``Plan``.
        a: ``[..., n]`` weights, uniform by default. A zero weight marks padding.
        b: ``[..., m]`` weights of the same total mass.
        epsilon: the regularisation, in the cost's units: one value, or one for each problem. By default it
            follows the costs' scale, and ``default_settings`` gives it.
        tol: the marginal error at which to stop.
        max_iters: the most sweeps (one scaling of rows, one of columns) to spend on a problem.
        gradient: ``"implicit"`` differentiates the optimum, for every output and to any order;
            ``"envelope"`` holds the plan constant; ``"unrolled"`` runs and differentiates exactly
            ``max_iters`` plain sweeps.
        init: the potentials ``(f, g)`` of a similar problem, to start from. They get no derivative.
        history: whether to record each sweep's error, as the result's ``history``.
        backend: ``"pallas"`` solves each small problem inside one GPU or TPU kernel. For ``Points`` with the
            squared distance or the cosine, it sweeps with a fused kernel, which stores not even a block.
            By default, a matrix of up to 128 a side gets its kernel on an H100 or H200.

    Raises:
        ValueError: for bad input. Where its values are traced, ``converged`` is false instead.
    """
    problems.check_options(tol, max_iters, gradient)
    choice = chosen_backend(
        backend, gradient, None if isinstance(cost, Geometry) else (cost, a, b), init is None, history
    )
    if epsilon is None:
        epsilon = defaults.sinkhorn(cost, a, b)["epsilon"]
    if isinstance(cost, Geometry):
        arrays, form = cost.parts()
        if backend == "pallas":
            if not (isinstance(form, CloudForm) and form.factor):
                raise ValueError(
                    "backend='pallas' takes a matrix, or Points with the squared distance or the cosine"
                )
            form = form._replace(backend=backend)
        options = Options(max_iters, gradient, history)
        return geometries.solve(variants.balanced, (arrays, form), (a, b), epsilon, tol, init, options)

    def solve(*problem: Array, start: Any = None) -> Solution:
        solution, fault = solution_and_fault(
            *problem, epsilon, tol, start, max_iters, gradient, choice, history
        )
        problems.raise_if_known(fault, "epsilon")
        return solution

    return solve_narrowed(solve, (cost, a, b), init=init)
