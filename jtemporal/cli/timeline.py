"""``jtemporal timeline``."""

import dataclasses
import json
import logging
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import tyro

from jtemporal.chronology.corrections import read_known
from jtemporal.cli.files import Inputs
from jtemporal.cli.options import overridden
from jtemporal.cli.streams import print_while_read
from jtemporal.data import Link
from jtemporal.data.io import articles
from jtemporal.errors import require
from jtemporal.files import require_not_an_input

if TYPE_CHECKING:
    from jtemporal import ucgraph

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
    """Text, Markdown, HTML, e-mail, Word, PDF or TimeML files, or folders; - is standard input."""
    output: Annotated[Path | None, tyro.conf.arg(aliases=["-o"])] = None
    """The file to write: .html, .json, .tml, .csv or .dot. With several inputs, a folder."""
    format: Literal["html", "json", "tml", "csv", "dot"] | None = None
    """What to write in that folder. By default html, or json with --json."""
    date: str | None = None
    """When the text was written, as 2024-03-08. By default, the date in its first lines, if any."""
    extractor: Path | None = None
    """A folder written by `jtemporal train extractor`, in place of the shipped one."""
    known: Path | None = None
    """A file of links that hold, whatever the model says: rows such as e3,e1,before, or JSON."""
    keep_links: bool = False
    """Keep a TimeML file's own links, and complete the rest around them."""
    chronology: bool = False
    """Write a .csv with a row for each event, in time order, and not one for each relation."""

    def run(self) -> None:
        require(self.output or not self.chronology, "--chronology is for a .csv file that -o writes")
        known = read_known(self.known) if self.known else []
        if self.known and not known:
            logger.warning("%s: holds no links, so nothing is corrected", self.known)
        require(self.output or not self.format, "--format is for the files that -o writes")
        date, inputs = self.date and articles.checked_date(self.date), Inputs(self.files)
        require(
            len(inputs.files) < 2 or not self.known, "--known names the events of one text; give it alone"
        )
        ending = self.format and f".{self.format}"
        default = ".csv" if self.chronology else ".json" if self.json else ".html"
        targets = inputs.targets(self.output, ending, default) if self.output else None
        for target in targets or ():
            require(
                target.suffix.lower() == ".csv" or not self.chronology, f"{target}: --chronology writes .csv"
            )
            require_not_an_input(target, [self.known] if self.known else [])
        if inputs.documents:
            self._relate(inputs, targets, date, known)
        inputs.finish()

    def _relate(
        self, inputs: Inputs, targets: list[Path] | None, date: str | None, known: list[Link]
    ) -> None:
        from jtemporal import extract
        from jtemporal.api.models import resolve
        from jtemporal.api.timelines import timeline
        from jtemporal.progress import progress_bar

        (model, config), documents = self.load(), [document for _, document in inputs.documents]
        all_marked = all(document.events for document in documents)
        extractor = (
            None if all_marked and not self.extractor else resolve(self.extractor, extract.load, self.base)
        )
        with progress_bar() as bar:
            for index, document in enumerate(bar.track(documents, description="relating")):
                with inputs.going_on():
                    found = timeline(
                        document,
                        model,
                        date=date,
                        extractor=extractor,
                        config=config,
                        seed=self.seed,
                        known=known,
                        keep_links=self.keep_links,
                    )
                    if targets:
                        found.save(targets[index], view="chronology" if self.chronology else "relations")
                        logger.info("wrote %s: %d events", targets[index], len(found.events))
                    if self.json and targets:
                        print_while_read(json.dumps(found.to_dict()), sys.stdout)
                    elif self.json:
                        print(json.dumps(found.to_dict()), flush=True)
                    elif not targets:
                        print("\n" * bool(index) + str(found), flush=True)
