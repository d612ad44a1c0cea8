"""Scores settings by cross-validation over the train and dev documents. The defaults were chosen with it.

python -m experiments.tables.ucgraph_cross_validation --variants "" "steps=300,network__width=64"
"""

import ast
import dataclasses
from pathlib import Path

import numpy as np

from experiments.common.graph_runs import DEFAULT, folds_of, pairwise
from experiments.common.runs import Run, changed
from experiments.common.script import RESULTS, run_script
from jtemporal import ucgraph
from jtemporal.metrics.relations import f1, tallies
from jtemporal.report.results import save


def parsed(settings: str) -> dict[str, object]:
    """Reads "steps=300,network__width=64" as Python reads keyword arguments."""
    keywords = ast.parse(f"f({settings})").body[0].value.keywords
    return {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}


def cross_validate(
    corpus: str, config: ucgraph.TrainConfig, completions: tuple[str, ...], folds: int
) -> dict[str, float]:
    counts: dict[str, list[np.ndarray]] = {}
    for train, held_out in folds_of(corpus, folds):
        model = Run(ucgraph, train, config=config).model()
        for settings in completions:
            options = parsed(settings)
            protocol = options.pop("protocol", "blind")
            completion = changed(config.completion, **options)
            found = [ucgraph.predict(model, d, completion, protocol=protocol, cache=True) for d in held_out]
            counts.setdefault(settings or "blind", []).extend(tallies(held_out, [t.relations for t in found]))
    return {settings: round(float(f1(np.array(rows))), 1) for settings, rows in counts.items()}


def main(
    config: ucgraph.TrainConfig = DEFAULT,
    variants: tuple[str, ...] = ("", "pairwise=True"),
    completions: tuple[str, ...] = ("", "protocol='listed'"),
    corpora: tuple[str, ...] = ("tdd-auto", "tdd-man", "tb-dense"),
    folds: int = 3,
    out: Path = RESULTS / "ucgraph_cross_validation.json",
) -> None:
    """Each variant changes ``config``, and each completion is tried on every model."""
    rows = []
    for variant in variants:
        changes = parsed(variant)
        varied = changed(pairwise(config) if changes.pop("pairwise", False) else config, **changes)
        for corpus in corpora:
            scores = cross_validate(corpus, varied, completions, folds)
            rows.append({"variant": variant, "corpus": corpus, "f1": scores})
            print(rows[-1], flush=True)
    save(out, {"config": dataclasses.asdict(config), "rows": rows})


if __name__ == "__main__":
    run_script(main)
