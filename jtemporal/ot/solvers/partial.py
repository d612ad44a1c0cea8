"""Partial transport: only so much mass moves."""

from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.problem import Gradient, Options
from jtemporal.ot.defaults import rules as defaults
from jtemporal.ot.entropic import variants
from jtemporal.ot.frontend import geometries
from jtemporal.ot.geometry.base import Geometry
from jtemporal.ot.solution import Solution

_BAD_MASS = (
    "mass must be from 0 to the smaller total of a and b, over the points that have an allowed partner"
)


def partial(
    cost: ArrayLike | Geometry,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    mass: ArrayLike | None = None,
    epsilon: ArrayLike | None = None,
    tol: ArrayLike = 1e-3,
    max_iters: int = 10_000,
    gradient: Gradient = "implicit",
    init: tuple[ArrayLike, ArrayLike] | None = None,
    history: bool = False,
) -> Solution:
    """Minimises ⟨T, C⟩ + ε Σ T log T over T1 ≤ a, Tᵀ1 ≤ b and Σ T = mass (Benamou et al. 2015, Prop. 5).

    The optimum is T = exp((f + g − C) / ε), where all points that keep some weight back share the highest
    potential. ``error`` is the L1 distance, over ``mass``, from each marginal to the one that would be best
    for the other side's potentials. It bounds the excess over a and b.

    Args:
        mass: how much to move: one value, or one for each problem. By default, all of the lighter side.

    The other arguments are ``sinkhorn``'s, but the masses may differ and a point may have no allowed partner.
    """
    problems.check_options(tol, max_iters, gradient)
    if epsilon is None:
        epsilon = defaults.partial(cost, a, b)["epsilon"]
    options = Options(max_iters, gradient, history)
    return geometries.on_cost(
        variants.partial,
        (cost, a, b),
        "constant",
        epsilon,
        tol,
        init,
        options,
        geometries.Settings(mass),
        _BAD_MASS,
    )
