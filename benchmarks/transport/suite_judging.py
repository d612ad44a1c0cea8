"""How suite.py scores a plan: by a measure of error, against a reference plan."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from benchmarks.transport.suite_entrants import named_by
from benchmarks.transport.suite_plots import FAILED, L1_LABEL
from benchmarks.transport.workloads import Batch
from jtemporal import ot
from jtemporal.errors import require
from jtemporal.functions import load_function

_REFERENCE_TOL = 1e-8


@dataclass(frozen=True)
class Judge:
    """Both functions get one problem at a time, as float64 NumPy arrays with no padding."""

    reference: Callable[..., Any] | None  # (cost, a, b) -> a plan or a Solution; None is Sinkhorn's optimum
    error: Callable[..., Any]  # (plan, reference plan, cost, a, b) -> a number
    label: str
    hopeless: float  # a solver this far off gets no tighter tolerance

    @staticmethod
    def named(reference: str | None, error: str | None) -> "Judge":
        own = None if reference is None else load_function(reference)
        return (
            Judge(own, _l1, L1_LABEL, 1) if error is None else Judge(own, load_function(error), error, FAILED)
        )

    def for_batch(self, batch: Batch, epsilon: float) -> Callable[[Any], float]:
        """A function from a solver's plans, padded or not, to the largest error among them."""
        problems = [(cost, a, b) for a, b, cost in batch.unpadded(np.float64)]
        with jax.enable_x64():
            if self.reference is None:
                best = _unpadded(_sinkhorn_optimum(batch, epsilon), batch)
            else:
                options = named_by(self.reference, epsilon=epsilon, tol=_REFERENCE_TOL)
                best = [_plan_of(self.reference(*problem, **options), problem[0]) for problem in problems]

        def worst(plans: Any) -> float:
            found = _unpadded(plans, batch)
            if not all(np.isfinite(plan).all() for plan in found):
                return FAILED
            errors = [
                self.error(*both, *problem) for *both, problem in zip(found, best, problems, strict=True)
            ]
            require(np.ndim(errors) == 1 and None not in errors, f"{self.label}: must return one number")
            return float(np.fmin(errors, FAILED).max())

        return worst


def _l1(plan: np.ndarray, best: np.ndarray, *_: np.ndarray) -> float:
    return float(np.abs(plan - best).sum())


def _plan_of(answer: Any, cost: np.ndarray) -> np.ndarray:
    plan = np.asarray(getattr(answer, "plan", answer), float)
    require(plan.shape == cost.shape, f"the reference gave shape {plan.shape}, not a plan of {cost.shape}")
    require(np.isfinite(plan).all(), "the reference gave a plan that is not finite")
    return plan


def _unpadded(plans: Any, batch: Batch) -> list[np.ndarray]:
    plans = [np.asarray(plan, float) for plan in plans]
    return [
        plan[a > 0][:, b > 0] if plan.shape == (len(a), len(b)) else plan
        for plan, a, b in zip(plans, batch.a, batch.b, strict=True)
    ]


def _sinkhorn_optimum(batch: Batch, epsilon: float) -> np.ndarray:
    """Our float64 plan. A Sinkhorn plan with the right marginals is optimal, so only those are checked."""
    a, b = (w / w.sum(1, keepdims=True) for w in (batch.a.astype(float), batch.b.astype(float)))
    cost = batch.cost.astype(float)
    plan = np.asarray(ot.sinkhorn(cost, a, b, epsilon=epsilon, tol=_REFERENCE_TOL, max_iters=100_000).plan)
    require(batch.worst_error(list(plan)) <= 1e-6, "the reference plan misses its marginals")
    return plan
