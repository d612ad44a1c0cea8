"""Reads a researcher's own problems for suite.py."""

import zipfile
from pathlib import Path

import numpy as np

from benchmarks.transport.workloads import Batch
from jtemporal.errors import InputError, require
from jtemporal.ot.frontend.host import with_weights


def read_problems(path: Path) -> Batch:
    """From ``np.savez(path, cost=…, a=…, b=…)``, with the shapes that the solvers take."""
    try:
        with np.lib.npyio.NpzFile(path) as stored:
            arrays = {name: np.asarray(values, np.float32) for name, values in stored.items()}
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot be read as an .npz file of numbers ({error})") from error
    require(
        "cost" in arrays and arrays.keys() <= {"cost", "a", "b"},
        f"{path}: must hold `cost`, and may hold `a` and `b`, but holds {sorted(arrays)}",
    )
    try:
        cost, a, b, shape = with_weights(arrays["cost"], arrays.get("a"), arrays.get("b"))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    a, b = (np.broadcast_to(w, (*shape, w.shape[-1])).reshape(-1, w.shape[-1]) for w in (a, b))
    cost = np.broadcast_to(cost, (*shape, *cost.shape[-2:])).reshape(-1, *cost.shape[-2:])
    cost = np.where((a > 0)[:, :, None] & (b > 0)[:, None, :], cost, 0)  # the peers know no padding
    masses = np.stack([a.sum(1), b.sum(1)])
    require(
        len(cost) and (a >= 0).all() and (b >= 0).all() and np.allclose(masses, 1, atol=1e-5),
        f"{path}: each problem's `a` and `b` must be weights that add up to 1",
    )
    require((cost > -np.inf).all(), f"{path}: `cost` is NaN or -inf outside padding")
    return Batch(cost, a, b)
