"""``jtemporal evaluate``."""

import json
from dataclasses import dataclass
from typing import Annotated

import tyro

from jtemporal.cli.order import Decoding
from jtemporal.data import load_sequences
from jtemporal.data.sources import Split
from jtemporal.errors import require


@dataclass(frozen=True, kw_only=True)
class EvaluateEot(Decoding):
    """Shuffle sequences whose order is known, order them again, and score the result.

    Example: jtemporal evaluate eot --data rocstories --model run
    """

    data: str
    """A file or folder of sequences in their true order, or the corpus name `rocstories`."""
    split: Split = "test"
    """Which part of a corpus. A file or folder is scored whole."""
    seed: int = 0
    """For the shuffles and the bootstrap."""

    def run(self) -> None:
        require(self.seed >= 0, f"seed must be 0 or more, not {self.seed}")
        sequences = load_sequences(self.data, self.split)

        from jtemporal.eot.scoring import evaluate

        scores = evaluate(self.order, sequences, self.seed)
        if self.json:
            print(json.dumps(scores))
            return
        (low, high), skipped = scores["interval"], scores["single_events_skipped"]
        print(f"sequences          {scores['sequences']} ({skipped} of one event skipped)")
        print(f"pairwise accuracy  {scores['pairwise_accuracy']:.1f} (95% interval {low:.1f} to {high:.1f})")
        print(f"  left as shuffled {scores['input_order_accuracy']:.1f}")
        print(f"exact match        {scores['exact_match']:.1f}")
        print(f"incomplete orders  {scores['incomplete']}")


@dataclass(frozen=True)
class Evaluate:
    """Score a model."""

    task: Annotated[EvaluateEot, tyro.conf.subcommand("eot")] | Annotated[None, tyro.conf.Suppress]

    def run(self) -> None:
        assert self.task is not None
        self.task.run()
