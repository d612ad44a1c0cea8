"""How well times and whole timelines were found in raw text, as TempEval-3 scores them."""

from collections.abc import Sequence

from jtemporal.data.documents import DOCUMENT_DATE, Document, Mention, Time, TLink
from jtemporal.data.io.timeml import tlinks_of
from jtemporal.data.timelines import Timeline


def _aligned(gold: Sequence[Mention | Time], found: Sequence[Mention | Time]) -> dict[str, str]:
    """The gold id for each found one whose span overlaps it. Each gold span is used once."""
    ids: dict[str, str] = {}
    for true in gold:
        overlapping = (one.id for one in found if one.start < true.end and true.start < one.end)
        if name := next((name for name in overlapping if name not in ids), None):
            ids[name] = true.id
    return ids


def time_scores(documents: Sequence[Document], found: Sequence[Sequence[Time]]) -> dict[str, float]:
    """F1 in percent. A relaxed match is any overlap, and a value counts if its span is a relaxed match."""
    strict = relaxed = values = 0
    for document, times in zip(documents, found, strict=True):
        gold, ids = {time.id: time for time in document.times}, _aligned(document.times, times)
        pairs = [(gold[ids[time.id]], time) for time in times if time.id in ids]
        relaxed += len(pairs)
        strict += sum((true.start, true.end) == (time.start, time.end) for true, time in pairs)
        values += sum(time.value is not None and true.value == time.value for true, time in pairs)
    total = max(sum(len(document.times) for document in documents) + sum(map(len, found)), 1)
    return {
        "spans_strict": 200 * strict / total,
        "spans_relaxed": 200 * relaxed / total,
        "values": 200 * values / total,
    }


def aligned_tlinks(gold: Document, timeline: Timeline) -> list[TLink]:
    """The timeline's links, with each event and time under the id of the gold one at its place."""
    ids = _aligned(gold.events, timeline.events) | _aligned(gold.times, timeline.times)
    ids[DOCUMENT_DATE] = DOCUMENT_DATE
    return [
        TLink(ids.get(source, f"unmatched {source}"), ids.get(target, f"unmatched {target}"), relation)
        for source, target, relation in tlinks_of(timeline)
    ]
