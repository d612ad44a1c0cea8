"""A blind sheet on which people rate infilled events, and the majority of their ratings (EOT's Table 3)."""

import csv
import hashlib
import io
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jtemporal.data.text import read_text
from jtemporal.errors import require

QUESTIONS = {
    "coherence": "coherence: does the new event fit the others? (0, 1 or 2)",
    "temporality": "temporality: does it happen at this point? (0, 1 or 2)",
}
_HEADER = ["item", "earlier events", "new event", "later events", *QUESTIONS.values()]


class Item(NamedTuple):
    system: str
    earlier: Sequence[str]
    new: str
    later: Sequence[str]


def blind(items: Sequence[Item], seed: int) -> tuple[str, dict[str, str]]:
    """The sheet as CSV, in random order and with no system named, and the key from its items to systems."""
    sheet, key = io.StringIO(), {}
    mark = hashlib.sha256(ascii((items, seed)).encode()).hexdigest()[:6]  # so that no other key fits
    writer = csv.writer(sheet)
    writer.writerow(_HEADER)
    for number, index in enumerate(np.random.default_rng(seed).permutation(len(items)), 1):
        name = f"s{mark}-{number}"
        key[name], earlier, new, later = items[index]
        # The dash keeps a spreadsheet from taking an event for a formula.
        writer.writerow(
            [name, *("\n".join(f"– {text}" for text in part) for part in (earlier, [new], later)), "", ""]
        )
    return "\ufeff" + sheet.getvalue(), key


def read_ratings(path: Path, key: Mapping[str, str]) -> dict[str, tuple[int, ...]]:
    """One rater's two ratings of every item."""
    text = read_text(path)
    header = next((line for line in text.split("\n") if "coherence" in line.lower()), "")
    require(header, f"{path}: has no header with a coherence column; is it a rating sheet?")
    delimiter = next((mark for mark in "\t;" if mark in header), ",")
    above = text.count("\n", 0, text.index(header))
    reader, ratings = csv.reader(io.StringIO(text[text.index(header) :]), delimiter=delimiter), {}
    names = [cell.partition(":")[0].strip().lower() for cell in next(reader)]
    require({"item", *QUESTIONS} <= set(names), f"{path}: needs the columns item, coherence and temporality")
    for row in filter(lambda row: "".join(row).strip(), reader):
        cells, place = (
            dict(zip(names, map(str.strip, row), strict=False)),
            f"{path}, line {above + reader.line_num}",
        )
        item, given = cells.get("item", ""), [cells.get(name, "").removesuffix(".0") for name in QUESTIONS]
        require(
            item in key and item not in ratings, f"{place}: item {item!r} is not in the key, or comes twice"
        )
        require(
            set(given) <= {"0", "1", "2"}, f"{place}: item {item} needs two ratings of 0, 1 or 2, not {given}"
        )
        ratings[item] = tuple(map(int, given))
    unrated = [item for item in key if item not in ratings]
    require(not unrated, f"{path}: has no row for item {', '.join(unrated[:5])}")
    return ratings


def majority_scores(
    raters: Sequence[Mapping[str, tuple[int, ...]]], key: Mapping[str, str]
) -> dict[str, Any]:
    """Each system's mean of the commonest rating. In a tie it is the middle one, or else the lower."""
    votes: dict[str, list[list[int]]] = {}
    for item, system in key.items():
        columns = zip(*(ratings[item] for ratings in raters), strict=True)
        votes.setdefault(system, []).append([statistics.median_low(statistics.multimode(c)) for c in columns])
    return {
        system: {"items": len(rows), **dict(zip(QUESTIONS, np.mean(rows, 0).tolist(), strict=True))}
        for system, rows in sorted(votes.items())
    }
