"""One set of links from several corpora on the same texts."""

import dataclasses
from collections.abc import Sequence

from jtemporal.algebra.relations import START_ORDER, inverse
from jtemporal.data.documents import Document, Link


def merged(*corpora: Sequence[Document]) -> list[Document]:
    """Each document once, with one link for each pair of events.

    The link comes from the first corpus that does not call the pair vague. If it orders only the start
    points, it gives way to a later corpus's link that agrees with it and says more.
    """
    documents: dict[str, Document] = {}
    links: dict[str, dict[tuple[str, str], Link]] = {}
    for document in (document for corpus in corpora for document in corpus):
        documents.setdefault(document.id, document)
        chosen, places = links.setdefault(document.id, {}), {e.id: n for n, e in enumerate(document.events)}
        for link in document.links:
            if places[link.source] > places[link.target]:
                link = Link(link.target, link.source, inverse(link.label), link.starts_only)
            held = chosen.setdefault((link.source, link.target), link)
            if held.label == "vague" or (held.starts_only and held.label == START_ORDER[link.label]):
                chosen[link.source, link.target] = link
    return [dataclasses.replace(d, links=tuple(links[name].values())) for name, d in documents.items()]
