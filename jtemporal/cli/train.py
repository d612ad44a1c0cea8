"""``jtemporal train``."""

import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from jtemporal.data import load_sequences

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
    alpha: float | None = None
    """The weight of the transport loss. 0 leaves it out."""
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
        config = self._overriding(dataclasses.replace(preset, loss=self._overriding(preset.loss)))
        logger.info("training %s on %d sequences", config.base, len(sequences))
        eot.train(sequences, self.out, config)
        logger.info("the model is in %s", self.out)

    def _overriding(self, config: Any) -> Any:
        given = {field.name: getattr(self, field.name, None) for field in dataclasses.fields(config)}
        return dataclasses.replace(
            config, **{name: value for name, value in given.items() if value is not None}
        )


@dataclass(frozen=True)
class Train:
    """Train a model."""

    task: Annotated[TrainEot, tyro.conf.subcommand("eot")] | Annotated[None, tyro.conf.Suppress]

    def run(self) -> None:
        assert self.task is not None
        self.task.run()
