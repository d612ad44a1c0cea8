"""What the main view keeps and saves, and what joining mentions does to dates and ranks, from raw text.

python -m experiments.ship.main_events
"""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from experiments.common.graph_runs import documents
from experiments.common.runs import run_folder, weights_hash
from experiments.common.script import RESULTS, run_script
from experiments.ship import timeline_scores as scores
from experiments.ship.coreference_data import pickled
from jtemporal import Timeline, ucgraph
from jtemporal.api.models import resolve
from jtemporal.api.reading import Reader, Reading, merged
from jtemporal.chronology.correction_files import Known
from jtemporal.data import Document
from jtemporal.files import SHIPPED
from jtemporal.report.results import save


def readings(texts: list[Document]) -> list[Reading]:
    def read() -> list[Reading]:
        return list(map(Reader(resolve(None, ucgraph.load)).read, texts))

    return pickled(
        run_folder("readings", texts, *(weights_hash(SHIPPED / x) for x in ("ucgraph", "coreference"))), read
    )


def kept(gold: Sequence[Document], found: dict[str, Timeline]) -> dict[str, float]:
    """A marked event is kept if it is one of the mentions in a main event's row."""
    marked = mentions = rows = extracted = in_a_row = 0
    for document in gold:
        timeline = found[document.text]
        listed = {mention.id for mentions in timeline.main_events() for mention in mentions}
        own = [event["id"] for event in scores.matched(document, timeline.to_dict()).values()]
        marked, extracted, in_a_row = (
            marked + len(document.events),
            extracted + len(own),
            in_a_row + len(listed.intersection(own)),
        )
        mentions, rows = mentions + len(timeline.events), rows + len(timeline.main_events())
    return {
        "marked": marked,
        "extracted": extracted,
        "kept": in_a_row,
        "percent_of_extracted": round(100 * in_a_row / max(extracted, 1), 1),
        "mentions": mentions,
        "rows": rows,
        "percent_saved": round(100 - 100 * rows / max(mentions, 1), 1),
    }


def dates_and_ranks(sets: dict[str, list[Document]], found: dict[str, Timeline]) -> dict[str, Any]:
    records = {text: timeline.to_dict() for text, timeline in found.items()}
    return {
        "dates": scores.date_scores(sets["eventstoryline"], records),
        "order": scores.order_scores(sets["omnitemp"], records),
    }


def merged_dates(gold: Sequence[Document], read: dict[str, Reading]) -> dict[str, Any]:
    """Each article's events, cut out of the timeline of them all."""
    whole = Timeline(**vars(merged([read[document.text] for document in gold], Known())))
    record, parts = whole.to_dict(), {}
    for document, source in zip(gold, whole.documents, strict=True):
        own = (event for event in record["events"] if source.start <= event["start"] < source.end)
        events = [x | {"start": x["start"] - source.start, "end": x["end"] - source.start} for x in own]
        parts[document.text] = record | {"events": events}
    counts = {"rows": len(whole.main_events()), "conflicts": len(whole.conflicts)}
    return {"dates": scores.date_scores(gold, parts), **counts}


def main(most_documents: int | None = None, out: Path = RESULTS / "shipped_main_events.json") -> None:
    sets = {name: documents(name, "test")[:most_documents] for name in ("eventstoryline", "omnitemp")}
    texts = [Document(d.id, d.text, (), date=d.date) for gold in sets.values() for d in gold]
    read = dict(zip((text.text for text in texts), readings(texts), strict=True))
    found = {text: Timeline(**vars(reading.timeline)) for text, reading in read.items()}
    apart = {text: dataclasses.replace(x, coreference=()).corrected([]) for text, x in found.items()}
    results = {
        "main view": {name: kept(gold, found) for name, gold in sets.items()},
        "mentions apart": dates_and_ranks(sets, apart),
        "mentions joined": dates_and_ranks(sets, {text: x.corrected([]) for text, x in found.items()}),
        "documents merged": merged_dates(sets["eventstoryline"], read),
    }
    print(json.dumps(results, indent=1))
    save(out, results)


if __name__ == "__main__":
    run_script(main)
