"""``jtemporal train``."""

import importlib.util
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from jtemporal.chronology.examples import load_examples
from jtemporal.cli import tracebacks
from jtemporal.cli.options import overridden
from jtemporal.cli.settings import EotSettings, UcgraphSettings
from jtemporal.data import load_documents, load_sequences
from jtemporal.data.corpora import ewt
from jtemporal.errors import require
from jtemporal.train import RunOptions, join_cluster

logger = logging.getLogger(__name__)

_OPTIONS = RunOptions()
# One list for each time that the flag is given.
_Data = tyro.conf.UseAppendAction[tuple[tuple[str, ...], ...]]


@dataclass(frozen=True, kw_only=True)
class _Run:
    out: Path
    """The folder for the model, its checkpoints and its metrics."""
    dev: str | None = None
    """Data to score on while training, or a corpus's name for its dev split. OUT/best is the best model."""
    init: str | None = None
    """A trained model to start from: a folder, or `shipped`."""
    options: RunOptions = _OPTIONS


def _sources(data: _Data) -> list[str]:
    sources = [source for given in data for source in given]
    require(sources, "--data is required: it names the files, folders or corpora to train on")
    return sources


def _finish(out: Path) -> None:
    from jtemporal.train.run import processes

    if processes.is_first():
        logger.info("the model is in %s", out)
        if importlib.util.find_spec("matplotlib"):
            from jtemporal.report import loss_plot

            loss_plot.draw(out)
        else:
            logger.info("with jtemporal[plots] installed, this command also draws the loss")


@dataclass(frozen=True, kw_only=True)
class TrainEot(EotSettings, _Run):
    """Train a model that orders events. Run again, it resumes. Settings left at None are the preset's.

    Example: jtemporal train eot --data examples/stories.tsv --out run --steps 150
    """

    data: _Data
    """Files or folders of sequences in their true order, or the corpus name `rocstories`."""
    solver: str | None = None
    """Your own (cost, a, b) -> Solution in place of --transport, as FILE.py:FUNCTION or MODULE:FUNCTION."""

    def run(self) -> None:
        require(not (self.solver and self.transport), "give --solver or --transport, not both")
        sequences = [sequence for data in _sources(self.data) for sequence in load_sequences(data)]
        dev = load_sequences(self.dev, "dev") if self.dev else []
        self.options.require_dev(bool(dev))

        from jtemporal import eot
        from jtemporal.eot.transport import named_solver

        config, solver = self.config(), None if self.solver is None else named_solver(self.solver)
        logger.info("training %s on %d sequences", self.init or config.base, len(sequences))
        eot.train(sequences, self.out, config, solver=solver, dev=dev, options=self.options, init=self.init)
        _finish(self.out)


@dataclass(frozen=True, kw_only=True)
class TrainUcgraph(UcgraphSettings, _Run):
    """Train a model that relates a document's events. Run again, it resumes. None is the preset's setting.

    Example: jtemporal train ucgraph --data tdd-auto --out run
    """

    data: _Data
    """TimeML files, corrected timelines, folders of either, or corpora such as tdd-auto and matres."""
    adapters: Path | None = None
    """A folder from `jtemporal train adapters`, for an encoder that is tuned for relations."""

    def run(self) -> None:
        documents = [document for data in _sources(self.data) for document in load_examples(data)]
        dev = load_examples(self.dev, "dev") if self.dev else []
        self.options.require_dev(bool(dev))

        from jtemporal import ucgraph

        config = self.config()
        if self.encoder == "bilstm" and not self.glove:
            logger.info("there is no --glove, so the word vectors are those of %s", config.encoder.base)
        logger.info(
            "training on %d documents, %d links", len(documents), sum(len(d.links) for d in documents)
        )
        ucgraph.train(
            documents, self.out, config, dev=dev, options=self.options, adapters=self.adapters, init=self.init
        )
        _finish(self.out)


@dataclass(frozen=True)
class TrainAdapters:
    """Tune the encoder for relations, for `train ucgraph --adapters`. Run again, it resumes.

    Example: jtemporal train adapters --data matres tdg --out adapters
    """

    data: _Data
    """TimeML files, corrected timelines, folders or corpora. They need not agree on what a label means."""
    out: Path
    """The folder for the adapters, their checkpoints and their metrics."""
    steps: int | None = None
    """How many updates in all."""
    checkpoint_every: int | None = None
    """Steps between checkpoints."""
    base: str | None = None
    """A BERT or RoBERTa checkpoint: a hub name or a folder."""
    lora_rank: int | None = None
    """The adapters' rank."""
    learning_rate: float | None = None
    """The peak of the schedule."""
    seed: int | None = None
    """For the first weights, the batches and dropout."""

    def run(self) -> None:
        corpora = [load_examples(data) for data in _sources(self.data)]

        from jtemporal import ucgraph

        ucgraph.tune(corpora, self.out, overridden(ucgraph.TuningConfig(), vars(self)))
        _finish(self.out)


@dataclass(frozen=True)
class TrainExtractor:
    """Train the heads that find events and their arguments. Run again, it resumes. None is the default.

    Example: jtemporal train extractor --data tempeval3 ewt --out run
    """

    data: _Data
    """For triggers, TimeML files, folders or `tempeval3`; for arguments, `ewt`. The rest is as shipped."""
    out: Path
    """The folder for the model, its checkpoints and its metrics."""
    init: str | None = None
    """A trained extractor to start from: a folder, or `shipped`."""
    preset: Literal["laptop"] = "laptop"
    """The settings of the shipped extractor."""
    steps: int | None = None
    """How many updates in all."""
    checkpoint_every: int | None = None
    """Steps between checkpoints."""
    base: str | None = None
    """A BERT or RoBERTa checkpoint: a hub name or a folder."""
    batch_size: int | None = None
    """Predicates in each step."""
    learning_rate: float | None = None
    """The peak of the schedule."""
    seed: int | None = None
    """For the first weights, the batches and dropout."""

    def run(self) -> None:
        sources = _sources(self.data)
        events = [document for data in sources if data != "ewt" for document in load_documents(data)]
        roles = ewt.read("train") if "ewt" in sources else []

        from jtemporal import extract

        logger.info("training on %d documents with events and %d with arguments", len(events), len(roles))
        extract.train(events, roles, self.out, overridden(extract.TrainConfig(), vars(self)), init=self.init)
        _finish(self.out)


@dataclass(frozen=True)
class Train:
    """Train a model.

    Example: jtemporal train ucgraph --data examples/timeml --out run
    """

    task: (
        Annotated[TrainEot, tyro.conf.subcommand("eot")]
        | Annotated[TrainUcgraph, tyro.conf.subcommand("ucgraph")]
        | Annotated[TrainAdapters, tyro.conf.subcommand("adapters")]
        | Annotated[TrainExtractor, tyro.conf.subcommand("extractor")]
    )

    def run(self) -> None:
        join_cluster()
        tracebacks.hide_those_of_orbax()
        self.task.run()
