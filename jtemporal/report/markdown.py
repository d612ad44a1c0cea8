"""A chronology as a Markdown table."""

import re

from jtemporal.chronology.rows import Selection
from jtemporal.data.timelines import Timeline
from jtemporal.report.tellings import Quote, tellings
from jtemporal.report.wording import UNSURE_ORDER, dated_name, notes_on, one_line, status_of, title

# What could start markup, and what would turn an address or a name into a link.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~$&#@]|:(?=//|\w+:)|(?<=www)\.", re.IGNORECASE)


def render(timeline: Timeline, selection: Selection) -> str:
    told = tellings(timeline, selection)
    table = [("#", "Date", "Basis", "Sentence", "Actors", "Source"), ("--:", *["---"] * 5)]
    for number, (row, date, basis, quotes) in enumerate(told, 1):
        names = dict.fromkeys(quote.source for quote in quotes)
        table.append(
            (
                f"{number}{'' if row.sure_order else '?'}",
                date,
                basis,
                "<br>".join(_quoted(quote, with_source=len(names) > 1) for quote in quotes),
                _as_text("; ".join(row.actors)),
                _as_text("; ".join(names)),
            )
        )
    notes = [
        *[UNSURE_ORDER] * any(not telling.row.sure_order for telling in told),
        *notes_on(timeline, selection, len(told)),
        *(f"Conflict: {conflict}." for conflict in timeline.conflicts),
    ]
    if len(timeline.documents) > 1:
        notes.append(f"Sources: {'; '.join(map(dated_name, timeline.documents))}.")
    lines = "\n".join(f"| {' | '.join(cells)} |" for cells in table)
    return "\n\n".join([f"# {_as_text(title(timeline))}", lines, *map(_as_text, notes)]) + "\n"


def _quoted(quote: Quote, with_source: bool) -> str:
    # Asterisks are no emphasis beside a word's own punctuation.
    opens, closes = ("**", "**") if re.fullmatch(r"[^\W_](?:.*[^\W_])?", quote.words) else ("<b>", "</b>")
    sentence = f"{_as_text(quote.left)}{opens}{_as_text(quote.words)}{closes}{_as_text(quote.right)}"
    return status_of(quote.mention) + sentence + f" ({_as_text(quote.source)})" * with_source


def _as_text(words: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", one_line(words))
