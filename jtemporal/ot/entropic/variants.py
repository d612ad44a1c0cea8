"""Sinkhorn, unbalanced and partial transport for one problem on any geometry.

Each chooses two marginals for a plan of mass 1, and then scales the optimum to its own mass.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import normalised, safe_divide
from jtemporal.ot.core.logarithms import safe_log
from jtemporal.ot.core.problem import Fault, Options, Problem
from jtemporal.ot.core.results import extended
from jtemporal.ot.entropic import optimum, stored
from jtemporal.ot.entropic.marginals import Bounded, Fixed, Penalised, finite, kl_conjugate, soft_minimum
from jtemporal.ot.entropic.optimum import Optimum
from jtemporal.ot.entropic.per_point import PerPoint, PerPointTransport
from jtemporal.ot.entropic.transport import Transport
from jtemporal.ot.frontend.geometries import Given, shaped
from jtemporal.ot.geometry.base import Form, Kernel
from jtemporal.ot.solution import Solution

Pair = tuple[Array, Array]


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
    isolated = (jnp.isinf(rho) & (weights > reached)).any()
    return jnp.where(isolated, Fault.ISOLATED, Fault.NONE).astype(jnp.int32)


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
        unit = found.problem.kernel.plan
        plan = plan.matrix(unit if unit is None else mass * unit)  # type: ignore[assignment]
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


def _optimum(problem: Transport, given: Given, options: Options) -> Optimum:
    search = optimum.in_log_domain if given.arrays.matrix is None else stored.search
    return optimum.solve(problem, given.init, given.tol, options, search)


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


def _strengths(given: Given) -> tuple[Array, Array, Array]:
    """Each side's ρ, as one value or one for each point, and whether they are valid."""
    rho = given.settings
    sides = (given.a, rho.rho_a, rho.rho_per_row), (given.b, rho.rho_b, rho.rho_per_column)
    # Padding must not make a side look free if all its real points are exact.
    rho_a, rho_b = (
        one if each is None else jnp.where(w > 0, each, jnp.where(w.any(), jnp.inf, 1))
        for w, one, each in sides
    )
    _, valid = Strengths(rho_a.min(), rho_b.min()).checked()
    return jnp.where(valid, rho_a, 1), jnp.where(valid, rho_b, 1), valid


def unbalanced(form: Form, given: Given, options: Options) -> Solved:
    (kernel, a, b, fault), epsilon = reachable(form, given), given.epsilon
    a, b = (jnp.where(other.any(), w, 0) for w, other in ((a, b), (b, a)))
    rho_a, rho_b, valid = _strengths(given)
    fault = jnp.stack([fault, stranded(given.a, a, rho_a), stranded(given.b, b, rho_b)]).max()
    if rho_a.ndim or rho_b.ndim:
        sides = (PerPoint(normalised(w), rho + 0 * w, w.sum()) for w, rho in ((a, rho_a), (b, rho_b)))
        problem = PerPointTransport(kernel, *sides, epsilon)  # type: ignore[call-arg, arg-type]
        found = optimum.solve(problem, given.init, given.tol, options)
        (f, g, mass), value = found.problem.potentials(found.reduced_g, found.sweep), a.sum() * found.value  # type: ignore[attr-defined]
    else:
        rows, columns = Penalised(normalised(a), rho_a), Penalised(normalised(b), rho_b)
        found = _optimum(Transport(kernel, rows, columns, epsilon), given, options)
        shift_f, shift_g, mass, value = _scaled_up(found.value, (a.sum(), b.sum()), epsilon, (rho_a, rho_b))
        f, g = found.s / (1 + epsilon / rho_a), found.t / (1 + epsilon / rho_b)
        f, g = f - soft_minimum(f, *rows) + shift_f, g - soft_minimum(g, *columns) + shift_g
    share = value + (finite(rho_a) * (given.a - a)).sum() + (finite(rho_b) * (given.b - b)).sum()
    solution = _solution(
        form, given, options, found, mass, share + epsilon * given.a.sum() * given.b.sum(), f, g
    )
    return Solved(solution, jnp.where(valid, fault, Fault.SETTING), share)


def unbalanced_term(form: Form, given: Given, options: Options) -> tuple[Solution, Array]:
    """With its ``share`` of a divergence as an attribute."""
    solution, fault, share = unbalanced(form, given, options)
    return extended(solution, share=share), fault


def _scaled_up(value: Array, masses: Pair, epsilon: Array, rhos: Pair) -> tuple[Array, Array, Array, Array]:
    """Scales an unbalanced plan of mass 1, whose objective is ``value``, to its best mass.

    Returns what f and g gain, that mass, and the dual's value but for its term ε Σa Σb.
    """
    (mass_a, mass_b), (rho_a, rho_b) = masses, rhos
    shift_f = _shift(value, mass_a, mass_b, epsilon, rho_a, rho_b)
    shift_g = _shift(value, mass_b, mass_a, epsilon, rho_b, rho_a)
    mass = mass_a * jnp.exp(-shift_f / rho_a)
    penalties = mass_a * kl_conjugate(shift_f, rho_a) + mass_b * kl_conjugate(shift_g, rho_b)
    return shift_f, shift_g, mass, penalties - epsilon * mass


def _shift(
    value: Array, mass: Array, other_mass: Array, epsilon: Array, rho: Array, other_rho: Array
) -> Array:
    """−ρ log(the best mass / ``mass``). Each ρ is a fraction here, with the denominator 0 if infinite."""
    own, other = finite(rho), finite(other_rho)
    below_own, below_other = jnp.isfinite(rho), jnp.isfinite(other_rho)
    log_ratio = safe_log(mass) - safe_log(other_mass)
    pull = other * log_ratio + below_other * (value - epsilon * safe_log(other_mass))
    return own / (epsilon * below_own * below_other + own * below_other + other * below_own) * pull


def partial(form: Form, given: Given, options: Options) -> Solved:
    (kernel, a, b, fault), epsilon = reachable(form, given), given.epsilon
    most, asked = jnp.minimum(a.sum(), b.sum()), given.settings.mass
    mass = most if asked is None else jnp.where(given.a.any() & given.b.any(), asked, 0)
    valid = (mass >= 0) & (mass <= most * (1 + options.mass_tolerance))
    mass = jnp.where(valid, mass - lax.stop_gradient(jnp.maximum(mass - most, 0)), 0)
    rows, columns = (Bounded(normalised(w * (mass > 0)), safe_divide(w.sum(), mass)) for w in (a, b))
    found = _optimum(Transport(kernel, rows, columns, epsilon), given, options)
    f, g = rows.best(found.sweep.s, found.problem.kernel.offsets[0], epsilon), found.g
    top_f, top_g = rows.level(f), columns.level(g)
    top = (top_f + top_g + epsilon * safe_log(mass)) / 2
    objective = mass * (found.value + epsilon * safe_log(mass))
    solution = _solution(form, given, options, found, mass, objective, f - top_f + top, g - top_g + top)
    return Solved(solution, jnp.where(valid | (fault > 0), fault, Fault.SETTING), objective)
