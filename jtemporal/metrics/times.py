"""How well times were found in raw text, as TempEval-3 scores them."""

from collections.abc import Sequence

from jtemporal.data.alignment import aligned
from jtemporal.data.documents import Document, Time


def time_scores(documents: Sequence[Document], found: Sequence[Sequence[Time]]) -> dict[str, float]:
    """F1 in percent. A relaxed match is any overlap, and a value counts if its span is a relaxed match."""
    strict = relaxed = values = 0
    for document, times in zip(documents, found, strict=True):
        gold, ids = {time.id: time for time in document.times}, aligned(document.times, times)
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
