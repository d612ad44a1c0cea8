"""The texts that a language model wrote and labelled for this project, as documents.

dated_pairs/ has pairs of sentences whose dates settle their order. other_genres.txt is a dev set that is not
news, and narratives.txt one that is told nearly in order. labelled/ has a file for each genre, of which every
fifth text is for dev and the others for training. In ``[word|3]``, the number is the event's place by its
start.
"""

import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jtemporal.data import Document, Link, Mention

GENRES = ("news", "stories", "histories", "incidents", "courts")
_HERE = Path(__file__).parent
_MARK = re.compile(r"\[(\w+)\|(\d+)\]")


class DatedPair(NamedTuple):
    kind: str
    document: Document  # with no events marked
    earlier: int  # the offset of the earlier event
    later: int


def dated_pairs(split: str) -> Iterator[DatedPair]:
    """Each pair, told both ways round."""
    with (_HERE / "dated_pairs" / f"{split}.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    for number, row in enumerate(rows):
        for first, second in itertools.permutations(("earlier", "later")):
            text = row[first] + ("\n" if row["kind"] == "log_entry" else " ") + row[second]
            starts = {first: 0, second: len(row[first]) + 1}
            found = {side: re.search(rf"\b{re.escape(row[f'{side}_event'])}\b", row[side]) for side in starts}
            offsets = {side: start + found[side].start() for side, start in starts.items()}
            yield DatedPair(
                row["kind"], Document(f"{number}-{first}", text, (), date=row["date"] or None), **offsets
            )


def other_genres() -> list[Document]:
    return _read("other_genres.txt", "other")


def narratives() -> list[Document]:
    return _read("narratives.txt", "narrative")


def of_genre(genre: str, split: str) -> list[Document]:
    texts = _read(f"labelled/{genre}.txt", genre)
    return [text for number, text in enumerate(texts) if (number % 5 == 4) == (split == "dev")]


def _read(file: str, name: str) -> list[Document]:
    texts = (_HERE / file).read_text(encoding="utf-8").strip().split("\n\n")
    return [labelled(f"{name}-{number}", text) for number, text in enumerate(texts, 1)]


def labelled(name: str, marked: str) -> Document:
    ranks = {}
    for number, mark in enumerate(_MARK.finditer(marked), 1):
        start = len(_MARK.sub(r"\1", marked[: mark.start()]))
        ranks[Mention(f"e{number}", mark[1], start, start + len(mark[1]))] = int(mark[2])
    links = (
        Link(first.id, second.id, "before" if ranks[first] < ranks[second] else "after", starts_only=True)
        for first, second in itertools.combinations(ranks, 2)
        if ranks[first] != ranks[second]
    )
    return Document(name, _MARK.sub(r"\1", marked), tuple(ranks), tuple(links))
