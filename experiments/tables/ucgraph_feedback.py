"""Why do the graph's own edges not help it, blind, and what would? Run again, it resumes.

python -m experiments.tables.ucgraph_feedback

It cross-validates over the train and dev documents, and reads no test document.
"""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from experiments.common import graph_variants
from experiments.common.found_dates import found_dates, with_found_dates
from experiments.common.graph_runs import DATED_SHARE, DEFAULT, folds_of, pairwise
from experiments.common.graph_variants import Variant
from experiments.common.runs import changed, remembered
from experiments.common.script import RESULTS, run_script
from jtemporal import nn, ucgraph
from jtemporal.algebra.triangles import satisfiable, triangles
from jtemporal.data import Document
from jtemporal.metrics.relations import f1, tallies
from jtemporal.report.results import save
from jtemporal.ucgraph.graphs import NA, OPEN, PADDING, VAGUE, gold_graph, padded_nodes

CONFIG = changed(DEFAULT, mask__dated_share=DATED_SHARE, completion__samples=10)
AT_ONCE = {"order": "independent", "samples": 1, "consistent": False, "anchor": 0.0}
DECODERS = {
    "at once": AT_ONCE,
    "certain first": {"anchor": 0.0},
    "random order": {"anchor": 0.0, "order": "random"},
    "certain first, anchored": {},
}
SHOWN = 0.3  # the share of a document's links that a probe puts in the graph


def variants(config: ucgraph.TrainConfig) -> dict[str, Variant]:
    return {
        "pairwise": Variant(pairwise(config)),
        "gold edges": Variant(config),
        "own guesses": Variant(changed(config, mask__guessed_share=1.0)),
        "half of each": Variant(changed(config, mask__guessed_share=0.5)),
        "two-step paths": Variant(config, paths=True),
    }


@functools.partial(jax.jit, static_argnums=0)
def _labels(network: ucgraph.Network, params: Any, features: Any, graph: ucgraph.Graph) -> jax.Array:
    logits = network.apply({"params": params["network"]}, ucgraph.standardised(params, features), graph)
    return logits[:, :NA].argmax(-1)


def probe(model: ucgraph.Model, document: Document) -> dict[str, list[int]]:
    """Puts some links in the graph, and counts the right answers for the others, out of all of them.

    *Scattered errors* are as often wrong as the model's own guesses, but on pairs that are drawn at random.
    """
    gold, rng = gold_graph(document).graph, np.random.default_rng(0)
    features, truth = padded_nodes(model.encoder.event_features(document, cache=True), gold), gold.edges
    linked, empty = (truth >= 0) & (truth < VAGUE), np.where(truth == PADDING, PADDING, OPEN).astype(np.int32)
    shown = linked & (rng.random(len(truth)) < SHOWN)

    def answers(edges: np.ndarray) -> np.ndarray:
        graph = dataclasses.replace(gold, edges=np.where(shown, edges, empty).astype(np.int32))
        return np.asarray(_labels(model.network, model.params, features, graph))

    own = answers(empty)
    wrong = rng.choice(np.flatnonzero(shown), (own != truth)[shown].sum(), replace=False)
    scattered = truth.copy()
    scattered[wrong] = (truth[wrong] + rng.integers(1, VAGUE, len(wrong))) % VAGUE
    inputs = {"no edges": empty, "own guesses": own, "scattered errors": scattered, "gold edges": truth}
    asked = linked & ~shown
    counts = {name: [(answers(edges) == truth)[asked].sum(), asked.sum()] for name, edges in inputs.items()}

    sides = triangles(list(zip(gold.sources[linked].tolist(), gold.targets[linked].tolist(), strict=True)))
    has_error = (own != truth)[linked][sides].any(-1)
    holds = satisfiable()[tuple(own[linked][sides].T)]
    counts["wrong triangles that can hold"] = [(has_error & holds).sum(), has_error.sum()]
    return {name: [int(x) for x in pair] for name, pair in counts.items()}


def fold_scores(train: Sequence[Document], held_out: Sequence[Document], variant: Variant) -> dict[str, Any]:
    """Tallies for each document that is held out."""
    config = variant.config
    model = graph_variants.train(list(map(with_found_dates, train)), nn.load_encoder(config.encoder), variant)

    def decoded(changes: dict[str, Any], dated: bool = True) -> list[list[int]]:
        completion = changed(config.completion, **changes)
        found = [
            ucgraph.predict(model, d, completion, cache=True, dates=found_dates(d) if dated else None)
            for d in held_out
        ]
        return tallies(held_out, [timeline.relations for timeline in found]).tolist()

    decoders = DECODERS if config.network.layers else {"at once": AT_ONCE}
    return {
        "tallies": {"at once, no dates": decoded(AT_ONCE, dated=False)}
        | {name: decoded(changes) for name, changes in decoders.items()},
        "probes": [probe(model, document) for document in held_out],
    }


def gain(counts: np.ndarray, rival: np.ndarray) -> dict[str, Any]:
    """F1, and its lead over the rival's, with an interval over documents."""
    drawn = np.random.default_rng(0).integers(len(counts), size=(2000, len(counts)))
    return {
        "f1": round(float(f1(counts)), 1),
        "gain": round(float(f1(counts) - f1(rival)), 1),
        "interval": np.percentile(f1(counts[drawn]) - f1(rival[drawn]), [2.5, 97.5]).round(1).tolist(),
    }


def main(
    config: ucgraph.TrainConfig = CONFIG,
    corpora: tuple[str, ...] = ("tdd-auto", "tdd-man"),
    folds: int = 3,
    out: Path = RESULTS / "ucgraph_feedback.json",
) -> None:
    """Each fold has a seed of its own. Gains are over the pairwise model, which has the same dates."""
    table: dict[str, dict[str, Any]] = {}
    for corpus in corpora:
        counts = {}
        for name, variant in variants(config).items():
            parts = [
                remembered(fold_scores, *fold, variant._replace(config=changed(variant.config, seed=seed)))
                for seed, fold in enumerate(folds_of(corpus, folds))
            ]
            own = {x: np.concatenate([part["tallies"][x] for part in parts]) for x in parts[0]["tallies"]}
            counts[name], probes = own, [row for part in parts for row in part["probes"]]
            totals = {x: np.sum([row[x] for row in probes], 0) for x in probes[0]}
            row: dict[str, Any] = {
                "decoders": {x: gain(found, counts["pairwise"]["at once"]) for x, found in own.items()},
                "probes": {x: round(100 * some / max(every, 1), 1) for x, (some, every) in totals.items()},
            }
            if "random order" in own:
                row["certain first over random"] = gain(own["certain first"], own["random order"])
                row["certain first over at once"] = gain(own["certain first"], own["at once"])
            table.setdefault(corpus, {})[name] = row
            print(corpus, name, row, flush=True)
    save(out, {"config": dataclasses.asdict(config), "folds": folds, "table": table})


if __name__ == "__main__":
    run_script(main)
