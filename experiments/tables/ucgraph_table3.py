"""Table 3, and MATRES: the baselines, and each encoder with and without the graph. Run again, it resumes.

python -m experiments.tables.ucgraph_table3 [--corpora tdd-auto] [--models roberta caevo]
"""

from collections import Counter
from pathlib import Path
from typing import Any, Literal, get_args

from experiments.common import graph_baselines
from experiments.common.graph_runs import (
    DATED_SHARE,
    DEFAULT,
    PROTOCOLS,
    SEEDS,
    WITHOUT_VAGUE,
    dev_f1_by_rate,
    documents,
    over_seeds,
    pairwise,
    settings,
    summary,
    tuned,
)
from experiments.common.runs import changed
from experiments.common.script import RESULTS, run_script
from experiments.common.search import highest
from experiments.common.tables import update
from jtemporal import ucgraph
from jtemporal.algebra import inverse
from jtemporal.data import Document, Link
from jtemporal.report.results import machine

ModelName = Literal[
    "recurrent", "tuned", "roberta", "bert", "bilstm", "paper", "paper-masked", graph_baselines.Name
]
PAPER = ucgraph.PRESETS["paper"]
PAPER_CORPORA = ("tdd-auto", "tdd-man", "tb-dense")
MODELS_ELSEWHERE = {"matres": ("roberta",), WITHOUT_VAGUE: ("roberta", "bilstm", "sp", "sp+ilp")}
CORPORA = (*PAPER_CORPORA, *MODELS_ELSEWHERE)
# Precision, recall and F1 in Liu et al. 2021.
PRINTED = {
    "majority": {
        "tb-dense": (40.5, 40.5, 40.5),
        "tdd-auto": (34.2, 32.3, 33.2),
        "tdd-man": (37.8, 36.3, 37.1),
    },
    "caevo": {"tb-dense": (49.9, 46.6, 48.2), "tdd-auto": (61.1, 32.6, 42.5), "tdd-man": (32.3, 10.7, 16.1)},
    "sp": {"tb-dense": (37.7, 37.8, 37.7), "tdd-auto": (43.2, 43.2, 43.2), "tdd-man": (22.7, 22.7, 22.7)},
    "sp+ilp": {"tb-dense": (58.4, 58.4, 58.4), "tdd-auto": (46.4, 45.9, 46.1), "tdd-man": (23.9, 23.8, 23.8)},
    "deep ssvm": {
        "tb-dense": (None, None, 63.2),
        "tdd-auto": (65.6, 53.3, 58.8),
        "tdd-man": (41.2, 40.8, 41.0),
    },
    "multi-task": {
        "tb-dense": (None, None, 64.5),
        "tdd-auto": (64.2, 51.4, 57.1),
        "tdd-man": (41.0, 41.1, 41.1),
    },
    "bilstm pairwise": {
        "tb-dense": (63.9, 38.9, 48.4),
        "tdd-auto": (55.7, 48.3, 51.8),
        "tdd-man": (24.9, 23.8, 24.3),
    },
    "bilstm graph": {
        "tb-dense": (60.0, 46.5, 52.4),
        "tdd-auto": (61.2, 52.6, 56.6),
        "tdd-man": (32.7, 32.9, 32.8),
    },
    "bert pairwise": {
        "tb-dense": (61.1, 54.1, 57.4),
        "tdd-auto": (64.8, 52.3, 57.9),
        "tdd-man": (39.1, 39.5, 39.9),
    },
    "bert graph": {
        "tb-dense": (62.4, 56.1, 59.1),
        "tdd-auto": (66.1, 56.9, 61.2),
        "tdd-man": (44.5, 42.3, 43.4),
    },
}


def model_configs(config: ucgraph.TrainConfig, bert: str, adapters_of: str) -> dict[str, ucgraph.TrainConfig]:
    budget = {"encoder__base": bert, "steps": config.steps, "checkpoint_every": config.checkpoint_every}
    return {
        "recurrent": changed(config, network__recurrent=True, learning_rate=1e-3),  # its own best rate
        "tuned": tuned(changed(config, mask__dated_share=DATED_SHARE), adapters_of),
        "roberta": config,
        "bert": changed(config, encoder__base=bert),
        "bilstm": changed(config, encoder__kind="bilstm", encoder__base=bert, encoder__context="sentence"),
        **{name: changed(preset, **budget) for name, preset in ucgraph.PRESETS.items() if "paper" in name},
    }


def in_text_order(document: Document) -> list[Link]:
    place = {event.id: index for index, event in enumerate(document.events)}
    return [
        link
        if place[link.source] < place[link.target]
        else Link(link.target, link.source, inverse(link.label))
        for link in document.links
    ]


