"""Timing and reporting that all benchmarks share."""

import json
import os
import platform
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

RESULTS = Path(__file__).parent / "results"
_PACKAGES = {"jax", "flax", "numpy", "ott-jax", "pot", "torch", "transformers", "peft"}


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = jax.block_until_ready(run())
    return time.perf_counter() - start, result


def interleaved(
    runs: Mapping[str, Callable[[], Any]], rounds: int, burst: float = 0.0
) -> dict[str, list[float]]:
    """Seconds for each run in each round. Taking turns lets drift in the machine's speed hit all alike.

    A turn repeats its run for ``burst`` seconds and keeps the median, so that a short run is not timed
    while the previous library's threads are still spinning.
    """
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for round_ in range(rounds):
        for name in list(runs)[:: -1 if round_ % 2 else 1]:
            turn = [timed(runs[name])[0]]
            while sum(turn) < burst:
                turn.append(timed(runs[name])[0])
            seconds[name].append(statistics.median(turn))
    return seconds


def medians(seconds: Mapping[str, list[float]]) -> dict[str, float]:
    return {name: statistics.median(values) for name, values in seconds.items()}


def machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    installed = {
        package.name.lower().replace("_", "-"): package.version for package in metadata.distributions()
    }
    return {
        "processor": names[0] if names else platform.processor(),
        "cores": os.cpu_count(),
        "device": jax.devices()[0].device_kind,
        "python": platform.python_version(),
        "versions": {name: installed[name] for name in sorted(_PACKAGES & installed.keys())},
    }


def save(path: Path, results: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"machine": machine(), **results}, indent=1) + "\n")


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
