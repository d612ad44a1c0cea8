"""``jtemporal evaluate``."""

import dataclasses
import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from jtemporal.cli.order import Decoding
from jtemporal.cli.ratings import Ratings, Sheet
from jtemporal.cli.timeline import Completing
from jtemporal.data import Document, Timeline, load_documents
from jtemporal.data.corpora import ewt
from jtemporal.data.documents import unmarked
from jtemporal.data.sources import Split
from jtemporal.errors import require

# The shipped model's best on the dev file, without context; see experiments/tables/eot_mctaco.py.
MCTACO_THRESHOLD = 0.95


@dataclass(frozen=True, kw_only=True)
class EvaluateEot(Decoding):
    """Score a model on sequences whose order is known.

    Example: jtemporal evaluate eot --data rocstories
    """

    data: str
    """A file or folder of sequences in their true order, or a corpus, such as rocstories or mctaco."""
    split: Split = "test"
    """Which part of a corpus. A file or folder is scored whole."""
    task: Literal["ordering", "insertion", "unseen-insertion", "infilling", "infill-ranking"] = "ordering"
    """Order shuffled events; put back one that was taken out (unseen, as in the paper); write it anew; or
    tell it from distractors."""
    context_events: int = 0
    """For mctaco, how many events of a question's sentence are ordered along with its two."""
    threshold: float = MCTACO_THRESHOLD
    """For mctaco, whose answers are mostly `after`: the probability above which the answer is `before`."""
    seed: int = 0
    """For the shuffles, the events that are taken out, and the bootstrap."""

    def run(self) -> None:
        require(self.seed >= 0, f"seed must be 0 or more, not {self.seed}")
        require(
            self.data != "mctaco" or self.task == "ordering",
            "mctaco has its own questions, and takes no --task",
        )
        require(0 <= self.threshold <= 1, f"threshold must be from 0 to 1, not {self.threshold}")
        scores = self._questions() if self.data == "mctaco" else self._sequences()
        if self.json or "pairwise_accuracy" not in scores:
            _show(scores, self.json)
            return
        (low, high), skipped = scores["interval"], scores["single_events_skipped"]
        print(f"sequences          {scores['sequences']} ({skipped} of one event skipped)")
        print(f"pairwise accuracy  {scores['pairwise_accuracy']:.1f} (95% interval {low:.1f} to {high:.1f})")
        if "pairwise_accuracy_longer" in scores:
            print(f"  over 3 events    {scores['pairwise_accuracy_longer']:.1f}")
        print(f"  left as shuffled {scores['input_order_accuracy']:.1f}")
        if "calibration_error" in scores:
            print(f"calibration error  {scores['calibration_error']:.1f}")
        print(f"exact match        {scores['exact_match']:.1f}")
        print(f"incomplete orders  {scores['incomplete']}")

    def _questions(self) -> dict[str, Any]:
        from jtemporal import eot
        from jtemporal.api import corpora
        from jtemporal.eot import evaluation

        sequences, truths = zip(*corpora.questions(self.split, max(self.context_events, 0)), strict=True)
        before = eot.before(self.load(), sequences, decoder=self.decoder)
        return evaluation.questions(before, truths, self.seed, self.threshold)

    def _sequences(self) -> dict[str, Any]:
        from jtemporal import eot
        from jtemporal.api import corpora
        from jtemporal.api.ordering import found_predicates
        from jtemporal.eot import evaluation
        from jtemporal.eot.tasks.placing import guess_scores

        sequences = corpora.sequences(self.data, self.split)
        if self.task == "ordering":
            return evaluation.evaluate(self.order, sequences, self.seed)
        model = self.load()
        if self.task == "infill-ranking":
            return evaluation.infill_ranking(functools.partial(guess_scores, model), sequences, self.seed)
        if self.task != "infilling":
            place = functools.partial(eot.place, model, unseen=self.task == "unseen-insertion")
            return evaluation.insertion(place, sequences, self.seed)
        return evaluation.infilling(
            lambda rest, at: eot.infill(model, rest, at, banned=found_predicates([rest])[0]),
            sequences,
            self.seed,
        )


