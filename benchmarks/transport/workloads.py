"""The solver benchmark's problems: cosine costs between seeded Gaussian points, and real geometry."""

from dataclasses import dataclass

import numpy as np

from benchmarks.transport import geometry
from jtemporal import ot


@dataclass(frozen=True)
class Workload:
    count: int
    n: int
    m: int
    epsilons: tuple[float, ...]  # as fractions of the mean cost
    fewest: int | None = None  # if given, each side has between this many points and n (or m)
    clusters: int = 0
    gradient: bool = False
    exact: bool = False  # also race IPOT against an exact solver
    family: str | None = None  # of geometry.py, in place of the Gaussian points


SUITES = {
    "main": {
        "events": Workload(1024, 16, 16, (0.05, 0.01), fewest=3, gradient=True, exact=True),
        "tokens": Workload(64, 128, 128, (0.05, 0.01), exact=True),
        "ragged": Workload(40, 100, 160, (), fewest=50, exact=True),
        "large": Workload(1, 2048, 2048, (0.05, 0.01, 0.002)),
        "tokens, clustered": Workload(64, 128, 128, (0.01,), clusters=8),
        "large, clustered": Workload(1, 2048, 2048, (0.01,), clusters=8),
        **{name: Workload(1, 1024, 1024, (0.01,), family=name) for name in geometry.FAMILIES},
        "digit histograms": Workload(256, 64, 64, (0.01,), family="digit histograms"),
    },
    "other": {
        "700 ragged 12×21": Workload(700, 12, 21, (0.05, 0.01), fewest=2, gradient=True, exact=True),
        "200 of 40×56": Workload(200, 40, 56, (0.05, 0.01), exact=True),
        "37 of 200×90": Workload(37, 200, 90, (0.05, 0.01), exact=True),
        "one 1100×3000": Workload(1, 1100, 3000, (0.05, 0.01)),
    },
}


@dataclass(frozen=True)
class Batch:
    cost: np.ndarray
    a: np.ndarray
    b: np.ndarray

    def unpadded(self, dtype: type) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each problem as POT takes it: (a, b, cost) with no padding."""
        problems = []
        for cost, a, b in zip(self.cost, self.a, self.b, strict=True):
            weights = (w[w > 0].astype(dtype) for w in (a, b))
            problems.append(
                (*(w / w.sum() for w in weights), np.ascontiguousarray(cost[a > 0][:, b > 0], dtype))
            )
        return problems

    @property
    def mean_cost(self) -> float:
        return float(np.einsum("bi,bij,bj->b", self.a, self.cost, self.b).mean())

    def worst_error(self, plans: list[np.ndarray]) -> float:
        """The largest L1 error of both marginals, measured here in float64 for every solver alike."""
        errors = []
        plans = plans if isinstance(plans, list) or hasattr(plans, "cpu") else np.asarray(plans)
        for plan, a, b in zip(plans, self.a, self.b, strict=True):
            plan = np.asarray(plan.cpu() if hasattr(plan, "cpu") else plan, np.float64)
            a, b = (w if len(w) == size else w[w > 0] for w, size in zip((a, b), plan.shape, strict=True))
            errors.append(np.abs(plan.sum(1) - a).sum() + np.abs(plan.sum(0) - b).sum())
        return float(np.nan_to_num(errors, nan=np.inf).max())


def make(workload: Workload, dimension: int, seed: int) -> Batch:
    rng = np.random.default_rng(seed)
    if workload.family in geometry.FAMILIES:
        clouds = geometry.FAMILIES[workload.family](rng, workload.m)
        return Batch(clouds.cost[None], clouds.a[None], clouds.b[None])
    if workload.family:
        clouds = geometry.digit_histograms(rng, workload.count)
        return Batch(np.tile(clouds.cost, (workload.count, 1, 1)), clouds.a, clouds.b)
    centres = rng.normal(size=(workload.count, max(workload.clusters, 1), dimension))

    def points(size: int) -> np.ndarray:
        noise = rng.normal(size=(workload.count, size, dimension))
        if not workload.clusters:
            return noise
        members = rng.integers(workload.clusters, size=(workload.count, size, 1))
        return np.take_along_axis(centres, members, axis=1) + 0.3 * noise

    def weights(size: int) -> np.ndarray:
        lengths = rng.integers(workload.fewest or size, size + 1, size=(workload.count, 1))
        return ((np.arange(size) < lengths) / lengths).astype(np.float32)

    cost = np.asarray(ot.cosine_cost(points(workload.n), points(workload.m)))
    return Batch(cost, weights(workload.n), weights(workload.m))
