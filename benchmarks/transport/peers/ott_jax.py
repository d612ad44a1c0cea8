"""OTT-JAX's entrants, for every race."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters import batching
from ott.geometry import costs
from ott.geometry.epsilon_scheduler import Epsilon
from ott.geometry.geometry import Geometry
from ott.geometry.grid import Grid
from ott.geometry.pointcloud import PointCloud
from ott.initializers.linear.initializers import DefaultInitializer
from ott.initializers.linear.initializers_lr import KMeansInitializer, RandomInitializer
from ott.problems.linear.barycenter_problem import FixedBarycenterProblem, FreeBarycenterProblem
from ott.problems.linear.linear_problem import LinearProblem
from ott.problems.quadratic.quadratic_problem import QuadraticProblem
from ott.solvers.linear import solve, solve_univariate
from ott.solvers.linear.acceleration import AndersonAcceleration, Momentum
from ott.solvers.linear.continuous_barycenter import FreeWassersteinBarycenter
from ott.solvers.linear.discrete_barycenter import FixedBarycenter
from ott.solvers.linear.sinkhorn import Sinkhorn
from ott.solvers.linear.sinkhorn_lr import LRSinkhorn
from ott.solvers.quadratic.gromov_wasserstein import GromovWasserstein
from ott.tools import sliced as ott_sliced
from ott.tools import soft_sort
from ott.tools.sinkhorn_divergence import sinkhorn_divergence

from benchmarks.harness import timed
from benchmarks.transport.race import MOST_SINKHORN_SWEEPS, MOST_SWEEPS, ON_CPU, Entrant, Trials, mapped
from benchmarks.transport.workloads import Batch

# OTT-JAX 0.6.0's batch_size mode asks this about custom array types. JAX no longer exports it.
batching.is_vmappable = lambda _: False  # type: ignore[attr-defined]


def mode(log: bool) -> str:
    return "log" if log else "kernel"


def each_momentum(log: bool, solve: Callable[..., Any], *arrays: np.ndarray) -> dict[str, Entrant]:
    """``solve`` takes one problem's arrays, the momentum, and the threshold."""
    run = mapped(solve, *arrays)
    return {f"OTT-JAX {mode(log)}, momentum {x}": functools.partial(run, x) for x in (1.5, 1.0, 1.25, 1.75)}


def _settings(log: bool, momentum: Any, threshold: Any, **options: Any) -> dict[str, Any]:
    settings = {"lse_mode": log, "threshold": threshold, "inner_iterations": 5, "max_iterations": MOST_SWEEPS}
    return settings | {"momentum": Momentum(value=momentum)} | options


def with_defaults(epsilon: float, cost: Any) -> Any:
    solved = solve(Geometry(cost, epsilon=epsilon))
    return solved.matrix, solved.reg_ot_cost


def sinkhorn(log: bool, epsilon: float, cost: Any, a: Any, b: Any, threshold: Any) -> Any:
    """With adaptive momentum, which is a good setting where there is no time for a search."""
    solver = Sinkhorn(**_settings(log, 1.0, threshold) | {"momentum": Momentum(start=20)})
    return solver(LinearProblem(Geometry(cost.astype(a.dtype), epsilon=epsilon), a, b))


def on_clouds(
    log: bool, epsilon: float, rho: float, rows: int, x: Any, y: Any, momentum: Any, threshold: Any
) -> Any:
    """In blocks of ``rows``. With a finite ρ, its plan is a multiple of ours, as ``relaxed`` explains."""
    tau = 1 / (1 + epsilon / rho)
    problem = LinearProblem(PointCloud(x, y, epsilon=epsilon, batch_size=rows), tau_a=tau, tau_b=tau)
    return Sinkhorn(**_settings(log, momentum, threshold, recenter_potentials=log and tau < 1))(problem)


def relaxed(
    log: bool, epsilon: float, rho_a: float, rho_b: float, cost: Any, momentum: Any, threshold: Any
) -> Any:
    """OTT-JAX's entropy is not relative to a⊗b, which for even weights is a shift of the cost."""
    tau_a, tau_b = (1 / (1 + epsilon / rho) for rho in (rho_a, rho_b))
    geometry = Geometry(cost + np.float32(epsilon * np.log(cost.size)), epsilon=epsilon)
    solver = Sinkhorn(**_settings(log, momentum, threshold, recenter_potentials=log and rho_b < np.inf))
    return solver(LinearProblem(geometry, tau_a=tau_a, tau_b=tau_b))


