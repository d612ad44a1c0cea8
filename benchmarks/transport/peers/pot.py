"""POT as an entrant: its back ends, and the search for its fastest Sinkhorn. ``api`` is POT itself."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import ot as api
import torch

from benchmarks.harness import timed
from benchmarks.transport.race import Entrant
from benchmarks.transport.search import MAX_ITERS, ON_CPU, TOLERANCE, Search, Trial

_POT_ON_GPU = not ON_CPU and torch.cuda.is_available()
warnings.filterwarnings("ignore", module=r"ot\.")  # the search tries settings that fail


def _tensor(x: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(x).to("cuda" if _POT_ON_GPU else "cpu")


def _awaited(plans: Any) -> Any:
    if _POT_ON_GPU:
        torch.cuda.synchronize()
    return plans


def _on_host(plans: Any) -> list[Any]:
    return [plan.cpu() if torch.is_tensor(plan) else plan for plan in plans]


class PotSetting(NamedTuple):
    build: Callable[..., Callable[[], Any]]
    method: str
    backend: str
    dtype: type


def search_pot(search: Search) -> None:
    """For each method, backend and precision: the loosest threshold that passes."""
    batch, epsilon = search.batch, search.epsilon
    single = len(batch.cost) == 1

    def in_a_loop(
        method: str, backend: str, dtype: type, threshold: float, iterations: int
    ) -> Callable[[], Any]:
        problems = batch.unpadded(dtype)
        if backend == "torch":
            problems = [tuple(map(_tensor, problem)) for problem in problems]
        options = {"method": method, "stopThr": threshold, "numItermax": iterations, "warn": False}
        return lambda: _awaited([api.sinkhorn(*problem, epsilon, **options) for problem in problems])

    def batched(
        method: str, backend: str, dtype: type, threshold: float, iterations: int
    ) -> Callable[[], Any]:
        cost, a, b = (_tensor(x.astype(dtype)) for x in dataclasses.astuple(batch))
        options = {"method": method, "tol": threshold, "max_iter": iterations, "grad": "detach"}
        return lambda: _awaited(api.solve_batch(cost, reg=epsilon, a=a, b=b, **options).plan)

    settings = [
        PotSetting(in_a_loop, "sinkhorn", backend, dtype)
        for dtype in (np.float32, np.float64)
        for backend in ("numpy", "torch")
    ]
    settings += [
        PotSetting(in_a_loop, "sinkhorn_stabilized", "numpy", np.float64),
        PotSetting(in_a_loop, "sinkhorn_log", "torch", np.float32),
    ]
    if not single:
        settings = [setting for setting in settings if setting.backend == "numpy"]
        settings += [
            PotSetting(batched, method, "torch", np.float32) for method in ("sinkhorn", "log_sinkhorn")
        ]
    if _POT_ON_GPU:
        settings = [setting for setting in settings if setting.backend == "torch"]
    for build, method, backend, dtype in settings:
        # POT's threshold is on an L2 norm, which is at least the L1 error over the root of the size.
        safe = TOLERANCE / np.sqrt(batch.cost.shape[-1])
        iterations = MAX_ITERS
        # On a CPU, where a failure takes minutes, give up at four times the best time.
        if ON_CPU and np.isfinite(search.fastest) and (single or build is batched):
            probe = timed(build(method, backend, dtype, 0.0, 20)).seconds
            iterations = int(np.clip(20 * 4 * search.fastest / probe, 20, MAX_ITERS))
        for factor in (1, 1.5, 2.5, 4):
            name = (
                f"POT {build.__name__} {method}, {backend} {np.dtype(dtype)}, threshold {safe * factor:.2g}"
            )
            trial = search.attempt(
                Trial(name, build(method, backend, dtype, safe * factor, iterations), _on_host)
            )
            if not trial.seconds < 1.5 * search.fastest:
                break


def looped(
    solve: Callable[..., Any], arrays: tuple[np.ndarray, ...], dtype: type, on_torch: bool = False
) -> Entrant:
    problems = list(zip(*(x.astype(dtype) for x in arrays), strict=True))
    problems = [tuple(map(torch.from_numpy, problem)) for problem in problems] if on_torch else problems
    return lambda threshold: [solve(*problem, threshold) for problem in problems]


def pot_backends(name: str, solve: Callable[..., Any], *arrays: np.ndarray) -> dict[str, Entrant]:
    """PyTorch is the slower backend for small arrays."""
    entrants = {f"POT {name}, numpy {t.__name__}": looped(solve, arrays, t) for t in (np.float32, np.float64)}
    if len(arrays[0]) == 1:
        entrants[f"POT {name}, torch float32"] = looped(solve, arrays, np.float32, on_torch=True)
    return entrants
