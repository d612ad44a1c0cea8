"""What each default ε and ρ gives on real data, beside smaller and larger values.

python -m benchmarks.transport.defaults [--only sinkhorn grid]

Each task is solved at multiples of the default setting. It prints a measure of the answer's quality, and the
iterations, as means over the task's problems. A star marks a multiple at which some problem did not converge.
"""

import functools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tyro
from numpy.random import Generator
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from benchmarks.harness import RESULTS
from benchmarks.transport import real_data
from jtemporal import ot
from jtemporal.report.results import save

MULTIPLES = (1 / 16, 1 / 4, 1, 4, 16)


class Case(NamedTuple):
    task: str
    call: functools.partial
    measure: Callable[[Any], float]
    setting: str = "epsilon"


def _sample(rng: Generator, points: np.ndarray, size: int) -> np.ndarray:
    return points[rng.choice(len(points), size, replace=False)]


def _pixels(side: int) -> np.ndarray:
    pixels = np.indices((side, side)).reshape(2, -1).T
    return cdist(pixels, pixels, "sqeuclidean")


def _pairs_of_clouds(rng: Generator, size: int) -> dict[str, list[np.ndarray]]:
    pairs = {"scans": real_data.scans(), "cells": real_data.donors()[:2]}
    return {name: [_sample(rng, points, size) for points in pair] for name, pair in pairs.items()}


def _matrices(rng: Generator, size: int) -> Iterator[tuple[str, tuple[Any, Any, Any]]]:
    for images in real_data.dotmark(32).values():
        yield "DOTmark", (_pixels(32), images[0].ravel(), images[1].ravel())
    for name, clouds in _pairs_of_clouds(rng, size).items():
        yield name, (cdist(*clouds, "sqeuclidean"), *np.full((2, size), 1 / size))


def _blur(cost: np.ndarray, a: np.ndarray, b: np.ndarray) -> Callable[[Any], float]:
    """Where a plan's cost lies between the exact one, at 0, and that of a⊗b, at 100."""
    best, worst = float(ot.exact(cost, a, b).cost), a @ cost @ b
    return lambda found: 100 * (float(found.cost) - best) / (worst - best)


def sinkhorn(rng: Generator, size: int) -> Iterator[Case]:
    for name, problem in _matrices(rng, size):
        yield Case(f"{name}: blur, %", functools.partial(ot.sinkhorn, *problem), _blur(*problem))


def quadratic(rng: Generator, size: int) -> Iterator[Case]:
    for name, problem in _matrices(rng, size):
        if name != "DOTmark":
            yield Case(f"{name}: blur, %", functools.partial(ot.quadratic, *problem), _blur(*problem))


def unbalanced(rng: Generator, size: int) -> Iterator[Case]:
    """A tenth of the first cloud is moved away, by three times its radius."""
    for name, (x, y) in _pairs_of_clouds(rng, size).items():
        moved = np.arange(size) < size // 10
        x[moved, 0] += 3 * np.sqrt(x.var(0).sum()) * np.sign(x[moved, 0] - x[:, 0].mean())
        call = functools.partial(ot.unbalanced, cdist(x, y, "sqeuclidean"))
        for kind, rows in (("true points", ~moved), ("outliers", moved)):
            share = functools.partial(lambda rows, found: 100 * size * found.plan.sum(1)[rows].mean(), rows)
            yield Case(f"{name}: {kind} sent, %", call, share, "rho")


def divergence(rng: Generator, size: int) -> Iterator[Case]:
    for name, (x, y) in _pairs_of_clouds(rng, size).items():
        best = float(ot.exact(cdist(x, y, "sqeuclidean")).cost)
        off = functools.partial(lambda best, found: 100 * abs(found.value / best - 1), best)
        yield Case(f"{name}: off the exact cost, %", functools.partial(ot.sinkhorn_divergence, x, y), off)


