"""Sinkhorn, unbalanced and partial transport for one problem on any geometry.

Each chooses two marginals for a plan of mass 1, and then scales the optimum to its own mass.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import normalised, safe_divide
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.core.problem import Fault, Problem
from jtemporal.ot.core.results import extended
from jtemporal.ot.entropic import optimum
from jtemporal.ot.entropic.marginals import Bounded, Fixed, Penalised, finite, soft_minimum
from jtemporal.ot.entropic.optimum import Optimum, Options
from jtemporal.ot.entropic.transport import Transport
from jtemporal.ot.frontend.geometries import Given, shaped
from jtemporal.ot.geometry.base import Form, Kernel
from jtemporal.ot.solution import Solution


class Solved(NamedTuple):
    solution: Solution
    fault: Array
    share: Array  # of a divergence: the objective without the terms that cancel there


def reachable(form: Form, given: Given) -> tuple[Kernel, Array, Array, Array]:
    """The kernel; a and b without the points that have no allowed partner; and what is wrong with C."""
    kernel = form.kernel(given.arrays, normalised(given.a), normalised(given.b), given.epsilon, given.tol)
    fault = jnp.zeros_like(given.tol, jnp.int32) if kernel.fault is None else kernel.fault.astype(jnp.int32)
    a, b = (
        jnp.where((left > 0) & (fault == 0), w, 0) for w, left in zip(given[1:3], kernel.weights, strict=True)
    )
    return kernel, a, b, fault


def stranded(weights: Array, reached: Array, rho: Any = jnp.inf) -> Array:
    """A ``Fault`` if a side that must be exact has a point with no allowed partner."""
    return jnp.where(jnp.isinf(rho) & (weights > reached).any(-1), Fault.ISOLATED, Fault.NONE).astype(
        jnp.int32
    )


def _solution(
    form: Form,
    given: Given,
    options: Options,
    found: Optimum,
    mass: Array,
    objective: Array,
    f: Array,
    g: Array,
) -> Solution:
    f, g = (
        jnp.where(side.weights > 0, x, 0) for side, x in ((found.problem.rows, f), (found.problem.columns, g))
    )
    if options.gradient == "envelope":
        mass, f, g = lax.stop_gradient((mass, f, g))
    (iterations, error, history), plan = found.progress, found.plan(mass, form.grid)
    if given.arrays.matrix is not None:
        plan = plan.todense()  # type: ignore[assignment]
    fields = (
        mass * found.cost,
        objective,
        shaped(form, f),
        shaped(form, g),
        error,
        iterations,
        error <= given.tol,
    )
    return extended(Solution(plan, *fields), history=history)


def balanced(form: Form, given: Given, options: Options) -> Solved:
    a, b, mass_fault = problems.balanced(given.a, given.b, options.mass_tolerance)
    kernel, left_a, left_b, fault = reachable(form, given._replace(a=a, b=b))
    fault = jnp.stack([fault, mass_fault, stranded(a, left_a), stranded(b, left_b)]).max()
    a, b, epsilon = jnp.where(fault == 0, a, 0), jnp.where(fault == 0, b, 0), given.epsilon
    problem, mass = Transport(kernel, Fixed(normalised(a)), Fixed(normalised(b)), epsilon), a.sum()
    found = optimum.solve(problem, given.init, given.tol, options)
    objective = mass * (found.value - epsilon * safe_log(mass)) + epsilon * mass * (mass - 1)
    f, g = problems.centred(Problem(mass, a, b, epsilon), found.s - epsilon * safe_log(mass), found.g)
    return Solved(_solution(form, given, options, found, mass, objective, f, g), fault, mass * found.value)


class Strengths(NamedTuple):
    """ρ for the rows and for the columns. One of them may be infinite."""

    a: Array
    b: Array

    def checked(self) -> tuple["Strengths", Array]:
        valid = (self.a > 0) & (self.b > 0) & (jnp.isfinite(self.a) | jnp.isfinite(self.b))
        return Strengths(*(jnp.where(valid, rho, 1) for rho in self)), valid


def unbalanced(form: Form, given: Given, options: Options) -> Solved:
    (rho, valid), epsilon = Strengths(*given.settings).checked(), given.epsilon
    kernel, a, b, fault = reachable(form, given)
    a, b = (jnp.where(other.any(), w, 0) for w, other in ((a, b), (b, a)))
    fault = jnp.stack([fault, stranded(given.a, a, rho.a), stranded(given.b, b, rho.b)]).max()
    rows, columns = Penalised(normalised(a), rho.a), Penalised(normalised(b), rho.b)
    found = optimum.solve(Transport(kernel, rows, columns, epsilon), given.init, given.tol, options)
    shift_f, shift_g, mass, share = scaled_up(found.value, (a, b), (given.a, given.b), epsilon, rho)
    f, g = found.s / (1 + epsilon / rho.a), found.g
    f, g = f - soft_minimum(f, *rows) + shift_f, g - soft_minimum(g, *columns) + shift_g
    solution = _solution(
        form, given, options, found, mass, share + epsilon * given.a.sum() * given.b.sum(), f, g
    )
    return Solved(solution, jnp.where(valid, fault, Fault.SETTING), share)


def scaled_up(
    value: Array, reached: tuple[Array, Array], weights: tuple[Array, Array], epsilon: Array, rho: Strengths
) -> tuple[Array, Array, Array, Array]:
    """Scales an unbalanced plan of mass 1, whose objective is ``value``, to its best mass.

    Returns what f and g gain, that mass, and the dual's value but for its term ε Σa Σb.
    """
    (mass_a, mass_b), (whole_a, whole_b) = ([w.sum(-1) for w in pair] for pair in (reached, weights))
    shift_f = _shift(value, mass_a, mass_b, epsilon, rho.a, rho.b)
    shift_g = _shift(value, mass_b, mass_a, epsilon, rho.b, rho.a)
    mass = mass_a * jnp.exp(-shift_f / rho.a)
    unreached = finite(rho.a) * (whole_a - mass_a) + finite(rho.b) * (whole_b - mass_b)
    penalties = mass_a * kl_conjugate(shift_f, rho.a) + mass_b * kl_conjugate(shift_g, rho.b)
    return shift_f, shift_g, mass, unreached + penalties - epsilon * mass


def kl_conjugate(potential: Array, rho: Array) -> Array:
    """ρ (1 − exp(−potential / ρ)), the penalty's term in the dual. For an infinite ρ it is the potential."""
    return jnp.where(jnp.isinf(rho), potential, -finite(rho) * jnp.expm1(-potential / rho))


