"""Runs the user's own step on the potentials."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core.results import recorded
from jtemporal.ot.toolkit.system import FORBIDDEN, Point, System, checked_pair


def solve(system: System, tol: Array, init: Any, history: Any, max_iters: int) -> tuple[Point, Array, Any]:
    """Steps from ``init``, or zero, until the error is within ``tol``."""

    def unfinished(state: _State) -> Array:
        return ~(state.error <= tol) & jnp.isfinite(state.potentials).all() & (state.steps < max_iters)

    end = lax.while_loop(unfinished, functools.partial(_advance, system), _start(system, init, history))
    return system.at(end.potentials), end.steps, end.history


def unrolled(system: System, init: Any, history: Any, steps: int) -> tuple[Point, Array, Any]:
    end = lax.fori_loop(0, steps, lambda _, last: _advance(system, last), _start(system, init, history))
    return system.at(end.potentials), end.steps, end.history


class _State(NamedTuple):
    potentials: Array
    error: Array
    steps: Array
    history: Array | None


def _start(system: System, init: Any, history: Any) -> _State:
    potentials, fixed = jnp.zeros_like(system.weights) if init is None else init, lax.stop_gradient(system)
    return _State(potentials, fixed.error(fixed.at(potentials)), jnp.zeros_like(system.mass), history)


def _advance(system: System, last: _State) -> _State:
    potentials, fixed = _step_of(system)(last.potentials), lax.stop_gradient(system)
    error = fixed.error(fixed.at(lax.stop_gradient(potentials)))
    return _State(
        potentials, error, last.steps + 1, recorded(last.history, last.steps, last.steps + 1, error)
    )


def _step_of(system: System) -> Callable[[Array], Array]:
    """The user's step, on a problem in which the padding is matched with itself and with nothing else.

    One more row and column of padding are added, so that every point has a partner. Parameters that are
    arrays could not follow that, so with those the padding is made too light to matter instead.
    """
    extra = 0 if any(map(jnp.ndim, jax.tree.leaves(system.parameters))) else 1
    rows, columns = (jnp.pad(weights > 0, (0, extra)) for weights in (system.a, system.b))
    cost = jnp.pad(jnp.where(system.allowed, system.cost, FORBIDDEN), (0, extra), constant_values=FORBIDDEN)
    cost = jnp.where(rows[:, None] | columns if extra else rows[:, None] & columns, cost, 0)
    light, unused = (1, 0) if extra else (1 / FORBIDDEN, -FORBIDDEN)
    a, b = (
        jnp.pad(weights, (0, extra), "edge") * jnp.where(real, 1, light)
        for weights, real in zip(system.stand_ins, (rows, columns), strict=True)
    )

    def step(potentials: Array) -> Array:
        assert system.formulas.step is not None
        f, g = (
            jnp.pad(x, (0, extra)) for x in system.split(jnp.where(system.weights > 0, potentials, unused))
        )
        f, g = checked_pair("step", system.formulas.step(f, g, cost, a, b, **system.parameters), f, g)
        return jnp.where(system.weights > 0, jnp.concatenate([f[: len(system.a)], g[: len(system.b)]]), 0)

    return step
