"""The search for a peer's fastest Sinkhorn whose plans have the right marginals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from benchmarks.harness import note, timed
from benchmarks.transport.workloads import Batch

TOLERANCE = 1e-3
MAX_ITERS = 10_000
ON_CPU = jax.default_backend() == "cpu"


@dataclass
class Trial:
    """``run`` is what is timed; ``plans`` turns its result into one plan for each problem."""

    name: str
    run: Callable[[], Any]
    plans: Callable[[Any], Any]
    seconds: float = np.inf  # infinite unless it passed
    first_call: float = 0.0
    error: float = np.inf


class Search:
    """Tries settings on one batch, and remembers how each did."""

    def __init__(self, batch: Batch, epsilon: float, gradient: bool) -> None:
        self.batch, self.epsilon, self.gradient = batch, epsilon, gradient
        self.tried: dict[str, Trial] = {}

    def attempt(self, trial: Trial) -> Trial:
        if trial.name not in self.tried:
            trial.first_call, result = timed(trial.run)
            trial.error = self.batch.worst_error(trial.plans(result))
            if trial.error <= TOLERANCE:
                trial.seconds = timed(trial.run).seconds
                if trial.seconds < min(2 * self.fastest, 0.5):
                    trial.seconds = min(timed(trial.run).seconds for _ in range(3))
            note(f"    {trial.name}: error {trial.error:.1e}, {trial.seconds * 1e3:.1f} ms")
            self.tried[trial.name] = trial
        return self.tried[trial.name]

    @property
    def fastest(self) -> float:
        return min((trial.seconds for trial in self.tried.values()), default=np.inf)

    def best(self, library: str) -> Trial | None:
        passed = [e for name, e in self.tried.items() if name.startswith(library) and e.error <= TOLERANCE]
        return min(passed, key=lambda trial: trial.seconds, default=None)
