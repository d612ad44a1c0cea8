"""How far any solution can be from the optimum, by weak duality."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.frontend import host
from jtemporal.ot.frontend.callback import call_back
from jtemporal.ot.solution import Solution

_CHUNK_ENTRIES = 2**18


def optimality_gap(cost: ArrayLike, a: ArrayLike | None, b: ArrayLike | None, solution: Solution) -> Array:
    """A proved bound on ``solution.cost`` − min ⟨T, C⟩, over plans T with marginals a and b.

    Any f, g with f + g ≤ C give min ⟨T, C⟩ ≥ ⟨a, f⟩ + ⟨b, g⟩. The solution's potentials are made such by
    c-transforms, in float64 on the host, so the bound holds whatever they are, and is tight if they are good.
    It is never negative, has no derivative, and says nothing of the plan's marginals: ``error`` does.

    Raises:
        ValueError: for bad input. Where its values are traced, the gap is NaN instead.
    """
    given_cost, given_a, given_b = problems.as_arrays(cost, a, b)
    dtype = problems.working_type(given_cost, given_a, given_b)
    tolerance = problems.mass_tolerance(given_a, given_b)
    cost, a, b, _ = host.with_weights(given_cost, given_a, given_b)
    value, f, g = problems.as_arrays(solution.cost, solution.f, solution.g)
    f, g = (np.zeros(w.shape, dtype) if x is None else x for x, w in ((f, a), (g, b)))
    if value is None or f.shape[-1:] != a.shape[-1:] or g.shape[-1:] != b.shape[-1:]:
        raise ValueError(f"the solution needs a cost, and potentials that match a cost of shape {cost.shape}")

    def on_host(cost: Any, a: Any, b: Any, f: Any, g: Any, value: Any) -> tuple[np.ndarray, np.ndarray]:
        shape = np.broadcast_shapes(cost.shape[:-2], value.shape, *(x.shape[:-1] for x in (a, b, f, g)))
        flat, potentials = host.FlatBatch.of(cost, a, b, shape), np.empty((*shape, sum(cost.shape[-2:])))
        potentials[..., : f.shape[-1]], potentials[..., f.shape[-1] :] = f, g
        bounds, fault = _lower_bounds(flat, potentials.reshape(flat.weights.shape), tolerance)
        gap = np.maximum(np.asarray(value) - flat.unflattened(bounds), 0) * (1 + np.finfo(dtype).eps)
        return gap.astype(dtype), flat.unflattened(fault)

    gap: Any
    fault: Any
    if host.is_readable(cost, a, b, f, g, value):
        gap, fault = on_host(cost, a, b, f, g, value)
    else:
        given = lax.stop_gradient([jnp.asarray(x.astype(dtype)) for x in (cost, a, b, f, g, value)])
        results = jax.ShapeDtypeStruct((), dtype), jax.ShapeDtypeStruct((), np.int32)
        gap, fault = call_back(on_host, results, *zip(given, (2, 1, 1, 1, 1, 0), strict=True))
    problems.raise_if_known(fault, "")
    return jax.device_put(gap)


def _lower_bounds(
    flat: host.FlatBatch, potentials: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """A lower bound on each problem's optimum (NaN if its input is bad), and each problem's ``Fault``."""
    (n, m), count = flat.costs.shape[1:], len(flat.cost_index)
    bounds, faults = np.empty(count), np.empty(count, np.int32)
    size = _CHUNK_ENTRIES // (n * m) + 1
    for start in range(0, count, size):
        chunk = slice(start, start + size)
        a, b = np.split(flat.weights[chunk], [n], -1)
        f, g = np.split(np.nan_to_num(potentials[chunk], posinf=0, neginf=0), [n], -1)
        real = (a > 0)[:, :, None] & (b > 0)[:, None, :]
        cost = np.where(real, flat.costs[flat.cost_index[chunk]], np.inf)
        with np.errstate(invalid="ignore", divide="ignore"):
            mass_a, mass_b = a.sum(-1), b.sum(-1)
            valid = (flat.weights[chunk] >= 0).all(-1) & np.isfinite(mass_a + mass_b)
            a, b = a / mass_a[:, None], b / mass_b[:, None]
            starts = (cost, a, b, g), (cost.mT, b, a, f), (cost, a, b, 0 * g)
            bound = np.max([_dual_value(*start) for start in starts], 0)
            conditions = [~valid, abs(mass_a - mass_b) > tolerance * mass_a, ~(cost.min((1, 2)) > -np.inf)]
            faults[chunk] = np.select(
                [*conditions, ~np.isfinite(bound)], [Fault.WEIGHT, Fault.MASS, Fault.COST, Fault.ISOLATED]
            )
            bounds[chunk] = np.where(faults[chunk], np.nan, bound * (mass_a + mass_b) / 2)
    return bounds, faults


def _dual_value(cost: np.ndarray, a: np.ndarray, b: np.ndarray, g: np.ndarray) -> np.ndarray:
    """⟨a, f⟩ + ⟨b, g⟩ after two c-transforms of g, lowered by a bound on the sum's rounding error."""
    f = np.where(a > 0, (cost - g[:, None, :]).min(2), 0)
    g = np.where(b > 0, (cost - f[:, :, None]).min(1), 0)
    terms = np.concatenate([np.where(a > 0, a * f, 0), np.where(b > 0, b * g, 0)], -1)
    return terms.sum(-1) - 2.0**-52 * terms.shape[-1] * np.abs(terms).sum(-1)
