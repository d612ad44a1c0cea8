"""POT as an entrant: its back ends, and the search for its fastest Sinkhorn. ``api`` is POT itself."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import ot as api
from ot.backend import torch  # False if it is not installed

from benchmarks.harness import timed
from benchmarks.transport.race import MOST_SINKHORN_SWEEPS, ON_CPU, Entrant, Trials
from benchmarks.transport.workloads import Batch

_POT_ON_GPU = not ON_CPU and bool(torch) and torch.cuda.is_available()
warnings.filterwarnings("ignore", module=r"ot\.")  # the search tries settings that fail


def _tensor(x: np.ndarray) -> Any:
    return torch.from_numpy(x).to("cuda" if _POT_ON_GPU else "cpu")


def _awaited(plans: Any) -> Any:
    if _POT_ON_GPU:
        torch.cuda.synchronize()
    return plans


def search_pot(batch: Batch, epsilon: float, trials: Trials) -> None:
    """Tries each method, backend and precision."""
    single = len(batch.cost) == 1
    # POT's threshold is on an L2 norm, which is at least the L1 error over the root of the size.
    norm = np.sqrt(batch.cost.shape[-1])

    def in_a_loop(method: str, backend: str, dtype: type, iterations: int) -> Entrant:
        problems = batch.unpadded(dtype)
        if backend == "torch":
            problems = [tuple(map(_tensor, problem)) for problem in problems]
        solve = functools.partial(api.sinkhorn, reg=epsilon, method=method, numItermax=iterations, warn=False)
        return lambda tol: _awaited([solve(*problem, stopThr=tol / norm) for problem in problems])

    def batched(method: str, backend: str, dtype: type, iterations: int) -> Entrant:
        cost, a, b = (_tensor(x.astype(dtype)) for x in dataclasses.astuple(batch))
        options = {"reg": epsilon, "a": a, "b": b, "method": method, "max_iter": iterations, "grad": "detach"}
        return lambda tol: _awaited(api.solve_batch(cost, tol=tol / norm, **options).plan)

    backends = ["numpy", "torch"] if single else ["numpy"]
    settings = [(in_a_loop, "sinkhorn", x, dtype) for dtype in (np.float32, np.float64) for x in backends]
    settings += [(in_a_loop, "sinkhorn_stabilized", "numpy", np.float64)]
    for build, method in (
        [(in_a_loop, "sinkhorn_log")] if single else [(batched, "sinkhorn"), (batched, "log_sinkhorn")]
    ):
        settings += [(build, method, "torch", np.float32)]
    for build, method, backend, dtype in settings:
        if (backend == "torch" and not torch) or (backend != "torch" and _POT_ON_GPU):
            continue
        iterations = MOST_SINKHORN_SWEEPS
        # On a CPU, where a failure takes minutes, give up at four times the best time.
        if ON_CPU and np.isfinite(trials.fastest_peer) and (single or build is batched):
            probe = timed(functools.partial(build(method, backend, dtype, 20), 0.0)).seconds
            iterations = int(np.clip(20 * 4 * trials.fastest_peer / probe, 20, iterations))
        name = f"POT {build.__name__} {method}, {backend} {np.dtype(dtype)}"
        trials.seconds(name, build(method, backend, dtype, iterations))


def looped(
    solve: Callable[..., Any], arrays: tuple[np.ndarray, ...], dtype: type, on_torch: bool = False
) -> Entrant:
    problems = list(zip(*(x.astype(dtype) for x in arrays), strict=True))
    problems = [tuple(map(torch.from_numpy, problem)) for problem in problems] if on_torch else problems
    return lambda threshold: [solve(*problem, threshold) for problem in problems]


def pot_backends(name: str, solve: Callable[..., Any], *arrays: np.ndarray) -> dict[str, Entrant]:
    """PyTorch is the slower backend for small arrays."""
    backends = ["numpy", "torch"] if len(arrays[0]) == 1 and torch else ["numpy"]
    return {
        f"POT {name}, {backend} {dtype.__name__}": looped(solve, arrays, dtype, backend == "torch")
        for backend in backends
        for dtype in (np.float32, np.float64)
    }
