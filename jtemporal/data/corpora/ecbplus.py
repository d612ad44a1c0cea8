"""ECB+ (Cybulska and Vossen 2014): news articles, with event coreference within and across them.

It is read from Zhukova et al.'s conversion to CoNLL's columns. Only some sentences of an article are marked.
The splits are the usual ones, but that the topics which test EventStoryLine are in neither train nor dev.
"""

import itertools
import re

from jtemporal.data.corpus import DOCUMENTS, Corpus, Split
from jtemporal.data.documents import Coreference, Document, Mention
from jtemporal.data.io import tokens
from jtemporal.data.locations import corpus_file
from jtemporal.data.pins import Folder, read_archive

FOLDER = Folder(
    name="ecbplus",
    credit="Cybulska and Vossen 2014; converted by Zhukova et al.",
    licence="CC BY 3.0",
    files="ecbplus.json",
    packed=True,
)
_DEV, _FIRST_OF_TEST, _LEFT_OUT = (2, 5, 12, 18, 21, 23, 34), 36, (33, 35)
_DOCUMENT = re.compile(r"#begin document \((?P<name>[^)]*)\).*?\n(?P<rows>.*?)#end document", re.DOTALL)
_OF_AN_EVENT = re.compile(r"(?P<opens>\()?(?P<chain>(?:Singleton_)?(?:ACT|NEG)\w*)(?P<closes>\))?")


def read(split: Split) -> list[Document]:
    path = corpus_file(FOLDER.name, "ecbplus.tar.xz")
    files = (content.decode() for _, content in sorted(read_archive(path).items()))
    rows = {x["name"]: x["rows"] for file in files for x in _DOCUMENT.finditer(file)}  # files repeat some
    return [_document(name, rows[name], f"{path}, {name}") for name in sorted(rows) if _split(name) == split]


def _split(name: str) -> Split | None:
    topic = int(name.partition("/")[0])
    if topic in _LEFT_OUT:
        return None
    return "test" if topic >= _FIRST_OF_TEST else "dev" if topic in _DEV else "train"


def _document(name: str, content: str, place: str) -> Document:
    """Many articles begin with their address, which is dropped."""
    rows = [line.split("\t") for line in content.splitlines() if line.count("\t") == 4]
    sentences = [list(group) for _, group in itertools.groupby(rows, lambda row: row[1])]
    sentences = [sentence for sentence in sentences if sentence[0][3] not in ("http", "https")]
    text, spans = tokens.joined([row[3] for row in sentence] for sentence in sentences)
    marks, starts = [], {}
    for row, (start, end) in zip(itertools.chain(*sentences), itertools.chain(*spans), strict=True):
        for found in _OF_AN_EVENT.finditer(row[4]):
            if found["opens"]:
                starts[found["chain"]] = start
            if found["closes"] and found["chain"] in starts:
                marks.append((starts.pop(found["chain"]), end, found["chain"]))
    numbered = [(f"e{number}", *mark) for number, mark in enumerate(sorted(marks), 1)]
    return Document(
        name,
        text,
        tuple(Mention(event, text[start:end], start, end) for event, start, end, _ in numbered),
        origin=place,
        sentences=tuple(sentence[0][0] for sentence in spans),
        coreference=tuple(Coreference(event, chain) for event, _, _, chain in numbered),
    )


CORPORA = [Corpus(name="ecbplus", kind=DOCUMENTS, folders=[FOLDER], read=read)]
