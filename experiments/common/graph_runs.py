"""What UCGraph's experiments share: the default settings, cached predictions, and summaries over seeds."""

import dataclasses
import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from experiments.common.found_dates import found_dates, with_found_dates
from experiments.common.runs import Run, changed, run_folder, weights_hash
from experiments.common.search import climb
from jtemporal import ucgraph
from jtemporal.data import Document, Relation, load_documents
from jtemporal.files import SHIPPED
from jtemporal.metrics import relation_scores
from jtemporal.metrics.relations import f1, f1_interval, paired_p_value, tallies
from jtemporal.ucgraph.adapters import save_adapters

SEEDS = (0, 1, 2)
RATES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2)  # that dev chooses among
WITHOUT_VAGUE = "tb-dense-without-vague"  # in every split, as the paper's footnote 7 has it
PROTOCOLS = ("blind", "listed")
MOST_HELD_OUT_EVENTS = (
    96  # the three longer documents would outweigh the other 24, so they are only trained on
)

Predictions = list[tuple[Relation, ...]]  # for each document


@functools.cache
def documents(corpus: str, split: str) -> list[Document]:
    if corpus != WITHOUT_VAGUE:
        return load_documents(corpus, split)
    return [
        dataclasses.replace(text, links=tuple(link for link in text.links if link.label != "vague"))
        for text in documents("tb-dense", split)
    ]


@dataclass(frozen=True, kw_only=True)
class Config(ucgraph.TrainConfig):
    """With ``mask.dated_share``, training and predicting get the dates that the shipped models find.

    Attributes:
        adapters_of: a UCGraph model whose tuned encoder is used: a folder, or "shipped".
    """

    adapters_of: str | None = None


DEFAULT = ucgraph.TrainConfig(checkpoint_every=1000)
DATED_SHARE = 0.8  # for every model that gets dates


def _as(kind: type[ucgraph.TrainConfig], config: ucgraph.TrainConfig, **changes: Any) -> Any:
    own = {field.name: getattr(config, field.name) for field in dataclasses.fields(ucgraph.TrainConfig)}
    return kind(**own | changes)


def tuned(config: ucgraph.TrainConfig, adapters_of: str) -> Config:
    return _as(Config, config, adapters_of=adapters_of)


def folds_of(corpus: str, folds: int) -> list[tuple[list[Document], list[Document]]]:
    """What to train on, and what to hold out, of the train and dev documents."""
    pool = sorted(documents(corpus, "train") + documents(corpus, "dev"), key=lambda d: len(d.events))
    held_out = [
        [d for d in pool[fold::folds] if len(d.events) <= MOST_HELD_OUT_EVENTS] for fold in range(folds)
    ]
    return [([document for document in pool if document not in part], part) for part in held_out]


def pairwise(config: ucgraph.TrainConfig) -> ucgraph.TrainConfig:
    """The same encoder and head with no graph. Every pair is trained on in every step, and decided alone."""
    alone = {"completion__order": "independent", "completion__samples": 1, "completion__consistent": False}
    # Chosen for this model by cross-validation. With the graph model's settings it scores a point less.
    tuned = {
        "steps": math.ceil(config.steps * 3 / 5),
        "network__dropout": 0.3,
        "network__feature_dropout": 0.5,
    }
    return changed(config, network__layers=0, mask__empty_share=1.0, **tuned, **alone)


def run_of(corpus: str, config: ucgraph.TrainConfig) -> Run:
    """Of the completion's settings only the window affects training, so the others share one run."""
    completion = ucgraph.CompletionConfig(window=config.completion.window)
    train, model = documents(corpus, "train"), getattr(config, "adapters_of", None)
    return Run(
        ucgraph,
        list(map(with_found_dates, train)) if config.mask.dated_share else train,
        config=_as(ucgraph.TrainConfig, config, completion=completion),
        **({"adapters": adapters_of(model)} if model else {}),
    )


