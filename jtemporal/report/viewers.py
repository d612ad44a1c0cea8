"""The CSV files that Timesketch and TimelineJS take. Both place every row, so undated events are left out."""

import html
import logging
import re
from collections.abc import Callable

import numpy as np

from jtemporal.chronology.mentions import span_of
from jtemporal.chronology.rows import Selection
from jtemporal.data.documents import Mention
from jtemporal.data.timelines import Timeline
from jtemporal.report.spreadsheet import Table, as_csv
from jtemporal.report.tellings import Quote, Telling, tellings
from jtemporal.report.wording import clause_parts, one_line, status_of, when

logger = logging.getLogger(__name__)

_TIMESKETCH = (
    *("message", "timestamp", "datetime", "timestamp_desc"),
    *(
        "date",
        "date_basis",
        "event",
        "actors",
        "document",
    ),  # Timesketch has a meaning of its own for "source"
)
_YEARS_OF_PANDAS = range(1678, 2262)  # Timesketch reads its dates with pandas
_TIMELINEJS = (
    *("Year", "Month", "Day", "Time", "End Year", "End Month", "End Day", "End Time", "Display Date"),
    *("Headline", "Text", "Media", "Media Credit", "Media Caption", "Media Thumbnail", "Type", "Group"),
    "Background",
)


def timesketch(timeline: Timeline, selection: Selection) -> str:
    """A line for each date of an event, so that dates which disagree are both there."""
    lines: list[tuple[str | float | None, ...]] = []
    for telling in _placed(timeline, selection, lambda year: year in _YEARS_OF_PANDAS):
        actors, documents = "; ".join(telling.row.actors), dict.fromkeys(x.source for x in telling.quotes)
        for quote in telling.quotes[: max(len(telling.row.disputed), 1)]:
            first, end = span_of(event := quote.mention)
            if event.earliest and _year(event.earliest) in _YEARS_OF_PANDAS:
                meaning = "Event time" if end - first <= 60e6 else "Earliest time of event"
                instant = f"{np.datetime64(first, 'us').item().isoformat()}+00:00"
                described = status_of(event) + quote.sentence, first, instant
                rest = when(event), telling.basis, quote.words, one_line(actors), "; ".join(documents)
                lines.append((*described, meaning + " (disputed)" * bool(telling.row.disputed), *rest))
    return as_csv(Table(_TIMESKETCH, lines))


def timelinejs(timeline: Timeline, selection: Selection) -> str:
    """TimelineJS reads its cells as HTML."""
    lines: list[tuple[str | float | None, ...]] = []
    for row, date, _, quotes in _placed(timeline, selection, lambda _: True):
        start = min(filter(None, (x.earliest for x in row.disputed or [row.event])), key=np.datetime64)
        headline = status_of(row.event) + "".join(clause_parts(timeline.text, row.event)).strip()
        text = "".join(map(_paragraph, quotes))
        if row.actors:
            text += f"<p>Actors: {html.escape(one_line('; '.join(row.actors)))}</p>"
        # A character reference keeps a spreadsheet from running the cell, and shows no apostrophe.
        headline = re.sub(r"^[^\w&]", lambda first: f"&#{ord(first[0])};", html.escape(headline))
        lines.append((*_fields(start), *_fields(row.event.until), date, headline, text, *[""] * 7))
    return as_csv(Table(_TIMELINEJS, lines))


def _placed(timeline: Timeline, selection: Selection, fits: Callable[[int], bool]) -> list[Telling]:
    def has_a_place(event: Mention) -> bool:
        return bool(event.earliest and fits(_year(event.earliest)))

    every = tellings(timeline, selection)
    kept = [x for x in every if any(map(has_a_place, x.row.disputed or [x.row.event]))]
    if len(kept) < len(every):
        logger.warning(
            "%s: %d of %d events are left out, having no established start that this format can hold",
            *(timeline.id, len(every) - len(kept), len(every)),
        )
    return kept


def _paragraph(quote: Quote) -> str:
    left, words, right, source = map(html.escape, (quote.left, quote.words, quote.right, quote.source))
    return f"<p>{status_of(quote.mention)}{left}<b>{words}</b>{right} ({source})</p>"


def _year(bound: str) -> int:
    return int(bound.partition("T")[0].rsplit("-", 2)[0])


def _fields(bound: str | None) -> tuple[str | int, ...]:
    """Year, month, day and time. TimelineJS counts the years BC from -1, where ISO 8601 does from 0."""
    if not bound:
        return "", "", "", ""
    day, _, clock = bound.partition("T")
    year, month, number = map(int, day.rsplit("-", 2))
    return year - (year <= 0), month, number, clock[:8]