def constant(corpus: str, label: str) -> dict[str, Any]:
    """The scores of giving every pair the same label."""
    test = documents(corpus, "test")
    answers = [[Link(link.source, link.target, label) for link in in_text_order(d)] for d in test]
    return {"label": label, **summary(test, [answers])}


def majority_label(corpus: str) -> str:
    """Not counting vague, which abstains and so would score nothing."""
    labels = Counter(link.label for d in documents(corpus, "train") for link in in_text_order(d))
    del labels["vague"]
    return max(labels, key=labels.__getitem__)


def rows_for(corpus: str, name: str, config: ucgraph.TrainConfig, seeds: tuple[int, ...]) -> dict[str, Any]:
    test, rows, alone = documents(corpus, "test"), {}, []
    choice: dict[str, Any] = {}
    if name == "bilstm":  # the default rate was chosen for a frozen encoder, and this one learns from nothing
        choice["dev_f1"] = dev_f1_by_rate(corpus, pairwise(config))
        config = changed(config, learning_rate=highest(choice["dev_f1"]))
    if name == "recurrent":
        return {name: {"blind": summary(test, over_seeds(corpus, "test", config, "blind", seeds))}}
    if "paper" not in name:
        alone = over_seeds(corpus, "test", pairwise(config), "blind", seeds)
        rows[f"{name} pairwise"] = {"blind": summary(test, alone), **choice}
    elif corpus == "tb-dense":
        config = changed(config, completion__window=1)  # the paper's "local graph"
    else:
        seeds = seeds[:1]  # one edge a step over a 15-sentence window takes minutes a seed
    protocols = PROTOCOLS if name == "tuned" and corpus in PAPER_CORPORA else ("blind",)
    runs = {protocol: over_seeds(corpus, "test", config, protocol, seeds) for protocol in protocols}
    if name == "tuned":
        unanchored = changed(config, completion__anchor=0.0)
        for order in ("uncertainty", "random"):
            changes = changed(unanchored, completion__order=order)
            runs[f"blind, {order}, no anchor"] = over_seeds(corpus, "test", changes, "blind", seeds)
    return rows | {f"{name} graph": {x: summary(test, found, alone) for x, found in runs.items()}}


def baseline_row(
    corpus: str, name: Any, config: ucgraph.TrainConfig, seeds: tuple[int, ...]
) -> dict[str, Any]:
    """It is tested against the default model, whose encoder and budget it has."""
    runs, choice = graph_baselines.answers(name, corpus, config, seeds)
    default = over_seeds(corpus, "test", config, "blind", seeds)
    return {"scores": summary(documents(corpus, "test"), runs, default, "p_against_default"), **choice}


def main(
    config: ucgraph.TrainConfig = DEFAULT,
    seeds: tuple[int, ...] = SEEDS,
    corpora: tuple[str, ...] = CORPORA,
    models: tuple[ModelName, ...] = get_args(ModelName),
    bert: str = PAPER.encoder.base,
    adapters_of: str = "shipped",
    out: Path = RESULTS / "ucgraph_table3.json",
) -> None:
    """The results keep the rows that they have for other corpora and models.

    Args:
        corpora: MATRES is not in the paper, and gets the default model only. TB-Dense without its vague
            links also gets the models that fall short of their published figures on the whole of it.
        bert: the checkpoint of the models that are not on RoBERTa. The BiLSTM reads its embedding table.
        adapters_of: the model whose encoder the one named "tuned" has. That one also gets dates.
    """
    configs = model_configs(config, bert, adapters_of)

    def record(corpus: str, rows: dict[str, Any]) -> None:
        for name, row in rows.items():
            print(corpus, name, {x: cell["f1"] for x, cell in row.items() if "f1" in cell}, flush=True)
            printed = PRINTED.get("bert graph" if "paper" in name else name, {}).get(corpus)
            about = {"printed": printed, "processor": machine()["processor"]}
            update(out, {("table", corpus, name): row | about})

    for corpus in corpora:
        labels = {"majority": majority_label(corpus), "text order": "before"}
        record(corpus, {name: {"blind": constant(corpus, label)} for name, label in labels.items()})
        for name in models:
            if name not in MODELS_ELSEWHERE.get(corpus, models):
                continue
            if name in configs:
                record(corpus, rows_for(corpus, name, configs[name], seeds))
                update(out, {("config", name): settings(configs[name], seeds)})
            else:
                record(corpus, {name: baseline_row(corpus, name, config, seeds)})


if __name__ == "__main__":
    run_script(main)
