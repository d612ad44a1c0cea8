"""The races of toolkit.py. A gradient is that of a fixed weighted sum of the answer, by the first input."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance

from benchmarks.transport.peers import ott_jax
from benchmarks.transport.peers.ott_jax import mode
from benchmarks.transport.peers.pot import api as pot
from benchmarks.transport.race import (
    Entrant,
    Race,
)
from jtemporal import ot

Function = Callable[..., Any]  # of the arrays, and then a threshold, which an exact method ignores


def _normal(*shape: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def _uneven(count: int, size: int, seed: int) -> np.ndarray:
    weights = np.random.default_rng(seed).uniform(0.5, 1.5, (count, size))
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _cotangent(gradient: bool, *shape: int) -> np.ndarray | None:
    return _normal(*shape, seed=9) if gradient else None


def _in_jax(function: Function, cotangent: np.ndarray | None, *arrays: np.ndarray) -> Entrant:
    def run(cotangent: Any, first: jax.Array, *rest: Any) -> jax.Array:
        if cotangent is None:
            return function(first, *rest)
        return jax.grad(lambda first: (function(first, *rest) * cotangent).sum())(first)

    return functools.partial(jax.jit(run), *jax.device_put((cotangent, *arrays)))


def _vmapped(function: Function) -> Function:
    return lambda *given: jax.vmap(lambda *one: function(*one, given[-1]))(*given[:-1])


def _in_torch(function: Function, cotangent: np.ndarray | None, dtype: type, *arrays: np.ndarray) -> Entrant:
    first, *rest = (torch.from_numpy(x.astype(dtype)) for x in arrays)
    if cotangent is None:
        return lambda threshold: function(first, *rest, threshold).numpy()
    first, weights = first.requires_grad_(), torch.from_numpy(cotangent.astype(dtype))
    return lambda threshold: torch.autograd.grad(function(first, *rest, threshold), first, weights)[0].numpy()


def _in_numpy(function: Function, dtype: type, *arrays: np.ndarray) -> Entrant:
    return functools.partial(function, *(x.astype(dtype) for x in arrays))


def _looped(function: Function) -> Function:
    def run(*given: Any) -> Any:
        answers = [function(*one, given[-1]) for one in zip(*given[:-1], strict=True)]
        return torch.stack(answers) if torch.is_tensor(given[0]) else answers

    return run


def _race(ours: Entrant, in_pot: Function, cotangent: Any, arrays: Any, others: dict[str, Entrant]) -> Race:
    """POT runs on each back end and precision. Only PyTorch gives it a gradient."""
    entrants = {}
    for dtype in (np.float32, np.float64):
        if cotangent is None:
            entrants[f"POT numpy {dtype.__name__}"] = _in_numpy(in_pot, dtype, *arrays)
        entrants[f"POT torch {dtype.__name__}"] = _in_torch(in_pot, cotangent, dtype, *arrays)
    return Race(functools.partial(entrants["POT torch float64"], 0), entrants | others | {"jtemporal": ours})


def quadratic(count: int, size: int, gradient: bool) -> Race:
    """The plan. It is also the objective's gradient, which so costs POT nothing more."""
    cost = np.asarray(ot.cosine_cost(*_normal(2, count, size, 64, seed=0)))
    arrays, epsilon = (cost, _uneven(count, size, 1), _uneven(count, size, 2)), size / 4

    def in_pot(solve: Function) -> Entrant:
        def one(cost: Any, a: Any, b: Any, threshold: float) -> Any:
            return solve(a / a.sum(), b / b.sum(), cost, epsilon, stopThr=threshold**2, numItermax=10_000)

        return _in_numpy(_looped(one), np.float64, *arrays)

    def ours(cost: Any, a: Any, b: Any, threshold: Any) -> Any:
        solution = ot.quadratic(cost, a, b, epsilon=epsilon, tol=threshold)
        return solution.objective if gradient else solution.plan

    entrants = {
        "POT dual": in_pot(pot.smooth.smooth_ot_dual),
        "POT semi-dual": in_pot(pot.smooth.smooth_ot_semi_dual),
        "jtemporal": _in_jax(ours, np.ones(count, np.float32) if gradient else None, *arrays),
    }
    return Race(functools.partial(entrants["POT dual"], 1e-8), entrants)


def line(count: int, size: int, gradient: bool) -> Race:
    """W₁ between points with uneven weights. OTT-JAX's weights are shared by a call, so it is mapped."""
    x, y = _normal(count, size, seed=0), 2 * _normal(count, size, seed=1) + 0.5
    arrays, cotangent = (x, y, _uneven(count, size, 2), _uneven(count, size, 3)), _cotangent(gradient, count)

    others = {"OTT-JAX": _in_jax(_vmapped(ott_jax.line), cotangent, *arrays)}
    if not gradient:
        others["SciPy"] = _in_numpy(_looped(lambda *one: wasserstein_distance(*one[:4])), np.float64, *arrays)
    ours = _in_jax(lambda *given: ot.wasserstein_1d(*given[:4]), cotangent, *arrays)
    return _race(
        ours, lambda *given: pot.wasserstein_1d(*(z.T for z in given[:4])), cotangent, arrays, others
    )


