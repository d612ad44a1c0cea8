"""``jtemporal timeline``."""

import contextlib
import dataclasses
import itertools
import json
import logging
import sys
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import tyro

from jtemporal.chronology.assembly import corrected
from jtemporal.chronology.correction_files import Known, read_known
from jtemporal.chronology.rows import Selection
from jtemporal.cli.files import Inputs
from jtemporal.cli.options import overridden
from jtemporal.cli.streams import print_while_read
from jtemporal.data import Timeline
from jtemporal.data.io import articles
from jtemporal.errors import require
from jtemporal.files import require_not_an_input

if TYPE_CHECKING:
    from jtemporal import ucgraph
    from jtemporal.report.writers import View

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Completing:
    model: Path | None = None
    """A folder written by `jtemporal train ucgraph`, in place of the shipped model. None is its setting."""
    base: Path | None = None
    """A folder with the model's encoder, in place of the hub's copy."""
    window: int | None = None
    """Relate only events at most this many sentences apart. Past 300 events, the default is 15."""
    rounds: int | None = None
    """How many rounds the edges are inserted in. 0 inserts one edge a round, as the paper does."""
    samples: int | None = None
    """How many dropout samples measure the uncertainty. 1 turns dropout off."""
    order: Literal["uncertainty", "logits", "sequential", "random", "independent"] | None = None
    """Which edges go in first."""
    consistent: bool | None = None
    """Whether each edge rules out the labels that it makes impossible."""
    seed: int = 0
    """For whatever is sampled."""
    json: bool = False
    """Print JSON, one object a line."""

    def load(self) -> tuple["ucgraph.Model", "ucgraph.CompletionConfig"]:
        require((self.rounds or 0) >= 0, f"rounds must be 0 or more, not {self.rounds}")
        require(0 <= self.seed < 2**32, f"seed must be from 0 to below 2**32, not {self.seed}")

        from jtemporal import ucgraph
        from jtemporal.api.models import resolve

        model = resolve(self.model, ucgraph.load, self.base)
        config = overridden(model.completion, vars(self) | {"rounds": self.rounds or None})
        return model, dataclasses.replace(config, rounds=None) if self.rounds == 0 else config


