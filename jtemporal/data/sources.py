"""What DATA on the command line can be: a file, a folder, or a corpus name."""

import logging
import os
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from jtemporal import paths
from jtemporal.data import summaries
from jtemporal.data.corpora import registry
from jtemporal.data.corpus import DOCUMENTS, SEQUENCES, Split, require_split
from jtemporal.data.documents import Document, links_by_pair
from jtemporal.data.events import EventSequence, in_stated_order
from jtemporal.data.io import timeml
from jtemporal.data.io.sequences import ENDINGS, read_sequences
from jtemporal.errors import require

logger = logging.getLogger(__name__)


def load_sequences(data: str | os.PathLike[str], split: Split = "train") -> list[EventSequence]:
    """Reads a file, every event file in a folder, or the given split of a corpus such as ``rocstories``."""
    if corpus := registry.find(data, SEQUENCES):
        return corpus.load(split)
    files = files_at(paths.as_path(data), ENDINGS)
    return [in_stated_order(sequence) for file in files for sequence in read_sequences(file)]


def load_documents(data: str | os.PathLike[str], split: Split = "train") -> list[Document]:
    """Reads a TimeML file, every one in a folder, or the given split of a corpus, and logs what gave no link.

    The corpora are those of docs/corpora.md that link events in news, such as ``tdd-auto`` and ``matres``.
    """
    require_split(split)
    if corpus := registry.find(data, DOCUMENTS):
        documents = corpus.load(split)
    else:
        known = ", ".join(registry.corpora(DOCUMENTS))
        with paths.named_errors(path := paths.as_path(data)):
            require(path.exists(), f"{data}: no such file or folder, and not one of the corpora {known}")
        documents = [timeml.read_timeml(file) for file in files_at(path, timeml.ENDINGS)]
    report_skipped(documents)
    _report_conflicts(documents)
    return documents


def summarise(data: str) -> dict[str, summaries.Summary]:
    """A summary for each split of a corpus, or one for a whole file or folder."""
    if corpus := registry.find(data):
        load = partial(load_documents, data) if corpus.kind is DOCUMENTS else corpus.load
        return {split: corpus.kind.summarise(load(split)) for split in corpus.splits}
    files = files_at(paths.as_path(data), (*ENDINGS, *timeml.ENDINGS))
    if any(file.suffix.lower() in timeml.ENDINGS for file in files):
        return {"all": summaries.of_documents(load_documents(data))}
    return {"all": summaries.of_sequences(load_sequences(data))}


def report_skipped(documents: Sequence[Document]) -> None:
    places: dict[str, list[str]] = {}
    for row in (row for document in documents for row in document.skipped):
        places.setdefault(row.reason, []).append(row.place)
    for reason, found in places.items():
        level = logging.INFO if reason == timeml.TO_A_TIME else logging.WARNING
        logger.log(level, "left out %d × a link that %s (first: %s)", len(found), reason, found[0])


def _report_conflicts(documents: Sequence[Document]) -> None:
    places = [
        f"{document.place}, {source} and {target}"
        for document in documents
        for (source, target), links in links_by_pair(document).items()
        if len(links) > 1
    ]
    if places:
        logger.warning(
            "%d pairs have links that conflict, and keep them all (first: %s)", len(places), places[0]
        )


def files_at(path: Path, endings: Collection[str]) -> list[Path]:
    """The file itself, or those of a folder that have one of ``endings``."""
    with paths.named_errors(path):
        if not path.is_dir():
            return [path]
        files = sorted(
            file for file in path.iterdir() if file.suffix.lower() in endings and file.name[0] not in ".~"
        )
    require(files, f"{path}: holds no {', '.join(endings)} file")
    return files
