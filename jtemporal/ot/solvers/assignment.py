"""The assignment problem: on the host by augmenting paths or as transport, or else in XLA."""

import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.frontend import host
from jtemporal.ot.frontend.callback import call_back
from jtemporal.ot.frontend.narrowing import Invariance, narrowed, narrowed_weights
from jtemporal.ot.solvers.assignment_in_xla import Assigned, assigned
from jtemporal.ot.solvers.exact import solve_on_host


def assignment(
    cost: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    backend: Literal["host", "xla"] | None = None,
) -> Array:
    """Pairs rows with columns one to one, at the least total cost: ``[..., n]``, each row's column.

    Every point of the smaller side gets a partner. A row that is left over gets −1.

    Args:
        cost: ``[..., n, m]``, where n or m may be zero. ``+inf`` forbids a pair.
        a: ``[..., n]``, a mask or weights. A zero marks padding, which gets −1; other values are not used.
        b: ``[..., m]``, the same for the columns.
        backend: ``"xla"`` stays on the device, and computes in the costs' type. It is the default on a GPU or
            TPU, except for NumPy input outside ``jit``. ``"host"`` is faster on a CPU, and uses float64.

    Raises:
        ValueError: for bad input, or if no assignment exists. Where the values are traced, all rows of that
            problem get −1 instead.
    """
    if backend not in (None, "host", "xla"):
        raise ValueError(f"backend must be 'host' or 'xla', not {backend!r}")
    arrays = problems.as_arrays(cost, a, b)
    cost, a, b, batch = host.with_weights(arrays[0], arrays[1], arrays[2], least=0)
    n, m = cost.shape[-2:]
    if 0 in (*batch, n, m):
        return jnp.full((*batch, n), -1, np.int32)
    # A row's offset changes nothing only if the row is sure to be assigned.
    invariance: Invariance = "rows" if n <= m and arrays[2] is None else "constant"
    columns: Any
    fault: Any
    readable = host.is_readable(cost, a, b)
    if backend == "xla" or (backend is None and readable and host.is_on_accelerator(cost)):
        columns, fault = assigned(
            narrowed(cost, a, b, invariance).cost, narrowed_weights(a), narrowed_weights(b)
        )
    elif readable:
        columns, fault = _assigned(narrowed(cost, a, b, invariance, np.dtype(np.float64)).cost, a, b)
        columns = jax.device_put(columns)
    else:
        dtype, cost = problems.working_type(*arrays), narrowed(cost, a, b, invariance).cost
        cost, a, b = lax.stop_gradient(tuple(jnp.asarray(x.astype(dtype)) for x in (cost, a, b)))
        results = jax.ShapeDtypeStruct((n,), np.int32), jax.ShapeDtypeStruct((), np.int32)

        def on_host() -> Assigned:
            return Assigned(*call_back(_assigned, results, (cost, 2), (a, 1), (b, 1)))

        in_xla = functools.partial(assigned, cost, a, b)
        columns, fault = on_host() if backend else lax.platform_dependent(cpu=on_host, default=in_xla)
    problems.raise_if_known(fault, "", "no assignment exists: the +inf costs leave too few pairs")
    return columns


def _assigned(cost: Any, a: Any, b: Any) -> tuple[np.ndarray, np.ndarray]:
    from jtemporal.ot.simplex import matching  # Numba takes long to import

    cost, a, b, batch = host.with_weights(np.asarray(cost), np.asarray(a), np.asarray(b))
    n, m = cost.shape[-2:]
    flat = host.FlatBatch.of(cost, a, b, batch) if n <= m else host.FlatBatch.of(cost.mT, b, a, batch)
    columns, _, _, scans = matching.solve(flat.costs, flat.cost_index, flat.weights)
    if n > m:
        rows, columns = np.where(scans[:, None] >= 0, columns, -1), np.full((len(scans), n + 1), -1, np.int32)
        np.put_along_axis(columns, rows, np.arange(m), 1)
    columns, left = flat.unflattened(columns[:, :n]), flat.unflattened(scans < 0)[..., None]
    if not left.any():
        return columns, np.zeros(batch, np.int32)
    chosen, fault = _by_simplex(cost, np.where(left, a, 0), np.where(left, b, 0), batch)
    return np.where(left, chosen, columns), fault


def _by_simplex(cost: Any, a: Any, b: Any, batch: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """With integer weights, every vertex has integer flows."""
    (n, m), valid = cost.shape[-2:], (a >= 0).all(-1) & (b >= 0).all(-1)
    rows, columns = np.broadcast_to(a > 0, (*batch, n)), np.broadcast_to(b > 0, (*batch, m))
    spare = columns.sum(-1, keepdims=True) - rows.sum(-1, keepdims=True)
    # A dummy row takes the columns that are left over, at no cost, and a dummy column the rows.
    if (spare > 0).any():
        cost = np.concatenate([cost, np.zeros_like(cost[..., :1, :])], -2)
        rows = np.concatenate([rows, np.maximum(spare, 0)], -1)
    if (spare < 0).any():
        cost = np.concatenate([cost, np.zeros_like(cost[..., :1])], -1)
        columns = np.concatenate([columns, np.maximum(-spare, 0)], -1)
    found = solve_on_host(cost, rows, columns, np.dtype(np.float64), 0.0)
    fault = np.where(found.converged & (found.fault == Fault.NONE), Fault.NONE, Fault.SETTING)
    fault = np.where(valid, np.where(found.fault == Fault.COST, Fault.COST, fault), Fault.WEIGHT)
    chosen = np.full((*batch, n + 1), -1, np.int32)
    used = np.nonzero((found.flows > 0.5) & (found.columns < m) & (fault == Fault.NONE)[..., None])
    chosen[(*used[:-1], found.rows[used])] = found.columns[used]
    return chosen[..., :n], fault.astype(np.int32)
