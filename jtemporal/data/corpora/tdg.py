"""Temporal dependency graphs (Yao et al. 2020): Wikinews articles, in which each event has a few links.

Its times have no values. Its label "overlap" is read as ``vague`` between two events, and as ``includes``
from an event to a time, where it marks a state that holds then.
"""

import re

from jtemporal.algebra.relations import Label
from jtemporal.data.corpus import DOCUMENTS, Corpus, Split
from jtemporal.data.documents import DOCUMENT_DATE, Document, Link, Mention, Span, Time
from jtemporal.data.io import tokens
from jtemporal.data.io.text import read_text
from jtemporal.data.locations import corpus_file
from jtemporal.data.pins import NO_LICENCE, Folder, pinned
from jtemporal.errors import InputError
from jtemporal.times.anchoring import stated_day

FOLDER = Folder(
    name="tdg",
    credit="Yao, Qiu, Min and Xue 2020",
    licence=NO_LICENCE,
    files=pinned(
        "Jryao/temporal_dependency_graphs_crowdsourcing/8eac7a181398240b40409bd0e57218307ed0dd03/tdg_data",
        {
            "dev.txt": (213_398, "03560ce6d9d855cc2a2d4ae103da10003cde9fb63f4af5174d3d4628ac134995"),
            "test.txt": (144_805, "206005d19d5668a4ec1bd35f999f5d9d99590e337de69ff08f2f9496be6b674c"),
            "train.txt": (1_521_331, "e2063f1658c60795fbea0b3506cbbdeceec38fb73831c0f2243c22466575e088"),
        },
    ),
)
_DOCUMENT = re.compile(
    r'filename:<doc id="(?P<id>\d+)".*\n(?P<date>.*)\n(?P<text>(?s:.*?))\n'
    r"EDGE_LIST\n(?P<edges>(?:\S+\t.*\n?)*)"
)
_LABELS: dict[str, Label] = {"before": "before", "after": "after", "included": "is_included"}


def read(split: Split) -> list[Document]:
    path = corpus_file(FOLDER.name, f"{split}.txt")
    try:
        return [_document(found, str(path)) for found in _DOCUMENT.finditer(read_text(path))]
    except (ValueError, IndexError) as error:
        raise InputError(f"{path}: has an edge that names no words of its text") from error


def _document(found: re.Match[str], place: str) -> Document:
    text, words = tokens.joined(line.split(" ") for line in found["text"].split("\n"))
    edges = [line.split("\t") for line in found["edges"].splitlines()]

    def span(node: str) -> Span:
        sentence, first, last = map(int, node.split("_"))  # sentence 0 is the date
        (start, _), (_, end) = words[sentence - 1][first], words[sentence - 1][last]
        return start, end

    def nodes(kind: str) -> list[tuple[Span, str]]:
        return sorted({(span(node), node) for node, its, *_ in edges if its == kind and node[0] != "0"})

    events = {node: Mention(f"e{n}", text[slice(*at)], *at) for n, (at, node) in enumerate(nodes("Event"), 1)}
    times = {node: Time(f"t{n}", text[slice(*at)], *at) for n, (at, node) in enumerate(nodes("Timex"), 1)}
    links, time_links = [], []
    for child, _, parent, label in (edge for edge in edges if edge[0] in events):
        if parent in events and parent != child:
            links.append(Link(events[child].id, events[parent].id, _LABELS.get(label, "vague")))
        elif parent in times or parent.startswith("0_"):
            time = times[parent].id if parent in times else DOCUMENT_DATE
            time_links.append(Link(events[child].id, time, _LABELS.get(label, "includes")))
    return Document(
        f"wikinews-{found['id']}",
        text,
        tuple(events.values()),
        tuple(links),
        stated_day(found["date"].replace(" ,", ",")),
        origin=f"{place}, document {found['id']}",
        times=tuple(times.values()),
        time_links=tuple(time_links),
    )


CORPORA = [Corpus(name="tdg", kind=DOCUMENTS, folders=[FOLDER], read=read)]
