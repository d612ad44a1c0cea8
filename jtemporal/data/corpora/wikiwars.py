"""WikiWars (Mazur and Dale 2010): Wikipedia's histories of 22 wars, with times and their values.

It marks no events, and types every time DATE. The splits are ours, by document.
"""

from jtemporal.data.corpus import DOCUMENTS, Corpus, Split
from jtemporal.data.documents import Document
from jtemporal.data.io.timeml import read_timeml
from jtemporal.data.locations import corpus_folder
from jtemporal.data.pins import Folder

FOLDER = Folder(name="wikiwars", credit="Mazur and Dale 2010", licence="CC BY-SA 3.0", files="wikiwars.json")
_HELD_OUT: dict[int, Split] = dict.fromkeys((2, 6, 14, 18, 22), "dev")  # by the number in the file's name
_HELD_OUT |= dict.fromkeys((4, 8, 12, 16, 20), "test")


def read(split: Split) -> list[Document]:
    files = sorted(corpus_folder(FOLDER.name).glob("[0-9][0-9]_*.tml"))
    return [read_timeml(file) for file in files if _HELD_OUT.get(int(file.name[:2]), "train") == split]


CORPORA = [Corpus(name="wikiwars", kind=DOCUMENTS, folders=[FOLDER], read=read)]
