"""Every public solver as a function of one batch of matrices, for compiling it for a device that is absent.

A matrix serves as a cost, an image, or a cloud with a point in each row. `exact` is left out:
it calls back to the host, and JAX compiles such a call only for a device that is present.
"""

import collections
import functools
import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jtemporal import ot

EOT_BATCH = (64, 32, 128)  # of the paper's preset: stories, input events, and output tokens

Value = Callable[[Array], Array]


def _points(x: Array, **options: Any) -> Array:
    return ot.sinkhorn_points(x, 2 * x, **options).objective


def _axes(images: Array) -> list[Array]:
    return [jnp.linspace(0, 1, size) for size in images.shape[1:]]


PLAIN: dict[str, Value] = {
    "sinkhorn": lambda x: ot.sinkhorn(x).objective,
    "ipot": lambda x: ot.ipot(x).cost,
    "unbalanced": lambda x: ot.unbalanced(x).objective,
    "partial": lambda x: ot.partial(x).objective,
    "order_preserving": lambda x: ot.order_preserving(x).objective,
    "fused_gromov_wasserstein": lambda x: (
        ot.fused_gromov_wasserstein(
            x, jnp.abs(x[..., :1] - x[..., :1].mT), jnp.abs(x[:, :1] - x[:, :1].mT)
        ).objective
    ),
    "sinkhorn_divergence": lambda x: ot.sinkhorn_divergence(x, 2 * x).value,
    "sinkhorn_points": _points,
    "assignment": lambda x: jnp.take_along_axis(x, ot.assignment(x)[..., None], -1),
    "quadratic": lambda x: ot.quadratic(x).objective,
    "wasserstein_1d": lambda x: ot.wasserstein_1d(x[:, 0], x[:, 1]),
    "sliced_wasserstein": lambda x: ot.sliced_wasserstein(jax.random.key(0), x, 2 * x),
    "soft_sort": lambda x: ot.soft_sort(x[:, 0]) * x[:, 1],
    "soft_rank": lambda x: ot.soft_rank(x[:, 0]) * x[:, 1],
    "barycenter": lambda x: ot.barycenter(jnp.abs(x[:, :1] - x[:, :1].mT), x).objective,
    "unbalanced_divergence": lambda x: ot.unbalanced_divergence(x, 2 * x).value,
    "sinkhorn_divergence_points": lambda x: ot.sinkhorn_divergence_points(x, 2 * x).value,
    "low_rank": lambda x: ot.low_rank(x, 2 * x, rank=4).objective,
    "free_barycenter": lambda x: ot.free_barycenter(x, jnp.stack([x, 2 * x], 1)).objective,
    "sinkhorn_grid": lambda x: ot.sinkhorn_grid(x, x[:, ::-1], _axes(x)).objective,
    "grid_barycenter": lambda x: ot.grid_barycenter(jnp.stack([x, x[:, ::-1]], 1), axes=_axes(x)).objective,
}
KERNELS: dict[str, Value] = {
    "sinkhorn, pallas": lambda x: ot.sinkhorn(x, epsilon=0.05, backend="pallas").objective,
    "ipot, pallas": lambda x: ot.ipot(x, backend="pallas").cost,
    "ipot's Algorithm 1, pallas": lambda x: ot.ipot(x, inner_iters=1, backend="pallas").cost,
    "sinkhorn_points, pallas": functools.partial(_points, backend="pallas"),
}
SOLVERS = PLAIN | KERNELS


def with_gradient(name: str) -> Any:
    return jax.jit(jax.value_and_grad(lambda x: SOLVERS[name](x).sum()))


def operations(compiled: jax.stages.Compiled) -> dict[str, int]:
    """What a GPU's program holds. The host runs each loop and branch, and waits for the card to do so."""
    text = compiled.as_text() or ""
    counts = collections.Counter(re.findall(r" (while|conditional|fusion)\(", text))
    return {
        "pallas_kernels": text.count('custom_call_target="mosaic_gpu'),
        "fusions": counts["fusion"],
        "loops": counts["while"],
        "branches": counts["conditional"],
    }