@functools.cache
def adapters_of(model: str) -> Path:
    source = SHIPPED / "ucgraph" if model == "shipped" else Path(model)
    folder = run_folder("adapters", weights_hash(source))
    if not (folder / "config.json").exists():
        save_adapters(folder, ucgraph.load(source).encoder)
    return folder


def relations(
    model: ucgraph.Model,
    texts: Sequence[Document],
    config: ucgraph.CompletionConfig,
    protocol: str,
    seed: int,
    dated: bool,
) -> list[list[dict[str, Any]]]:
    predict = functools.partial(
        ucgraph.predict, model, config=config, protocol=protocol, seed=seed, cache=True
    )
    timelines = (predict(text, dates=found_dates(text) if dated else None) for text in texts)
    return [timeline.to_dict()["relations"] for timeline in timelines]


def predict(corpus: str, split: str, config: ucgraph.TrainConfig, protocol: str) -> Predictions:
    run, texts = run_of(corpus, config), documents(corpus, split)
    found = run.cached(
        relations, texts, config.completion, protocol, config.seed, config.mask.dated_share > 0
    )
    return [tuple(Relation(**record) for record in records) for records in found]


def over_seeds(
    corpus: str, split: str, config: ucgraph.TrainConfig, protocol: str, seeds: Sequence[int]
) -> list[Predictions]:
    return [predict(corpus, split, changed(config, seed=seed), protocol) for seed in seeds]


def dev_f1_by_rate(corpus: str, config: ucgraph.TrainConfig) -> dict[float, float]:
    def dev_f1(rate: float) -> float:
        found = predict(corpus, "dev", changed(config, learning_rate=rate), "blind")
        return float(f1(tallies(documents(corpus, "dev"), found)))

    return climb(RATES, dev_f1)


def insertion_orders(config: ucgraph.TrainConfig) -> dict[str, ucgraph.TrainConfig]:
    """The rows of Table 5. As in the paper, only the order by uncertainty takes dropout samples."""
    one_edge = changed(config, completion__rounds=None)
    orders = {
        "pairwise": pairwise(config),
        **{
            order: changed(one_edge, completion__order=order, completion__samples=1)
            for order in ("independent", "sequential", "random", "logits")
        },
        "uncertainty": one_edge,
        "uncertainty, in rounds": config,
    }
    # The anchor hides most of the order's effect, so each order is also run without it, as the paper has it.
    return orders | {
        f"{name}, no anchor": changed(orders[name], completion__anchor=0.0)
        for name in ("sequential", "random", "logits", "uncertainty")
    }


def summary(
    gold: Sequence[Document], runs: Sequence[Any], rival: Sequence[Any] = (), p: str = "p_against_pairwise"
) -> dict[str, Any]:
    """Means over the runs. The interval, and the paired test against ``rival``, pool the runs' answers."""
    scores = [relation_scores(gold, run) for run in runs]
    names = ("precision", "recall", "f1", "f1_without_vague_gold", "consistency")
    row: dict[str, Any] = {
        name: round(statistics.mean(s[name] for s in scores), 1)
        for name in names
        if all(s[name] is not None for s in scores)
    }
    pooled = sum(tallies(gold, run) for run in runs)
    row |= {
        "runs": len(runs),
        "f1_deviation": round(statistics.stdev(s["f1"] for s in scores), 1) if len(runs) > 1 else None,
        "interval": np.round(f1_interval(pooled), 1).tolist(),
        "contradictory_documents": [s["contradictory_documents"] for s in scores],
        "vague": scores[0]["vague"],
    }
    if rival:
        row[p] = round(paired_p_value(pooled, sum(tallies(gold, run) for run in rival)), 3)
    return row


def settings(config: ucgraph.TrainConfig, seeds: Sequence[int]) -> dict[str, Any]:
    return dataclasses.asdict(config) | {"seed": seeds}
