"""MACCROBAT (Caufield et al. 2019): clinical case reports, whose events are symptoms, tests and treatments.

It groups the events that overlap, and links one event of a group to one of the next. We read that as the
order of the two groups. Overlap does not say which event starts first, so a group has no links within it.
The splits are ours.
"""

from collections.abc import Iterator
from pathlib import PurePosixPath

import numpy as np

from jtemporal.data.corpus import DOCUMENTS, Corpus, Split
from jtemporal.data.documents import Document, Link, Mention
from jtemporal.data.io import brat
from jtemporal.data.io.text import decode
from jtemporal.data.locations import corpus_file
from jtemporal.data.pins import THIRD_PARTY_COPY, Folder, read_archive
from jtemporal.errors import require

FOLDER = Folder(
    name="maccrobat",
    credit="Caufield and others 2019",
    licence=THIRD_PARTY_COPY,
    files="maccrobat.json",
    packed=True,
)
_HELD_OUT: dict[int, Split] = {2: "dev", 4: "test", 9: "test"}  # of every ten reports, by name
_TIMES = ("Date", "Duration", "Time")  # it marks these as events too


def read(split: Split, *, implied: bool = True) -> list[Document]:
    """Without ``implied``, only the pairs that the corpus links directly have a link."""
    path, documents = corpus_file(FOLDER.name, "maccrobat.tar.xz"), []
    files = {PurePosixPath(name).name: content for name, content in read_archive(path).items()}
    for number, name in enumerate(sorted(name[:-4] for name in files if name.endswith(".ann"))):
        if _HELD_OUT.get(number % 10, "train") == split:
            place = f"{path}, {name}.ann"
            require(f"{name}.txt" in files, f"{place}: has no {name}.txt beside it")
            text, annotations = (decode(files[name + ending], place) for ending in (".txt", ".ann"))
            documents.append(_document(brat.parse(text, annotations, place), name, place, implied))
    return documents


def _document(standoff: brat.Standoff, name: str, place: str, implied: bool) -> Document:
    spans = {
        key: standoff.spans[span][0] for key, (kind, span) in standoff.events.items() if kind not in _TIMES
    }
    events = [
        Mention(key, standoff.text[slice(*spans[key])], *spans[key])
        for key in sorted(spans, key=spans.__getitem__)
    ]
    steps = [
        (row.source, row.target) if row.name == "BEFORE" else (row.target, row.source)
        for row in standoff.relations
        if row.name in ("BEFORE", "AFTER")
    ]
    links = (
        Link(earlier, later, "before", starts_only=True)
        for earlier, later in (_implied(standoff, steps) if implied else steps)
        if len({earlier, later} & spans.keys()) == 2
    )
    return Document(name, standoff.text, tuple(events), tuple(links), origin=place)


def _implied(standoff: brat.Standoff, steps: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """The pairs between which groups and steps lead one way, and not back."""
    groups = [group.members for group in standoff.groups if group.name == "OVERLAP"]
    ids = sorted({key for keys in (*groups, *steps) for key in keys})
    leads = np.eye(len(ids), dtype=bool)
    for members in groups:
        leads[np.ix_(*[np.isin(ids, members)] * 2)] = True
    for earlier, later in steps:
        leads[ids.index(earlier), ids.index(later)] = True
    for through in range(len(ids)):
        leads |= leads[:, through, None] & leads[through]
    return ((ids[i], ids[j]) for i, j in np.argwhere(leads & ~leads.T).tolist())


CORPORA = [Corpus(name="maccrobat", kind=DOCUMENTS, folders=[FOLDER], read=read)]
