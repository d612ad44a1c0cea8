"""``jtemporal order``."""

import itertools
import json
import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import tyro

from jtemporal.chronology.certainty import SURE
from jtemporal.data import EventSequence, read_sequences
from jtemporal.data.io.tables.date_cells import DateOrder
from jtemporal.data.io.tables.layouts import Layout
from jtemporal.errors import require

if TYPE_CHECKING:
    from jtemporal import eot

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ReadingEvents:
    layout: Layout | None = None
    """What a table's row holds, if the table does not show it."""
    event_column: str | None = None
    """The name or number of the column that holds the events."""
    dates: DateOrder | None = None
    """How to read a date such as 03/04/2024."""
    sheet: str | None = None
    """Which sheet of a workbook to read."""
    encoding: str | None = None
    """The file's encoding, such as iso-8859-2, if it is not Unicode."""

    def read(self, file: Path) -> list[EventSequence]:
        return read_sequences(
            file,
            layout=self.layout,
            event_column=self.event_column,
            dates=self.dates,
            sheet=self.sheet,
            encoding=self.encoding,
        )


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
    decoder: Literal["pairs", "events", "free"] = "pairs"
    """`pairs` gets the most pairs right, and says how sure it is. `events` finds the likeliest order. `free`
    is the paper's beam search, which may leave events out."""
    beam_size: int = 4
    """How many hypotheses the search keeps. For `pairs`, each reads another shuffle of the input."""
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
class Order(ReadingEvents, Decoding):
    """Put events in time order.

    Example: jtemporal order examples/events.txt
    """

    file: tyro.conf.Positional[Path]
    """A list in .txt, a table in .csv, .tsv or .xlsx, records in .jsonl, or - for standard input."""
    n_best: int = 1
    """How many orders to give, with their probabilities."""

    def run(self) -> None:
        sequences = self.read(self.file)
        _require_something_to_order(sequences)
        require(
            min(self.beam_size, self.batch_size, self.n_best) >= 1,
            "beam_size, n_best and batch_size must be 1 or more",
        )

        from jtemporal.api.dated_order import order_with_dates

        orderings = order_with_dates(sequences, lambda parts: self.order(parts, self.n_best), self.n_best)
        self.show(sequences, map(self._describe, sequences, orderings))

    def _describe(self, sequence: EventSequence, best: "eot.Ordering") -> tuple[dict[str, Any], list[str]]:
        if best.missing:
            left_out = [sequence.events[index].text for index in best.missing]
            logger.warning("%s: the free decoder left out %s", sequence.place, left_out)
        if self.n_best == 1:
            return _record(sequence, best), listed(sequence, best.events, best.order, best)
        lines = [
            line
            for rank, found in enumerate([best, *best.alternatives], 1)
            for line in (
                "",
                f"order {rank}, probability {math.exp(found.score):.3g}",
                *listed(sequence, found.events, found.order, found),
            )
        ]
        alternatives = [_record(sequence, found) for found in best.alternatives]
        return _record(sequence, best) | {"alternatives": alternatives}, lines[1:]


def _require_something_to_order(sequences: list[EventSequence]) -> None:
    if len(sequences) == 1:
        cause = "it has one event. Put each event on a line of its own, or give prose to `jtemporal timeline`"
    else:
        cause = (
            f"each of its {len(sequences)} sequences has one event. If a table's rows are the events of one "
            "sequence, remove any story column and pass --layout event-a-row"
        )
    require(
        any(len(sequence.events) > 1 for sequence in sequences),
        f"{sequences[0].place}: there is nothing to order, since {cause}",
    )


def _record(sequence: EventSequence, found: "eot.Ordering") -> dict[str, Any]:
    record = {"order": found.order, "events": found.events, "score": found.score} | doubt_of(found)
    return record | ({"missing": found.missing} if found.missing else {}) | rows_of(sequence, found.order)


def doubt_of(found: "eot.Ordering | None") -> dict[str, Any]:
    """The fields that say how sure an order is, if its decoder tells."""
    if found is None or found.confidence is None:
        return {}
    return {name: getattr(found, name) for name in ("confidence", "expected_accuracy", "is_a_guess")}


def rows_of(sequence: EventSequence, order: Sequence[int | None]) -> dict[str, list[dict[str, str]]]:
    """The field for a table's other columns, if it has any. A new event has none."""
    if not any(row.cells for row in sequence.rows):
        return {}
    return {"rows": [{} if index is None else sequence.rows[index].cells for index in order]}


def listed(
    sequence: EventSequence, texts: list[str], order: Sequence[int | None], found: "eot.Ordering | None"
) -> list[str]:
    """A numbered line for each event, with its row and any doubt. ``found`` leaves out the new events."""
    rows = rows_of(sequence, order).get("rows", [{}] * len(texts))
    notes = ("; ".join(f"{name}: {cell}" for name, cell in row.items() if cell) for row in rows)
    lines = [
        f"{number}. {text}" + f"  [{note}]" * bool(note)
        for number, (text, note) in enumerate(zip(texts, notes, strict=True), 1)
    ]
    if found is None or found.confidence is None:
        return lines
    places = [place for place, index in enumerate(order) if index is not None]
    for (above, place), chance in zip(itertools.pairwise(places), found.confidence, strict=True):
        if chance < SURE:
            lines[place] += f"  (unsure: {int(100 * chance)}% that it comes after {above + 1})"
    if found.expected_accuracy is not None and found.expected_accuracy < SURE:
        verdict = "little better than a guess" if found.is_a_guess else "only rough"
        right = f"about {int(100 * found.expected_accuracy)}% of its pairs will be right, and chance is 50%"
        lines.append(f"This order is {verdict}: {right}.")
    return lines
