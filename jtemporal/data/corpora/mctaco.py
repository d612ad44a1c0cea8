"""MCTaco (Zhou et al. 2019): the questions that ask what happens before or after something."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jtemporal.data.corpus import Corpus, Kind
from jtemporal.data.io.tables.rows import split_rows
from jtemporal.data.io.text import read_text
from jtemporal.data.locations import corpus_file
from jtemporal.data.pins import NO_LICENCE, Folder, pinned
from jtemporal.data.summaries import Summary, counted
from jtemporal.errors import require

FOLDER = Folder(
    name="mctaco",
    credit="Zhou, Khashabi, Ning and Roth 2019",
    licence=NO_LICENCE,
    files=pinned(
        "CogComp/MCTACO/0ba9b790ad5a87ab3eef0f0cb7819408192f9729/dataset",
        {
            "dev_3783.tsv": (679_912, "8de54f6d3e0a6466e4ba2c5179c7f9ac3442eeba8683c46fd712f5f54751d6dd"),
            "test_9442.tsv": (1_705_225, "47e12f88559eb0735eeca2af2d0a3ed48efb3bb2742ff31de9fcfc9a76094354"),
        },
    ),
)
_FILES = {"dev": "dev_3783.tsv", "test": "test_9442.tsv"}
_SIDE = re.compile(r"\b(before|after)\b", re.IGNORECASE)
_QUESTION_WORD = re.compile(r",?\s+(?:what|who|where|why|how|did|does|do|will|would)\b.*", re.IGNORECASE)


class Row(NamedTuple):
    place: str
    context: str
    asked: str  # what the question says after its "before" or "after"
    answer: str
    answer_is_first: bool


def read(split: str) -> list[Row]:
    """The Event Ordering rows that are marked yes, and whose question says before or after but not both."""
    require(split in _FILES, f"mctaco has a dev and a test split, but no {split!r}")
    path, rows = corpus_file(FOLDER.name, _FILES[split]), []
    for place, cells in split_rows(read_text(path), str(path), "\t"):
        require(len(cells) == 5, f"{place}: expected 5 tab-separated cells, not {len(cells)}")
        context, question, answer, verdict, category = cells
        require(verdict in ("yes", "no"), f"{place}: the fourth cell must be yes or no, not {verdict!r}")
        sides = {side.lower() for side in _SIDE.findall(question)}
        if (verdict, category) == ("yes", "Event Ordering") and len(sides) == 1:
            rows.append(Row(place, context, _asked(question), answer, answer_is_first=sides == {"before"}))
    require(rows, f"{path}: has no before-or-after question")
    return rows


def _asked(question: str) -> str:
    """Gives "she ate" for "What did she do after she ate?", and for "After she ate, what did she do?"."""
    opening, _side, rest = _SIDE.split(question, maxsplit=1)
    clause = rest.strip(" ?.")
    return clause if opening else _QUESTION_WORD.sub("", clause)


def _summary(rows: Sequence[Row]) -> Summary:
    return {
        "rows": len(rows),
        "labels": counted("before" if row.answer_is_first else "after" for row in rows),
    }


CORPORA = [
    Corpus(
        name="mctaco", kind=Kind("questions", _summary), folders=[FOLDER], read=read, splits=("dev", "test")
    )
]
