"""The fused Gromov-Wasserstein objective of two graphs, and its gradient in the plan.

The squared loss factors as in Proposition 1 of Peyré et al. 2016 (their Eq. 6), so the sum over four indices
takes a few matrix products. The graphs may be directed, so each product is also taken with their transposes.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import matmul, matvec, outer_sum, safe_divide, vecmat
from jtemporal.ot.core.problem import Problem


def check_graphs(cost: Array, x: Array, y: Array) -> None:
    if cost.ndim < 2 or (*x.shape[-2:], *y.shape[-2:]) != (*cost.shape[-2:-1] * 2, *cost.shape[-1:] * 2):
        raise ValueError(
            f"graphs of shapes {x.shape} and {y.shape} do not match a cost of shape {cost.shape}"
        )


class Graphs(NamedTuple):
    cost: Array
    a: Array
    b: Array
    regularisation: Array
    alpha: Array
    x: Array
    y: Array

    def with_cost(self, cost: Array) -> Problem:
        """The linear problem with these weights and this regularisation."""
        return Problem(cost, self.a, self.b, self.regularisation)

    @property
    def node_costs(self) -> Array:
        """(1 − α) C, and infinite where a pair is forbidden or padding."""
        allowed = self.with_cost(self.cost).allowed
        weighted = (1 - self.alpha)[..., None, None] * jnp.where(allowed, self.cost, 0)
        return jnp.where(allowed, weighted, jnp.inf)

    @property
    def initial_gradient(self) -> Array:
        """The gradient at the plan a⊗b / mass."""
        x, y, a, b, mass = self.x, self.y, self.a, self.b, self.a.sum(-1)[..., None, None]
        squares = outer_sum(matvec(x**2 + x.mT**2, a), matvec(y**2 + y.mT**2, b))
        products = matmul(
            *(jnp.stack([matvec(g, w), vecmat(w, g)], axis) for g, w, axis in ((x, a, -1), (y, b, -2)))
        )
        return self.node_costs + self.alpha[..., None, None] * (squares - 2 * safe_divide(products, mass))

    def factors(self) -> tuple[Array, ...]:
        """X, Y, Xᵀ and Yᵀ, each with its rows centred.

        Centring changes nothing for a plan with the right marginals, and keeps a marginal error out of the
        gradient.
        """
        pairs = (self.x, self.a), (self.y, self.b), (self.x.mT, self.a), (self.y.mT, self.b)
        return tuple(g - safe_divide(matvec(g, w), w.sum(-1, keepdims=True))[..., None] for g, w in pairs)

    def quadratic_gradient(self, plan: Array, factors: tuple[Array, ...] | None = None) -> Array:
        """The gradient at ``plan``, minus ``initial_gradient``. It is linear in the plan."""
        x, y, x_back, y_back = factors or self.factors()
        both_ways = matmul(matmul(x, plan), y.mT) + matmul(matmul(x_back, plan), y_back.mT)
        return -2 * self.alpha[..., None, None] * both_ways

    def linearised(self, plan: Array) -> Problem:
        """The transport problem whose cost is the gradient at ``plan``."""
        return self.with_cost(self.initial_gradient + self.quadratic_gradient(plan))

    def value(self, plan: Array) -> Array:
        """The objective without its entropy. ⟨T, gradient⟩ has the quadratic term twice, the linear once."""
        return problems.transport_cost(plan, self.linearised(plan).cost + self.node_costs) / 2
