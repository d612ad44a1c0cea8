"""What the host gives back for a batch of problems. This file needs no Numba."""

from typing import Any, NamedTuple

import jax
import numpy as np

_FEASIBLE = 4e-6  # the largest marginal error that rounding the weights to float32 can explain


class Entries(NamedTuple):
    """Solutions whose plan is a list of n + m entries. Unused entries have zero flow."""

    rows: Any
    columns: Any
    flows: Any
    f: Any
    g: Any
    cost: Any
    error: Any
    pivots: Any
    converged: Any
    fault: Any

    @staticmethod
    def types(n: int, m: int, dtype: np.dtype) -> "Entries":
        """For one problem."""
        shapes = [(n + m,)] * 3 + [(n,), (m,)] + [()] * 5
        kinds = np.int32, np.int32, *[dtype] * 5, np.int32, bool, np.int32
        return Entries(*map(jax.ShapeDtypeStruct, shapes, kinds))


def rounding_of(a: Any, b: Any) -> float:
    """The relative error of the weights, and of their sums."""
    coarse = any(w.dtype.kind not in "iub" and w.dtype != np.float64 for w in (a, b))
    return 2.0**-23 if coarse else 2.0**-52 * (a.shape[-1] + b.shape[-1])


def is_converged(precise: Any, error: Any, cost: Any) -> Any:
    return (precise > 0) & (error <= _FEASIBLE) & (abs(cost) < np.inf)
