"""One library's side of large_clouds.py, in a process of its own, which may have another JAX. Prints JSON."""

import functools
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

EPSILON = 0.05
Value = Callable[[jax.Array, jax.Array], jax.Array]


def ours(sweeps: int) -> Value:
    from jtemporal import ot

    return lambda x, y: ot.sinkhorn_points(x, y, epsilon=EPSILON, tol=0.0, max_iters=sweeps).objective


def theirs(sweeps: int, batch_size: int, log: bool) -> Value:
    from ott.geometry.pointcloud import PointCloud
    from ott.solvers.linear import solve

    counts = {"min_iterations": sweeps, "max_iterations": sweeps, "inner_iterations": sweeps, "lse_mode": log}
    return lambda x, y: solve(PointCloud(x, y, epsilon=EPSILON, batch_size=batch_size), **counts).reg_ot_cost


def memory(name: str) -> float:
    """In MB, as Linux reports it."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[name].removesuffix("kB")) * 1024 / 1e6


def main(library: str, size: int, batch_size: int) -> None:
    peer = functools.partial(theirs, batch_size=batch_size, log=library.endswith("log"))
    make = ours if library == "jtemporal" else peer
    x, y = jax.device_put(
        tuple(np.random.default_rng(1).normal(size=(2, size, 64)).astype(np.float32) / 128**0.5)
    )
    seconds, value = {}, 0.0
    for sweeps in (2, 5):
        run = jax.jit(make(sweeps)).lower(x, y).compile()
        for _ in range(3):  # the fastest counts, since a difference of two times doubles their noise
            start = time.perf_counter()
            value = float(run(x, y))
            seconds[sweeps] = min(seconds.get(sweeps, float("inf")), time.perf_counter() - start)
    gradient = jax.jit(jax.value_and_grad(make(5), (0, 1))).lower(x, y).compile()
    results = {
        "jax": jax.__version__,
        "seconds_a_sweep": (seconds[5] - seconds[2]) / 3,
        "value": value,
        "gradient_working_mb": gradient.memory_analysis().temp_size_in_bytes / 1e6,
    }
    if library == "jtemporal" and Path("/proc/self/clear_refs").exists():
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = memory("VmRSS")
        jax.block_until_ready(gradient(x, y))
        results["gradient_process_growth_mb"] = memory("VmHWM") - before
    print(json.dumps(results))


if __name__ == "__main__":
    _, library, size, batch_size = sys.argv
    main(library, int(size), int(batch_size))
