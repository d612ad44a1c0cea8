"""Every public solver with its default settings, as a function of two weighted clouds in the plane."""

import jax
import jax.numpy as jnp
import numpy as np

from jtemporal import ot

N = 12


def clouds(seed, *batch):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, *batch, N, 2))
    a, b = (w / w.sum(-1, keepdims=True) for w in rng.uniform(0.5, 1, (2, *batch, N)))
    return [np.float32(z) for z in (x, 0.7 * y + 0.5, a, b)]


def on_matrix(solver, **options):
    return solver, lambda x, y, a, b: ((ot.sqeuclidean_cost(x, y), a, b), options)


def on_clouds(solver, **options):
    return solver, lambda *problem: (problem, options)


def graphs(x, y, a, b):
    """The edges' term is quadratic in the mass, so they are scaled to keep its share."""
    edges = (ot.pnorm_cost(z, z) / jnp.sqrt(a.sum(-1))[..., None, None] for z in (x, y))
    return (ot.sqeuclidean_cost(x, y), *edges, a, b), {}


def axis(x):
    """A batch shares its grid, so only a single problem's follows its points."""
    return [x[:, 0] if x.ndim == 2 else jnp.arange(N) / N]


def pair(a, b, axis=-2):
    return jnp.stack([a, b], axis)


# For each name, the solver and a function from (x, y, a, b) to its arguments and options.
SOLVERS = {
    "sinkhorn": on_matrix(ot.sinkhorn),
    "ipot": on_matrix(ot.ipot),
    "exact": on_matrix(ot.exact),
    "assignment": on_matrix(ot.assignment),
    "unbalanced": on_matrix(ot.unbalanced),
    "partial": (
        ot.partial,
        lambda x, y, a, b: ((ot.sqeuclidean_cost(x, y), a, b), {"mass": 0.8 * a.sum(-1)}),
    ),
    "order_preserving": on_matrix(ot.order_preserving),
    "quadratic": on_matrix(ot.quadratic),
    "fused_gromov_wasserstein": (ot.fused_gromov_wasserstein, graphs),
    "sinkhorn_points": on_clouds(ot.sinkhorn_points),
    "sinkhorn_divergence": on_clouds(ot.sinkhorn_divergence),
    "sinkhorn_divergence_points": on_clouds(ot.sinkhorn_divergence_points),
    "unbalanced_divergence": on_clouds(ot.unbalanced_divergence),
    "low_rank": on_clouds(ot.low_rank, rank=3),
    "barycenter": (ot.barycenter, lambda x, y, a, b: ((ot.sqeuclidean_cost(y, x), pair(a, b)), {})),
    "free_barycenter": (ot.free_barycenter, lambda x, y, a, b: ((y, pair(x, y, -3), b, pair(a, b)), {})),
    "sinkhorn_grid": (ot.sinkhorn_grid, lambda x, y, a, b: ((a, b, axis(x)), {})),
    "grid_barycenter": (ot.grid_barycenter, lambda x, y, a, b: ((pair(a, b), None, axis(x)), {})),
    "wasserstein_1d": (ot.wasserstein_1d, lambda x, y, a, b: ((x[..., 0], y[..., 0], a, b), {"p": 2})),
    "sliced_wasserstein": (ot.sliced_wasserstein, lambda *problem: ((jax.random.key(0), *problem), {})),
    "soft_rank": (ot.soft_rank, lambda x, y, a, b: ((x[..., 0],), {"squash": False})),
    "soft_sort": (ot.soft_sort, lambda x, y, a, b: ((x[..., 0],), {})),
}


def solve(name, *problem, **settings):
    solver, call = SOLVERS[name]
    arguments, options = call(*problem)
    return solver(*arguments, **options, **settings)


def default_settings(name, *problem):
    solver, call = SOLVERS[name]
    arguments, options = call(*problem)
    return ot.default_settings(solver, *arguments, **options)


def value(result):
    """The result's transport cost, or whatever it has in place of one."""
    return getattr(result, "cost", getattr(result, "value", result))
