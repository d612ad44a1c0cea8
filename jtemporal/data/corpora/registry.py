"""The corpora by name. Each file in ``corpora/`` lists its own as ``CORPORA``."""

import importlib
import pkgutil

import jtemporal.data.corpora
from jtemporal.data.corpus import Corpus, Kind
from jtemporal.data.pins import Folder
from jtemporal.errors import require

# Only the order of listings: EOT's corpora, then UCGraph's. Any other files follow by name.
_LISTED_FIRST = ("rocstories", "caters", "mctaco", "tddiscourse", "timebank_dense", "matres", "tempeval3")
_NO_CORPUS = ("download", "merging", "registry")


def corpora(kind: Kind | None = None) -> dict[str, Corpus]:
    """All corpora, or those of one kind."""
    package = jtemporal.data.corpora
    files = [
        module.name for module in pkgutil.iter_modules(package.__path__) if module.name not in _NO_CORPUS
    ]
    found: dict[str, Corpus] = {}
    for file in dict.fromkeys([*_LISTED_FIRST, *files]):
        for corpus in importlib.import_module(f"{package.__name__}.{file}").CORPORA:
            if found.setdefault(corpus.name, corpus) is not corpus:
                raise ValueError(f"corpora/{file}.py: there is already a corpus called {corpus.name}")
    return {name: corpus for name, corpus in found.items() if kind in (None, corpus.kind)}


def find(data: object, kind: Kind | None = None) -> Corpus | None:
    """The corpus that ``data`` names, if any. Only a string is a name: a ``Path`` is always a file."""
    return corpora(kind).get(data) if isinstance(data, str) else None


def folders() -> dict[str, Folder]:
    return {folder.name: folder for corpus in corpora().values() for folder in corpus.folders}


def folders_of(name: str) -> list[Folder]:
    """The folders that a corpus needs. ``name`` may also be that of one folder, or ``all``."""
    if name == "all":
        return list(folders().values())
    if corpus := find(name):
        return list(corpus.folders)
    require(name in folders(), f"there is no corpus {name!r}; choose from {', '.join(corpora())}, or all")
    return [folders()[name]]
