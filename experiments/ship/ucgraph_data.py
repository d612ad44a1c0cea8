"""What the shipped UCGraph model learns from, and what it is chosen and scored on."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence

import numpy as np

from experiments.common.graph_runs import documents
from experiments.ship import own_texts
from experiments.ship.retellings import retold, with_past_verbs
from jtemporal.algebra.relations import START_ORDER
from jtemporal.data import Document, Link, load_sequences
from jtemporal.data.corpora import caters, maccrobat
from jtemporal.data.documents import DOCUMENT_DATE
from jtemporal.data.sentences import sentence_numbers

NEWS = ("matres", "tb-dense", "tdd-man", "tdd-auto", "tempeval3", "narrativetime", "tdg")
STORIES = 1500
LONGEST_OF_THE_WEB = 2500  # characters. The longer texts of UDS-Time are mostly argument, and cost the most
# How often the graph network reads each corpus in an epoch.
REPEATS = {
    "matres": 6,
    "tb-dense": 30,
    "tdd-man": 15,
    "tdd-auto": 50,
    "tempeval3": 1,
    "narrativetime": 5,
    "tdg": 1,
    "eventstoryline": 1,
    "maccrobat": 3,
    "uds-time": 1,
    "rocstories": 0.3,
    "model-labelled": 5,
}
# These differ from the others on what overlaps and what is vague, so only their order of starts is learned.
STARTS_ONLY = ("tempeval3", "narrativetime", "tdg", "uds-time")
IN_SEQUENCE = ("maccrobat", "rocstories")  # an event that starts first is as a rule over before the next


@functools.cache
def training_sets() -> dict[str, list[Document]]:
    rng, stories = np.random.default_rng(0), load_sequences("rocstories", "train")
    told = (retold(story, rng) for story in stories)
    sets = {name: documents(name, "train") for name in (*NEWS, "eventstoryline")} | {
        "tdg": documents("tdg", "train")[::2],  # to save time; the adapters' first stage reads all of it
        "maccrobat": [with_linked_verbs(document) for document in documents("maccrobat", "train")],
        "uds-time": [d for d in documents("uds-time", "train") if len(d.text) <= LONGEST_OF_THE_WEB],
        "rocstories": list(itertools.islice((story for story in told if len(story.links) >= 3), STORIES)),
        "model-labelled": [d for genre in own_texts.GENRES for d in own_texts.of_genre(genre, "train")],
    }
    return {name: [document for document in found if document.links] for name, found in sets.items()}


@functools.cache
def training_documents() -> list[Document]:
    """What the graph network reads: a graph for each corpus and text."""
    sets, dated = training_sets(), {d.id: d.time_links for d in documents("tempeval3", "train")}
    meant = {
        name: [_with_own_times(as_meant(document, name), dated.get(document.id, ())) for document in found]
        for name, found in sets.items()
    }
    return [document for name, times in REPEATS.items() for document in repeated(meant[name], times)]


def repeated(found: list[Document], times: float) -> list[Document]:
    """A fraction of a time is that share of the documents."""
    return found * int(times) + found[: round(times % 1 * len(found))]


def as_meant(document: Document, corpus: str) -> Document:
    """With links that say as much as we trust the corpus for."""
    if corpus in IN_SEQUENCE:
        links = [Link(link.source, link.target, link.label) for link in document.links]
    elif corpus in STARTS_ONLY:
        starts = (Link(x.source, x.target, START_ORDER[x.label], starts_only=True) for x in document.links)
        links = [link for link in starts if link.label in ("before", "after")]
    else:
        return document
    return dataclasses.replace(document, links=tuple(links))


def _with_own_times(document: Document, time_links: Sequence[Link]) -> Document:
    """The kind of link that the time heads will find."""
    own = (link for link in time_links if link.label == "is_included" and link.target != DOCUMENT_DATE)
    return dataclasses.replace(document, time_links=tuple(own))


def held_out(split: str) -> dict[str, dict[str, list[Document]]]:
    """The sets of each genre. TDDiscourse trains on two of MATRES's dev documents, which are left out."""
    seen = {document.id for found in training_sets().values() for document in found}

    def of(*names: str) -> dict[str, list[Document]]:
        return {name: [d for d in documents(name, split) if d.id not in seen] for name in names}

    genres = {
        "news": of("matres", "tb-dense", "tdd-man", "tdd-auto", "tempeval3", "eventstoryline"),
        "clinical": of("maccrobat") | {"maccrobat, direct links": maccrobat.read(split, implied=False)},
        "web": {
            "uds-time": [d for d in documents("uds-time", split)[::2] if len(d.text) <= LONGEST_OF_THE_WEB]
        },
    }
    if split == "test":
        return genres | {"news": genres["news"] | of("omnitemp"), "stories": {"caters": caters.read()}}
    own = {genre: own_texts.of_genre(genre, split) for genre in own_texts.GENRES}
    return genres | {
        "news": genres["news"] | {"model-labelled news": own.pop("news")},
        "stories": {"model-labelled stories": own.pop("stories")},
        "accounts": {
            "model-labelled accounts": list(itertools.chain(*own.values())),
            "other genres": own_texts.other_genres(),
            "narratives": own_texts.narratives(),
        },
    }


def with_linked_verbs(document: Document) -> Document:
    """A case report's events are mostly nouns, and the extractor's mostly verbs.

    So each verb in a past tense gets the links of the nearest linked event in its sentence.
    """
    marked = with_past_verbs(document)
    linked = {end for link in document.links for end in (link.source, link.target)}
    sentence = dict(zip(marked.events, sentence_numbers(marked), strict=True))
    members = {name: [name] for name in linked}
    for verb in (event for event in marked.events if event not in document.events):
        if near := [e for e in document.events if e.id in linked and sentence[e] == sentence[verb]]:
            members[min(near, key=lambda e: max(e.start - verb.end, verb.start - e.end)).id].append(verb.id)
    links = (
        Link(source, target, link.label, link.starts_only)
        for link in document.links
        for source, target in itertools.product(members[link.source], members[link.target])
    )
    return dataclasses.replace(marked, links=tuple(links))
