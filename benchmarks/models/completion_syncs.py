"""Counts how often a GPU must ask the host while it completes a document, from the compiled program.

JAX_PLATFORMS=cpu python -m benchmarks.models.completion_syncs    # needs jtemporal[cuda13], but no GPU

The host is asked before each turn of a loop whose length the compiler does not know, once more as it ends,
and at each branch. The count is a bound for every document of that size.
"""

import re
from pathlib import Path

import jax
import numpy as np
import tyro

from benchmarks.harness import RESULTS
from jtemporal import ucgraph
from jtemporal.data import Document, Mention
from jtemporal.report.results import save
from jtemporal.train.sharding import ShardingPlan
from jtemporal.train.topologies import absent
from jtemporal.ucgraph.model import initial_params
from jtemporal.ucgraph.prediction import complete_document

_FEATURES = 768


def host_syncs(program: str) -> int:
    """The most that a program, in XLA's text form, can need. Every loop must have a known length or bound."""
    computations = dict(re.findall(r"^(?:ENTRY )?%(\S+) \(.*?\{$(.*?)^\}", program, re.MULTILINE | re.DOTALL))

    def of_instruction(line: str) -> int:
        inner = [of_computation(name) for name in re.findall(r"%([\w.\-]+)", line) if name in computations]
        if " conditional(" in line:
            return 1 + max(inner)
        if " while(" not in line:
            return sum(inner)
        if length := re.search(r'"known_trip_count":\{"n":"(\d+)"', line):
            return int(length[1]) * sum(inner)
        if bound := re.search(r'at_most_(\d+)_blocks/while"', line):
            return int(bound[1]) * (1 + sum(inner)) + 1
        raise ValueError(f"this loop has no bound: {line.strip()}")

    def of_computation(name: str) -> int:
        return sum(map(of_instruction, computations[name].splitlines()))

    return of_computation(re.findall(r"^ENTRY %(\S+)", program, re.MULTILINE)[0])


def document(events: int) -> Document:
    """Three events to a sentence."""
    text = "It rained, hailed, snowed. " * -(-events // 3)
    words = list(re.finditer(r"\w+ed", text))[:events]
    return Document("weather", text, tuple(Mention(f"e{n}", m[0], *m.span()) for n, m in enumerate(words)))


def compiled_completion(preset: str, events: int, topology: str) -> str:
    config, devices, key = ucgraph.PRESETS[preset], absent(topology), jax.random.key(0)
    network = ucgraph.Network(config.network)
    graph = ucgraph.empty_graph(document(events), config.completion.window)
    params = jax.eval_shape(lambda: initial_params(network, _FEATURES, key))
    features, sharding = (
        np.zeros((len(graph.sentences), _FEATURES), np.float32),
        ShardingPlan.over(devices.devices).of_weights(()),
    )
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), (params, features, graph, key)
    )
    return devices.compile(complete_document.trace(network, config.completion, *shapes)).as_text()


def main(
    events: tuple[int, ...] = (300, 1400),
    presets: tuple[str, ...] = tuple(ucgraph.PRESETS),
    topology: str = "h100-1",
    out: Path = RESULTS / "completion_syncs.json",
) -> None:
    """Compiles each preset's completion for documents of so many ``events``. Nothing is run."""
    rows = []
    for preset in presets:
        for count in events:
            syncs = host_syncs(compiled_completion(preset, count, topology))
            rows.append({"preset": preset, "events": count, "most_host_syncs": syncs})
            print(rows[-1], flush=True)
    save(out, {"topology": topology, "rows": rows})


if __name__ == "__main__":
    tyro.cli(main)
