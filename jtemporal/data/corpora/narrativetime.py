"""NarrativeTime (Rogers et al.): a link for every pair of events, in 20 of TimeBank-Dense's training texts.

Its files have lost the spaces after their events, and number the events anew. So its links are put on
TempEval-3's copy of each text, by lining up the two lists of events. Those that only it marks are left out.
"""

import dataclasses
import difflib
from pathlib import PurePosixPath

from jtemporal.data.corpora import tempeval3
from jtemporal.data.corpus import DOCUMENTS, Corpus
from jtemporal.data.documents import Document, Link, distinct_links
from jtemporal.data.io import timeml
from jtemporal.data.io.text import decode
from jtemporal.data.locations import corpus_file
from jtemporal.data.pins import Folder, read_archive
from jtemporal.errors import require

FOLDER = Folder(
    name="narrativetime", credit="Rogers and others", licence="MIT", files="narrativetime.json", packed=True
)


def read() -> list[Document]:
    path, files, documents = corpus_file(FOLDER.name, "narrativetime.tar.xz"), tempeval3.text_files(), []
    for member, content in sorted(read_archive(path).items()):
        name, place = PurePosixPath(member).stem, f"{path}, {member}"
        require(name in files, f"{place}: tempeval3 has no {name}.tml")
        theirs = timeml.parse(decode(content, place), place, name)
        documents.append(_with_links_of(theirs, timeml.read_timeml(files[name])))
    return documents


def _with_links_of(theirs: Document, document: Document) -> Document:
    their_words, words = ([event.text.strip() for event in d.events] for d in (theirs, document))
    runs = difflib.SequenceMatcher(None, their_words, words, autojunk=False).get_matching_blocks()
    ids = {
        theirs.events[run.a + n].id: document.events[run.b + n].id for run in runs for n in range(run.size)
    }
    links = tuple(
        Link(ids[link.source], ids[link.target], link.label)
        for link in distinct_links(theirs)
        if link.source in ids and link.target in ids
    )
    return dataclasses.replace(document, links=links, skipped=(), time_links=(), tlinks=())


CORPORA = [
    Corpus(
        name="narrativetime",
        kind=DOCUMENTS,
        folders=[FOLDER, tempeval3.FOLDER],
        read=lambda _: read(),
        splits=("train",),
    )
]
