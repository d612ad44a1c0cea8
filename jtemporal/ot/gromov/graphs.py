"""The Gromov-Wasserstein objective of two structures, and the transport problem that its gradient gives.

The squared loss factors as in Proposition 1 of Peyré et al. 2016, so it depends on the plan only through a
few ``Moments``. Squared distances factor further (Scetbon, Peyré and Cuturi 2022), and then these are small.
"""

import dataclasses
import operator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, matmul, matvec, normalised, outer_sum, safe_divide, vecmat
from jtemporal.ot.core.powers import positive_power
from jtemporal.ot.core.problem import Potentials, Problem
from jtemporal.ot.entropic.balanced import annealed
from jtemporal.ot.geometry.points import Points
from jtemporal.ot.solvers.low_rank import low_rank
from jtemporal.ot.solvers.sinkhorn import sinkhorn
from jtemporal.ot.solvers.unbalanced import unbalanced

_SWEEPS, _FACTOR_STEPS = 2000, 50  # for one linearised problem; the next goes on from there


class Moments(NamedTuple):
    """Φᵀ T Ψ for a plan T, and its marginals if they are free.

    A gradient, Φ ``cross`` Ψᵀ + ``rows`` ⊕ ``columns``, has the same form.
    """

    cross: Array
    rows: Any = None
    columns: Any = None

    def dot(self, other: "Moments") -> Array:
        free = 0 if self.rows is None else inner(self.rows, other.rows) + inner(self.columns, other.columns)
        return (self.cross * other.cross).sum((-2, -1)) + free

    def less(self, other: "Moments") -> "Moments":
        return jax.tree.map(operator.sub, self, other)

    def plus(self, length: Array, other: "Moments") -> "Moments":
        return jax.tree.map(
            lambda x, y: x + jnp.expand_dims(length, range(length.ndim, y.ndim)) * y, self, other
        )


