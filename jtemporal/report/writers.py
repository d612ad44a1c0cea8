"""Saves a timeline in the format that a file's ending names."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import get_args

from jtemporal import paths
from jtemporal.data.timelines import Timeline
from jtemporal.errors import InputError, require
from jtemporal.files import write_atomically
from jtemporal.report import dot, page, spreadsheet, timeml

_RENDERERS: dict[str, Callable[[Timeline], str]] = {
    ".html": page.render,
    ".json": lambda timeline: json.dumps(timeline.to_dict()) + "\n",
    ".tml": timeml.render,
    ".csv": spreadsheet.render,
    ".dot": dot.render,
}
_ALIASES = {".htm": ".html", ".jsonl": ".json", ".xml": ".tml", ".timeml": ".tml", ".gv": ".dot"}
ENDINGS = (*_RENDERERS, *_ALIASES)


def check_ending(path: str | os.PathLike[str]) -> None:
    require(
        Path(path).suffix.lower() in ENDINGS,
        f"{os.fspath(path)}: the ending picks the format, and must be one of {', '.join(_RENDERERS)}",
    )


def check_view(path: str | os.PathLike[str], view: spreadsheet.View) -> None:
    require(view in get_args(spreadsheet.View), f"the view must be relations or chronology, not {view!r}")
    is_table = Path(path).suffix.lower() == ".csv"
    require(is_table or view == "relations", f"{os.fspath(path)}: only a .csv file has a choice of views")


def write(timeline: Timeline, path: str | os.PathLike[str], view: spreadsheet.View = "relations") -> None:
    """Replaces the file in one step. Its folder must exist.

    Raises:
        InputError: if the ending is unknown or the file cannot be written.
    """
    check_ending(path)
    check_view(path, view)
    file = paths.as_path(path)
    ending = file.suffix.lower()
    render = _RENDERERS[_ALIASES.get(ending, ending)]
    content = render(timeline) if view == "relations" else spreadsheet.render(timeline, view)
    try:
        # A file name in a broken encoding puts lone surrogates into an id.
        write_atomically(file, content.encode(errors="replace"))
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror}") from error
