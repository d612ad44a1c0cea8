"""A timeline as TimeML."""

import dataclasses
import itertools
import re
from xml.etree.ElementTree import Element, SubElement, tostring

from jtemporal.chronology.certainty import is_sure
from jtemporal.chronology.corrections import meaning_of_date
from jtemporal.data.documents import DOCUMENT_DATE, Mention, Time, source_at
from jtemporal.data.io.timeml import tlinks_of
from jtemporal.data.timelines import Timeline, TimeLink
from jtemporal.errors import require

_UNKNOWN = "XXXX-XX-XX"  # TIMEX3 requires a value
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
        time = {
            "tid": DOCUMENT_DATE,
            "type": "DATE",
            "value": timeline.date,
            "functionInDocument": "CREATION_TIME",
        }
        SubElement(SubElement(root, "DCT"), "TIMEX3", time).text = timeline.date
    times = _apart_from_events(timeline)
    root.append(_marked_text(timeline, times))
    statuses, instance_of = {event.id: event.status for event in timeline.events}, dict[str, str]()
    for instance, event in _instances(timeline).items():
        fields = {
            "eiid": instance,
            "eventID": event,
            "polarity": "NEG" if statuses[event] == "negated" else "POS",
        }
        if (status := statuses[event]) in ("possible", "alleged"):
            fields["modality"] = str(status)
        SubElement(root, "MAKEINSTANCE", fields)
        instance_of.setdefault(event, instance)
    dates, to_dates = _dates_outside(timeline)
    for date in dates:
        SubElement(root, "TIMEX3", tid=date.id, type=date.type, value=date.value or _UNKNOWN)
    times, sure = [*times, *dates], _without_weak_guesses(timeline, to_dates)
    origins = _origins(sure)
    targets = {time.id: {"relatedToTime": time.id} for time in times} | {
        DOCUMENT_DATE: {"relatedToTime": DOCUMENT_DATE}
    }
    targets |= {event: {"relatedToEventInstance": instance} for event, instance in instance_of.items()}
    for number, link in enumerate((link for link in tlinks_of(sure) if link.target in targets), 1):
        source = {"lid": f"l{number}", "eventInstanceID": instance_of[link.source], "relType": link.relation}
        SubElement(root, "TLINK", source | targets[link.target] | {"origin": origins[link[:2]]})
    root.text = "\n"
    for child in root:
        child.tail = "\n"
    xml = _NOT_XML.sub(lambda found: " " if found[0].isspace() else "\ufffd", tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml.translate(_REFERENCES)}\n'


def _without_weak_guesses(timeline: Timeline, to_dates: list[TimeLink]) -> Timeline:
    return dataclasses.replace(
        timeline,
        relations=tuple(filter(is_sure, timeline.relations)),
        time_links=(*to_dates, *filter(is_sure, timeline.time_links)),
        date_links=tuple(filter(is_sure, timeline.date_links if len(timeline.documents) < 2 else ())),
    )


def _origins(timeline: Timeline) -> dict[tuple[str, str], str]:
    """What each link's ``origin`` says: who made it, and for a guess how surely."""
    redated = {one.source for one in timeline.corrections if one.label == "date"}
    own = {(one.source, one.target) for one in timeline.corrections}
    found = {
        (x.source, x.target): "known" if x.source in redated or (x.source, x.target) in own else "text"
        for x in (*timeline.time_links, *timeline.date_links)
    }
    for r in timeline.relations:
        found[r.source, r.target] = "known" if r.basis == "known" else f"{r.basis} {r.confidence:.2f}"
    return found


def _dates_outside(timeline: Timeline) -> tuple[list[Time], list[TimeLink]]:
    """The user's, and those of merged documents. The text need not name these, so they stand outside it."""
    taken = {DOCUMENT_DATE, *(time.id for time in timeline.times), *(event.id for event in timeline.events)}
    unused, times, links = (name for n in itertools.count(1) if (name := f"t{n}") not in taken), [], []
    for one in (one for one in timeline.corrections if one.label == "date"):
        for value, label, point in meaning_of_date(str(one.target)):
            times.append(Time(next(unused), "", 0, 0, "TIME" if "T" in value else "DATE", value))
            links.append(TimeLink(one.source, times[-1].id, label, 1.0, point))
    if len(timeline.documents) > 1:
        names = {source: next(unused) for source in timeline.documents}
        times += [Time(name, "", 0, 0, "DATE", source.date) for source, name in names.items()]
        own = {event.id: names[source_at(timeline.documents, event)] for event in timeline.events}
        links += [dataclasses.replace(x, target=own[x.source]) for x in timeline.date_links if is_sure(x)]
    return times, links


def _instances(timeline: Timeline) -> dict[str, str]:
    """The input's ids are kept, since scorers match links by them."""
    events = {event.id for event in timeline.events}
    kept = {instance: event for instance, event in timeline.instances.items() if event in events}
    unused, named = (name for n in itertools.count(1) if (name := f"ei{n}") not in kept), set(kept.values())
    return kept | {next(unused): event.id for event in timeline.events if event.id not in named}


def _apart_from_events(timeline: Timeline) -> list[Time]:
    """TimeML cannot hold a time that shares words with an event."""
    taken = {offset for event in timeline.events for offset in range(event.start, event.end)}
    return [time for time in timeline.times if taken.isdisjoint(range(time.start, time.end))]


def _marked_text(timeline: Timeline, times: list[Time]) -> Element:
    body, marks = Element("TEXT"), list[Mention | Time]([*timeline.events, *times])
    waiting = sorted(marks, key=lambda mark: (mark.start, -mark.end))[::-1]

    def fill(element: Element, outer: Mention | Time) -> None:
        def text_from(start: int) -> str:
            return timeline.text[start : min(waiting[-1].start, outer.end) if waiting else outer.end]

        element.text = text_from(outer.start)
        while waiting and waiting[-1].start < outer.end:
            mark = waiting.pop()
            require(
                mark.end <= outer.end,
                f"{timeline.id}: events {outer.id} and {mark.id} overlap in part, which TimeML cannot hold",
            )
            if isinstance(mark, Time):
                child = SubElement(
                    element, "TIMEX3", tid=mark.id, type=mark.type, value=mark.value or _UNKNOWN
                )
            else:
                child = SubElement(
                    element, "EVENT", {"eid": mark.id, "class": mark.event_class or "OCCURRENCE"}
                )
            fill(child, mark)
            child.tail = text_from(mark.end)

    fill(body, Mention(timeline.id, timeline.text, 0, len(timeline.text)))
    return body
