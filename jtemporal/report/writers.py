"""Saves a timeline in the format that a file's ending names."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal, get_args

from jtemporal import paths
from jtemporal.chronology.assembly import with_chronology
from jtemporal.chronology.rows import MAIN_EVENTS, Selection
from jtemporal.data.timelines import Timeline
from jtemporal.errors import InputError, require
from jtemporal.files import write_atomically
from jtemporal.report import dot, markdown, page, spreadsheet, timeml, viewers, workbook

View = Literal["relations", "chronology", "timesketch", "timelinejs"]  # of a .csv file

# By the ending, or for a .csv file by the view. These hold every event.
_WHOLE: dict[str, Callable[[Timeline], str]] = {
    ".json": lambda timeline: json.dumps(timeline.to_dict()) + "\n",
    ".tml": timeml.render,
    ".dot": dot.render,
    "relations": spreadsheet.render,
}
_SELECTIVE: dict[str, Callable[[Timeline, Selection], str | bytes]] = {
    ".html": page.render,
    ".md": markdown.render,
    ".xlsx": workbook.render,
    "chronology": lambda timeline, selection: spreadsheet.render(timeline, "chronology", selection.actor),
    "timesketch": viewers.timesketch,
    "timelinejs": viewers.timelinejs,
}
_OWN = (".html", ".json", ".tml", ".csv", ".dot", ".md", ".xlsx")
_ALIASES = {
    **{".htm": ".html", ".jsonl": ".json", ".xml": ".tml", ".timeml": ".tml"},
    **{".gv": ".dot", ".markdown": ".md"},
}
ENDINGS = (*_OWN, *_ALIASES)


def check_ending(path: str | os.PathLike[str]) -> None:
    require(
        Path(path).suffix.lower() in ENDINGS,
        f"{os.fspath(path)}: the ending picks the format, and must be one of {', '.join(_OWN)}",
    )


def checked_format(path: str | os.PathLike[str], view: View, selection: Selection) -> str:
    check_ending(path)
    require(view in get_args(View), f"the view must be one of {', '.join(get_args(View))}, not {view!r}")
    ending = Path(path).suffix.lower()
    require(
        ending == ".csv" or view == "relations", f"{os.fspath(path)}: only a .csv file has a choice of views"
    )
    kind = view if ending == ".csv" else _ALIASES.get(ending, ending)
    require(
        kind in _SELECTIVE or selection.actor is None,
        f"{os.fspath(path)}: holds every event, so an actor cannot be chosen; write a chronology or a page",
    )
    return kind


def write(
    timeline: Timeline,
    path: str | os.PathLike[str],
    view: View = "relations",
    selection: Selection = MAIN_EVENTS,
) -> None:
    """Replaces the file in one step. Its folder must exist.

    Raises:
        InputError: if the ending is unknown or the file cannot be written.
    """
    kind, file = checked_format(path, view, selection), paths.as_path(path)
    content = (
        _WHOLE[kind](timeline) if kind in _WHOLE else _SELECTIVE[kind](with_chronology(timeline), selection)
    )
    try:
        # A file name in a broken encoding puts lone surrogates into an id.
        write_atomically(file, content.encode(errors="replace") if isinstance(content, str) else content)
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror}") from error