def distances(x: Any, y: Any, p: float | None = None) -> Any:
    """Squared, or else in the p-norm."""
    return PointCloud(x, y, p and (costs.Euclidean() if p == 2 else costs.PNormP(p))).cost_matrix


def divergence(
    log: bool, epsilon: float, x: Any, y: Any, momentum: Any, threshold: Any, **options: Any
) -> Any:
    settings = _settings(log, momentum, threshold, inner_iterations=2 if options.get("batch_size") else 5)
    value, _ = sinkhorn_divergence(PointCloud, x, y, epsilon=epsilon, solve_kwargs=settings, **options)
    return value


def graphs(log: bool, epsilon: float, alpha: float, cost: Any, x: Any, y: Any, threshold: Any) -> Any:
    """Its gradient of the quadratic term is half of ours. With momentum, its inner solves do not converge."""
    problem = QuadraticProblem(Geometry(x), Geometry(y), Geometry(cost), (1 - alpha) / (2 * alpha))
    options = {"warm_start": True, "threshold": threshold / 100, "min_iterations": 1, "max_iterations": 200}
    return GromovWasserstein(Sinkhorn(**_settings(log, 1.0, threshold)), epsilon / (2 * alpha), **options)(
        problem
    ).matrix


def barycenter(log: bool, epsilon: float, cost: Any, histograms: Any, threshold: Any) -> Any:
    solver = FixedBarycenter(threshold, inner_iterations=5, max_iterations=100, lse_mode=log)
    return solver(FixedBarycenterProblem(Geometry(cost, epsilon=epsilon), histograms)).histogram


def grid(epsilon: float, a: Any, b: Any, momentum: Any, threshold: Any) -> Any:
    problem = LinearProblem(Grid(grid_size=a.shape, epsilon=epsilon), a.ravel(), b.ravel())
    return Sinkhorn(**_settings(False, momentum, threshold))(problem).reg_ot_cost


def grid_barycenter(epsilon: float, histograms: Any, weights: Any, threshold: Any) -> Any:
    count, *shape = histograms.shape
    problem = FixedBarycenterProblem(
        Grid(grid_size=shape, epsilon=epsilon), histograms.reshape(count, -1), weights
    )
    solver = FixedBarycenter(threshold, inner_iterations=5, max_iterations=300, lse_mode=False)
    return solver(problem, jnp.zeros_like(problem.a)).histogram.reshape(shape)


def free_barycenter(log: bool, epsilon: float, y: Any, b: Any, momentum: Any, threshold: Any) -> Any:
    linear = Sinkhorn(**_settings(log, momentum, jnp.maximum(threshold, 1e-3), max_iterations=300))
    solver = FreeWassersteinBarycenter(linear, threshold / 10, min_iterations=1, max_iterations=300)
    return solver(FreeBarycenterProblem(y, b, epsilon=epsilon), y.shape[1], y[0]).x


def low_rank(start: str, rank: int, x: Any, y: Any, gamma: Any, threshold: Any) -> Any:
    first = (
        RandomInitializer(rank)
        if start == "random"
        else KMeansInitializer(rank, min_iterations=5, max_iterations=20)
    )
    options = {"lse_mode": False, "inner_iterations": 5, "min_iterations": 10, "max_iterations": 500}
    found = LRSinkhorn(rank, gamma, initializer=first, threshold=threshold, **options)(
        LinearProblem(PointCloud(x, y))
    )
    return found.reg_ot_cost, (found.q, found.r, found.g)


def line(x: Any, y: Any, a: Any, b: Any, _: Any) -> Any:
    return solve_univariate(PointCloud(x[:, None], y[:, None], costs.PNormP(1)), a, b).ot_costs[0]


def sliced(directions: Any, x: Any, y: Any, _: Any) -> Any:
    return ott_sliced.sliced_wasserstein(x, y, proj_fn=lambda points: points @ directions.T)[0]


def soft(name: str, momentum: float, log: bool, x: Any, threshold: Any) -> Any:
    """``name`` is "ranks" or "sort". The gradient is unrolled, since the implicit one is NaN in our races."""
    options = _settings(log, momentum, threshold, implicit_diff=None, initializer=DefaultInitializer())
    return getattr(soft_sort, name)(x, **options)