def sliced(count: int, size: int, gradient: bool) -> Race:
    """Even weights, for which OTT-JAX only sorts. All get the same 128 directions, in 64 dimensions."""
    directions = _normal(128, 64, seed=2) / 8
    arrays = _normal(count, size, 64, seed=0), 2 * _normal(count, size, 64, seed=1) + 0.5
    cotangent, on_torch = _cotangent(gradient, count), torch.from_numpy(directions)

    def in_pot(x: Any, y: Any, _: float) -> Any:
        given = on_torch.to(x.dtype) if torch.is_tensor(x) else directions.astype(x.dtype)
        return pot.sliced_wasserstein_distance(x, y, projections=given.T) ** 2

    in_ott = functools.partial(ott_jax.sliced, directions)
    ours = _in_jax(
        lambda x, y, _: ot.sliced_wasserstein(None, x, y, projections=directions), cotangent, *arrays
    )
    return _race(
        ours, _looped(in_pot), cotangent, arrays, {"OTT-JAX": _in_jax(_vmapped(in_ott), cotangent, *arrays)}
    )


def soft(name: str, theirs: str, count: int, size: int, gradient: bool) -> Race:
    x, cotangent = _normal(count, size, seed=0), _cotangent(gradient, count, size)
    ours, in_ott = getattr(ot, name), functools.partial(ott_jax.soft, theirs)

    def reference() -> np.ndarray:
        with jax.enable_x64():
            plain = functools.partial(in_ott, 1.0, False)
            return np.asarray(_in_jax(plain, cotangent, x.astype(float))(1e-7))

    entrants = {
        f"OTT-JAX {mode(log)}, momentum {value}": _in_jax(functools.partial(in_ott, value, log), cotangent, x)
        for log in (gradient, not gradient)
        for value in (1.7, 1.4, 1.0)
    }
    return Race(reference, entrants | {"jtemporal": _in_jax(lambda x, tol: ours(x, tol=tol), cotangent, x)})


def norm(p: float, count: int, size: int, gradient: bool) -> Race:
    """Distances in 16 dimensions."""
    arrays, cotangent = tuple(_normal(2, count, size, 16, seed=0)), _cotangent(gradient, count, size, size)
    metric = "euclidean" if p == 2 else "cityblock"
    others = {
        "OTT-JAX": _in_jax(_vmapped(lambda x, y, _: ott_jax.distances(x, y, p)), cotangent, *arrays),
    }
    if not gradient:
        others["SciPy"] = _in_numpy(_looped(lambda x, y, _: cdist(x, y, metric)), np.float64, *arrays)
    ours = _in_jax(lambda x, y, _: ot.pnorm_cost(x, y, p), cotangent, *arrays)
    return _race(ours, _looped(lambda x, y, _: pot.dist(x, y, metric)), cotangent, arrays, others)


def barycentric(count: int, size: int, gradient: bool) -> Race:
    """To points in 3 dimensions. POT has it only inside ``transform``, so its three operations are timed."""
    arrays = np.abs(_normal(count, size, size, seed=0)) / size**2, _normal(count, size, 3, seed=1)
    cotangent = _cotangent(gradient, count, size, 3)

    def in_pot(plan: Any, y: Any, _: float) -> Any:
        backend = pot.backend.get_backend(plan)
        shares = backend.nan_to_num(plan / backend.sum(plan, 1)[:, None], nan=0, posinf=0, neginf=0)
        return backend.dot(shares, y)

    ours = _in_jax(lambda plan, y, _: ot.barycentric_map(plan, y), cotangent, *arrays)
    return _race(ours, _looped(in_pot), cotangent, arrays, {})


_MATRICES = ((256, 16), (16, 128), (1, 1024))
RACES: dict[str, tuple[Callable[[int, int, bool], Race], tuple[tuple[int, int], ...]]] = {
    "quadratic": (quadratic, ((32, 16), (4, 128), (1, 512))),
    "line": (line, ((1024, 32), (64, 1024), (1, 100_000))),
    "sliced": (sliced, ((16, 32), (1, 512), (1, 4096))),
    "soft_rank": (functools.partial(soft, "soft_rank", "ranks"), _MATRICES),
    "soft_sort": (functools.partial(soft, "soft_sort", "sort"), _MATRICES),
    "1-norm": (functools.partial(norm, 1), _MATRICES),
    "2-norm": (functools.partial(norm, 2), _MATRICES),
    "barycentric": (barycentric, _MATRICES),
}
