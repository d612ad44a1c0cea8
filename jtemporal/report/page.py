"""A timeline as one HTML page that needs no other file and no network."""

import base64
import hashlib
import html
import json
import math
import string
from importlib import resources

from jtemporal.chronology.assembly import with_chronology
from jtemporal.chronology.reduction import TransitiveReduction
from jtemporal.chronology.rows import MAIN_EVENTS, Selection
from jtemporal.data.timelines import Timeline
from jtemporal.report.page_data import page_data
from jtemporal.report.wording import NO_EVENTS, contradiction_note, one_line, title

_SCRIPTS = (
    *"data dates constraints corrections mentions graph".split(),  # these touch no element
    *"controls labels text chronology quotes details correcting search address pairs replay main".split(),
)
# From the model card in docs/models.md.
_ACCURACY = (
    "A date marked ~ and a relation marked “model” are guesses. On news, the shipped model gets about one "
    "relation in five wrong between events that are near each other in the text, and one in three or more "
    "between far ones."
)


def render(timeline: Timeline, selection: Selection = MAIN_EVENTS) -> str:
    """The page holds every event. It opens with the rows of ``selection``."""
    timeline = with_chronology(timeline)
    contradicted, code = TransitiveReduction(timeline).contradicted, script()
    data = json.dumps(page_data(timeline, contradicted, selection), separators=(",", ":"))
    # Substitution is one pass, so a placeholder in the user's text is never filled in.
    return string.Template(_asset("page.html")).substitute(
        title=html.escape(title(timeline)),
        id=html.escape(one_line(timeline.id)),
        date=html.escape(
            f"{count:,} documents"
            if (count := len(timeline.documents)) > 1
            else one_line(timeline.date or "")
        ),
        notice="".join(
            f"<p>{html.escape(one_line(note))}</p>" for note in _notes(timeline, len(contradicted))
        ),
        accuracy=_ACCURACY if any(relation.basis == "model" for relation in timeline.relations) else "",
        style=_asset("page.css"),
        data=data.replace("<", "\\u003c"),
        script=code,
        script_hash=base64.b64encode(hashlib.sha256(code.encode()).digest()).decode(),
    )


def script() -> str:
    """The page's files of JavaScript, as one module."""
    return "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)


def _notes(timeline: Timeline, contradicted: int) -> list[str]:
    pairs, notes = math.comb(len(timeline.events), 2), [] if timeline.events else [NO_EVENTS]
    if len(timeline.documents) > 1:
        notes.append(
            "Events of different documents are ordered by their dates, and by the events that they share."
        )
    elif (left_out := pairs - len(timeline.relations)) > 0:
        notes.append(
            f"{left_out:,} of the {pairs:,} pairs of events were never compared, as a rule because they are "
            "far apart in the text. Rows that are far apart need not be in the order shown."
        )
    notes += [contradiction_note(contradicted)] if contradicted else []
    return notes + [f"Conflict: {conflict}." for conflict in timeline.conflicts]


def embedded(timeline: Timeline) -> str:
    """The page in a sandboxed frame, for a notebook's ``_repr_html_``."""
    return (
        '<iframe sandbox="allow-scripts allow-forms allow-downloads" '
        f'title="Timeline of {html.escape(title(timeline))}" '
        f'style="width:100%;height:{760 if timeline.events else 300}px;border:0" '
        f'srcdoc="{html.escape(render(timeline))}"></iframe>'
    )


def _asset(name: str) -> str:
    return (resources.files("jtemporal.report") / "assets" / name).read_text(encoding="utf-8")
