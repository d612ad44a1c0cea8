"""``jtemporal order``."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import tyro

from jtemporal.data import EventSequence, read_sequences

if TYPE_CHECKING:
    from jtemporal.eot import Ordering

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Decoding:
    model: Path | None = None
    """A folder written by `jtemporal train eot`."""
    decoder: Literal["events", "free"] = "events"
    """`events` always gives a permutation. `free` is the paper's beam search, which may leave events out."""
    beam_size: int = 4
    """How many hypotheses the search keeps."""
    batch_size: int = 8
    """How many sequences are run at once."""
    json: bool = False
    """Print JSON, one object a line."""

    def order(self, sequences: list[EventSequence]) -> list["Ordering"]:
        from jtemporal import eot
        from jtemporal.api.ordering import resolve_model
        from jtemporal.train.logs import progress_bar

        model = resolve_model(self.model)
        with progress_bar() as bar:
            task = bar.add_task("ordering", total=sum(len(sequence.events) > 1 for sequence in sequences))
            return eot.order(
                model,
                sequences,
                decoder=self.decoder,
                beam_size=self.beam_size,
                batch_size=self.batch_size,
                on_progress=lambda count: bar.advance(task, count),
            )


@dataclass(frozen=True, kw_only=True)
class Order(Decoding):
    """Put events in time order.

    Example: jtemporal order examples/events.txt --model run
    """

    file: tyro.conf.Positional[Path]
    """.txt (an event a line), .jsonl, .csv or .tsv (a sequence a line), or - for standard input."""

    def run(self) -> None:
        sequences = read_sequences(self.file)
        for index, (sequence, result) in enumerate(zip(sequences, self.order(sequences), strict=True)):
            if result.missing:
                left_out = [sequence.events[index].text for index in result.missing]
                logger.warning("%s: the free decoder left out %s", sequence.place, left_out)
            if self.json:
                record = {
                    "id": sequence.id,
                    "order": result.order,
                    "events": result.events,
                    "score": result.score,
                }
                print(json.dumps(record | ({"missing": result.missing} if result.missing else {})))
                continue
            if len(sequences) > 1:
                print("\n" * bool(index) + f"# {sequence.id}")
            for number, text in enumerate(result.events, 1):
                print(f"{number}. {' '.join(text.splitlines())}")
