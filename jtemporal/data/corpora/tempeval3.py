"""TempEval-3 (UzZaman et al. 2013): the news texts of TimeBank, AQUAINT and Platinum, in TimeML.

MATRES, TDDiscourse and TimeBank-Dense put their own links on these texts.
"""

from collections.abc import Iterable
from pathlib import Path

from jtemporal.data.corpus import DOCUMENTS, Corpus, Split
from jtemporal.data.documents import Document
from jtemporal.data.io.link_tables import Row, linked
from jtemporal.data.io.timeml import read_timeml
from jtemporal.data.locations import corpus_folder
from jtemporal.data.pins import Folder
from jtemporal.errors import require

FOLDER = Folder(
    name="tempeval3",
    credit="Pustejovsky et al. 2003; UzZaman et al. 2013",
    licence="non-commercial research (TimeBank, LDC2006T08); the files come from a third party's copy",
    files="tempeval3.json",
)
# The documents that TimeBank-Dense holds out. No corpus on these texts trains on them.
_DENSE_DEV = {
    "APW19980227.0487",
    "CNN19980223.1130.0960",
    "NYT19980212.0019",
    "PRI19980216.2000.0170",
    "ed980111.1130.0089",
}
_DENSE_TEST = {
    "APW19980227.0489",
    "APW19980227.0494",
    "APW19980308.0201",
    "APW19980418.0210",
    "CNN19980126.1600.1104",
    "CNN19980213.2130.0155",
    "NYT19980402.0453",
    "PRI19980115.2000.0186",
    "PRI19980306.2000.1675",
}


def read(split: Split) -> list[Document]:
    files = text_files()
    return [read_timeml(files[name]) for name in names_in(split, files)]


def text_files() -> dict[str, Path]:
    """Each document's TimeML file, by the document's name."""
    return {path.stem: path for path in sorted(corpus_folder(FOLDER.name).glob("*/*.tml"))}


def names_in(split: Split, files: dict[str, Path]) -> list[str]:
    """Test is Platinum. Dev is TimeBank-Dense's dev, and every tenth document that could be trained on.

    TimeBank-Dense's test documents are in no split.
    """
    if split == "test":
        return [name for name, path in files.items() if path.parent.name == "platinum"]
    rest = sorted(name for name, path in files.items() if path.parent.name != "platinum")
    dev = _DENSE_DEV | set([name for name in rest if dense_split(name) == "train"][9::10])
    return [name for name in rest if name not in _DENSE_TEST and (name in dev) == (split == "dev")]


def dense_split(name: str) -> Split:
    return "test" if name in _DENSE_TEST else "dev" if name in _DENSE_DEV else "train"


def with_links(files: dict[str, Path], rows: dict[str, list[Row]], names: Iterable[str]) -> list[Document]:
    """The documents called ``names``, with another corpus's ``rows`` in place of their own links."""
    for name, (first, *_) in rows.items():
        require(name in files, f"{first.place}: tempeval3 has no {name}.tml")
    return [linked(read_timeml(files[name]), rows[name]) for name in names]


CORPORA = [Corpus(name="tempeval3", kind=DOCUMENTS, folders=[FOLDER], read=read)]