@dataclass(frozen=True, kw_only=True)
class EvaluateUcgraph(Completing):
    """Score a model's relations, or any system's, against the links of documents.

    Example: jtemporal evaluate ucgraph --data tdd-auto --model run
    """

    data: str
    """A TimeML file or folder, or a corpus such as tdd-auto, tdd-man, tb-dense, matres or tempeval3."""
    split: Split = "test"
    """Which part of a corpus. A file or folder is scored whole."""
    predictions: Path | None = None
    """In place of a model: a file or folder of timeline JSON, TimeML, or rows (document, id, id, label)."""
    protocol: Literal["blind", "listed"] = "blind"
    """`blind` gives the model text and events only. `listed` also tells it which pairs are scored."""
    skip_dates: bool = False
    """Do not look for the text's dates, which settle some pairs. The data's own times are never used."""

    def run(self) -> None:
        require(not (self.model and self.predictions), "give either --model or --predictions")
        require(self.seed >= 0, f"seed must be 0 or more, not {self.seed}")
        documents = load_documents(self.data, self.split)
        require(any(document.links for document in documents), f"{self.data}: has no links to score against")

        from jtemporal.data.alignment import aligned_tlinks
        from jtemporal.data.io.predictions import read_predictions, read_tlinks
        from jtemporal.metrics import relation_scores, temporal_awareness

        if self.predictions:
            links = read_predictions(self.predictions, documents)
            scores, tlinks = (
                relation_scores(documents, links, seed=self.seed),
                read_tlinks(self.predictions, documents, links),
            )
        else:
            found = self._predict(documents)
            scores = {"protocol": self.protocol} | relation_scores(
                documents, [one.relations for one in found], seed=self.seed
            )
            tlinks = [aligned_tlinks(*pair) for pair in zip(documents, found, strict=True)]
        if any(document.tlinks for document in documents):
            scores |= temporal_awareness([document.tlinks for document in documents], tlinks)
        _show(scores, self.json)

    def _predict(self, documents: list[Document]) -> list[Timeline]:
        from jtemporal import ucgraph
        from jtemporal.api.reading import with_dates
        from jtemporal.progress import progress_bar

        (model, config), found = self.load(), []
        with progress_bar() as bar:
            for document in bar.track(documents, description="relating"):
                # The listed protocol needs the links, to know which pairs are scored.
                shown = dataclasses.replace(unmarked(document), links=document.links)
                text, dates = (
                    with_dates(shown, model) if shown.events and not self.skip_dates else (shown, None)
                )
                found.append(
                    ucgraph.predict(
                        model, text, config, protocol=self.protocol, seed=self.seed, cache=True, dates=dates
                    )
                )
        return found


@dataclass(frozen=True, kw_only=True)
class EvaluateTimeline(Completing):
    """Score what `jtemporal timeline` finds in raw text, as TempEval-3 does: times, values and awareness.

    Example: jtemporal evaluate timeline --data tempeval3
    """

    data: str
    """A TimeML file or folder, or a corpus: tempeval3 or wikiwars. Only its text and its date are read."""
    split: Split = "test"
    """Which part of a corpus. A file or folder is scored whole."""
    extractor: Path | None = None
    """A folder written by `jtemporal train extractor`, in place of the shipped one."""

    def run(self) -> None:
        documents = load_documents(self.data, self.split)
        require(any(d.times or d.tlinks for d in documents), f"{self.data}: marks no times and no links")

        from jtemporal.api.raw_text import raw_text_scores

        model, config = self.load()
        _show(raw_text_scores(documents, model, self.extractor, self.base, config, self.seed), self.json)


@dataclass(frozen=True, kw_only=True)
class EvaluateExtractor:
    """Score triggers from raw text, or arguments given their predicate.

    Example: jtemporal evaluate extractor --data tempeval3
    """

    data: str
    """For triggers, a TimeML file or folder, or `tempeval3`. For arguments, `ewt`."""
    split: Split = "test"
    """Which part of a corpus. A file or folder is scored whole."""
    model: Path | None = None
    """A folder written by `jtemporal train extractor`, in place of the shipped model."""
    base: Path | None = None
    """A folder with the model's encoder, in place of the hub's copy."""
    json: bool = False
    """Print JSON."""

    def run(self) -> None:
        roles = ewt.read(self.split) if self.data == "ewt" else []
        documents = [] if roles else load_documents(self.data, self.split)
        require(roles or any(document.events for document in documents), f"{self.data}: marks no events")

        from jtemporal import extract
        from jtemporal.api.models import resolve
        from jtemporal.extract import evaluation

        model = resolve(self.model, extract.load, self.base)
        _show(
            evaluation.argument_scores(model, roles)
            if roles
            else evaluation.trigger_scores(model, documents),
            self.json,
        )


def _show(scores: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(scores))
        return
    for name, value in scores.items():
        parts = value if isinstance(value, list) else [value]
        digits = "g" if name == "threshold" else ".1f"  # the others are percentages
        print(
            f"{name.replace('_', ' '):<24}",
            " to ".join(format(x, digits) if isinstance(x, float) else str(x) for x in parts),
        )


@dataclass(frozen=True)
class Evaluate:
    """Score a model.

    Example: jtemporal evaluate eot --data examples/stories.tsv
    """

    task: (
        Annotated[EvaluateEot, tyro.conf.subcommand("eot")]
        | Annotated[EvaluateUcgraph, tyro.conf.subcommand("ucgraph")]
        | Annotated[EvaluateTimeline, tyro.conf.subcommand("timeline")]
        | Annotated[EvaluateExtractor, tyro.conf.subcommand("extractor")]
        | Annotated[Sheet, tyro.conf.subcommand("sheet")]
        | Annotated[Ratings, tyro.conf.subcommand("ratings")]
    )

    def run(self) -> None:
        self.task.run()
