"""The user's words made safe to show, and the phrases that the outputs share."""

import calendar
import re

from jtemporal.chronology.clauses import CUT, clause_span
from jtemporal.chronology.rows import Row, Selection
from jtemporal.data.documents import Mention, Source
from jtemporal.data.timelines import Timeline

_LONGEST_EVENT = 80
NO_EVENTS = "No events were found."
UNSURE_ORDER = "? The order is unsure: this event need not come after the one above."
# Control characters, overrides of the writing direction, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def one_line(text: str) -> str:
    """Each run of white space becomes a space, and each character that is not for showing becomes U+FFFD."""
    return _UNPRINTABLE.sub("\ufffd", re.sub(r"\s+", " ", text))


def shortened(text: str, most: int) -> str:
    line = one_line(text).strip()
    return line if len(line) <= most else line[: most - 1] + "…"


def clause_parts(text: str, event: Mention) -> tuple[str, str, str]:
    """The words of its clause before its own, those, and the rest."""
    (start, end), clause = clause_span(text, event), event.clause or ""
    left, right = one_line(text[start : event.start]), one_line(text[event.end : end])
    if clause != text[start:end]:
        left, right = CUT * clause.startswith(CUT) + left, right + CUT * clause.endswith(CUT)
    return left, shortened(event.text, _LONGEST_EVENT), right


def title(timeline: Timeline) -> str:
    count = len(timeline.documents)
    return one_line(f"{timeline.id} ({count:,} documents)") if count > 1 else dated_name(timeline)


def dated_name(source: Source | Timeline) -> str:
    return one_line(source.id + (f" ({source.date})" if source.date else ""))


def status_of(event: Mention) -> str:
    return "" if event.status in (None, "stated") else f"({event.status}) "


def notes_on(timeline: Timeline, selection: Selection, listed: int, remedy: str = "") -> list[str]:
    """Says that the rows are not all the mentions, if so."""
    if not timeline.events:
        return [NO_EVENTS]
    if listed == len(timeline.events):
        return []
    kind = "mention" if selection.all_mentions else "main event"
    whose = f" with {one_line(selection.actor)}" if selection.actor else ""
    return [
        f"{listed:,} {kind}{'s' * (listed != 1)}{whose}, of {len(timeline.events):,} mentions in all.{remedy}"
    ]


def dates_of(row: Row) -> str:
    """Its established date, or each of them if they disagree."""
    return " or ".join(map(when, row.disputed or [row.event]))


def when(event: Mention) -> str:
    """Its established date. "1941 to 1943" bounds its start; "1941 until 1943" is how long it lasts."""
    if not event.until:
        return _range(event.earliest, event.latest)
    end = _range(None, event.until).removeprefix("by ")
    if not event.earliest:
        return f"until {end}"
    return f"{_range(event.earliest, event.latest)} until {end}"


def guessed(event: Mention) -> str:
    """Its estimate, so worded that nobody takes it for a date of the text's."""
    if not (estimate := event.estimate):
        return ""
    words = _range(estimate.earliest, estimate.latest)
    # One end may be rounded to a year or month, while the other is an established day.
    if estimate.earliest and estimate.latest and words == f"{estimate.earliest} to {estimate.latest}":
        first, last = _range(estimate.earliest, None), _range(None, estimate.latest)
        if estimate.earliest[:7] != estimate.latest[:7]:
            words = f"{first.removeprefix('from ')} to {last.removeprefix('by ')}"
    return f"~{words} (guess, {estimate.confidence:.0%})"


def _range(earliest: str | None, latest: str | None) -> str:
    """ "2019", "2019-05 to 2020-02", "by 2024-03-08" or "from 2024-04"."""
    for first, last in (("-01-01", "-12-31"), ("-01", _last_day(latest))):
        if (earliest or first).endswith(first) and (latest or last).endswith(last):
            earliest, latest = earliest and earliest.removesuffix(first), latest and latest.removesuffix(last)
            break
    earliest, latest = (bound and with_era(bound).replace("T", " ") for bound in (earliest, latest))
    if earliest and latest:
        day = earliest.partition(" ")[0] + " " if ":" in earliest else ""
        return earliest if earliest == latest else f"{earliest} to {latest.removeprefix(day)}"
    return f"from {earliest}" if earliest else f"by {latest}" if latest else ""


def _last_day(bound: str | None) -> str:
    found = re.fullmatch(r"(-?\d+)-(0[1-9]|1[0-2])-\d\d", bound or "")
    return f"-{calendar.monthrange(int(found[1]) % 400 + 400, int(found[2]))[1]}" if found else "-31"


def with_era(bound: str) -> str:
    """ISO 8601 calls 1 BC the year 0."""
    found = re.fullmatch(r"(-\d{4}|0000)(.*)", bound)
    return f"{1 - int(found[1])}{found[2]} BC" if found else bound


def unsure_note(count: int) -> str:
    return f"{count:,} unsure relation{' is' if count == 1 else 's are'} left out."


def contradiction_note(count: int) -> str:
    subject = "1 relation contradicts" if count == 1 else f"{count:,} relations contradict"
    return f"{subject} others that were inserted earlier; the order shown follows those."
