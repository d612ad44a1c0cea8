"""Why does the ``paper`` preset collapse? It labels hidden dev links, with less and less of the gold graph.

python -m experiments.tables.ucgraph_paper_cause
"""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

from experiments.common.graph_runs import documents, run_of, settings
from experiments.common.runs import changed
from experiments.common.script import RESULTS, run_script
from experiments.tables.ucgraph_paper_preset import QUICK
from jtemporal import ucgraph
from jtemporal.data import Document
from jtemporal.report.results import save
from jtemporal.ucgraph.graphs import NA, OPEN, PADDING, gold_graph, padded_nodes
from jtemporal.ucgraph.prediction import predictor

SHOWN = (0.95, 0.5, 0.1, 0.0)  # shares of the gold edges. Training shows the first, and completion the last
DRAWS = 20


@functools.partial(jax.jit, static_argnums=0)
def _labels(network: ucgraph.Network, params: Any, features: np.ndarray, graph: ucgraph.Graph) -> jax.Array:
    return predictor(network, params, features, graph, sampled=False)(graph)[:, :NA].argmax(-1)


def probe(model: ucgraph.Model, texts: list[Document], shown: float, shuffled: bool) -> dict[str, float]:
    """If the text is ``shuffled``, each event gets the vector of another."""
    rng, answers, truths = np.random.default_rng(0), [], []
    for text in texts:
        gold, features = (
            gold_graph(text, model.completion.window).graph,
            model.encoder.event_features(text, cache=True),
        )
        for _ in range(DRAWS):
            hidden = (rng.random(len(gold.edges)) >= shown) & (gold.edges != PADDING)
            graph = dataclasses.replace(gold, edges=np.where(hidden, OPEN, gold.edges))
            nodes = padded_nodes(rng.permutation(features) if shuffled else features, graph)
            answers.append(
                np.asarray(_labels(model.network, model.params, nodes, graph))[hidden & (gold.edges < NA)]
            )
            truths.append(gold.edges[hidden & (gold.edges < NA)])
    answered, true = np.concatenate(answers), np.concatenate(truths)
    shares = {
        "accuracy": np.mean(answered == true),
        "commonest answer": np.bincount(answered).max() / len(true),
        "commonest label": np.bincount(true).max() / len(true),
    }
    return {name: round(100 * float(share), 1) for name, share in shares.items()}


def main(
    config: ucgraph.TrainConfig = QUICK,
    corpora: tuple[str, ...] = ("tb-dense",),
    out: Path = RESULTS / "ucgraph_paper_cause.json",
) -> None:
    table = {}
    for corpus in corpora:
        model = run_of(
            corpus, changed(config, completion__window=1) if corpus == "tb-dense" else config
        ).model()
        table[corpus] = {
            name: {f"{shown:.0%}": probe(model, documents(corpus, "dev"), shown, shuffled) for shown in SHOWN}
            for name, shuffled in (("own text", False), ("shuffled text", True))
        }
        print(corpus, table[corpus], flush=True)
    save(out, {"config": settings(config, (config.seed,)), "table": table})


if __name__ == "__main__":
    run_script(main)