class Structure(NamedTuple):
    """The matrix Φ ``core`` Φᵀ, which is ``core`` itself if there are no ``features`` Φ."""

    core: Array
    features: Any = None  # their last column is 1

    def pooled(self, masses: Array) -> Array:
        return masses if self.features is None else vecmat(masses, self.features)

    def gram(self, masses: Array) -> Array:
        return matmul(self.features.mT * masses[..., None, :], self.features)

    def squares(self, masses: Array, offset: Array) -> Array:
        """The gradient in the masses of Σ (X² + 2 ``offset`` X) m m. Only a matrix has an offset."""
        if self.features is None:
            terms = self.core * (self.core + 2 * offset[..., None, None])
            return matvec(terms, masses) + vecmat(masses, terms)
        middle = matmul(matmul(self.core, self.gram(masses)), self.core)
        return 2 * inner(matmul(self.features, middle), self.features)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Graphs:
    """Minimises ⟨T, ``nodes``⟩ + α Σ (X + ``offset`` − Y)² T T, and a regulariser if there is an ε."""

    x: Structure
    y: Structure
    nodes: Any  # a matrix, which may be infinite; or, for factored structures, u and v with the product u vᵀ
    a: Array
    b: Array
    alpha: Array
    offset: Array
    epsilon: Any
    rho: Any  # a pair, or None if the marginals are fixed
    rank: int | None = dataclasses.field(metadata={"static": True})

    @property
    def factored(self) -> bool:
        return self.x.features is not None

    @property
    def mass(self) -> Array:
        return positive_power(self.a.sum(-1), 0.5) * positive_power(self.b.sum(-1), 0.5)

    def independent(self) -> Moments:
        """Those of a⊗b, scaled to the mass."""
        a, b, mass = normalised(self.a), normalised(self.b), self.mass[..., None]
        cross = _outer(self.x.pooled(mass * a), self.y.pooled(b))
        return Moments(cross, mass * a, mass * b) if self.rho else Moments(cross)

    def moments(self, plan: Any) -> Moments:
        cross = matmul(self.x.features.mT, plan @ self.y.features) if self.factored else plan
        return Moments(cross, plan.sum(-1), plan.sum(-2)) if self.rho else Moments(cross)

    def _feasible(self, cross: Array) -> Array:
        """Takes out an error in fixed marginals, which the structures would magnify."""
        a, b, mass = self.x.pooled(self.a), self.y.pooled(self.b), self.mass[..., None]
        rows, columns = (cross[..., -1], cross[..., -1, :]) if self.factored else problems.marginals(cross)
        total = rows[..., -1:] if self.factored else rows.sum(-1, keepdims=True)
        a, b = safe_divide(a, mass), safe_divide(b, mass)
        return cross + _outer((mass + total) * a - rows, b) - _outer(a, columns)

    def cross_slope(self, cross: Array) -> Array:
        x, y = self.x.core, self.y.core
        both_ways = matmul(matmul(x, cross), y.mT) + matmul(matmul(x.mT, cross), y)
        return -2 * self.alpha[..., None, None] * both_ways

    def marginal_terms(self, rows: Array, columns: Array) -> tuple[Array, Array, Array]:
        """The part of the quadratic that depends only on the marginals, and its gradient in each."""
        alpha, squared = self.alpha[..., None], self.offset[..., None] ** 2
        p = alpha * (self.x.squares(rows, self.offset) + squared * columns.sum(-1, keepdims=True))
        q = alpha * (self.y.squares(columns, -self.offset) + squared * rows.sum(-1, keepdims=True))
        return (inner(rows, p) + inner(columns, q)) / 2, p, q

    def slope(self, moments: Moments) -> Moments:
        """The quadratic's gradient. Here and in ``quadratic``, the terms of fixed marginals are left out."""
        if not self.rho:
            return Moments(self.cross_slope(self._feasible(moments.cross)))
        return Moments(self.cross_slope(moments.cross), *self.marginal_terms(*moments[1:])[1:])

    def quadratic(self, moments: Moments, slope: Moments) -> Array:
        return (moments if self.rho else Moments(self._feasible(moments.cross))).dot(slope) / 2

    def potentials(self, f: Array, g: Array) -> tuple[Array, Array]:
        """Those of a linearised problem, with what ``slope`` left out."""
        _, p, q = self.marginal_terms(self.a, self.b)
        return (f, g) if self.rho else problems.centred(self, f + p, g + q)

    def cost(self, plan: Any) -> Array:
        """The objective of this very plan, without the regulariser."""
        cross = Moments(self.moments(plan).cross)
        quadratic = cross.dot(Moments(self.cross_slope(cross.cross))) / 2
        quadratic += self.marginal_terms(plan.sum(-1), plan.sum(-2))[0]
        if not self.factored:
            return quadratic + problems.transport_cost(plan, self.nodes)
        u, v = self.nodes
        return quadratic + ((u * (plan @ v)).sum((-2, -1)) if u.shape[-1] else 0)

    def solved(self, slope: Moments, init: Any, tol: Array, quick: bool = False) -> tuple[Any, Array]:
        """The solution of the problem that is linearised with ``slope``, and its regulariser's value.

        A ``quick`` one need have no derivatives.
        """
        costs, p, q = self._clouds(slope) if self.factored else (self.nodes + slope.cross, *slope[1:])
        options = {"epsilon": self.epsilon, "tol": tol, "max_iters": _SWEEPS, "init": init}
        if self.rho:
            costs = _with_offsets(costs, p, q) if self.factored else costs + outer_sum(p, q)
            found: Any = unbalanced(costs, self.a, self.b, rho_a=self.rho[0], rho_b=self.rho[1], **options)
        elif self.rank:
            radii = (inner(normalised(w), inner(z, z)) for z, w in ((costs.x, self.a), (costs.y, self.b)))
            product = operator.mul(*(positive_power(squared, 0.5) for squared in radii))
            smoothing = options.pop("epsilon") / jnp.where(product > 0, product, 1)
            options |= {"rank": self.rank, "smoothing": smoothing, "max_iters": _FACTOR_STEPS}
            found = low_rank(costs.x, costs.y, self.a, self.b, **options)
        elif quick and not self.factored:
            limit = jnp.where(self.mass > 0, _SWEEPS, 0).astype(jnp.int32)
            found = annealed(self.with_cost(costs), tol, limit, init and Potentials(*init)).solution
        else:
            options["init"] = init and ((init[0] - p, init[1] - q) if self.factored else init)
            found = sinkhorn(costs, self.a, self.b, **options)
        regulariser = found.objective - found.cost
        if self.factored and not self.rho:
            found = found._replace(objective=found.objective + inner(self.a, p) + inner(self.b, q))
            found = found if self.rank else found._replace(f=found.f + p, g=found.g + q)
        return found, regulariser

    def _clouds(self, slope: Moments) -> tuple[Any, Array, Array]:
        """Points whose squared distances, plus p ⊕ q, are the whole gradient."""
        u, v = matmul(self.x.features, slope.cross), self.y.features
        p, q = (u[..., -1] + slope.rows, slope.columns) if self.rho else (u[..., -1], 0)
        u, v = (
            jnp.concatenate([z[..., :-1], nodes], -1) for z, nodes in zip((u, v), self.nodes, strict=True)
        )
        a, b = normalised(self.a), normalised(self.b)
        mean_u, mean_v = vecmat(a, u), vecmat(b, v)
        p, q = p + matvec(u, mean_v), q + matvec(v - mean_v[..., None, :], mean_u)
        u, v = u - mean_u[..., None, :], v - mean_v[..., None, :]
        # Each axis is shared evenly between the two clouds, so that the offsets stay small.
        sizes = [jnp.sqrt(vecmat(w, jnp.abs(z))) for w, z in lax.stop_gradient(((a, u), (b, v)))]
        of_u, of_v = (size + 1e-3 * size.max(-1, keepdims=True) + 1e-15 for size in sizes)
        ratio = 2**0.5 * of_v / of_u
        x, y = -u * ratio[..., None, :] / 2, v / ratio[..., None, :]
        return Points(x, y), p - inner(x, x), q - inner(y, y)

    def with_cost(self, cost: Array) -> Problem:
        return Problem(cost, self.a, self.b, self.epsilon)


def warm_start(found: Any) -> tuple[Array, Array]:
    return (found.q, found.r) if hasattr(found, "q") else (found.f, found.g)


def _outer(rows: Array, columns: Array) -> Array:
    return rows[..., :, None] * columns[..., None, :]


def _with_offsets(clouds: Any, p: Array, q: Array) -> Points:
    x, y = (jnp.concatenate([z, offset[..., None]], -1) for z, offset in ((clouds.x, p), (clouds.y, q)))
    return Points(x, y, _distance_and_offsets)


def _distance_and_offsets(x: Array, y: Array) -> Array:
    return ((x[:-1] - y[:-1]) ** 2).sum() + x[-1] + y[-1]
