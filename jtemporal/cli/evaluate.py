"""``jtemporal evaluate``."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from jtemporal.cli.order import Decoding
from jtemporal.cli.timeline import Completing
from jtemporal.data import load_documents, load_sequences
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


@dataclass(frozen=True, kw_only=True)
class EvaluateUcgraph(Completing):
    """Score a model's relations, or any system's, against the links of documents.

    Example: jtemporal evaluate ucgraph --data tdd-auto --model run
    """

    data: str
    """A TimeML file or folder, or a corpus: tdd-auto, tdd-man, tb-dense, matres or tempeval3."""
    split: Split = "test"
    """Which part of a corpus. A file or folder is scored whole."""
    predictions: Path | None = None
    """In place of a model: a file or folder of timeline JSON, TimeML, or rows (document, id, id, label)."""
    protocol: Literal["blind", "listed"] = "blind"
    """`blind` gives the model text and events only. `listed` also tells it which pairs are scored."""

    def run(self) -> None:
        require((self.model is None) != (self.predictions is None), "give either --model or --predictions")
        require(self.seed >= 0, f"seed must be 0 or more, not {self.seed}")
        documents = load_documents(self.data, self.split)
        require(any(document.links for document in documents), f"{self.data}: has no links to score against")

        from jtemporal.data.predictions import read_predictions
        from jtemporal.metrics import relation_scores

        if self.predictions:
            scores = relation_scores(documents, read_predictions(self.predictions, documents), seed=self.seed)
        else:
            found = [timeline.relations for timeline in self.timelines(documents, self.protocol, cache=True)]
            scores = {"protocol": self.protocol} | relation_scores(documents, found, seed=self.seed)
        if self.json:
            print(json.dumps(scores))
            return
        for name, value in scores.items():
            parts = value if isinstance(value, list) else [value]
            print(
                f"{name.replace('_', ' '):<24}",
                " to ".join(f"{x:.1f}" if isinstance(x, float) else str(x) for x in parts),
            )


@dataclass(frozen=True)
class Evaluate:
    """Score a model."""

    task: (
        Annotated[EvaluateEot, tyro.conf.subcommand("eot")]
        | Annotated[EvaluateUcgraph, tyro.conf.subcommand("ucgraph")]
    )

    def run(self) -> None:
        self.task.run()
