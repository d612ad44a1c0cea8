"""``jtemporal order``."""

import json
import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import tyro

from jtemporal.data import EventSequence, read_sequences

if TYPE_CHECKING:
    from jtemporal import eot

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class UsingEot:
    model: Path | None = None
    """A folder written by `jtemporal train eot`, in place of the shipped model."""
    base: Path | None = None
    """A folder with the model's BART, in place of the hub's copy."""
    json: bool = False
    """Print JSON, one object a line."""

    def load(self) -> "eot.Model":
        from jtemporal import eot
        from jtemporal.api.models import resolve

        return resolve(self.model, eot.load, self.base)

    def show(
        self, sequences: Sequence[EventSequence], results: Iterable[tuple[dict[str, Any], list[str]]]
    ) -> None:
        """Prints each sequence's record, or else its lines."""
        for index, (sequence, (record, lines)) in enumerate(zip(sequences, results, strict=True)):
            if self.json:
                print(json.dumps({"id": sequence.id} | record), flush=True)
                continue
            heading = ["\n" * bool(index) + f"# {sequence.id}"] if len(sequences) > 1 else []
            print(*heading, *(" ".join(line.splitlines()) for line in lines), sep="\n", flush=True)


@dataclass(frozen=True, kw_only=True)
class Decoding(UsingEot):
    decoder: Literal["events", "free"] = "events"
    """`events` always gives a permutation. `free` is the paper's beam search, which may leave events out."""
    beam_size: int = 4
    """How many hypotheses the search keeps."""
    batch_size: int = 8
    """How many sequences are run at once."""

    def order(self, sequences: list[EventSequence], n_best: int = 1) -> list["eot.Ordering"]:
        from jtemporal import eot
        from jtemporal.progress import progress_bar

        model = self.load()
        with progress_bar() as bar:
            task = bar.add_task("ordering", total=sum(len(sequence.events) > 1 for sequence in sequences))
            return eot.order(
                model,
                sequences,
                decoder=self.decoder,
                beam_size=self.beam_size,
                n_best=n_best,
                batch_size=self.batch_size,
                on_progress=lambda count: bar.advance(task, count),
            )


@dataclass(frozen=True, kw_only=True)
class Order(Decoding):
    """Put events in time order.

    Example: jtemporal order examples/events.txt
    """

    file: tyro.conf.Positional[Path]
    """.txt (an event a line), .jsonl, .csv or .tsv (a sequence a line), or - for standard input."""
    n_best: int = 1
    """How many orders to give, with their probabilities."""

    def run(self) -> None:
        sequences = read_sequences(self.file)
        self.show(sequences, map(self._describe, sequences, self.order(sequences, self.n_best)))

    def _describe(self, sequence: EventSequence, best: "eot.Ordering") -> tuple[dict[str, Any], list[str]]:
        if best.missing:
            left_out = [sequence.events[index].text for index in best.missing]
            logger.warning("%s: the free decoder left out %s", sequence.place, left_out)
        if self.n_best == 1:
            return _record(best), numbered(best.events)
        lines = [
            line
            for rank, found in enumerate([best, *best.alternatives], 1)
            for line in (
                "",
                f"order {rank}, probability {math.exp(found.score):.3g}",
                *numbered(found.events),
            )
        ]
        return _record(best) | {"alternatives": [_record(found) for found in best.alternatives]}, lines[1:]


def _record(found: "eot.Ordering") -> dict[str, Any]:
    record = {"order": found.order, "events": found.events, "score": found.score}
    return record | ({"missing": found.missing} if found.missing else {})


def numbered(texts: Iterable[str]) -> list[str]:
    return [f"{number}. {text}" for number, text in enumerate(texts, 1)]
