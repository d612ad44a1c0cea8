"""The shipped UCGraph model's blind answers on the documents that it was not trained on."""

import itertools
import statistics
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from experiments.common.found_dates import found_dates
from experiments.common.runs import changed
from jtemporal import extract, ucgraph
from jtemporal.algebra.relations import START_ORDER
from jtemporal.chronology.certainty import chance_of_starting_first
from jtemporal.data import Dates, Document, Link, Relation
from jtemporal.data.documents import distinct_links, unmarked
from jtemporal.metrics.calibration import reliability
from jtemporal.metrics.relations import answers, f1, f1_interval, outcomes, paired_p_value, tallies
from jtemporal.nn.encoding import split_into_words

Genres = dict[str, dict[str, list[Document]]]  # the sets of each
Found = dict[str, Sequence[Relation]]  # by the document's id


class Judged(NamedTuple):
    """For each answer, its confidence and whether it is right."""

    confidence: np.ndarray
    right: np.ndarray


class Read(NamedTuple):
    """What the models make of a text and its events, before any graph is completed."""

    document: Document
    dates: Dates
    features: np.ndarray


def sets_of(genres: Genres) -> dict[str, list[Document]]:
    return {name: gold for sets in genres.values() for name, gold in sets.items()}


def read(model: ucgraph.Model, gold: dict[str, list[Document]], *, cache: bool = False) -> list[Read]:
    """Blind: the corpora's times and links are taken away first. ``cache`` rounds, as training does."""
    texts = list({document.id: unmarked(document) for part in gold.values() for document in part}.values())
    if cache:
        features = model.encoder.corpus_features([model.encoder.cut(text) for text in texts])
        return [
            Read(split_into_words(d).document, found_dates(d), x)
            for d, x in zip(texts, features, strict=True)
        ]
    finder, heads = extract.load(), extract.load_times()
    dated = (extract.find_dates(finder, heads, text) for text in finder.encoder.encode(texts))
    return [Read(text.document, dates, model.encoder.event_features(text)) for text, dates in dated]


def predictions(model: ucgraph.Model, texts: Sequence[Read], **changes: float) -> Found:
    config = changed(model.completion, **changes)
    return {
        document.id: ucgraph.predict(model, document, config, features=features, dates=dates).relations
        for document, dates, features in texts
    }


def in_text_order(document: Document) -> list[Link]:
    return [
        Link(first.id, second.id, "before") for first, second in itertools.combinations(document.events, 2)
    ]


def judged(gold: list[Document], found: Found) -> Judged:
    """The answers to the links that are not vague."""
    confidences, right = [], []
    for document in gold:
        confidence = {frozenset((r.source, r.target)): r.confidence for r in found[document.id]}
        for link, outcome in zip(
            distinct_links(document), outcomes(document, answers(found[document.id])), strict=True
        ):
            if link.label != "vague" and outcome.predicted:
                confidences.append(confidence[frozenset((link.source, link.target))])
                right.append(outcome.predicted == link.label)
    return Judged(np.array(confidences), np.array(right))


def starts(document: Document, found: Found) -> np.ndarray:
    """For each link that orders two starts: the chance that the first told is first, and whether it is."""
    chance = {(r.source, r.target): chance_of_starting_first(r) for r in found[document.id]}
    rows = [
        (chance[pair], (START_ORDER[link.label] == "before") == (pair[0] == link.source))
        for link in distinct_links(document)
        for pair in ((link.source, link.target), (link.target, link.source))
        if pair in chance and START_ORDER[link.label] in ("before", "after")
    ]
    return np.array(rows, float).reshape(-1, 2)


def start_scores(gold: list[Document], found: Found) -> dict[str, Any]:
    """How often the likelier of two events does start first, beside the one that is told first."""
    rows = [starts(document, found) for document in gold]

    def counts(guess: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return np.array([[(guess(x[:, 0]) == x[:, 1]).sum(), len(x), len(x)] for x in rows])

    def error(chosen: Sequence[np.ndarray]) -> float:
        chance, is_first = np.concatenate(chosen).T
        return reliability(np.maximum(chance, 1 - chance), (chance >= 0.5) == is_first)["error"]

    ours, told, rng = counts(lambda chance: chance >= 0.5), counts(np.ones_like), np.random.default_rng(0)
    linked = [x for x in rows if len(x)]
    errors = [error([linked[n] for n in rng.integers(len(linked), size=len(linked))]) for _ in range(200)]
    return {
        "pairs": sum(map(len, rows)),
        "right": float(f1(ours)),
        "interval": f1_interval(ours),
        "order_of_telling": float(f1(told)),
        "p_against_telling": paired_p_value(ours, told),
        "calibration_error": error(rows),
        "calibration_interval": np.percentile(errors, [2.5, 97.5]).tolist(),
    }


def f1_by_genre(genres: Genres, found: Found) -> dict[str, Any]:
    """``balanced`` weighs the genres equally, and within each its sets. Models are chosen by it."""
    scores = {
        genre: {name: float(f1(tallies(gold, [found[d.id] for d in gold]))) for name, gold in sets.items()}
        for genre, sets in genres.items()
    }
    return scores | {"balanced": statistics.mean(statistics.mean(x.values()) for x in scores.values())}