def _shift(
    value: Array, mass: Array, other_mass: Array, epsilon: Array, rho: Array, other_rho: Array
) -> Array:
    """−ρ log(the best mass / ``mass``). Each ρ is a fraction here, with the denominator 0 if infinite."""
    own, other = finite(rho), finite(other_rho)
    below_own, below_other = jnp.isfinite(rho), jnp.isfinite(other_rho)
    log_ratio = safe_log(mass) - safe_log(other_mass)
    pull = other * log_ratio + below_other * (value - epsilon * safe_log(other_mass))
    return own / (epsilon * below_own * below_other + own * below_other + other * below_own) * pull


def movable(
    asked: Array | None, a: Array, b: Array, has_weights: Array, tolerance: float
) -> tuple[Array, Array]:
    """The mass that partial transport moves between these reachable weights, and whether it is valid."""
    most = jnp.minimum(a.sum(-1), b.sum(-1))
    mass = most if asked is None else jnp.where(has_weights, asked, 0)
    valid = (mass >= 0) & (mass <= most * (1 + tolerance))
    return jnp.where(valid, mass - lax.stop_gradient(jnp.maximum(mass - most, 0)), 0), valid


def partial(form: Form, given: Given, options: Options) -> Solved:
    (kernel, a, b, fault), epsilon = reachable(form, given), given.epsilon
    mass, valid = movable(given.settings[0], a, b, given.a.any() & given.b.any(), options.mass_tolerance)
    rows, columns = (Bounded(normalised(w * (mass > 0)), safe_divide(w.sum(), mass)) for w in (a, b))
    found = optimum.solve(Transport(kernel, rows, columns, epsilon), given.init, given.tol, options)
    f, g = found.s + epsilon * jnp.where(rows.weights > 0, found.sweep.log_rows, 0), found.g
    top_f, top_g = rows.level(f), columns.level(g)
    top = (top_f + top_g + epsilon * safe_log(mass)) / 2
    objective = mass * (found.value + epsilon * safe_log(mass))
    solution = _solution(form, given, options, found, mass, objective, f - top_f + top, g - top_g + top)
    return Solved(solution, jnp.where(valid | (fault > 0), fault, Fault.SETTING), objective)
