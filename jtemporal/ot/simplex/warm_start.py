"""Rough potentials for the simplex, from a few over-relaxed Sinkhorn sweeps with ε-scaling.

This is the method of ``core/annealing.py`` on the host, where a new shape compiles nothing. The simplex is
exact from any start, so here speed comes before precision.
"""

import math
from typing import NamedTuple

import numpy as np

from jtemporal.ot.simplex.numba_jit import Pointer, allocate, at, kernel, minimum, reduction
from jtemporal.ot.simplex.pricing import DenseProblem, shifted_cost

_SAMPLES = 256
_SWEEPS_PER_STAGE, _STAGE_ERROR, _MOMENTUM = 20, 0.05, 0.65
_SPARSE = 2.5  # ε stops falling when the plan has about this many times n + m significant entries


class Sweeps(NamedTuple):
    gibbs: Pointer  # the kernel exp((f + g − C) / ε), and three spare rows
    u: Pointer
    v: Pointer
    sums: Pointer
    shift: Pointer  # g plus the column minima, to subtract from the unshifted costs
    previous_g: Pointer


@kernel
def new_sweeps(arena: Pointer, n: int, m: int) -> Sweeps:
    gibbs, u = allocate(arena, (n + 3) * m, np.float32), allocate(arena, n + 3, np.float32)
    v, sums, shift = (
        allocate(arena, m, np.float32),
        allocate(arena, m, np.float32),
        allocate(arena, m, np.float32),
    )
    return Sweeps(gibbs, u, v, sums, shift, allocate(arena, m, np.float64))


@kernel
def rough_potentials(dense: DenseProblem, potentials: Pointer, sweeps: Sweeps) -> float:
    """Fills in potentials for the shifted costs. Returns a reduced cost below which arcs are likely used."""
    n, m, (gibbs, _, v, _, shift, previous_g) = dense.n, dense.m, sweeps
    g, b = at(potentials, n), at(dense.weights, n)
    epsilon = 0.4 * _typical_cost(dense)
    min_epsilon, stage, last = 1e-6 * epsilon, 0, False
    for j in range(3 * m):
        gibbs[n * m + j] = 0
    while True:
        for j in range(m):
            shift[j], v[j] = dense.minima[n + j] + g[j], b[j]
        for i in range(n):
            costs = at(dense.cost, i * m)
            lowest = _lowest(costs, shift, m)
            potentials[i] = lowest - dense.minima[i]
            if not last:
                _fill_row(costs, shift, m, lowest, np.float32(1 / epsilon), at(gibbs, i * m))
        if last:
            return 4 * epsilon
        count = 0
        while count < _SWEEPS_PER_STAGE:
            count += 1
            if _sweep(dense, sweeps, np.float32(_MOMENTUM if count > 1 else 0)) < _STAGE_ERROR:
                break
        support = _support_ratio(dense, sweeps)
        last = not support > _SPARSE or epsilon < min_epsilon
        for j in range(m):
            solved = g[j] + epsilon * math.log(v[j] / max(b[j], 1e-18))
            g[j] = solved + (0.2 * (solved - previous_g[j]) if stage else 0)  # extrapolated to the next ε
            previous_g[j] = solved
        if not last:  # aim just below _SPARSE, and lower ε faster after an easy stage
            epsilon *= min(max((0.8 * _SPARSE / support) ** 0.7, 0.25 if count > 3 else 0.05), 0.5)
        stage += 1


@kernel
def _typical_cost(dense: DenseProblem) -> float:
    """The geometric mean of a sample of the shifted costs, which a few huge ones hardly change."""
    total, count = 0.0, 0
    for k in range(_SAMPLES):
        value = shifted_cost(dense, k * dense.n // _SAMPLES, (k * 157 % _SAMPLES) * dense.m // _SAMPLES)
        if 0 < value < np.inf:
            total, count = total + math.log(value), count + 1
    return math.exp(total / max(count, 1))


@reduction
def _lowest(costs: Pointer, shift: Pointer, m: int) -> float:
    lowest = costs[0] - shift[0]
    for j in range(m):
        lowest = minimum(lowest, costs[j] - shift[j])
    return lowest


@reduction
def _fill_row(costs: Pointer, shift: Pointer, m: int, lowest: float, rate: float, row: Pointer) -> None:
    """A row of the kernel, with exp(−x) ≈ (1 + x/16 + (x/16)²/2) ** −16, which vectorises."""
    one, step = np.float32(1), rate * np.float32(1 / 16)
    for j in range(m):
        x = minimum(np.float32(costs[j] - shift[j] - lowest) * step, np.float32(3))
        y = one / (one + x * (one + np.float32(0.5) * x))
        y *= y
        y *= y
        y *= y
        row[j] = y * y


@reduction
def _sweep(dense: DenseProblem, sweeps: Sweeps, momentum: float) -> np.float32:
    """Scales rows and then columns in one pass, four rows at a time. Returns the columns' error."""
    n, m, (gibbs, u, v, sums, _, _) = dense.n, dense.m, sweeps
    for j in range(m):
        sums[j] = 0
    for i in range(0, n, 4):
        p, q, r, s = at(gibbs, i * m), at(gibbs, (i + 1) * m), at(gibbs, (i + 2) * m), at(gibbs, (i + 3) * m)
        up = uq = ur = us = np.float32(0)
        for j in range(m):
            up, uq, ur, us = up + p[j] * v[j], uq + q[j] * v[j], ur + r[j] * v[j], us + s[j] * v[j]
        # Past the last row, the kernel is zero and any weight will do.
        up = u[i] = _over_relaxed(u[i], dense.weights[i], up, momentum)
        uq = u[i + 1] = _over_relaxed(u[i + 1], dense.weights[i + 1], uq, momentum)
        ur = u[i + 2] = _over_relaxed(u[i + 2], dense.weights[i + 2], ur, momentum)
        us = u[i + 3] = _over_relaxed(u[i + 3], dense.weights[i + 3], us, momentum)
        for j in range(m):
            sums[j] += up * p[j] + uq * q[j] + ur * r[j] + us * s[j]
    b, error = at(dense.weights, n), np.float32(0)
    for j in range(m):
        error += abs(v[j] * sums[j] - np.float32(b[j]))
        v[j] = _over_relaxed(v[j], b[j], sums[j], momentum)
    return error


@kernel
def _over_relaxed(scaling: float, weight: float, total: float, momentum: float) -> float:
    """The step of ``core/sweeps.py``, held within the range of floats."""
    exact = minimum(np.float32(weight) / (total + np.float32(1e-30)) + np.float32(1e-18), np.float32(1e12))
    return exact + exact * momentum * (exact - scaling) / max(exact, scaling) if momentum else exact


@reduction
def _support_ratio(dense: DenseProblem, sweeps: Sweeps) -> float:
    """The plan's effective number of entries, divided by n + m. It is estimated from a sample of rows."""
    entries, step = 0.0, dense.n // 32 + 1
    for i in range(0, dense.n, step):
        row, total, squares = at(sweeps.gibbs, i * dense.m), 0.0, 1e-300
        for j in range(dense.m):
            value = np.float64(row[j] * sweeps.v[j])
            total, squares = total + value, squares + value * value
        entries += total * total / squares
    return entries * step / (dense.n + dense.m)