def _shifted(side: int, shift: int) -> Iterator[np.ndarray]:
    """Each class's first image, and the same moved by ``shift`` pixels, with the one halfway between them."""
    for images in real_data.dotmark(side).values():
        padded = np.pad(images[0], [(0, shift), (0, 0)])
        yield np.stack([np.roll(padded, by, 0) for by in (0, shift, shift // 2)])


def _misplaced(right: np.ndarray, found: Any) -> float:
    return 50 * np.abs(np.ravel(found.histogram) - right.ravel()).sum()


def grid(rng: Generator, size: int) -> Iterator[Case]:
    for side in (32, 64, 128):
        for first, second, _ in _shifted(side, 3):
            call = functools.partial(ot.sinkhorn_grid, first, second, [np.arange(n) for n in first.shape])
            yield Case(f"DOTmark {side}², moved by 3 pixels: cost / 9", call, lambda found: found.cost / 9)


def barycenters(rng: Generator, size: int) -> Iterator[Case]:
    for *ends, middle in _shifted(32, 8):
        axes, misplaced = [np.arange(n) for n in middle.shape], functools.partial(_misplaced, middle)
        call = functools.partial(ot.grid_barycenter, np.stack(ends), None, axes)
        yield Case("DOTmark on a grid: mass misplaced, %", call, misplaced)
        pixels = np.indices(middle.shape).reshape(2, -1).T
        call = functools.partial(
            ot.barycenter, cdist(pixels, pixels, "sqeuclidean"), np.reshape(ends, (2, -1))
        )
        yield Case("DOTmark by a matrix: mass misplaced, %", call, misplaced)
    x, y = (_sample(rng, points, size // 4) for points in real_data.scans())
    exact = float(ot.exact(cdist(x, y, "sqeuclidean")).cost) / 4

    def excess(found: Any) -> float:
        return sum(float(ot.exact(cdist(found.points, z, "sqeuclidean")).cost) for z in (x, y)) / 2 / exact

    yield Case(
        "scans, free: exact cost / the least",
        functools.partial(ot.free_barycenter, x, np.stack([x, y])),
        excess,
    )


def graphs(rng: Generator, size: int) -> Iterator[Case]:
    def against_its_shuffle(task: str, graph: np.ndarray) -> Case:
        shuffle = rng.permutation(len(graph))
        call = functools.partial(
            ot.fused_gromov_wasserstein, 0 * graph, graph, graph[shuffle][:, shuffle], alpha=1.0
        )
        return Case(f"{task}: matched, %", call, lambda found: 100 * (found.plan.argmax(0) == shuffle).mean())

    nodes = size // 4
    for _ in range(3):
        edges = np.triu(rng.random((nodes, nodes)) < 6 / nodes, 1)
        yield against_its_shuffle("sparse graphs", 1.0 * (edges | edges.T))
    for name, clouds in _pairs_of_clouds(rng, nodes).items():
        for points in clouds:
            yield against_its_shuffle(name, cdist(points, points))
    cells = rng.choice(1047, nodes, replace=False)
    views = [z[cells] / np.linalg.norm(z[cells], axis=1, keepdims=True) for z in real_data.snare_seq()]
    near = (cdist(z, z, "correlation").argsort(1).argsort(1) <= nodes // 10 for z in views)
    hops = [shortest_path(edges, directed=False) for edges in near]
    hops = [np.minimum(h / h[np.isfinite(h)].max(), 1) for h in hops]

    def nearer(found: Any) -> float:
        distances = cdist(ot.barycentric_map(found.plan, views[1]), views[1])
        return 100 * (distances < np.diag(distances)[:, None]).mean()

    call = functools.partial(ot.fused_gromov_wasserstein, 0 * hops[0], *hops, alpha=1.0)
    yield Case("SNARE-seq: cells nearer than the partner, %", call, nearer)


TASKS = {f.__name__: f for f in (sinkhorn, quadratic, unbalanced, divergence, grid, barycenters, graphs)}


def _row(case: Case) -> np.ndarray:
    """The measure, the iterations and whether it converged, for each multiple."""
    default = ot.default_settings(case.call.func, *case.call.args, **case.call.keywords)[case.setting]
    results = [case.call(**{case.setting: multiple * default}) for multiple in MULTIPLES]
    return np.array([[case.measure(r), getattr(r, "between", r).iterations, r.converged] for r in results])


def main(
    only: tuple[str, ...] = (), size: int = 1000, seed: int = 0, out: Path = RESULTS / "ot_defaults.json"
) -> None:
    """Prints the table, and writes it as JSON.

    Args:
        only: the groups of tasks to run. They replace their rows in ``out``.
        size: the points in a cloud. Graphs and free barycenters get a quarter as many.
    """
    table = json.loads(out.read_text())["table"] if only and out.exists() else []
    table = [row for row in table if row["group"] not in only]
    for group in only or TASKS:
        rows: dict[str, list[np.ndarray]] = {}
        for case in TASKS[group](np.random.default_rng(seed), size):
            rows.setdefault(case.task, []).append(_row(case))
        for task, found in rows.items():
            measures, iterations, converged = np.mean(found, 0).T.tolist()
            cells = (
                f"{measure:.3g} ({count:.0f}){'' if share == 1 else '*'}"
                for measure, count, share in zip(measures, iterations, converged, strict=True)
            )
            print(f"| {group} | {task} | {' | '.join(cells)} |", flush=True)
            table.append(
                {
                    "group": group,
                    "task": task,
                    "measure": measures,
                    "iterations": iterations,
                    "converged": converged,
                }
            )
    save(out, {"multiples": MULTIPLES, "size": size, "seed": seed, "table": table})


if __name__ == "__main__":
    tyro.cli(main)
