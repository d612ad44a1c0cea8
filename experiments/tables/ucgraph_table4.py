"""Table 4: how consistent each decoder's answers are on the test documents, and what that costs in F1.

python -m experiments.tables.ucgraph_table4
"""

from pathlib import Path

import jax
import numpy as np

from experiments.common.graph_runs import (
    DEFAULT,
    PROTOCOLS,
    SEEDS,
    documents,
    over_seeds,
    pairwise,
    run_of,
    settings,
    summary,
)
from experiments.common.runs import changed
from experiments.common.script import RESULTS, run_script
from jtemporal import ucgraph
from jtemporal.algebra import LABELS, decode_ilp
from jtemporal.data import Document, Link
from jtemporal.report.results import save
from jtemporal.ucgraph.graphs import NA, OPEN, listed_graph, padded_nodes
from jtemporal.ucgraph.prediction import predictor

# F1 in Liu et al. 2021, with BERT. Their consistency figure is not defined, so it is not compared.
PRINTED = {
    "tdd-auto": {"pairwise": 57.9, "ILP": 58.1, "graph": 61.2},
    "tdd-man": {"pairwise": 39.9, "ILP": 39.2, "graph": 43.4},
}


def with_ilp(trained: ucgraph.Model, document: Document) -> list[Link]:
    """Maximises the sum of the pairwise model's probabilities over the listed pairs."""
    graph, features = listed_graph(document), trained.encoder.cached_features(trained.encoder.cut(document))
    asked = graph.edges == OPEN
    nodes = padded_nodes(features, graph)
    logits = predictor(trained.network, trained.params, nodes, graph, sampled=False)(graph)
    scores = np.where(np.isin(LABELS, trained.network.labels), jax.nn.softmax(logits[:, :NA])[asked], -np.inf)
    pairs = list(zip(graph.sources[asked].tolist(), graph.targets[asked].tolist(), strict=True))
    labels = decode_ilp(pairs, scores, seconds=600)
    return [
        Link(document.events[i].id, document.events[j].id, x) for (i, j), x in zip(pairs, labels, strict=True)
    ]


def main(
    config: ucgraph.TrainConfig = DEFAULT,
    seeds: tuple[int, ...] = SEEDS,
    corpora: tuple[str, ...] = ("tdd-auto", "tdd-man", "tb-dense"),
    out: Path = RESULTS / "ucgraph_table4.json",
) -> None:
    """The ILP is run on the two corpora that the paper reports it for."""
    table, alone = {}, pairwise(config)
    modes = {"free": changed(config, completion__consistent=False), "consistent": config}
    for corpus in corpora:
        test = documents(corpus, "test")
        runs = {
            "gold": [[document.links for document in test]],
            "pairwise": over_seeds(corpus, "test", alone, "blind", seeds),
        }
        if corpus in PRINTED:
            models = (run_of(corpus, changed(alone, seed=seed)).model() for seed in seeds)
            runs["pairwise + ILP, listed"] = [
                [with_ilp(trained, document) for document in test] for trained in models
            ]
        for protocol in PROTOCOLS:
            for mode, decoded in modes.items():
                runs[f"graph, {mode}, {protocol}"] = over_seeds(corpus, "test", decoded, protocol, seeds)
        table[corpus] = {name: summary(test, found) for name, found in runs.items()}
        for name, row in table[corpus].items():
            print(corpus, name, row["f1"], row.get("consistency"), row["contradictory_documents"], flush=True)
    save(out, {"config": settings(config, seeds), "printed": PRINTED, "table": table})


if __name__ == "__main__":
    run_script(main)