@dataclass(frozen=True)
class OttSetting:
    mode: str
    batching: str = "lax.map"
    acceleration: str = "plain"
    check_every: int = 10


_ACCELERATIONS: dict[str, dict[str, Any]] = {
    "plain": {},
    **{f"momentum {value}": {"momentum": Momentum(value=value)} for value in (1.3, 1.6, 1.8)},
    "adaptive momentum": {"momentum": Momentum(start=20)},
    "Anderson": {"anderson": AndersonAcceleration(memory=5, refresh_every=1)},
    "epsilon decay": {},
}


@functools.cache
def _ott_solver(setting: OttSetting, gradient: bool, max_iters: int) -> Callable[..., jax.Array]:
    """It gives the plans, which are also the value's gradient."""

    def solve(cost: jax.Array, a: jax.Array, b: jax.Array, epsilon: Any, threshold: jax.Array) -> Any:
        solver = Sinkhorn(
            lse_mode=setting.mode == "log",
            threshold=threshold,
            inner_iterations=setting.check_every,
            max_iterations=max_iters,
            **_ACCELERATIONS[setting.acceleration],
        )
        if setting.acceleration == "epsilon decay":
            epsilon = Epsilon(epsilon, init=16.0, decay=0.85)
        solved = solver(LinearProblem(Geometry(cost_matrix=cost, epsilon=epsilon), a, b))
        return solved.reg_ot_cost if gradient else solved.matrix

    one = jax.grad(solve) if gradient else solve

    def run(cost: jax.Array, a: jax.Array, b: jax.Array, *settings: jax.Array) -> Any:
        if setting.batching == "vmap":
            return jax.vmap(one, (0, 0, 0, None, None))(cost, a, b, *settings)
        return jax.lax.map(lambda problem: one(*problem, *settings), (cost, a, b))

    return jax.jit(run)


def search_ott(batch: Batch, epsilon: float, gradient: bool, trials: Trials) -> None:
    """For each mode: picks the batching, then the acceleration, then how often to check."""
    inputs = (*(jnp.asarray(x) for x in dataclasses.astuple(batch)), jnp.float32(epsilon))
    single = len(batch.cost) == 1

    def iteration_cap(mode: str) -> int:
        """On one large problem, stops a setting once it has taken about four times the best time so far."""
        if not (single and ON_CPU and np.isfinite(trials.fastest_peer)):
            return MOST_SINKHORN_SWEEPS
        probe = functools.partial(_ott_solver(OttSetting(mode), False, 20), *inputs, 0.0)
        twenty = min(timed(probe).seconds for _ in range(2))
        doublings = int(np.ceil(np.log2(max(3 * trials.fastest_peer / twenty, 1))))
        return min(MOST_SINKHORN_SWEEPS, 20 * 2**doublings)

    def seconds(setting: OttSetting, cap: int) -> float:
        name = "OTT-JAX {}, {}, {}, check every {}".format(*dataclasses.astuple(setting))
        return trials.seconds(name, functools.partial(_ott_solver(setting, gradient, cap), *inputs))

    # Solving one problem after another would leave most of an accelerator idle.
    batchings = ["lax.map"] if single else ["lax.map", "vmap"] if ON_CPU else ["vmap"]
    for mode in ("kernel", "log"):
        setting = OttSetting(mode)
        for field, options in (
            ("batching", batchings),
            ("acceleration", [name for name in _ACCELERATIONS if mode == "log" or name != "Anderson"]),
            ("check_every", [10, 5, 2]),
        ):
            timer = functools.partial(seconds, cap=iteration_cap(mode))
            candidates = [dataclasses.replace(setting, **{field: option}) for option in options]
            setting = min(_worth_trying(candidates, timer), key=timer)
            if mode == "kernel" and "OTT-JAX" not in trials.best and trials.last_distance > 0.5:
                break  # the kernel has underflowed, which no acceleration can fix


def _worth_trying(candidates: list[OttSetting], timer: Callable[[OttSetting], float]) -> Iterator[OttSetting]:
    """Stops raising the momentum once that has failed to help, since a diverging run takes minutes."""
    best, rising = np.inf, True
    for setting in candidates:
        fixed_momentum = candidates[0].acceleration == "plain" and setting.acceleration.startswith("momentum")
        if rising or not fixed_momentum:
            yield setting
            rising &= not fixed_momentum or timer(setting) < 1.3 * best
            best = min(best, timer(setting))
