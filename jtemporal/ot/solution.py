"""What every solver returns."""

from typing import Any, NamedTuple

from jax import Array

from jtemporal.ot.core.results import with_axes


@with_axes(plan="nm", f="n", g="m")
class Solution(NamedTuple):
    """A solved batch of transport problems. Every field leads with the batch dimensions.

    Attributes:
        plan: ``[..., n, m]``, the mass moved between each pair; zero on padding. It is an array if the cost
            was a matrix, and otherwise a ``Plan``.
        cost: ⟨plan, C⟩.
        objective: what the solver minimises: ``cost`` plus its regulariser, if it has one.
        f: ``[..., n]`` dual potentials, centred so that ⟨a, f⟩ = ⟨b, g⟩; zero on padding.
        g: ``[..., m]`` dual potentials.
        error: the L1 error of both marginals of ``plan``, relative to the mass.
        iterations: how many were run for this problem.
        converged: whether the answer is within the tolerance that was asked for.

    With ``history=True`` it also has the attribute ``history``, ``[..., max_iters]``: each iteration's error,
    and NaN past the last.
    """

    plan: Any
    cost: Array
    objective: Array
    f: Array
    g: Array
    error: Array
    iterations: Array
    converged: Array
