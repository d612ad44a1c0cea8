"""UCGraph's settings. The defaults were chosen by cross-validation; ``PRESETS["paper"]`` is the paper's."""

import math
from dataclasses import dataclass
from typing import Literal

from jtemporal.errors import require, require_among, require_at_least
from jtemporal.nn.rgcn import Normalisation

EncoderKind = Literal["frozen", "fine-tuned", "bilstm"]
Context = Literal["document", "sentence"]
States = Literal["middle", "last"]
Head = Literal["symmetric", "linear"]
Order = Literal["uncertainty", "logits", "sequential", "random", "independent"]
Precision = Literal["float32", "bfloat16"]
Protocol = Literal["blind", "listed"]


def _require_share(config: object, *names: str, whole: bool = True) -> None:
    for name in names:
        value = getattr(config, name)
        sound = value is None or 0 <= value < 1 or (whole and value == 1)
        require(sound, f"{name} must be from 0 to {'1' if whole else 'below 1'}, not {value}")


def _require_none_or_at_least(config: object, least: int, *names: str) -> None:
    require_at_least(config, least, *(name for name in names if getattr(config, name) is not None))


@dataclass(frozen=True, kw_only=True)
class EncoderConfig:
    """How an event becomes a vector.

    Attributes:
        kind: ``base`` frozen or fine-tuned, or a BiLSTM over word vectors.
        base: a BERT or RoBERTa checkpoint, as a hub name or a folder.
        glove: the BiLSTM's word vectors. Without this file it gets the embedding table of ``base``.
        context: whether an event is read in its sentence alone.
        states: the mean of the upper-middle layers (7 to 11 of 12), or the last layer.
    """

    kind: EncoderKind = "frozen"
    base: str = "FacebookAI/roberta-base"
    glove: str | None = None
    context: Context = "document"
    states: States = "middle"

    def __post_init__(self) -> None:
        require_among(self, "kind", EncoderKind)
        require_among(self, "context", Context)
        require_among(self, "states", States)
        require(self.glove is None or self.kind == "bilstm", "only the bilstm encoder reads a GloVe file")


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """The graph network.

    Attributes:
        layers: of the R-GCN. Zero gives the pairwise model, which never looks at the graph.
        head: ``"linear"`` is Eq. 2. ``"symmetric"`` has a hidden layer, reads each pair both ways, and sees
            the events' own vectors and their distance too.
        open_edges: whether pairs that are not labelled yet pass messages, as a relation of their own.
        feature_dropout: on the encoder's vectors, in training only. ``dropout`` is also what is sampled.
    """

    width: int = 128
    layers: int = 3
    head: Head = "symmetric"
    normalisation: Normalisation = "degree"
    residual: bool = True
    open_edges: bool = True
    dropout: float = 0.2
    feature_dropout: float = 0.6

    def __post_init__(self) -> None:
        require_at_least(self, 2, "width")
        require_at_least(self, 0, "layers")
        require_among(self, "head", Head)
        require_among(self, "normalisation", Normalisation)
        _require_share(self, "dropout", "feature_dropout", whole=False)


@dataclass(frozen=True, kw_only=True)
class MaskConfig:
    """Which edges a training step hides and has to restore.

    Attributes:
        rate: the share that is hidden, at least one edge. ``None`` draws it anew each step, from (0, 1].
        empty_share: of steps that hide every edge, as completion finds the graph at first.
        listed_share: of steps that show every NA edge, as the listed protocol does.
        na_weight: of the loss for telling NA (a pair with no link) from the rest.
    """

    rate: float | None = None
    empty_share: float = 0.3
    listed_share: float = 0.3
    na_weight: float = 0.3

    def __post_init__(self) -> None:
        _require_share(self, "rate", "empty_share", "listed_share")
        require_at_least(self, 0, "na_weight")


@dataclass(frozen=True, kw_only=True)
class CompletionConfig:
    """How a graph is completed.

    Attributes:
        order: which edges go in first: the least uncertain, the most probable, those first in the text, any,
            or (``"independent"``) all at once.
        rounds: how many to spread the edges over. ``None`` inserts one edge a round, as the paper does.
        samples: K, the number of dropout samples. With 1, a model is run once and without dropout.
        consistent: whether each edge rules out the labels that it makes impossible.
        window: relate only events at most this many sentences apart. ``None`` relates all of up to 300
            events, and uses 15 beyond that.
        anchor: the weight, in every round's probabilities, of the first round's, which saw none of the
            model's own guesses. Without it, early mistakes reinforce themselves.
        vague_bias: added to the log-probability of ``vague`` when a label is chosen.
    """

    order: Order = "uncertainty"
    rounds: int | None = 20
    samples: int = 20
    consistent: bool = True
    window: int | None = None
    vague_bias: float = -1.5
    anchor: float = 0.9

    def __post_init__(self) -> None:
        require_among(self, "order", Order)
        require_at_least(self, 1, "samples")
        _require_share(self, "anchor")
        _require_none_or_at_least(self, 1, "rounds")
        _require_none_or_at_least(self, 0, "window")
        require(math.isfinite(self.vague_bias), f"vague_bias must be finite, not {self.vague_bias}")


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """A step takes ``batch_size`` documents. ``completion`` becomes the model's default, and its ``window``
    also bounds the pairs that are trained on. ``encoder_learning_rate`` is for fine-tuning, and
    ``dtype`` is what a fine-tuned encoder computes in while it trains."""

    steps: int = 1000
    batch_size: int = 1
    learning_rate: float = 3e-3
    encoder_learning_rate: float = 2e-5
    warmup_steps: int = 30
    weight_decay: float = 1.0
    seed: int = 0
    checkpoint_every: int = 200
    dtype: Precision = "float32"
    encoder: EncoderConfig = EncoderConfig()
    network: NetworkConfig = NetworkConfig()
    mask: MaskConfig = MaskConfig()
    completion: CompletionConfig = CompletionConfig()

    def __post_init__(self) -> None:
        require_at_least(
            self, 0, "learning_rate", "encoder_learning_rate", "warmup_steps", "weight_decay", "seed"
        )
        require_at_least(self, 1, "steps", "batch_size", "checkpoint_every")
        require_among(self, "dtype", Precision)
        require(self.seed < 2**32, f"seed must be below 2**32, not {self.seed}")


PRESETS = {
    "laptop": TrainConfig(),
    "paper": TrainConfig(
        learning_rate=1e-3,
        weight_decay=0.0,
        encoder=EncoderConfig(base="google-bert/bert-base-uncased", context="sentence", states="last"),
        network=NetworkConfig(head="linear", normalisation="relation", residual=False, open_edges=False),
        mask=MaskConfig(rate=0.05, empty_share=0.0, listed_share=0.0, na_weight=1.0),
        completion=CompletionConfig(rounds=None, consistent=False, window=15, anchor=0.0, vague_bias=0.0),
    ),
}