@dataclass(frozen=True, kw_only=True)
class Timelines(Completing):
    """Find the events of texts, and relate them in time.

    Example: jtemporal timeline examples/news.txt -o timeline.html
    """

    files: tyro.conf.Positional[tuple[Path, ...]]
    """Text, Markdown, HTML, e-mail, Word, PDF or TimeML files, or folders; - is standard input.
    A saved .json timeline is converted or corrected, and no model runs."""
    output: Annotated[Path | None, tyro.conf.arg(aliases=["-o"])] = None
    """The file to write: .html, .md, .xlsx, .json, .tml, .csv or .dot. With several inputs, a folder."""
    format: Literal["html", "md", "xlsx", "json", "tml", "csv", "dot", "timesketch", "timelinejs"] | None = (
        None
    )
    """What to write in that folder. By default html, or json with --json. The last two are .csv files."""
    merge: bool = False
    """Make one timeline of all the files, each with its own date."""
    all: bool = False
    """List every mention, and not just a row for each main event."""
    actor: str | None = None
    """List only the events that this name took part in."""
    date: str | None = None
    """When the text was written, as 2024-03-08. By default, the date in its first lines, if any."""
    encoding: str | None = None
    """The files' encoding, such as iso-8859-2, if it is neither Unicode nor declared."""
    extractor: Path | None = None
    """A folder written by `jtemporal train extractor`, in place of the shipped one."""
    known: Path | None = None
    """Corrections: the file from the page, or rows such as e3,e1,before; e3,2019-05,date; e3,e1,join."""
    keep_links: bool = False
    """Keep a TimeML file's own links, and complete the rest around them."""
    chronology: bool = False
    """Write a .csv with a row for each mention, in time order, and not one for each relation."""

    def run(self) -> None:
        require(self.output or not self.chronology, "--chronology is for a .csv file that -o writes")
        known = read_known(self.known) if self.known else Known()
        if self.known and not known.entries and not known.replace:
            logger.warning("%s: holds no links or dates, so nothing is corrected", self.known)
        require(self.output or not self.format, "--format is for the files that -o writes")
        require(
            self.actor is None or self.output or not self.json,
            "--json prints every event, so it takes no --actor",
        )
        date, inputs = (
            self.date and articles.checked_date(self.date),
            Inputs(self.files, self.encoding, takes_timelines=True, as_one=self.merge),
        )
        is_one = self.merge or (len(inputs.files) < 2 and len(inputs.saved) < 2)
        require(
            is_one or not self.known, "--known names the events of one text; give it alone, or with --merge"
        )
        if inputs.saved and not inputs.documents:
            self._require_no_model_flags(inputs.saved[0].file)
        targets = self._targets(self.output, inputs) if self.output else None
        with contextlib.closing(self._related(inputs, date, known)) as related:  # which ends the progress bar
            for index, found in itertools.chain(related, self._reopened(inputs, known)):
                with inputs.going_on():
                    self._put_out(found, targets[index] if targets else None, is_first=not index)
        inputs.finish()

    @property
    def _view(self) -> "View":
        viewer = self.format if self.format in ("timesketch", "timelinejs") else None
        require(not (viewer and self.chronology), f"--chronology and --format {viewer} are two kinds of .csv")
        return viewer or ("chronology" if self.chronology else "relations")  # type: ignore[return-value]

    def _targets(self, output: Path, inputs: Inputs) -> list[Path]:
        from jtemporal.report import writers

        ending = self.format and (".csv" if self._view == self.format else f".{self.format}")
        targets = inputs.targets(
            output, ending, ".csv" if self.chronology else ".json" if self.json else ".html"
        )
        for target in targets:
            require(
                target.suffix.lower() == ".csv" or not self.chronology, f"{target}: --chronology writes .csv"
            )
            writers.checked_format(target, self._view, Selection(self.all, self.actor))
            require_not_an_input(target, [self.known] if self.known else [])
        return targets

    def _require_no_model_flags(self, file: Path) -> None:
        own = ("files", "output", "format", "known", "chronology", "json", "merge", "all", "actor")
        for field in (field for field in dataclasses.fields(self) if field.name not in own):
            require(
                getattr(self, field.name) == field.default,
                f"{file}: is a saved timeline, and --{field.name.replace('_', '-')} needs the text itself",
            )

    def _reopened(self, inputs: Inputs, known: Known) -> Iterator[tuple[int, Timeline]]:
        for index, (file, saved) in enumerate(inputs.saved, len(inputs.documents)):
            found = corrected(saved, known, str(file)) if self.known else saved
            for conflict in (conflict for conflict in found.conflicts if conflict not in saved.conflicts):
                logger.warning("%s: %s", file, conflict)
            yield index, found

    def _related(
        self, inputs: Inputs, date: str | None, known: Known
    ) -> Generator[tuple[int, Timeline], None, None]:
        if not inputs.documents:
            return

        from jtemporal import extract
        from jtemporal.api.models import resolve
        from jtemporal.api.reading import Reader, merged
        from jtemporal.progress import progress_bar

        (model, config), documents = self.load(), [document for _, document in inputs.documents]
        all_marked = all(document.events for document in documents)
        extractor = (
            None if all_marked and not self.extractor else resolve(self.extractor, extract.load, self.base)
        )
        reader = Reader(model, extractor, config=config, seed=self.seed, keep_links=self.keep_links)
        dated = [dataclasses.replace(document, date=date or document.date) for document in documents]
        with progress_bar() as bar:
            waiting = bar.track(dated, description="relating")
            if self.merge and len(dated) > 1:
                yield 0, merged(map(reader.read, waiting), known)
                return
            for index, document in enumerate(waiting):
                with inputs.going_on():
                    yield index, reader.read(document, known).timeline

    def _put_out(self, found: Timeline, target: Path | None, is_first: bool) -> None:
        from jtemporal.report import terminal, writers

        selection = Selection(self.all, self.actor)
        if target:
            writers.write(found, target, self._view, selection)
            main = sum(bool(event.main) for event in found.events)
            logger.info("wrote %s: %d events, %d of them main ones", target, len(found.events), main)
        if self.json and target:
            print_while_read(json.dumps(found.to_dict()), sys.stdout)
        elif self.json:
            print(json.dumps(found.to_dict()), flush=True)
        elif not target:
            print("\n" * (not is_first) + terminal.render(found, selection), flush=True)
