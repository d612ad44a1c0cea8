"""Unbalanced transport: the marginals are penalised, not fixed."""

from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.problem import Gradient, Options
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic import variants
from jtemporal.ot.frontend import geometries
from jtemporal.ot.geometry.base import Geometry
from jtemporal.ot.solution import Solution

BAD_RHO = "rho must be positive and finite"
_BAD_SIDES = (
    "rho_a and rho_b, or their values for each point, must be positive, and not infinite for both whole sides"
)


def unbalanced(
    cost: ArrayLike | Geometry,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    epsilon: ArrayLike | None = None,
    rho: ArrayLike | None = None,
    rho_a: ArrayLike | None = None,
    rho_b: ArrayLike | None = None,
    rho_per_row: ArrayLike | None = None,
    rho_per_column: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
) -> Solution:
    """Minimises ⟨T, C⟩ + ε KL(T | a⊗b) + ρ_a KL(T1 | a) + ρ_b KL(Tᵀ1 | b) (Chizat et al. 2018).

    The optimum is T = a b exp((f + g − C) / ε), with T1 = a exp(−f / ρ_a) and Tᵀ1 = b exp(−g / ρ_b).
    ``error`` is the L1 residual of the last two, relative to the plan's mass.

    Args:
        rho: what creating or destroying mass costs, in the cost's units: one value, or one for each problem.
            By default it follows the costs' size, and ``default_settings`` gives it.
        rho_a: the same for the rows alone, in place of ``rho``. Infinity makes the rows sum to ``a``.
        rho_b: the same for the columns. Only one of the two may be infinite; for both, use ``sinkhorn``.
        rho_per_row: ``[..., n]``, a ρ for each row, in place of ``rho_a``. It has the shape of ``a``.
        rho_per_column: ``[..., m]``, in place of ``rho_b``.

    The other arguments are ``sinkhorn``'s, but the masses may differ, and a point may have no allowed partner
    if its side's ρ is finite.
    """
    problems.check_options(tol, max_iters, gradient)
    pairs = (rho_a, rho_per_row), (rho_b, rho_per_column)
    counts = [(one is not None) + (each is not None) for one, each in pairs]
    if 2 in counts:
        raise ValueError("give rho_a or rho_per_row, and rho_b or rho_per_column, but not both for one side")
    rho = 1.0 if all(counts) else rho
    epsilon, rho = defaults.completed(lambda: defaults.unbalanced(cost, a, b), epsilon=epsilon, rho=rho)
    rho_a, rho_b = (rho if one is None else one for one in (rho_a, rho_b))
    sides = geometries.Settings(None, rho_a, rho_b, rho_per_row, rho_per_column)
    options, bad_rho = Options(max_iters, gradient, history), _BAD_SIDES if any(counts) else BAD_RHO
    return geometries.on_cost(
        variants.unbalanced, (cost, a, b), "none", epsilon, tol, init, options, sides, bad_rho
    )
