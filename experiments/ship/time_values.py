"""Scores the values of times from raw text: how many are right, how many wrong, and how many missing.

python -m experiments.ship.time_values

phrasings/ has short texts that a language model wrote and labelled, with times that date tools often misread.
"""

import csv
import dataclasses
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from experiments.common.graph_runs import documents
from experiments.common.script import RESULTS, run_script
from jtemporal import extract
from jtemporal.data import Document, Time
from jtemporal.data.alignment import aligned
from jtemporal.data.io.articles import as_document
from jtemporal.metrics import time_scores
from jtemporal.report.results import save
from jtemporal.times.values import period_of_value


class Phrasing(NamedTuple):
    document: Document
    date: str | None  # the one that the document should end up with
    values: list[str]  # of its times that are on the calendar


def phrasings(split: str) -> list[Phrasing]:
    with (Path(__file__).parent / "phrasings" / f"{split}.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    found = []
    for number, row in enumerate(rows):
        document = as_document(row["text"].replace("\\n", "\n"), str(number), row["text"])
        document = dataclasses.replace(document, date=row["date"] or document.date)
        found.append(
            Phrasing(document, row["date"] or row["document_date"] or None, row["values"].strip("-").split())
        )
    return found


def outcome(phrasing: Phrasing, times: Sequence[Time]) -> str:
    """A value that is only coarser than the true one, such as its day or its month, counts as missing."""
    given, date = [time.value for time in times if period_of_value(time.value)], phrasing.document.date
    if (given, date) == (phrasing.values, phrasing.date):
        return "right"
    is_true = all(any(_holds(value, true) for true in phrasing.values) for value in given)
    return "missing" if is_true and date in (None, phrasing.date) else "wrong"


def _holds(value: str | None, true: str) -> bool:
    outer, inner = period_of_value(value), period_of_value(true)
    return bool(outer and inner and outer.start <= inner.start and inner.end <= outer.end)


def value_counts(golds: Sequence[Document], found: Sequence[Sequence[Time]]) -> dict[str, int]:
    """Of the corpus's times. A wrong value is also *false* if its period and the true one do not meet."""
    counts = Counter(dict.fromkeys(("right", "wrong", "false", "missing"), 0))
    for gold, times in zip(golds, found, strict=True):
        ids = aligned(gold.times, times)
        given = {ids[time.id]: time.value for time in times if time.id in ids}
        for true in gold.times:
            value = given.get(true.id)
            counts["missing" if value is None else "right" if value == true.value else "wrong"] += 1
            one, other = period_of_value(value), period_of_value(true.value)
            counts["false"] += bool(one and other and (one.end <= other.start or other.end <= one.start))
    return dict(counts)


def main(
    split: str = "test", most_texts: int | None = None, out: Path = RESULTS / "shipped_times.json"
) -> None:
    model, heads = extract.load(), extract.load_times()

    def times_of(texts: Sequence[Document]) -> list[Sequence[Time]]:
        raw = [Document(text.id, text.text, (), date=text.date) for text in texts]
        return [
            extract.find_dates(model, heads, one).dates.times for one in extract.with_triggers(model, raw)
        ]

    short = phrasings(split)[:most_texts]
    outcomes = map(outcome, short, times_of([one.document for one in short]))
    results: dict[str, object] = {"split": split, "phrasings": Counter(outcomes)}
    for corpus in ("tempeval3", "wikiwars"):
        golds = documents(corpus, split)[:most_texts]
        found = times_of(golds)
        results[corpus] = time_scores(golds, found) | value_counts(golds, found)
    print(results)
    save(out, results)


if __name__ == "__main__":
    run_script(main)
