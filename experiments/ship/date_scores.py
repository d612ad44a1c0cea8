"""Scores the shipped models' times from raw text, and their order for two sentences with a date in each.

python -m experiments.ship.date_scores
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from experiments.common.graph_runs import documents
from experiments.common.runs import changed
from experiments.common.script import RESULTS, run_script
from experiments.ship.own_texts import DatedPair, dated_pairs
from jtemporal import extract, ucgraph
from jtemporal.api.raw_text import raw_text_scores
from jtemporal.data import Timeline
from jtemporal.metrics.relations import answers
from jtemporal.report.results import save


def timelines(pairs: Sequence[DatedPair], model: ucgraph.Model, extractor: extract.Model) -> list[Timeline]:
    """As ``jtemporal.timeline`` gives them, but with the short texts encoded together."""
    heads, marked = extract.load_times(), extract.with_triggers(extractor, [pair.document for pair in pairs])
    dated = [extract.find_dates(extractor, heads, text) for text in marked]
    texts = model.encoder.encode([one.encoding for one in dated])
    return [ucgraph.predict(model, text, dates=one.dates) for text, one in zip(texts, dated, strict=True)]


def outcome(pair: DatedPair, timeline: Timeline) -> str:
    ids = {event.start: event.id for event in timeline.events}
    if pair.earlier not in ids or pair.later not in ids:
        return "event not found"
    return (
        "right"
        if answers(timeline.relations).get((ids[pair.earlier], ids[pair.later])) == "before"
        else "wrong"
    )


def main(
    model: Path | None = None,
    extractor: Path | None = None,
    split: str = "test",
    most_pairs: int | None = None,
    out: Path = RESULTS / "shipped_dates.json",
) -> None:
    graph_model, finder = ucgraph.load(model), extract.load(extractor)
    pairs = list(dated_pairs(split))[:most_pairs]
    outcomes = [outcome(*both) for both in zip(pairs, timelines(pairs, graph_model, finder), strict=True)]
    results: dict[str, object] = {
        "split": split,
        "dated_pairs": {
            "texts": len(pairs),
            "right": 100 * outcomes.count("right") / len(pairs),
            "outcomes": Counter(outcomes),
            "not_right_by_kind": Counter(
                p.kind for p, x in zip(pairs, outcomes, strict=True) if x != "right"
            ),
        },
    }
    for corpus in ("tempeval3", "wikiwars"):
        results[corpus] = raw_text_scores(documents(corpus, split), graph_model, finder)
    # The corpus links few pairs, and the score counts any other as wrong. Dev chose the narrowest window.
    narrow = changed(graph_model.completion, window=0)
    results["tempeval3, window 0"] = raw_text_scores(
        documents("tempeval3", split), graph_model, finder, config=narrow
    )
    print(results)
    save(out, results)


if __name__ == "__main__":
    run_script(main)
