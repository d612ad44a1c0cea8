"""``jtemporal infill`` and ``jtemporal complete``."""

import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import tyro

from jtemporal.cli.order import ReadingEvents, UsingEot, doubt_of, listed, rows_of
from jtemporal.data.events import EventSequence, in_stated_order

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Writing(ReadingEvents, UsingEot):
    file: tyro.conf.Positional[Path]
    """A list in .txt, a table in .csv, .tsv or .xlsx, records in .jsonl, or - for standard input."""
    search: Literal["beam", "nucleus"] = "beam"
    """`beam` finds the likeliest events. `nucleus` samples, and varies more."""
    top_p: float = 0.8
    """The share of each token's probability that `nucleus` samples from."""
    seed: int = 0
    """For `nucleus`."""


@dataclass(frozen=True, kw_only=True)
class Infill(Writing):
    """Write the event that is missing from events that are in time order.

    Example: jtemporal infill examples/steps.txt --at 2
    """

    at: int
    """The index that the new event is to have: 0 is before the first."""
    candidates: int = 4
    """How many to write."""

    def run(self) -> None:
        sequences = [in_stated_order(sequence) for sequence in self.read(self.file)]

        from jtemporal import eot
        from jtemporal.api.ordering import found_predicates
        from jtemporal.eot.tasks.infilling import require_position

        config = eot.InfillConfig(
            candidates=self.candidates, search=self.search, top_p=self.top_p, seed=self.seed
        )
        for sequence in sequences:
            require_position(sequence, self.at)
        model = self.load()
        for sequence in sequences:  # so that one which is too long is refused before any output
            model.tagger.tokenize(sequence)
        results = (
            eot.infill(model, sequence, self.at, config, banned=banned)
            for sequence, banned in zip(sequences, found_predicates(sequences), strict=True)
        )
        self.show(
            sequences,
            ((dataclasses.asdict(r), [f"{c.score:6.2f}  {c.text}" for c in r.candidates]) for r in results),
        )


@dataclass(frozen=True, kw_only=True)
class Complete(Writing):
    """Put events in time order, and write those that are missing among them.

    Example: jtemporal complete examples/events.txt --missing 1
    """

    missing: int | None = None
    """How many to write. By default as many as the model expects, but at least one."""
    decoder: Literal["pairs", "events", "free"] = "pairs"
    """As for `order`, but `free` is the paper's single search, which adds and drops events as it likes."""

    def run(self) -> None:
        sequences = self.read(self.file)
        if any(row.period for sequence in sequences for row in sequence.rows):
            logger.warning("`complete` does not use the table's dates; `order` and `infill` do")

        from jtemporal import eot
        from jtemporal.api.ordering import found_predicates

        config, model = (
            eot.InfillConfig(candidates=1, search=self.search, top_p=self.top_p, seed=self.seed),
            self.load(),
        )
        stories = (
            eot.complete(
                model, sequence, missing=self.missing, decoder=self.decoder, config=config, banned=banned
            )
            for sequence, banned in zip(sequences, found_predicates(sequences), strict=True)
        )

        def described(sequence: EventSequence, story: eot.Story) -> tuple[dict[str, Any], list[str]]:
            texts = [text + " (new)" * (i is None) for text, i in zip(story.events, story.order, strict=True)]
            record = {"events": story.events, "order": story.order} | doubt_of(story.given)
            return record | rows_of(sequence, story.order), listed(sequence, texts, story.order, story.given)

        self.show(sequences, map(described, sequences, stories))
