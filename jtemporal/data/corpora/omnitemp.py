"""OmniTemp (Eirew et al. 2025): news summaries, with the order in which every two events start.

Its terms allow academic use only. So it is a test set here, and no shipped weights are trained on it.
"""

from pathlib import Path

from jtemporal.algebra.relations import Label
from jtemporal.data.corpus import DOCUMENTS, Corpus
from jtemporal.data.documents import Document, Link, Mention
from jtemporal.data.io import tokens
from jtemporal.data.locations import corpus_folder
from jtemporal.data.pins import Folder
from jtemporal.files import read_json

FOLDER = Folder(
    name="omnitemp", credit="Eirew, Bar and Dagan 2025", licence="academic use", files="omnitemp.json"
)
_LABELS: dict[str, Label] = {"before": "before", "after": "after", "equal": "simultaneous"}


def read() -> list[Document]:
    return [_document(path) for path in sorted(corpus_folder(FOLDER.name).glob("*.json"))]


def _document(path: Path) -> Document:
    record = read_json(path)
    text, (words,) = tokens.joined([record["tokens"]])
    links = tuple(
        Link(f"e{pair['_firstId']}", f"e{pair['_secondId']}", _LABELS.get(pair["_relation"], "vague"), True)
        for pair in record["allPairs"]
    )
    linked, events = {name for link in links for name in (link.source, link.target)}, []
    for mention in record["allMentions"]:
        (start, _), (_, end) = words[min(mention["tokens_ids"])], words[max(mention["tokens_ids"])]
        if (name := f"e{mention['m_id']}") in linked:  # the others were judged not to be events
            events.append(Mention(name, text[start:end], start, end))
    return Document(path.stem, text, tuple(sorted(events, key=lambda e: e.start)), links, origin=str(path))


CORPORA = [Corpus(name="omnitemp", kind=DOCUMENTS, folders=[FOLDER], read=lambda _: read(), splits=("test",))]
