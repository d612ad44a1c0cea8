"""Scores the dates and ranks of the shipped models' timelines, from raw text.

python -m experiments.ship.timeline_scores
python -m experiments.ship.timeline_scores --release CHECKOUT    # beside those of an earlier release
python -m experiments.ship.timeline_scores --split dev           # with the estimates at each threshold
"""

import hashlib
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import jtemporal
from experiments.common.graph_runs import documents
from experiments.common.runs import remembered, weights_hash
from experiments.common.script import RESULTS, run_script
from experiments.common.tables import update
from experiments.ship.own_texts import narratives, other_genres
from experiments.ship.ucgraph_data import training_sets
from jtemporal.algebra.relations import START_ORDER
from jtemporal.chronology import certainty
from jtemporal.data import Document, Mention
from jtemporal.data.alignment import aligned
from jtemporal.data.corpora import caters
from jtemporal.data.documents import DOCUMENT_DATE, distinct_links
from jtemporal.times.periods import Period
from jtemporal.times.values import following, period_of_value

Record = dict[str, Any]  # a timeline's JSON, or one of its events
DATED = ("eventstoryline", "tempeval3", "tb-dense")
NEWS = ("matres", "tb-dense", "tdd-man", "tdd-auto", "tempeval3", "tdg")
THRESHOLDS = (0.5, 0.6, 0.65, 0.7, 0.75, 0.8, 0.9)
_BATCH = 50_000  # characters
_IN_A_CHECKOUT = """
import json, sys, jtemporal, jtemporal.data
model, rows = json.load(sys.stdin)
texts = [jtemporal.data.Document(name, text, (), date=date) for name, text, date in rows]
json.dump([found.to_dict() for found in jtemporal.timeline(texts, model)], sys.stdout)
"""


def gold_sets(split: str) -> tuple[dict[str, list[Document]], dict[str, list[Document]]]:
    """The documents that have gold dates, and those that have a gold order. None was trained on."""
    seen = {document.id for found in training_sets().values() for document in found}
    dated, ordered = (
        {name: [d for d in documents(name, split) if d.id not in seen] for name in names}
        for names in (DATED, NEWS)
    )
    if split == "test":
        return dated, ordered | {"omnitemp": documents("omnitemp", split), "caters": caters.read()}
    return dated, ordered | {"other genres": other_genres(), "narratives": narratives()}


def matched(gold: Document, timeline: Record) -> dict[str, Record]:
    """The timeline's events, by the id of the gold one at their place."""
    events = {event["id"]: event for event in timeline["events"]}
    found = [Mention(e["id"], e["text"], e["start"], e["end"]) for e in events.values()]
    return {true: events[name] for name, true in aligned(gold.events, found).items()}


def true_dates(gold: Document) -> dict[str, Period]:
    """The narrowest time that the corpus puts each event in."""
    values = {time.id: time.value for time in gold.times} | {DOCUMENT_DATE: (gold.date or "")[:10]}
    inside = [
        (link.source, period)
        for link in gold.time_links
        if link.label in ("is_included", "simultaneous")
        and (period := period_of_value(values.get(link.target)))
    ]
    return dict(sorted(inside, key=lambda item: item[1].start - item[1].end))


def claims(timeline: Record, event: Record) -> Iterator[tuple[str, Record]]:
    """Each pair of bounds that the event is shown with, and its kind."""
    if event["earliest"] or event["latest"]:
        has_a_time = any(link["source"] == event["id"] for link in timeline["time_links"])
        is_own = event["date_basis"] == "text" if "date_basis" in event else has_a_time
        yield "fact", event
        yield "fact, own time" if is_own else "fact, other", event
    if estimate := event.get("estimate"):
        yield "estimate", estimate


def excludes(bounds: Record, true: Period) -> bool:
    first, last = (bound and np.datetime64(bound) for bound in (bounds["earliest"], bounds["latest"]))
    is_too_late = first is not None and first >= true.end
    return bool(is_too_late or (last is not None and following(last) <= true.start))


def date_scores(gold: Sequence[Document], found: dict[str, Record]) -> dict[str, Any]:
    shown, judged, wrong, events = Counter[str](), Counter[str](), Counter[str](), 0
    for document in gold:
        timeline, dates = found[document.text], true_dates(document)
        events += len(timeline["events"])
        shown.update(kind for event in timeline["events"] for kind, _ in claims(timeline, event))
        for name, event in matched(document, timeline).items():
            for kind, bounds in claims(timeline, event) if name in dates else ():
                judged[kind] += 1
                wrong[kind] += excludes(bounds, dates[name])
    return {"documents": len(gold), "events": events} | {
        kind: {
            "events": shown[kind],
            "with_a_gold_date": judged[kind],
            "exclude_it": wrong[kind],
            "percent": round(100 * wrong[kind] / max(judged[kind], 1), 1),
        }
        for kind in sorted(shown)
    }


