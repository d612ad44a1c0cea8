"""The date on which a text was written."""

import datetime
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from dateutil import parser

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?", r"(?P<year>\d{4})"
_PAST_12 = r"(?P<day>1[3-9]|[23]\d)"  # so that it cannot be the month
_DATES = [
    re.compile(rf"\b{pattern}(?!\d)", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        f"{_MONTH}[ /-]{_DAY},?[ /-]{_YEAR}",
        f"{_DAY}(?: of |[ /-]){_MONTH},?[ /-]{_YEAR}",
        rf"{_PAST_12}[-/.](?P<month>\d\d?)[-/.]{_YEAR}",
        rf"(?P<month>\d\d?)[-/.]{_PAST_12}[-/.]{_YEAR}",
    )
]
# A date within a sentence belongs to an event. The text's own date stands apart from the sentences, as in
# "LYON, 8 March 2024 — …" or "Date: …".
_BEFORE_A_DATELINE = re.compile(
    r"\s*(?P<place>(?:(?!\w+day\b)(?:[A-Z][\w.'’]*+\s?){1,4}[,|—–-]\s*){0,3})"
    r"(?P<label>(?i:(?:first |last )?(?:dated?|published|posted|updated|modified|revised)(?: on)?):?\s*)?"
    r"(?:(?:\w+day|Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\s*)?"
)
_AFTER_A_DATELINE = re.compile(r"\)?\s*(?:$|[—–|(-]|[,T]?\s*(?:at )?\d\d?:\d\d)")
_UPDATE = re.compile("updated|modified|revised", re.IGNORECASE)
_HEAD_LINES = 5
_SEARCHED = 200_000  # characters in which to look for a chronicle's second entry


class _Dateline(NamedTuple):
    date: str
    line: int
    label: str  # such as "Published: "
    opens_line: bool
    ends_line: bool


def dateline(text: str) -> str | None:
    """The date at the head of a text, as YYYY-MM-DD: that of publication, or else that of an update.

    An ambiguous one, such as 03/04/2024, is not read, nor is the first of a chronicle's entries.
    """
    found = list(_datelines(text))

    def is_an_entry(one: _Dateline) -> bool:
        alike = (other for other in found if other.opens_line and other.ends_line == one.ends_line)
        return one.opens_line and any(other.date != one.date for other in alike)

    own = [one for one in found if one.line < _HEAD_LINES and not is_an_entry(one)]
    return min(own, key=lambda one: bool(_UPDATE.search(one.label))).date if own else None


def stands_apart(text: str, start: int, end: int) -> bool:
    """Whether the date at these offsets is written as a dateline, and not as part of a sentence."""
    first = max(text.rfind("\n", 0, start), text.rfind("|", 0, start)) + 1
    line_end = len(text) if (found := text.find("\n", end)) < 0 else found
    return bool(
        _BEFORE_A_DATELINE.fullmatch(text, first, start) and _AFTER_A_DATELINE.match(text, end, line_end)
    )


def _datelines(text: str) -> Iterator[_Dateline]:
    lines = [line.strip() for line in text[:_SEARCHED].splitlines() if line.strip()]
    for number, (line, following) in enumerate(itertools.pairwise([*lines, ""])):
        for match in (found for date in _DATES for found in date.finditer(line[:2000])):
            ends_line = match.end() == len(line)
            before = _BEFORE_A_DATELINE.fullmatch(line, line.rfind("|", 0, match.start()) + 1, match.start())
            runs_on = ends_line and following[:1].islower()
            if (
                before
                and not runs_on
                and _AFTER_A_DATELINE.match(line, match.end())
                and (date := _iso(match))
            ):
                label = before["label"] or ""
                yield _Dateline(date, number, label, not (label or before["place"] or before.pos), ends_line)


def _iso(match: re.Match[str]) -> str | None:
    month = match["month"].lower()
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    try:
        return datetime.date(int(match["year"]), number, int(match["day"])).isoformat()
    except ValueError:
        return None


def stated(date: str) -> str | None:
    """A date from a file's metadata, as YYYY-MM-DD in its own time zone. None unless the day is certain."""
    try:
        days = {
            parser.parse(date[:100], default=default, dayfirst=day_first, ignoretz=True).date()
            for default, day_first in (
                (datetime.datetime(2000, 1, 1), False),
                (datetime.datetime(2004, 3, 2), not re.match(r"\s*\d{4}", date)),
            )
        }
    except (ValueError, ArithmeticError):
        return None
    return days.pop().isoformat() if len(days) == 1 else None
