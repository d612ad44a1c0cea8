"""What the page's script is given. An event is named by its row in the chronology."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from jtemporal.algebra import LABELS
from jtemporal.chronology import certainty, correction_files, salience
from jtemporal.chronology.anchors import Anchors, digest_of
from jtemporal.chronology.assembly import document_of, in_time_order, recomputed
from jtemporal.chronology.mentions import by_precedence
from jtemporal.chronology.rows import Selection, actors_named
from jtemporal.data.documents import DOCUMENT_DATE, Mention, source_at
from jtemporal.data.timelines import Basis, Relation, Timeline
from jtemporal.report.prose import pieces
from jtemporal.report.wording import clause_parts, dated_name, guessed, one_line, shortened, when, with_era
from jtemporal.times.values import following, iso_bounds, period_of

_REPORTING = {"said", "say", "says", "told", "added", "reported"}  # for events that have no class


def page_data(timeline: Timeline, contradicted: list[int], selection: Selection) -> dict[str, Any]:
    """Relations are columns of small integers, to keep the page light. Instants are in milliseconds."""
    events, relations, bases = in_time_order(timeline), timeline.relations, get_args(Basis)
    rows, dates = {event.id: row for row, event in enumerate(events)}, _dates(timeline)
    uncorrected = (
        _dates(recomputed(dataclasses.replace(timeline, relations=()), ())) if timeline.corrections else dates
    )
    (as_a_mention, of_all), (text, sources) = _mentions(timeline, selection), _text(timeline, events)
    guesses = [_guess(event) for event in events]
    spans = [*dates.values(), *filter(None, guesses)]
    instants = sorted(
        {x for span in spans for x in map(span.get, ("first", "end", "until")) if x is not None}
    )
    return {
        "events": [
            {
                "id": event.id,
                "name": shortened(event.id, 12),
                "clause": clause_parts(timeline.text, event),
                "status": event.status or "stated",
                "reporting": _is_reporting(event),
                "date": dates[event.id],
                "uncorrected": None if uncorrected[event.id] == dates[event.id] else uncorrected[event.id],
                "guess": guess,
                "sureOrder": event.sure_order,
                **as_a_mention[event.id],
            }
            for event, guess in zip(events, guesses, strict=True)
        ],
        "ticks": instants,
        "tickLabels": _tick_labels(instants),
        "pieces": text,
        "sources": sources,
        **of_all,
        "labels": LABELS,
        "bases": bases,
        "sure": round(100 * certainty.SURE),
        "source": [rows[relation.source] for relation in relations],
        "target": [rows[relation.target] for relation in relations],
        "label": [LABELS.index(relation.label) for relation in relations],
        "basis": [bases.index(relation.basis) for relation in relations],
        "percent": [_percent(relation.confidence) for relation in relations],
        "centinats": [round(100 * relation.uncertainty) for relation in relations],
        "contradicted": contradicted,
        "rounds": _rounds(relations),
        **_for_correcting(timeline),
    }


def _mentions(timeline: Timeline, selection: Selection) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """What the page needs in order to group and filter the mentions: for each one, and for all."""
    events, weights = timeline.events, salience.weights(timeline.text, timeline.events)
    precedence = np.argsort(by_precedence(events, weights)).tolist()
    chains, sources = (
        {x.event: x for x in timeline.coreference},
        {x: n for n, x in enumerate(timeline.documents)},
    )
    counts = Counter(actor for event in events for actor in event.actors)
    actors = {name: number for number, name in enumerate(sorted(counts, key=str.casefold))}
    choices = {name: [number] for name, number in actors.items()}
    if selection.actor is not None:
        choices[selection.actor] = [actors[name] for name in actors_named(timeline, selection.actor)]
    each = {
        event.id: {
            "chain": chains[event.id].chain if event.id in chains else None,
            "sameness": _percent(chains[event.id].confidence) if event.id in chains else 100,
            "weight": weight,
            "precedence": place,
            "actors": [actors[name] for name in event.actors],
            "source": sources[source_at(timeline.documents, event)],
        }
        for event, weight, place in zip(events, weights, precedence, strict=True)
    }
    return each, {
        "actors": [*map(one_line, actors)],
        "choices": [(one_line(name), its) for name, its in choices.items()],
        "main": salience.MAIN,
        "all": selection.all_mentions,
        "actor": one_line(selection.actor or ""),
    }


def _text(timeline: Timeline, events: Sequence[Mention]) -> tuple[list[Any], list[dict[str, Any]]]:
    """The pieces of all documents, and the piece at which each document begins."""
    own, found, sources = {x: list[int]() for x in timeline.documents}, list[Any](), list[Any]()
    for row, event in enumerate(events):
        own[source_at(timeline.documents, event)].append(row)
    ends = [*(source.start for source in timeline.documents[1:]), len(timeline.text)]
    for source, end in zip(timeline.documents, ends, strict=True):
        found += [("\n\n", [])] * bool(sources)
        sources.append({"name": shortened(source.id, 24), "title": dated_name(source), "piece": len(found)})
        rows, shift = own[source], source.start
        moved = [
            dataclasses.replace(x, start=x.start - shift, end=x.end - shift)
            for x in (events[n] for n in rows)
        ]
        found += [(words, [rows[n] for n in its]) for words, its in pieces(timeline.text[shift:end], moved)]
    return found, sources


def _for_correcting(timeline: Timeline) -> dict[str, Any]:
    """The anchors of all events, the removed ones too, and of the times that a correction names."""
    document, named = document_of(timeline), {one.target for one in timeline.corrections}
    anchors = Anchors(document, [time for time in timeline.times if time.id in named])
    found = [[x.id, x.text, x.prefix, x.suffix, x.start, x.repeated] for x in anchors.of_all().values()]
    return {
        "corrections": [vars(one) for one in timeline.corrections],
        "anchors": [*found, [DOCUMENT_DATE, "", "", "", None, False]][
            : len(found) + (DOCUMENT_DATE in named)
        ],
        "digest": anchors.digest,
        "edition": digest_of(f"{anchors.digest} {sorted((e.id, e.start) for e in document.events)}"),
        "fileVersion": correction_files.VERSION,
    }


def _percent(confidence: float) -> int:
    """Rounded down, so that nothing unsure is rounded up to sure."""
    return int(100 * confidence + 1e-6)


def _is_reporting(event: Mention) -> bool:
    return event.event_class == "REPORTING" if event.event_class else event.text.lower() in _REPORTING


def _dates(timeline: Timeline) -> dict[str, dict[str, Any]]:
    words = {time.id: one_line(time.text) for time in timeline.times if period_of(time)}
    own: dict[str, list[str]] = {}
    for link in (link for link in timeline.time_links if link.target in words and certainty.is_sure(link)):
        own.setdefault(link.source, []).append(words[link.target])
    return {
        event.id: {
            "when": when(event),
            "basis": event.date_basis,
            "words": " … ".join(own.get(event.id, ())),
            **_span(event.earliest, event.latest),
            "until": _span(None, event.until)["end"],
        }
        for event in timeline.events
    }


def _guess(event: Mention) -> dict[str, Any] | None:
    if not (estimate := event.estimate):
        return None
    span = _span(estimate.earliest, estimate.latest)
    return {"when": guessed(event), "percent": round(100 * estimate.confidence), **span}


def _span(earliest: str | None, latest: str | None) -> dict[str, int | None]:
    """``latest`` is inclusive, so the span ends a day or a minute after that."""
    first, end = np.datetime64(earliest) if earliest else None, following(latest) if latest else None
    return {
        name: None if instant is None else int(instant.astype("M8[ms]").astype(int))
        for name, instant in (("first", first), ("end", end))
    }


def _tick_labels(instants: Sequence[int]) -> list[str]:
    """Days, or times of day if they are all within one."""
    written = [
        (iso_bounds(np.datetime64(instant, "ms"), None)[0] or "").partition("T") for instant in instants
    ]
    if len({day for day, _, _ in written}) == 1:
        return [clock or "00:00" for _, _, clock in written]
    return [with_era(day.removesuffix("-01-01")) for day, _, _ in written]


def _rounds(relations: Sequence[Relation]) -> list[dict[str, Any]]:
    """The replay's steps, each with the number of relations that are in by its end."""
    last = 1 + max((relation.step for relation in relations), default=0)
    names = [f"round {r.step + 1} of {last}" if r.basis == "model" else "known and dated" for r in relations]
    ends = [end for end in range(1, len(names) + 1) if end == len(names) or names[end] != names[end - 1]]
    return [{"name": "the start", "end": 0}, *({"name": names[end - 1], "end": end} for end in ends)]
