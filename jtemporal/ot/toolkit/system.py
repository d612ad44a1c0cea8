"""One problem's optimality conditions, as a function of its dual potentials.

The user's formulas never see a zero weight or an infinite cost, whose derivatives would be NaN. They get
stand-ins, and what they return for those is dropped.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.linalg import inner, matvec, normalised, outer_sum, safe_divide, vecmat

_STEP = 4.0  # of a proximal map, in units of the dual's curvature
FORBIDDEN = 1e12  # stands in for a cost of +inf
_LEAST_ENTRY = 1e-18  # stands in for a zero of the plan; its logarithm and its square are finite


class Formulas(NamedTuple):
    """The arguments of ``implicit_solver``."""

    plan: Callable[..., Array]
    regulariser: Callable[..., Any]
    step: Callable[..., tuple[Array, Array]] | None
    condition: Any  # a function, a ``Penalty`` for each side, or None
    separable: bool


class Point(NamedTuple):
    potentials: Array  # f, and then g
    slack: Any  # f ⊕ g − C. It is updated, not recomputed, so that entries near zero keep their digits

    def moved(self, step: Array) -> "Point":
        if self.slack is None:
            return Point(self.potentials + step, None)
        return Point(self.potentials + step, self.slack + outer_sum(*jnp.split(step, [len(self.slack)])))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class System:
    formulas: Formulas = field(metadata={"static": True})
    cost: Any  # zero where a pair is not allowed
    allowed: Any
    a: Array
    b: Array
    parameters: dict[str, Any]
    emphasis: Any  # how much each point's residual counts in ``error``
    strength: Any = 1.0  # the factor that ``scaled`` has put on the cost and the penalties
    steps: Any = None  # of the proximal maps. By default they follow the curvature
    centres: Any = None  # of the proximal maps. By default, the plan's own sums

    @property
    def penalised(self) -> bool:
        return isinstance(self.formulas.condition, tuple)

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

    def sums_at(self, point: Point) -> Array:
        return self.sums(self.plan(point))

    def total(self, function: Callable[["System", Point], Array], point: Point) -> Array:
        """The sum of ``function`` over the parts that the problem is formed in."""
        return function(self, point)

    def scaled(self, factor: Array) -> Self:
        return replace(self, cost=self.cost * factor, strength=factor)

    def mean_cost(self) -> Array:
        zero = self.at(0 * self.weights)
        total = self.total(
            lambda part, _: inner(part.a, matvec(jnp.abs(part.cost), normalised(part.b))), zero
        )
        return safe_divide(total, self.a.sum())

    def _each_side(self, name: str, *vectors: Array) -> Array:
        """One of the penalties' functions, on the rows and on the columns."""
        sides = zip(self.formulas.condition, *map(self.split, vectors), self.stand_ins, strict=True)
        found = [getattr(penalty, name)(*given, **self.parameters) for penalty, *given in sides]
        found = checked_pair(f"the penalties' {name}", found, self.a, self.b)  # type: ignore[assignment]
        return jnp.where(self.weights > 0, jnp.concatenate(found), 0)

    def penalties(self, sums: Array) -> Any:
        return self._each_side("value", jnp.where(self.weights > 0, sums, 1)).sum() if self.penalised else 0

    def with_steps(self, point: Point) -> Self:
        """A step turns a potential into a mass, as the plan does."""
        system, point = lax.stop_gradient((self, point))
        ones, size = jnp.ones_like(point.potentials), system.mean_cost()
        _, slopes = jax.jvp(lambda step: system.sums_at(point.moved(step)), (0 * ones,), (ones,))
        curvature = safe_divide(jnp.abs(slopes).sum(), 4 * system.mass)
        rate = jnp.maximum(_STEP * curvature, 1 / jnp.where(size > 0, size, 1))
        return replace(self, steps=rate * jnp.concatenate(system.stand_ins))

    def proximal(self, centres: Array, potentials: Array) -> Array:
        """The sums that the penalties want, near ``centres``."""
        return self._each_side("prox", centres - self.steps * potentials, self.strength * self.steps)

    def residual(self, point: Point) -> Array:
        """The gradient of the negated dual objective, divided by the mass. It is zero at the optimum."""
        if callable(self.formulas.condition):
            f, g = self.split(point.potentials)
            found = self.formulas.condition(self.plan(point), f, g, *self.stand_ins, **self.parameters)
            residual = jnp.concatenate(checked_pair("condition", found, f, g))
        elif self.penalised:
            sums, system = self.sums_at(point), self.with_steps(point) if self.steps is None else self
            residual = sums - system.proximal(
                sums if self.centres is None else self.centres, point.potentials
            )
        else:
            residual = self.sums_at(point) - self.weights
        return safe_divide(jnp.where(self.weights > 0, residual, 0), self.mass)

    def error(self, point: Point) -> Array:
        return self.norm(self.residual(point))

    def norm(self, residual: Array) -> Array:
        return (self.emphasis * jnp.abs(residual)).sum()

    def linearised(self, point: Point, residual: Any = None) -> tuple[Array, Callable[[Array], Array], Array]:
        """The residual, the product with its Jacobian, and that Jacobian's diagonal.

        The diagonal is exact if each entry of the plan depends on its own slack alone. It only preconditions.
        """
        of = residual or System.residual
        found, product = jax.linearize(lambda step: of(self, point.moved(step)), 0 * point.potentials)
        return found, product, lax.stop_gradient(jnp.abs(product(jnp.ones_like(found))) / 2)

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

    def regulariser(self, plan: Array) -> Array:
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
