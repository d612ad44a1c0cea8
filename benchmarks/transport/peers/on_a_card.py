"""GeomLoss and FlashSinkhorn on balanced problems. They take a number of sweeps, not a marginal error."""

import functools
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from benchmarks.transport.workloads import Batch

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
Solver = Callable[[int], Any]  # of the number of sweeps


def _on_device(*arrays: np.ndarray) -> list[torch.Tensor]:
    return [torch.tensor(x, device=_DEVICE) for x in arrays]


def _finished(result: Any) -> Any:
    if _DEVICE == "cuda":
        torch.cuda.synchronize()
    return result


def on_matrices(batch: Batch, epsilon: float) -> Iterator[tuple[str, Solver]]:
    """Each gives the plans. FlashSinkhorn takes no matrix."""
    if importlib.util.find_spec("geomloss"):
        from geomloss.ot import solve_batch

        cost, a, b = _on_device(batch.cost, batch.a, batch.b)
        yield (
            "GeomLoss",
            lambda sweeps: _finished(solve_batch(cost, reg=epsilon, a=a, b=b, max_iter=sweeps).plan),
        )


def on_clouds(x: np.ndarray, y: np.ndarray, epsilon: float) -> Iterator[tuple[str, Solver]]:
    """Each gives the potentials f and g, for even weights and the squared distance."""
    a, b = (np.full(len(points), 1 / len(points), np.float32) for points in (x, y))
    problem = _on_device(a, x, b, y)
    if importlib.util.find_spec("geomloss"):
        yield "GeomLoss", functools.partial(_geomloss, problem, epsilon)
    if importlib.util.find_spec("flash_sinkhorn") and _DEVICE == "cuda":
        for backend in ("symmetric", "alternating"):
            for tf32 in (True, False):
                yield "FlashSinkhorn", functools.partial(_flash, problem, epsilon, backend, tf32)


def _geomloss(problem: list[torch.Tensor], epsilon: float, sweeps: int) -> Any:
    from geomloss.ot import solve_sample

    _, x, _, y = problem
    found = solve_sample(x, y, reg=epsilon, max_iter=sweeps)
    return _finished((found.potential_a, found.potential_b))


def _flash(problem: list[torch.Tensor], epsilon: float, backend: str, tf32: bool, sweeps: int) -> Any:
    from flash_sinkhorn import SamplesLoss

    settings = {"use_epsilon_scaling": False, "eps": epsilon, "n_iters": sweeps, "allow_tf32": tf32}
    return _finished(SamplesLoss("sinkhorn", backend=backend, potentials=True, **settings)(*problem))
