"""Compiles both papers' training steps, and every solver, for 1 and 8 H100s. It needs no GPU.

python -m benchmarks.models.gpu_fit [--only eot ipot] [--topologies h100-8]

It needs the `cuda13` extra. Each result is saved as it comes, beside those that the file holds already.
"""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import tyro

from benchmarks.harness import RESULTS, note
from benchmarks.models.tpu_fit import EOT, UCGRAPH, compiled
from benchmarks.transport.every_solver import EOT_BATCH, SOLVERS, operations, with_gradient
from jtemporal.files import read_json
from jtemporal.report.results import save
from jtemporal.train.aot import peak_gib
from jtemporal.train.sharding import ShardingPlan
from jtemporal.train.topologies import absent

_FLAGS = "--dtype bfloat16 --shard"
STEPS = {"eot": f"{EOT} {_FLAGS}", "ucgraph": f"{UCGRAPH} {_FLAGS}"}


def compiled_solver(name: str, topology_name: str) -> dict[str, Any]:
    """Its value and gradient, on a batch of EOT's size that is split among the cards."""
    topology = absent(topology_name)
    batch = jax.ShapeDtypeStruct(EOT_BATCH, jnp.float32, sharding=ShardingPlan.over(topology.devices).by_rows)
    program = topology.compile(with_gradient(name).trace(batch))
    row = {"peak_gib": peak_gib(program), **operations(program)}
    note(f"{name}, {topology_name}: {row}")
    return row


def main(
    only: tuple[str, ...] = (),
    topologies: tuple[str, ...] = ("h100-1", "h100-8"),
    out: Path = RESULTS / "gpu_fit.json",
) -> None:
    names = [*SOLVERS, *STEPS]
    if unknown := set(only) - set(names):
        raise SystemExit(f"{sorted(unknown)}: the cases are {names}")
    jax.config.update("jax_platforms", "cpu")
    for name in only or names:
        for topology in topologies:
            row = (
                compiled(f"{STEPS[name]} --topology {topology}")
                if name in STEPS
                else compiled_solver(name, topology)
            )
            rows = read_json(out)["rows"] if out.exists() else {}
            rows.setdefault(name, {})[topology] = row
            save(out, {"rows": rows})


if __name__ == "__main__":
    tyro.cli(main)
