"""Coreference's corpora as the shipped models read them. Of ECB+, only the marked sentences are encoded."""

import bisect
import dataclasses
import itertools
import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.common.runs import run_folder
from jtemporal import extract
from jtemporal.api.models import resolve
from jtemporal.coreference.descriptions import Description, describe
from jtemporal.coreference.model import Model
from jtemporal.data import Dates, Document, load_documents, load_sequences
from jtemporal.files import write_atomically
from jtemporal.metrics import coreference_scores
from jtemporal.nn import Encoding

_AT_ONCE = 64  # articles
_STORIES = 200


class Article(NamedTuple):
    whole: Document
    encoding: Encoding  # of its marked sentences
    extraction: extract.Extraction
    dates: Dates


def articles(split: str, most: int | None = None) -> list[Article]:
    return _read([document for document in load_documents("ecbplus", split) if document.events][:most])


def ordered_texts(most: int | None = None) -> list[Article]:
    """Whole texts, for the pairs in them that are two events: NarrativeTime's news, and everyday stories."""
    stories = [
        " ".join(event.text for event in story.events) for story in load_sequences("rocstories", "train")
    ]
    documents = [Document(f"story {n}", text, ()) for n, text in enumerate(stories[:_STORIES])]
    return _read([*load_documents("narrativetime", "train")[:most], *documents[:most]])


def _read(documents: list[Document]) -> list[Article]:
    batches = (documents[first : first + _AT_ONCE] for first in range(0, len(documents), _AT_ONCE))
    return [article for batch in batches for article in _read_once(batch)]


def topic_of(article: Article) -> int:
    return int(article.whole.id.partition("/")[0])


def gold_chains(texts: Sequence[Article]) -> list[str]:
    return [one.chain for article in texts for one in article.whole.coreference]


def described(model: Model, texts: Sequence[Article]) -> list[Description]:
    return [describe(x.encoding, x.extraction, x.dates, model.rarity, x.whole.text) for x in texts]


def chain_numbers(chains: Sequence[Iterable[int]]) -> list[int]:
    """For each mention."""
    return [number for _, number in sorted((x, number) for number, chain in enumerate(chains) for x in chain)]


def conll(gold: Sequence[Hashable], chains: Sequence[Iterable[int]]) -> float:
    return coreference_scores(gold, chain_numbers(chains))["conll"]


def pickled(folder: Path, compute: Callable[[], Any]) -> Any:
    """Like ``remembered``, for a result that is no JSON."""
    path = folder / "articles.pickle"
    if not path.exists():
        content = pickle.dumps(compute())
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    return pickle.loads(path.read_bytes())


def _read_once(documents: list[Document]) -> list[Article]:
    folder = run_folder("ecbplus", [document.text for document in documents])
    return [Article(*fields) for fields in pickled(folder, lambda: list(_encoded(documents)))]


def _encoded(documents: list[Document]) -> Iterator[tuple[Any, ...]]:
    finder, heads = resolve(None, extract.load), resolve(None, extract.load_times)
    encodings = finder.encoder.encode([_marked_sentences(x) if x.coreference else x for x in documents])
    encodings = [x if x.document.events else extract.with_triggers(finder, [x])[0] for x in encodings]
    for whole, text, events in zip(documents, encodings, extract.find_events(finder, encodings), strict=True):
        text, dates = extract.find_dates(finder, heads, text, events)
        yield (
            whole,
            dataclasses.replace(text, vectors=text.vectors.astype(np.float16), shared={}),
            events,
            dates,
        )


def _marked_sentences(document: Document) -> Document:
    starts, text, events = [*(document.sentences or ()), len(document.text)], "", []
    for number, group in itertools.groupby(document.events, lambda e: bisect.bisect_right(starts, e.start)):
        shift = len(text) - starts[number - 1]
        events += [dataclasses.replace(e, start=e.start + shift, end=e.end + shift) for e in group]
        text += document.text[starts[number - 1] : starts[number]].rstrip() + "\n\n"
    return dataclasses.replace(document, text=text, events=tuple(events), sentences=None)
