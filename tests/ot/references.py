"""Seeded problems, and independent float64 answers to them."""

import jax
import numpy as np
from scipy.optimize import linprog
from scipy.special import logsumexp

COUNT, N, M = 24, 9, 12  # one shape for most tests, since each new one is compiled


def problems(seed, count=COUNT, n=N, m=M):
    """Ragged problems, with padding anywhere. Every third has uniform weights, and so is degenerate."""
    rng = np.random.default_rng(seed)

    def weights(size):
        values = np.where(np.arange(count)[:, None] % 3, rng.uniform(0.05, 1, (count, size)), 1)
        values *= rng.permuted(np.arange(size) < rng.integers(1, size + 1, (count, 1)), axis=1)
        return (values / values.sum(1, keepdims=True)).astype(np.float32)

    return rng.random((count, n, m), np.float32), weights(n), weights(m)


def clouds(seed):
    """Points of mass 2 for ``problems``, with NaN as padding. The sixth problem has no mass."""
    rng, (_, a, b) = np.random.default_rng(seed), problems(seed)
    x, y = rng.normal(size=(COUNT, N, 3)) / 2, rng.normal(size=(COUNT, M, 3)) / 2 + 0.3
    x[a == 0], y[b == 0] = np.nan, np.nan
    a[5] = b[5] = 0
    return np.float32(x), np.float32(y), 2 * a, 2 * b


def unpadded(a, b):
    return (a > 0)[..., :, None] & (b > 0)[..., None, :]


def marginal_error(plan, a, b):
    plan = np.asarray(plan, np.float64)
    return (np.abs(plan.sum(-1) - a).sum(-1) + np.abs(plan.sum(-2) - b).sum(-1)) / a.sum(-1)


def cost_scale(cost, a, b):
    allowed = cost[unpadded(a, b) & np.isfinite(cost)].astype(np.float64)
    excess = allowed - allowed.min()
    return np.median(excess) or excess[excess > 0].min(initial=1)


def exact_cost(cost, a, b):
    """By linear programming."""
    cost, a, b = (x.astype(np.float64) for x in (cost[a > 0][:, b > 0], a[a > 0], b[b > 0]))
    (n, m), allowed = cost.shape, np.isfinite(cost).ravel()
    sums = np.vstack([np.kron(np.eye(n), np.ones(m)), np.kron(np.ones(n), np.eye(m))])[:, allowed]
    values = cost.ravel()[allowed]
    lowest, unit = values.min(), cost_scale(cost, a, b)
    result = linprog((values - lowest) / unit, A_eq=sums, b_eq=np.r_[a / a.sum(), b / b.sum()])
    assert result.success
    return (result.fun * unit + lowest) * a.sum()


def sinkhorn_plan(cost, a, b, epsilon, sweeps):
    """Textbook log-domain sweeps, on a whole batch."""
    with np.errstate(divide="ignore"):
        log_a, log_b = np.log(a.astype(np.float64)), np.log(b.astype(np.float64))
    kernel, g = -cost.astype(np.float64) / epsilon, np.zeros(b.shape)
    for _ in range(sweeps):
        f = -logsumexp(kernel + (g + log_b)[..., None, :], axis=-1)
        g = -logsumexp(kernel + (f + log_a)[..., :, None], axis=-2)
    return np.exp(kernel + (f + log_a)[..., :, None] + (g + log_b)[..., None, :])


def algorithm_1(cost, beta, steps, inner_iters):
    """The EOT paper's listing, line by line."""
    n, m = cost.shape
    sigma, plan = np.ones(m) / m, np.ones((n, m))
    kernel = np.exp(-cost.astype(np.float64) / beta)
    for _ in range(steps):
        q = kernel * plan
        for _ in range(inner_iters):
            delta = 1 / (n * q @ sigma)
            sigma = 1 / (m * q.T @ delta)
        plan = np.diag(delta) @ q @ np.diag(sigma)
    return plan


def with_forbidden_pairs(cost, a, b, value, seed=0):
    """Puts ``value`` on a fifth of the pairs, but not on those of one feasible plan."""
    row_ends, column_ends = a.cumsum(-1)[..., :, None], b.cumsum(-1)[..., None, :]
    overlap = np.minimum(row_ends, column_ends) - np.maximum(
        row_ends - a[..., None], column_ends - b[..., None, :]
    )
    chosen = (np.random.default_rng(seed).random(cost.shape) < 0.2) & (overlap < -1e-6)
    return np.where(chosen, np.float32(value), cost)


def scratch_bytes(function, *shapes):
    """Without the workspace that cuBLAS takes on a GPU: up to 32 MiB for each of two products at once."""
    planned = jax.jit(function).lower(*shapes).compile().memory_analysis().temp_size_in_bytes
    return planned - 2**26 * (jax.default_backend() == "gpu")
