"""DeScript (Wanzare et al. 2016): lists of the steps of 40 everyday scenarios, as people wrote them.

Lists of one scenario resemble each other, so the splits, which are ours, keep each scenario whole.
"""

from pathlib import PurePosixPath

import defusedxml.ElementTree

from jtemporal.data.corpus import SEQUENCES, Corpus, Split
from jtemporal.data.events import EventSequence, as_events
from jtemporal.data.locations import corpus_file
from jtemporal.data.pins import THIRD_PARTY_COPY, Folder, read_archive

FOLDER = Folder(
    name="descript",
    credit="Wanzare, Zarcone, Thater and Pinkal 2016",
    licence=THIRD_PARTY_COPY,
    files="descript.json",
    packed=True,
)
_MISSPELT = {"fyling in an airplane": "flying in an airplane", "washing ones hair": "washing one's hair"}
# Every scenario that experiments/ship/step_lists.tsv also tells is here, so that those lists stay unseen.
_DEV = (
    "doing laundry",
    "going grocery shopping",
    "ironing laundry",
    "taking a bath",
    "taking a driving lesson",
    "taking a shower",
    "washing dishes",
    "washing one's hair",
)
_TEST = (
    "borrowing a book from the library",
    "checking in at an airport",
    "flying in an airplane",
    "fueling a car",
    "getting a hair cut",
    "going to the dentist",
    "ordering a pizza",
    "renovating a room",
)


def read(split: Split) -> list[EventSequence]:
    """A list's id is its scenario and its number there, as in ``baking a cake/1``."""
    path = corpus_file(FOLDER.name, "descript.tar.xz")
    scenarios: dict[str, list[EventSequence]] = {}
    for member, content in sorted(read_archive(path).items()):
        name = PurePosixPath(member).name.removesuffix(".new.xml")
        scenario = _MISSPELT.get(name, name)
        if _split_of(scenario) != split:
            continue
        lists = scenarios.setdefault(scenario, [])
        for script in defusedxml.ElementTree.fromstring(content):
            place = f"{path}, {member}, script {script.get('id')}"
            steps = as_events([item.attrib["original"].strip() for item in script], place)
            lists.append(EventSequence(f"{scenario}/{len(lists) + 1}", steps, place))
    return [steps for lists in scenarios.values() for steps in lists]


def _split_of(scenario: str) -> Split:
    return "dev" if scenario in _DEV else "test" if scenario in _TEST else "train"


CORPORA = [Corpus(name="descript", kind=SEQUENCES, folders=[FOLDER], read=read)]
