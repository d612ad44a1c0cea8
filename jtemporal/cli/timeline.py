"""``jtemporal timeline``."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import tyro

from jtemporal.cli.options import overridden
from jtemporal.data import Document, Timeline, read_timeml, timeml
from jtemporal.data.sources import files_at
from jtemporal.errors import InputError, require


@dataclass(frozen=True, kw_only=True)
class Completing:
    model: Path | None = None
    """A folder written by `jtemporal train ucgraph`. Settings left at None are its own."""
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

    def timelines(
        self,
        documents: Sequence[Document],
        protocol: Literal["blind", "listed"] = "blind",
        cache: bool = False,
    ) -> Iterator[Timeline]:
        if self.model is None:
            raise InputError(
                "no model was given: train one with `jtemporal train ucgraph`, and pass its folder"
            )
        require((self.rounds or 0) >= 0, f"rounds must be 0 or more, not {self.rounds}")

        from jtemporal import ucgraph
        from jtemporal.train.logs import progress_bar

        model = ucgraph.load(self.model)
        config = overridden(model.completion, vars(self) | {"rounds": self.rounds or None})
        config = dataclasses.replace(config, rounds=None) if self.rounds == 0 else config
        for document in documents:  # so that one which is too large is refused before any output
            ucgraph.empty_graph(document, config.window)
        with progress_bar() as bar:
            for document in bar.track(documents, description="relating"):
                yield ucgraph.predict(model, document, config, protocol=protocol, seed=self.seed, cache=cache)


@dataclass(frozen=True, kw_only=True)
class Timelines(Completing):
    """Relate the events of documents in time.

    Example: jtemporal timeline examples/timeml/ferry.tml --model run --json
    """

    files: tyro.conf.Positional[tuple[Path, ...]]
    """TimeML files with events marked, or folders of them; - is standard input. Links are ignored."""

    def run(self) -> None:
        require(self.files, "give one TimeML file or more")
        files = [file for path in self.files for file in files_at(path, timeml.ENDINGS)]
        documents = [read_timeml(file) for file in files]
        for document in documents:
            require(document.events, f"{document.place}: marks no EVENT")

        from jtemporal.report.terminal import render

        for index, timeline in enumerate(self.timelines(documents)):
            print(
                json.dumps(timeline.to_dict()) if self.json else "\n" * bool(index) + render(timeline),
                flush=True,
            )
