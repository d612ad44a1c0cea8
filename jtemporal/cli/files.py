"""Working through several files, so that a bad one does not stop the others."""

import contextlib
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jtemporal.chronology import storage
from jtemporal.data import Document, Timeline
from jtemporal.data.io import articles, timeml
from jtemporal.data.io.text import STANDARD_INPUT
from jtemporal.data.sentences import require_short_enough
from jtemporal.data.sources import files_at
from jtemporal.errors import InputError, require
from jtemporal.files import distinct_names, require_not_an_input

logger = logging.getLogger(__name__)

_OURS = re.compile(rb'<meta name="generator" content="jtemporal">|\n\| # \| Date \| Basis \| Sentence \|')


class Input(NamedTuple):
    file: Path
    document: Document


class Saved(NamedTuple):
    file: Path
    timeline: Timeline


class Inputs:
    """The documents that could be read, and a count of the files that failed.

    With ``as_one`` they make one result, so none may fail: a chronology would not show what it lacks.

    Attributes:
        saved: the timelines in the JSON files, if the command ``takes_timelines``.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        encoding: str | None = None,
        *,
        takes_timelines: bool = False,
        as_one: bool = False,
    ) -> None:
        require(paths, "give one file or more: plain text or TimeML, or - for standard input")
        self._is_one = len(paths) == 1 and not paths[0].is_dir()
        self.files: list[Path] = []
        self.documents: list[Input] = []
        self.saved: list[Saved] = []
        self._failures = 0
        for path in paths:
            with self.going_on():
                self.files += _texts_at(path)
        for file in self.files:
            with self.going_on():
                if takes_timelines and file.suffix.lower() in storage.ENDINGS:
                    self.saved += [Saved(file, timeline) for timeline in storage.read_timelines(file)]
                else:
                    self.documents.append(_read(file, encoding))
        self._is_one &= len(self.saved) < 2
        if as_one:
            self._make_one()

    def _make_one(self) -> None:
        require(not self._failures, "nothing is merged, since some files could not be read")
        require(self.documents or self.saved, "there are no texts to merge")
        if self.saved and len(self.saved) + len(self.documents) > 1:
            raise InputError(
                f"{self.saved[0].file}: is a saved timeline, and --merge needs the texts themselves"
            )
        self._is_one = True

    @contextlib.contextmanager
    def going_on(self) -> Iterator[None]:
        """Logs a file's error and goes on to the next. With only one file, the error is raised."""
        try:
            yield
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            if self._is_one:
                raise
            logger.error("%s", error)
            self._failures += 1

    def finish(self) -> None:
        if self._failures:
            raise SystemExit(2)

    def targets(self, output: Path, ending: str | None, default: str) -> list[Path]:
        """For each document and then each timeline: ``output`` itself, or its own name in that folder."""
        from jtemporal.report import writers

        names_a_file = output.suffix.lower() in writers.ENDINGS and not output.is_dir()
        if self._is_one and not output.is_dir() and (output.suffix or not ending):
            writers.check_ending(output)
            require(ending in (None, output.suffix.lower()), f"{output}: its ending is not that of --format")
            targets = [output]
        else:
            require(
                not names_a_file and not output.is_file(),
                f"{output}: with several files, -o names a folder, and --format what to write in it",
            )
            files = [*(one.file for one in self.documents), *(one.file for one in self.saved)]
            stems = distinct_names(["timeline" if file == STANDARD_INPUT else file.stem for file in files])
            stems = ["merged"] if self._is_one and len(files) > 1 else stems
            targets = [output / f"{stem}{ending or default}" for stem in stems]
        for target in targets:
            require_not_an_input(target, self.files)
            target.parent.mkdir(parents=True, exist_ok=True)
        return targets


def _read(file: Path, encoding: str | None) -> Input:
    document = articles.read_document(file, encoding=encoding)
    require_short_enough(document)
    return Input(file, document)


def _is_ours(file: Path) -> bool:
    """Whether an earlier run wrote it into a folder of texts."""
    if file.suffix.lower() not in (".html", ".htm", ".md", ".markdown") or not file.is_file():
        return False
    with contextlib.suppress(OSError), file.open("rb") as content:  # reading it will name the error
        return bool(_OURS.search(content.read(1000)))
    return False


def _texts_at(path: Path) -> list[Path]:
    """If a folder holds TimeML, its text files are left out: they are likely notes, or the same texts."""
    files = articles.without_our_pages(files_at(path, articles.ENDINGS))
    files = [file for file in files if file == path or not _is_ours(file)]
    marked = [file for file in files if file.suffix.lower() in timeml.ENDINGS]
    if 0 < len(marked) < len(files):
        logger.warning("%s: holds TimeML, so its %d text files are left out", path, len(files) - len(marked))
    return marked or files
