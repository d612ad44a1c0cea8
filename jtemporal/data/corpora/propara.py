"""ProPara (Dalvi et al. 2018): natural processes, with a sentence for each step, in the authors' splits."""

from typing import Any

from jtemporal.data.corpus import SEQUENCES, Corpus, Split
from jtemporal.data.events import EventSequence, as_events
from jtemporal.data.io.records import json_records
from jtemporal.data.io.text import read_text
from jtemporal.data.locations import corpus_file
from jtemporal.data.pins import Folder, pinned

_FILES = pinned(
    "allenai/propara/51a3cccbedcbe5f92276f9925e0ce1e6ec4247bb/data/emnlp18",
    {
        "grids.v1.dev.json": (30_086, "580ddc66d86a89c747d3e7f2da5cca0eee95444cca66b60b345fe29c93c3fef6"),
        "grids.v1.test.json": (40_845, "cf239a45d3eb203aba09ec392cffc81812e5c6fde69d782b01d068efd9e6f370"),
        "grids.v1.train.json": (268_339, "6dc048d09c532ef906ba37d5ab814f54c54e56f230184029912eabe415de225d"),
    },
)
FOLDER = Folder(name="propara", credit="Dalvi et al. 2018", licence="Apache-2.0", files=_FILES)


def read(split: Split) -> list[EventSequence]:
    path = corpus_file(FOLDER.name, f"grids.v1.{split}.json")
    return [_process(record, place) for place, record in json_records(read_text(path), str(path))]


def _process(record: Any, place: str) -> EventSequence:
    return EventSequence(record["para_id"], as_events(record["sentence_texts"], place), place)


CORPORA = [Corpus(name="propara", kind=SEQUENCES, folders=[FOLDER], read=read)]
