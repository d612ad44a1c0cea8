"""The memory of the variants that store no matrix, and how the time of ``low_rank`` grows.

python -m benchmarks.transport.variant_scaling

Memory is what the compiler plans for a program: its arguments, results and working memory. The divergence is
only compiled, and the others are run too.
"""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import tyro
from skimage import data, transform

from benchmarks.harness import RESULTS, timed
from jtemporal import ot
from jtemporal.report.results import save


def megabytes(program: jax.stages.Compiled) -> float:
    memory = program.memory_analysis()
    return (memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes) / 1e6


def measured(program: jax.stages.Compiled, *arguments: Any) -> dict[str, Any]:
    """``program`` gives a value with its solution, and the gradient."""
    seconds, ((_, solution), _) = min(
        (timed(lambda: program(*arguments)) for _ in range(2)), key=lambda x: x.seconds
    )
    found = {
        "converged": bool(solution.converged),
        "iterations": int(solution.iterations),
        "seconds": seconds,
    }
    return found | {"megabytes": megabytes(program)}


def with_gradient(solve: Any, *arguments: Any) -> jax.stages.Compiled:
    def value(*arguments: Any) -> tuple[jax.Array, Any]:
        solution = solve(*arguments)
        return solution.objective, solution

    return jax.jit(jax.value_and_grad(value, (0, 1), has_aux=True)).lower(*arguments).compile()


def main(
    points: int = 30_000,
    side: int = 256,
    epsilons: tuple[float, ...] = (1e-2, 1e-3, 2e-4),
    low_rank_sizes: tuple[int, ...] = (1000, 10_000, 100_000),
    out: Path = RESULTS / "ot_variant_scaling.json",
) -> None:
    cloud = jax.ShapeDtypeStruct((points, 3), np.float32)
    divergence = jax.jit(
        jax.value_and_grad(lambda x, y: ot.sinkhorn_divergence_points(x, y, epsilon=0.05).value, (0, 1))
    )
    results: dict[str, Any] = {
        "divergence": {"points": points, "megabytes": megabytes(divergence.lower(cloud, cloud).compile())}
    }

    images = [transform.resize(load(), (side, side)) + 0.01 for load in (data.camera, data.coins)]
    a, b = (np.float32(image / image.sum()) for image in images)
    program = with_gradient(lambda a, b, epsilon: ot.sinkhorn_grid(a, b, epsilon=epsilon), a, b, 1.0)
    results["grid"] = [{"side": side, "epsilon": x, **measured(program, a, b, x)} for x in epsilons]

    results["low_rank"] = []
    for size in low_rank_sizes:
        x, y = np.random.default_rng(1).normal(size=(2, size, 8)).astype(np.float32)
        y *= np.linspace(0.5, 1.5, 8, dtype=np.float32)
        results["low_rank"].append({"points": size, **measured(with_gradient(ot.low_rank, x, y), x, y)})
    print(results)
    save(out, results)


if __name__ == "__main__":
    tyro.cli(main)
