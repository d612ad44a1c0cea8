"""Opening saved timelines, also those of the first release, whose JSON had no version."""

import bisect
import dataclasses
import os
from typing import Any

from jtemporal import paths
from jtemporal.chronology.assembly import document_of, with_chronology
from jtemporal.chronology.clauses import clause_span, with_clauses
from jtemporal.chronology.reduction import TransitiveReduction
from jtemporal.data import sentences
from jtemporal.data.io.records import json_records
from jtemporal.data.io.saved_timelines import as_timeline
from jtemporal.data.io.text import name_of, read_text
from jtemporal.data.timelines import Correction, Timeline
from jtemporal.errors import require

ENDINGS = (".json", ".jsonl")


def read_timelines(file: str | os.PathLike[str]) -> list[Timeline]:
    path = paths.as_path(file)
    found = [from_record(record, place) for place, record in json_records(read_text(path), name_of(path))]
    require(found, f"{name_of(path)}: holds no timeline")
    return found


def from_record(record: Any, place: str) -> Timeline:
    timeline = as_timeline(record, place)
    return with_chronology(timeline) if record.get("version") else _from_version_0(timeline)


def _from_version_0(timeline: Timeline) -> Timeline:
    """Its bounds and ranks rest on guesses, and its clauses may be cut, so they are worked out again."""
    spans = [[clause_span(timeline.text, event)] for event in timeline.events]
    bare = tuple(dataclasses.replace(event, clause=None, rank=None) for event in timeline.events)
    events = with_clauses(dataclasses.replace(document_of(timeline), events=bare), spans).events
    corrections = (*_known_links(timeline), *_known_dates(timeline))
    return with_chronology(dataclasses.replace(timeline, events=events, corrections=corrections))


def _known_links(timeline: Timeline) -> list[Correction]:
    """It does not say which the user entered. These are the fewest from which the rest follow."""
    known = tuple(relation for relation in timeline.relations if relation.basis == "known")
    reduction = TransitiveReduction(dataclasses.replace(timeline, relations=known))
    links = [*reduction.essential(), *(relation for relation in known if relation.label == "vague")]
    return [
        *(Correction(link.source, link.target, link.label) for link in links),
        *(Correction(first, other, "simultaneous") for first, *rest in reduction.groups() for other in rest),
    ]


def _known_dates(timeline: Timeline) -> list[Correction]:
    """The model gave a confidence of 1 only within a sentence, and a tense never dated a whole event."""
    certain = [
        x for x in (*timeline.time_links, *timeline.date_links) if (x.confidence, x.point) == (1, "whole")
    ]
    starts = sentences.sentence_starts(timeline.text) if certain else []
    marks: list[Any] = [*timeline.events, *timeline.times]
    sentence = {mark.id: bisect.bisect_right(starts, mark.start) for mark in marks}
    return [
        Correction(link.source, link.target, link.label)
        for link in certain
        if sentence[link.source] != sentence.get(link.target)
    ]
