"""A timeline as one HTML page that needs no other file and no network."""

import base64
import hashlib
import html
import json
import math
import string
from importlib import resources
from typing import Any

from jtemporal.algebra import LABELS
from jtemporal.data.timelines import Timeline
from jtemporal.report.layout import Layout
from jtemporal.report.prose import pieces
from jtemporal.report.wording import NO_EVENTS, contradiction_note, one_line, shortened, title

_SCRIPTS = ("graph.js", "controls.js", "text.js", "bars.js", "details.js", "pairs.js", "replay.js", "main.js")
_MOST_FRAMES = 100
_LONGEST_EVENT = 80


def render(timeline: Timeline) -> str:
    layout = Layout(timeline)
    script = "\n".join(_asset(name) for name in _SCRIPTS)
    notice = contradiction_note(len(layout.contradicted)) if layout.contradicted else ""
    # Substitution is one pass, so a placeholder in the user's text is never filled in.
    return string.Template(_asset("page.html")).substitute(
        title=html.escape(title(timeline)),
        id=html.escape(one_line(timeline.id)),
        date=html.escape(one_line(timeline.date or "")),
        notice=notice if timeline.events else NO_EVENTS,
        style=_asset("page.css"),
        data=json.dumps(_data(timeline, layout), separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def embedded(timeline: Timeline) -> str:
    """The page in a sandboxed frame, for a notebook's ``_repr_html_``."""
    return (
        f'<iframe sandbox="allow-scripts" title="Timeline of {html.escape(title(timeline))}" '
        f'style="width:100%;height:{760 if timeline.events else 300}px;border:0" '
        f'srcdoc="{html.escape(render(timeline))}"></iframe>'
    )


def _asset(name: str) -> str:
    return (resources.files("jtemporal.report") / "assets" / name).read_text(encoding="utf-8")


def _data(timeline: Timeline, layout: Layout) -> dict[str, Any]:
    """Events are numbered by their rows. Relations are columns of small integers, to keep the page light."""
    rows = {event.id: row for row, event in enumerate(layout.rows)}
    relations = timeline.relations
    count = len(relations)
    added = [0, *(i for i in range(1, count + 1) if i == count or relations[i].step != relations[i - 1].step)]
    drawn = sorted({*range(0, len(added), math.ceil(len(added) / _MOST_FRAMES)), len(added) - 1})
    return {
        "events": [
            {"id": one_line(event.id), "text": shortened(event.text, _LONGEST_EVENT)} for event in layout.rows
        ],
        "pieces": pieces(timeline.text, layout.rows),
        "labels": LABELS,
        "source": [rows[relation.source] for relation in relations],
        "target": [rows[relation.target] for relation in relations],
        "label": [LABELS.index(relation.label) for relation in relations],
        "percent": [round(100 * relation.confidence) for relation in relations],
        "centinats": [round(100 * relation.uncertainty) for relation in relations],
        "contradicted": layout.contradicted,
        "addedBy": added,
        "length": layout.length,
        "frames": [
            {"round": number, "spans": list(map(layout.spans_after(added[number]).get, rows))}
            for number in drawn
        ],
    }
