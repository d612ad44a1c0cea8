"""A timeline as TimeML."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from jtemporal.data.documents import Mention
from jtemporal.data.timelines import Timeline
from jtemporal.errors import require

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Written as they are, these would be taken for a line end and a byte order mark.
_REFERENCES = str.maketrans({"\r": "&#13;", "\ufeff": "&#65279;"})


def render(timeline: Timeline) -> str:
    """A character that XML 1.0 cannot hold becomes a space or U+FFFD, so that the offsets stay right.

    Raises:
        InputError: if two events overlap and neither holds the other.
    """
    root = Element("TimeML")
    SubElement(root, "DOCID").text = timeline.id
    if timeline.date:
        time = {"tid": "t0", "type": "DATE", "value": timeline.date, "functionInDocument": "CREATION_TIME"}
        SubElement(SubElement(root, "DCT"), "TIMEX3", time).text = timeline.date
    root.append(_marked_text(timeline))
    instances = {event.id: f"ei{number}" for number, event in enumerate(timeline.events, 1)}
    for event, instance in instances.items():
        SubElement(root, "MAKEINSTANCE", eiid=instance, eventID=event)
    for number, relation in enumerate(timeline.relations, 1):
        SubElement(
            root,
            "TLINK",
            lid=f"l{number}",
            eventInstanceID=instances[relation.source],
            relType=relation.label.upper(),
            relatedToEventInstance=instances[relation.target],
            comment=f"confidence {relation.confidence}",
        )
    root.text = "\n"
    for child in root:
        child.tail = "\n"
    xml = _NOT_XML.sub(lambda found: " " if found[0].isspace() else "\ufffd", tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml.translate(_REFERENCES)}\n'


def _marked_text(timeline: Timeline) -> Element:
    body = Element("TEXT")
    waiting = sorted(timeline.events, key=lambda event: (event.start, -event.end))[::-1]

    def fill(element: Element, outer: Mention) -> None:
        def text_from(start: int) -> str:
            return timeline.text[start : min(waiting[-1].start, outer.end) if waiting else outer.end]

        element.text = text_from(outer.start)
        while waiting and waiting[-1].start < outer.end:
            event = waiting.pop()
            require(
                event.end <= outer.end,
                f"{timeline.id}: events {outer.id} and {event.id} overlap in part, which TimeML cannot hold",
            )
            child = SubElement(element, "EVENT", eid=event.id)
            fill(child, event)
            child.tail = text_from(event.end)

    fill(body, Mention(timeline.id, timeline.text, 0, len(timeline.text)))
    return body
