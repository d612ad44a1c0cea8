"""A blind sheet on which people rate infilled events, and the majority of their ratings (EOT's Table 3)."""

import csv
import hashlib
import io
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jtemporal.data.io.tables.rows import header_index, split_rows
from jtemporal.data.io.text import read_text
from jtemporal.errors import InputError, require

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
    rows, ratings = split_rows(read_text(path), str(path), ","), {}
    header = header_index(rows, lambda cells: {"item", *QUESTIONS} <= set(_column_names(cells)))
    if header is None:
        raise InputError(f"{path}: needs the columns item, coherence and temporality; is it a rating sheet?")
    for place, row in rows[header + 1 :]:
        cells = dict(zip(_column_names(rows[header].cells), row, strict=False))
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


def _column_names(cells: list[str]) -> list[str]:
    return [cell.partition(":")[0].strip().lower() for cell in cells]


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