def order_scores(gold: Sequence[Document], found: dict[str, Record]) -> dict[str, float]:
    """Of the gold pairs in which one event starts first, and both were found."""
    rows = []
    for document in gold:
        events = matched(document, found[document.text])
        for link in distinct_links(document):
            order = START_ORDER[link.label]
            if order in ("before", "after") and {link.source, link.target} <= events.keys():
                first, second = (events[link.source], events[link.target])[:: 1 if order == "before" else -1]
                is_step = abs(first["rank"] - second["rank"]) == 1
                lower = max(first, second, key=lambda event: event["rank"])
                agrees = first["rank"] < second["rank"], first["start"] < second["start"]
                rows.append((*agrees, is_step, is_step and lower.get("sure_order", True)))
    right, told, is_step, is_sure = np.array(rows, bool).reshape(-1, 4).T

    def percent(flags: np.ndarray) -> float:
        return round(100 * int(flags.sum()) / max(len(flags), 1), 1)

    return {
        "pairs": len(rows),
        "ranks": percent(right),
        "order_of_telling": percent(told),
        "sure_steps": int(is_sure.sum()),
        "sure_steps_right": percent(right[is_sure]),
        "unsure_steps": int((is_step & ~is_sure).sum()),
        "unsure_steps_right": percent(right[is_step & ~is_sure]),
    }


def scores(
    dated: dict[str, list[Document]], ordered: dict[str, list[Document]], found: dict[str, Record]
) -> dict[str, Any]:
    """``found`` holds the timeline of each text."""
    dated = dated | {"all": _each_text_once(dated)}
    return {
        "dates": {name: date_scores(gold, found) for name, gold in dated.items()},
        "order": {name: order_scores(gold, found) for name, gold in ordered.items()},
    }


def by_threshold(dated: dict[str, list[Document]], found: dict[str, Record]) -> dict[float, Any]:
    """The estimates' scores for each least confidence of a chain. No model runs again."""
    gold, curve = _each_text_once(dated), {}
    saved = [jtemporal.Timeline.from_dict(found[document.text]) for document in gold]
    for least in THRESHOLDS:
        with mock.patch.object(certainty, "LEAST_FOR_AN_ESTIMATE", least):
            again = {timeline.text: timeline.corrected([]).to_dict() for timeline in saved}
        curve[least] = date_scores(gold, again).get("estimate")
    return curve


def _each_text_once(dated: dict[str, list[Document]]) -> list[Document]:
    """Where two corpora mark one text, the first one's dates count."""
    return [*{document.text: document for gold in reversed(dated.values()) for document in gold}.values()]


def timelines_of(checkout: str, digest: str, model: str | None, texts: list[Document]) -> list[Record]:
    """``digest`` only tells cached results apart."""
    finished = subprocess.run(
        [sys.executable, "-P", "-c", _IN_A_CHECKOUT],
        input=json.dumps([model, [(text.id, text.text, text.date) for text in texts]]),
        env=os.environ | {"PYTHONPATH": checkout},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(finished.stdout)


def in_batches(checkout: Path, model: Path | None, texts: list[Document]) -> Iterator[Record]:
    """Each batch is kept until the package or the model changes, so that an interrupted run resumes."""
    package = checkout.resolve() / "jtemporal"
    files = sorted((*package.rglob("*.py"), *package.rglob("*.safetensors")))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    digest += weights_hash(model) if model else ""
    batches = np.cumsum([len(text.text) for text in texts]) // _BATCH
    for number in np.unique(batches):
        batch = [text for text, its in zip(texts, batches, strict=True) if its == number]
        yield from remembered(timelines_of, str(package.parent), digest, model and str(model), batch)


def main(
    model: Path | None = None,
    split: str = "test",
    release: Path | None = None,
    most_documents: int | None = None,
    out: Path | None = None,
) -> None:
    dated, ordered = ({n: gold[:most_documents] for n, gold in sets.items()} for sets in gold_sets(split))
    gold = {d.text: d for sets in (dated, ordered) for part in sets.values() for d in part}
    texts = [Document(d.id, d.text, (), date=d.date) for d in gold.values()]
    systems = {"earlier release": (release, None)} if release else {}
    results = {}
    for name, (checkout, its_model) in (
        systems | {"now": (Path(jtemporal.__file__).parents[1], model)}
    ).items():
        found = dict(zip(gold, in_batches(checkout, its_model, texts), strict=True))
        results[name] = scores(dated, ordered, found)
    if split == "dev":
        results["estimates by threshold"] = by_threshold(dated, found)
    print(json.dumps(results, indent=1))
    changes = {(name,): value for name, value in {"split": split, **results}.items()}
    update(
        out or RESULTS / f"shipped_timelines_{split}.json", changes
    )  # which keeps an earlier release's scores


if __name__ == "__main__":
    run_script(main)
