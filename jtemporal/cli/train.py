"""``jtemporal train``."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

from jtemporal.cli.options import overridden
from jtemporal.data import ewt, load_documents, load_sequences
from jtemporal.data.locations import corpus_root

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainEot:
    """Train a model that orders events. Run again, it resumes. Settings left at None are the preset's.

    Example: jtemporal train eot --data examples/stories.tsv --out run --steps 150
    """

    data: str
    """A file or folder of sequences in their true order, or the corpus name `rocstories`."""
    out: Path
    """The folder for the model, its checkpoints and its metrics."""
    preset: Literal["laptop", "paper"] = "laptop"
    """`laptop` trains adapters on bart-base for 150 steps. `paper` fine-tunes bart-large for 20,000."""
    steps: int | None = None
    """How many updates in all."""
    checkpoint_every: int | None = None
    """Steps between checkpoints."""
    base: str | None = None
    """The BART checkpoint to start from: a hub name or a folder."""
    batch_size: int | None = None
    """Sequences in each step."""
    learning_rate: float | None = None
    """The peak of the schedule. Full fine-tuning wants about 1e-5."""
    warmup_steps: int | None = None
    """Steps until that peak."""
    lora_rank: int | None = None
    """The adapters' rank. 0 fine-tunes every weight instead."""
    dropout: bool | None = None
    """Whether to train with dropout. Turn it on for runs of several epochs."""
    deletion: float | None = None
    """The chance that an event is left out of the input."""
    max_events: int | None = None
    """The longest sequence that the model will hold."""
    indexed: bool | None = None
    """False tags every event [E], as plain TemporalBART does. Such a model needs the slow free decoder."""
    alpha: float | None = None
    """The weight of the transport loss. 0 leaves it out."""
    word_alpha: float | None = None
    """The weight of a transport loss between single tokens (the paper's WOT)."""
    transport: Literal["ipot", "sinkhorn", "partial", "order-preserving"] | None = None
    """The solver between events. `order-preserving` compares the output with the input in its true order."""
    pooling: Literal["mean", "max", "attention"] | None = None
    """How an event's words become one vector."""
    cuts: Literal["argmax", "gold"] | None = None
    """Cut the decoder's states into events at its own tags, or at the true ones."""
    tag_weight: float | None = None
    """The weight in the likelihood of the token that picks the next event."""
    dtype: Literal["float32", "bfloat16"] | None = None
    """What BART computes in."""
    seed: int | None = None
    """For the adapters, the batches, the shuffles and dropout."""

    def run(self) -> None:
        sequences = load_sequences(self.data)

        from jtemporal import eot

        preset = eot.PRESETS[self.preset]
        config = overridden(preset, vars(self) | {"loss": overridden(preset.loss, vars(self))})
        logger.info("training %s on %d sequences", config.base, len(sequences))
        eot.train(sequences, self.out, config)
        logger.info("the model is in %s", self.out)


@dataclass(frozen=True)
class TrainUcgraph:
    """Train a model that relates a document's events. Run again, it resumes. None is the preset's setting.

    Example: jtemporal train ucgraph --data tdd-auto --out run
    """

    data: str
    """A TimeML file or folder, or a corpus: tdd-auto, tdd-man, tb-dense, matres or tempeval3."""
    out: Path
    """The folder for the model, its checkpoints and its metrics."""
    preset: Literal["laptop", "paper"] = "laptop"
    """`paper` is the method as printed, which scores far lower."""
    steps: int | None = None
    """How many updates in all."""
    checkpoint_every: int | None = None
    """Steps between checkpoints."""
    encoder: Literal["frozen", "fine-tuned", "bilstm"] | None = None
    """What reads the text: the base frozen or fine-tuned, or a BiLSTM over word vectors."""
    base: str | None = None
    """A BERT or RoBERTa checkpoint: a hub name or a folder."""
    glove: str | None = None
    """A file of word vectors for the BiLSTM, which otherwise gets the base's embedding table."""
    layers: int | None = None
    """Of the R-GCN. 0 gives the pairwise model."""
    mask_rate: float | None = None
    """Hide this share of edges in every step, in place of a random share."""
    window: int | None = None
    """Relate only events at most this many sentences apart."""
    batch_size: int | None = None
    """Documents in each step."""
    learning_rate: float | None = None
    """The peak of the schedule."""
    seed: int | None = None
    """For the first weights, the batches, the masks and dropout."""

    def run(self) -> None:
        documents = load_documents(self.data)

        from jtemporal import ucgraph

        preset = ucgraph.PRESETS[self.preset]
        fixed_mask = {} if self.mask_rate is None else {"rate": self.mask_rate, "empty_share": 0.0}
        config = overridden(
            preset,
            vars(self)
            | {
                "encoder": overridden(preset.encoder, vars(self) | {"kind": self.encoder}),
                "network": overridden(preset.network, vars(self)),
                "mask": overridden(preset.mask, fixed_mask),
                "completion": overridden(preset.completion, vars(self)),
            },
        )
        if self.encoder == "bilstm" and not self.glove:
            logger.info("there is no --glove, so the word vectors are those of %s", config.encoder.base)
        logger.info(
            "training on %d documents, %d links", len(documents), sum(len(d.links) for d in documents)
        )
        ucgraph.train(documents, self.out, config)
        logger.info("the model is in %s", self.out)


@dataclass(frozen=True)
class TrainExtractor:
    """Train the heads that find events and their arguments. Run again, it resumes. None is the default.

    Example: jtemporal train extractor --data tempeval3 ewt --out run
    """

    data: tuple[str, ...]
    """For triggers, TimeML files, folders or `tempeval3`; for arguments, `ewt`. The rest is as shipped."""
    out: Path
    """The folder for the model, its checkpoints and its metrics."""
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
        events = [document for data in self.data if data != "ewt" for document in load_documents(data)]
        roles = ewt.read(corpus_root(), "train") if "ewt" in self.data else []

        from jtemporal import extract

        logger.info("training on %d documents with events and %d with arguments", len(events), len(roles))
        extract.train(events, roles, self.out, overridden(extract.TrainConfig(), vars(self)))
        logger.info("the model is in %s", self.out)


@dataclass(frozen=True)
class Train:
    """Train a model."""

    task: (
        Annotated[TrainEot, tyro.conf.subcommand("eot")]
        | Annotated[TrainUcgraph, tyro.conf.subcommand("ucgraph")]
        | Annotated[TrainExtractor, tyro.conf.subcommand("extractor")]
    )

    def run(self) -> None:
        self.task.run()
