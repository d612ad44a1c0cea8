"""A timeline as a Graphviz graph."""

import dataclasses

from jtemporal.algebra import inverse
from jtemporal.chronology.certainty import is_sure
from jtemporal.chronology.reduction import TransitiveReduction
from jtemporal.data.documents import Mention
from jtemporal.data.timelines import Relation, Timeline
from jtemporal.report.wording import NO_EVENTS, contradiction_note, shortened, title, unsure_note

_LONGEST_EVENT, _LONGEST_LINE = 60, 120
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})  # Graphviz expands entities in any label
_STYLES = {
    "before": 'color="#2563b0"',
    "includes": 'color="#15805a", style=dashed, arrowhead=odiamond',
}
_WHY = {"dates": "dates", "model": "guess"}
_CONTRADICTED = 'color="#c62828", fontcolor="#c62828", style=dotted, constraint=false'


def render(timeline: Timeline) -> str:
    """Simultaneous events share a box. Leaves out unsure relations, and those that follow from the rest."""
    unsure = sum(relation.label != "vague" and not is_sure(relation) for relation in timeline.relations)
    timeline = dataclasses.replace(timeline, relations=tuple(filter(is_sure, timeline.relations)))
    reduction = TransitiveReduction(timeline)
    boxes = {f"n{index}": group for index, group in enumerate(reduction.groups())}
    nodes = {name: node for node, group in boxes.items() for name in group}
    lines = {event.id: _named(event) for event in timeline.events}
    caption = [title(timeline)]
    if not timeline.events:
        caption.append(NO_EVENTS)
    if unsure:
        caption.append(unsure_note(unsure))
    if reduction.contradicted:
        caption.append(contradiction_note(len(reduction.contradicted)))
    # There can be thousands, which would bury the rest.
    contradicted = [timeline.relations[index] for index in reduction.contradicted[: len(nodes)]]
    statements = [
        f"graph [label={_label(*caption)}, labelloc=t, fontname=Helvetica]",
        'node [shape=box, style="rounded,filled", fillcolor="#f4f5f7", color="#9aa1ad", fontname=Helvetica]',
        "edge [fontname=Helvetica, fontsize=10]",
        *(f"{node} [label={_label(*(lines[name] for name in group))}]" for node, group in boxes.items()),
        *(_edge(relation, nodes) for relation in reduction.essential()),
        *(_edge(relation, nodes, _CONTRADICTED) for relation in contradicted),
    ]
    return "digraph timeline {\n" + "".join(f"  {statement};\n" for statement in statements) + "}\n"


def _named(event: Mention) -> str:
    status = "" if event.status in (None, "stated") else f", {event.status}"
    return f"{shortened(event.text, _LONGEST_EVENT)} ({event.id}{status})"


def _edge(relation: Relation, nodes: dict[str, str], style: str = "") -> str:
    tail, head, label = nodes[relation.source], nodes[relation.target], relation.label
    if label not in _STYLES:
        tail, head, label = head, tail, inverse(label)
    why = "known" if relation.basis == "known" else f"{_WHY[relation.basis]}, {relation.confidence:.0%}"
    return f'{tail} -> {head} [label=" {label} ({why})", {style or _STYLES[label]}]'


def _label(*lines: str) -> str:
    return '"' + "\\n".join(shortened(line, _LONGEST_LINE).translate(_ESCAPES) for line in lines) + '"'
