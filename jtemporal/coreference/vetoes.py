"""What keeps two mentions apart, however alike their words are. ECB+ has few such pairs to learn from."""

import re
from collections.abc import Sequence

import numpy as np

from jtemporal.chronology.bounds import established_bounds
from jtemporal.chronology.constraints import ConstraintNetwork
from jtemporal.chronology.narration import having, passages
from jtemporal.chronology.verbs import is_past
from jtemporal.data import Dates, Document
from jtemporal.data.documents import DOCUMENT_DATE

# Instants are in days. "written" is the end of the document's day, and "line" numbers a story's main line.
FACTS = np.dtype(
    [
        ("first", "f8"),
        ("end", "f8"),
        ("written", "f8"),
        ("is_own", "?"),
        ("is_negated", "?"),
        ("is_another", "?"),
        ("tense", "i4"),
        ("line", "i4"),
    ]
)
_LEAST_IN_A_CONFLICT = 0.6  # the probability that outweighs two sources' dates
_A_SLIP = 7  # days
_ANOTHER = re.compile(
    r"\b(?:another|other|earlier|previous|similar|further|a (?:second|third|new)) $", re.IGNORECASE
)
_WILL = re.compile(r"\bwill (?:be )?$")
_AGAIN = re.compile(r"(?: \w+){0,2} again\b")


def facts_of(document: Document, dates: Dates) -> np.ndarray:
    """One of ``FACTS`` for each mention. A plan's date binds nobody, so it is left out."""

    def days(instant: np.datetime64 | None, missing: float) -> float:
        return missing if instant is None else float(instant.astype("M8[us]").astype(int)) / 864e8

    network, facts = ConstraintNetwork(document, dates), np.zeros(len(document.events), FACTS)
    written = days(day.end if (day := network.periods.get(DOCUMENT_DATE)) else None, np.inf)
    for number, (event, bounds) in enumerate(zip(document.events, established_bounds(network), strict=True)):
        first, end = (None, None) if event.status == "possible" else bounds[:2]
        before = document.text[max(event.start - 40, 0) : event.start]
        is_another = _ANOTHER.search(before) or _AGAIN.match(document.text, event.end)
        tense = (
            1
            if _WILL.search(before)
            else -(is_past(event.text) and not before.endswith(" be ") and end is not None)
        )
        kinds = bounds.basis == "text", event.status == "negated", bool(is_another)
        facts[number] = days(first, -np.inf), days(end, np.inf), written, *kinds, tense, 0
    for number, passage in enumerate(passages(network), 1):
        facts["line"][having(passage, "main line")] = number
    return facts


def may_join(
    facts: np.ndarray, text_of: np.ndarray, one: Sequence[int], other: Sequence[int], mean: float
) -> bool:
    """Whether two clusters may be one event.

    Dates that disagree mean two events, within one text or if a source cannot have known of the later one.
    Otherwise they may be a conflict between sources.
    """
    a, b = facts[list(one)][:, None], facts[list(other)]
    in_one_text = text_of[list(one)][:, None] == text_of[list(other)]
    gap = np.maximum(a["first"] - b["end"], b["first"] - a["end"])
    is_news = (a["end"] > b["written"]) & (b["end"] <= b["written"])
    is_news |= (b["end"] > a["written"]) & (a["end"] <= a["written"])
    is_a_slip = (a["end"] <= b["first"] + _A_SLIP) & (b["end"] <= a["first"] + _A_SLIP)
    is_a_conflict = a["is_own"] & b["is_own"] & ~in_one_text & (is_a_slip | ~is_news)
    is_apart = (gap >= 0) & ~(is_a_conflict & (mean >= _LEAST_IN_A_CONFLICT))
    is_a_new_turn = (a["line"] == b["line"]) & (a["line"] > 0)
    is_a_new_turn |= (a["is_another"] != b["is_another"]) | (a["tense"] * b["tense"] < 0)
    return not (is_apart | (in_one_text & is_a_new_turn) | (a["is_negated"] != b["is_negated"])).any()
