"""One problem's optimality conditions, as a function of its dual potentials.

The user's formulas never see a zero weight or an infinite cost, whose derivatives would be NaN. They get
stand-ins, and what they return for those is dropped.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import matvec, outer_sum, safe_divide, vecmat

FORBIDDEN = 1e12  # stands in for a cost of +inf
_LEAST_ENTRY = 1e-18  # stands in for a zero of the plan; its logarithm and its square are finite


class Formulas(NamedTuple):
    """The arguments of ``implicit_solver``."""

    plan: Callable[..., Array]
    regulariser: Callable[..., Any]
    step: Callable[..., tuple[Array, Array]] | None
    condition: Callable[..., tuple[Array, Array]] | None
    separable: bool


class Point(NamedTuple):
    potentials: Array  # f, and then g
    slack: Array  # f ⊕ g − C. It is updated, not recomputed, so that entries near zero keep their digits

    def moved(self, step: Array) -> "Point":
        return Point(self.potentials + step, self.slack + outer_sum(*jnp.split(step, [len(self.slack)])))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class System:
    formulas: Formulas = field(metadata={"static": True})
    cost: Array  # zero where a pair is not allowed
    allowed: Array
    a: Array
    b: Array
    parameters: dict[str, Array]
    emphasis: Array  # how much each point's residual counts in ``error``

    @property
    def weights(self) -> Array:
        return jnp.concatenate([self.a, self.b])

    @property
    def mass(self) -> Array:
        return self.weights.sum() / 2

    @property
    def stand_ins(self) -> tuple[Array, Array]:
        """a and b, with an ordinary weight for each point of padding."""
        ordinary = lax.stop_gradient(jnp.where(self.mass > 0, self.weights.max(), 1))
        return jnp.where(self.a > 0, self.a, ordinary), jnp.where(self.b > 0, self.b, ordinary)

    def split(self, potentials: Array) -> list[Array]:
        return jnp.split(potentials, [len(self.a)])

    def at(self, potentials: Array) -> Point:
        return Point(potentials, outer_sum(*self.split(potentials)) - self.cost)

    def plan(self, point: Point) -> Array:
        slack = jnp.where(self.allowed, point.slack, -FORBIDDEN)
        plan = self.formulas.plan(slack, *self.stand_ins, **self.parameters)
        if jnp.shape(plan) != slack.shape:
            raise ValueError(f"plan must return the shape of slack, {slack.shape}, not {jnp.shape(plan)}")
        # A negative entry means that the slack has left the formula's domain.
        return jnp.where(self.allowed, jnp.where(plan < 0, jnp.nan, plan), 0).astype(slack.dtype)

    def sums(self, matrix: Array) -> Array:
        """Row sums, then column sums. They are products, since ``vmap`` of a sum transposes the matrix."""
        rows, columns = self.split((self.weights > 0).astype(matrix.dtype))
        return jnp.concatenate([matvec(matrix, columns), vecmat(rows, matrix)])

    def residual(self, point: Point) -> Array:
        """The gradient of the negated dual objective, divided by the mass. It is zero at the optimum."""
        plan = self.plan(point)
        if self.formulas.condition is None:
            residual = self.sums(plan) - self.weights
        else:
            f, g = self.split(point.potentials)
            found = self.formulas.condition(plan, f, g, *self.stand_ins, **self.parameters)
            residual = jnp.concatenate(checked_pair("condition", found, f, g))
        return safe_divide(jnp.where(self.weights > 0, residual, 0), self.mass)

    def error(self, point: Point) -> Array:
        return self.norm(self.residual(point))

    def norm(self, residual: Array) -> Array:
        return (self.emphasis * jnp.abs(residual)).sum()

    def linearised(self, point: Point) -> tuple[Array, Callable[[Array], Array], Array]:
        """The residual, the product with its Jacobian, and that Jacobian's diagonal.

        The diagonal is exact if each entry of the plan depends on its own slack alone. It only preconditions.
        """
        residual, product = jax.linearize(
            lambda step: self.residual(point.moved(step)), jnp.zeros_like(point.potentials)
        )
        return residual, product, lax.stop_gradient(jnp.abs(product(jnp.ones_like(residual))) / 2)

    def quickly_linearised(self, point: Point) -> tuple[Array, Callable[[Array], Array], Array]:
        """``linearised``. For a separable plan, a product takes only two matrix-vector products."""
        if not self.formulas.separable or self.formulas.condition is not None:
            return self.linearised(point)
        _, slopes = jax.jvp(
            lambda slack: self.plan(point._replace(slack=slack)),
            (point.slack,),
            (jnp.ones_like(point.slack),),
        )
        diagonal = self.sums(slopes)

        def product(step: Array) -> Array:
            x, y = self.split(step)
            return (diagonal * step + jnp.concatenate([matvec(slopes, y), vecmat(x, slopes)])) / self.mass

        return self.residual(point), product, diagonal / self.mass

    def is_convex_at(self, point: Point) -> Array:
        """Whether the Jacobian is symmetric and positive, in a test on two fixed directions."""
        _, product, _ = self.linearised(point)
        real = self.weights > 0
        u, v = (real * wave(jnp.cumsum(real, dtype=self.a.dtype) ** 2) for wave in (jnp.sin, jnp.cos))
        of_u, of_v = product(u), product(v)
        return ~(jnp.abs((v * of_u - u * of_v).sum()) > 1e-3 * (u * of_u + v * of_v).sum())

    def penalty(self, plan: Array) -> Array:
        """The sum of the regulariser's terms, but for those of padding."""
        plan = jnp.where(plan > _LEAST_ENTRY, plan, _LEAST_ENTRY)
        rows, columns = self.a[:, None] > 0, self.b[None] > 0
        real = {(): self.mass > 0, rows.shape: rows, columns.shape: columns, plan.shape: rows & columns}
        total = jnp.zeros_like(self.mass)
        for terms in jax.tree.leaves(self.formulas.regulariser(plan, *self.stand_ins, **self.parameters)):
            if jnp.shape(terms) not in real:
                raise ValueError(f"regulariser must return one of the shapes {list(real)}, not {terms.shape}")
            total += jnp.where(real[jnp.shape(terms)], terms, 0).sum().astype(total.dtype)
        return total


def checked_pair(name: str, found: Any, f: Array, g: Array) -> tuple[Array, Array]:
    shapes = jax.tree.map(jnp.shape, found)
    if not isinstance(found, tuple | list) or tuple(shapes) != (f.shape, g.shape):
        raise ValueError(f"{name} must return two arrays, of shapes {f.shape} and {g.shape}, not {shapes}")
    rows, columns = found
    return rows.astype(f.dtype), columns.astype(g.dtype)
