"""The flags that describe a training run, which `train` and `compile` share. None is the preset's setting."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from jtemporal.cli.options import overridden

if TYPE_CHECKING:
    from jtemporal import eot, ucgraph


@dataclass(frozen=True, kw_only=True)
class EotSettings:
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
    empty_input: float | None = None
    """The chance that all of them are. That helps `place --unseen`."""
    max_events: int | None = None
    """The longest sequence that the model will hold."""
    indexed: bool | None = None
    """False tags every event [E], as plain TemporalBART does. Such a model needs the slow free decoder."""
    alpha: float | None = None
    """The weight of the transport loss. 0 leaves it out."""
    word_alpha: float | None = None
    """The weight of a transport loss between single tokens (the paper's WOT)."""
    transport: Literal["ipot", "sinkhorn", "partial", "order-preserving", "soft-rank"] | None = None
    """The solver between events. The last two compare the output with the input in its true order."""
    transport_backend: Literal["xla", "pallas"] | None = None
    """`pallas` runs ipot or sinkhorn as one kernel of an H100 or a TPU. By default, an H100 tries it."""
    gold_order: bool | None = None
    """Whether any solver gets the input events in their true order, not as shuffled."""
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

    def config(self) -> "eot.TrainConfig":
        from jtemporal import eot

        preset = eot.PRESETS[self.preset]
        return overridden(preset, vars(self) | {"loss": overridden(preset.loss, vars(self))})


@dataclass(frozen=True, kw_only=True)
class UcgraphSettings:
    preset: Literal["laptop", "paper", "paper-masked"] = "laptop"
    """`paper` is the method as printed, which fails. `paper-masked` also trains it on empty graphs."""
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
    recurrent: bool | None = None
    """Whether a BiLSTM reads the events in the order of their telling, below the R-GCN."""
    mask_rate: float | None = None
    """Hide this share of edges in every step, in place of a random share."""
    dated_share: float | None = None
    """The share of steps whose graph starts with the edges that the data's times settle."""
    guessed_share: float | None = None
    """The share of steps whose graph holds the model's own guesses, in place of gold edges."""
    window: int | None = None
    """Relate only events at most this many sentences apart."""
    batch_size: int | None = None
    """Documents in each step."""
    learning_rate: float | None = None
    """The peak of the schedule."""
    seed: int | None = None
    """For the first weights, the batches, the masks and dropout."""
    dtype: Literal["float32", "bfloat16"] | None = None
    """What a fine-tuned encoder computes in."""

    def config(self) -> "ucgraph.TrainConfig":
        from jtemporal import ucgraph

        preset = ucgraph.PRESETS[self.preset]
        fixed_mask = {} if self.mask_rate is None else {"rate": self.mask_rate, "empty_share": 0.0}
        return overridden(
            preset,
            vars(self)
            | {
                "encoder": overridden(preset.encoder, vars(self) | {"kind": self.encoder}),
                "network": overridden(preset.network, vars(self)),
                "mask": overridden(preset.mask, vars(self) | fixed_mask),
                "completion": overridden(preset.completion, vars(self)),
            },
        )
