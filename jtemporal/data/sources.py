"""What DATA on the command line can be: a file, a folder, or a corpus name."""

import os
from pathlib import Path
from typing import Literal

import platformdirs

from jtemporal.data import rocstories
from jtemporal.data.events import EventSequence
from jtemporal.data.formats import PARSERS, read_sequences
from jtemporal.errors import require

Split = Literal["train", "dev", "test"]


def corpus_root() -> Path:
    return Path(os.environ.get("JTEMPORAL_DATA") or platformdirs.user_cache_path("jtemporal") / "data")


def load_sequences(data: str | os.PathLike[str], split: Split = "train") -> list[EventSequence]:
    """Reads a file, every event file in a folder, or the given split of the corpus ``rocstories``."""
    if data == "rocstories":
        return rocstories.read(corpus_root(), split)
    path = Path(data)
    if not path.is_dir():
        return read_sequences(path)
    files = sorted(file for file in path.iterdir() if file.suffix.lower() in PARSERS and file.name[0] != ".")
    require(files, f"{path}: holds no {', '.join(PARSERS)} file")
    return [sequence for file in files for sequence in read_sequences(file)]
