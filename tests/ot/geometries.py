"""Each geometry beside its cost matrix, as a batch of three small problems."""

import jax.numpy as jnp
import numpy as np
from scipy.spatial.distance import cdist

from jtemporal import ot

AXES = [np.array([0.0, 0.2, 0.5, 1.0]), np.array([0.0, 0.5, 0.1])]
BINS = np.stack(np.meshgrid(*AXES, indexing="ij"), -1).reshape(-1, 2)
SCALES = np.float32([1, 0.5])


def uphill(p, q):
    """Not symmetric, and closed over an array."""
    return (SCALES * jnp.abs(p - q)).sum() + 0.2 * jnp.maximum(q[0] - p[0], 0)


COSTS = {"sqeuclidean": "sqeuclidean", "euclidean": "euclidean", "cosine": "cosine", "own": uphill}
NAMES = [*COSTS, "grid"]


def weights(seed):
    """The second problem has padding on both sides, and the third has no mass."""
    a, b = np.random.default_rng(seed).uniform(0.3, 1, (2, 3, 12))
    a[1, [0, 5]], b[1, 11] = 0, 0
    return [np.float32(w / w.sum(-1, keepdims=True) * [[1], [2], [0]]) for w in (a, b)]


def matrix(name, x, y):
    if name == "own":
        return np.abs(x[:, None] - y) @ SCALES + 0.2 * np.maximum(y[:, 0] - x[:, None, 0], 0)
    return cdist(x, y, "sqeuclidean" if name == "grid" else name)


def case(name, seed=0):
    """The geometry, a function that shapes weights for it, each problem's two clouds, and their weights."""
    a, b = weights(seed)
    if name == "grid":
        return ot.Grid(AXES), lambda w: w.reshape(*w.shape[:-1], 4, 3), [(BINS, BINS)] * 3, a, b
    x, y = np.float32(np.random.default_rng(seed + 1).uniform(0.1, 1, (2, 3, 12, 2)))
    padded = (np.where(w[..., None] > 0, z, np.float32(np.nan)) for z, w in ((x, a), (y, b)))
    return ot.Points(*padded, COSTS[name], block_size=5), lambda w: w, list(zip(x, y, strict=True)), a, b
