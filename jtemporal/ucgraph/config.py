"""UCGraph's settings. The defaults were chosen by cross-validation; ``PRESETS["paper"]`` is the paper's."""

from dataclasses import dataclass, replace
from typing import Literal

from jtemporal.config import (
    Checked,
    Count,
    Finite,
    NonNegative,
    PositiveCount,
    Seed,
    Share,
    ShareBelowOne,
    Width,
)
from jtemporal.nn.encoder import EncoderConfig as EncoderConfig
from jtemporal.nn.rgcn import Normalisation

Head = Literal["symmetric", "linear"]
Order = Literal["uncertainty", "logits", "sequential", "random", "independent"]
Precision = Literal["float32", "bfloat16"]
Protocol = Literal["blind", "listed"]
_FROZEN_ROBERTA = EncoderConfig()


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(Checked):
    """The graph network.

    Attributes:
        layers: of the R-GCN. Zero gives the pairwise model, which never looks at the graph.
        head: ``"linear"`` is Eq. 2. ``"symmetric"`` has a hidden layer, reads each pair both ways, and sees
            the events' own vectors and their distance too.
        recurrent: whether a BiLSTM first reads the events in the order of their telling.
        open_edges: whether pairs that are not labelled yet pass messages, as a relation of their own.
        feature_dropout: on the encoder's vectors, in training only. ``dropout`` is also what is sampled.
    """

    width: Width = 128
    layers: Count = 3
    head: Head = "symmetric"
    normalisation: Normalisation = "degree"
    residual: bool = True
    open_edges: bool = True
    dropout: ShareBelowOne = 0.2
    feature_dropout: ShareBelowOne = 0.6
    recurrent: bool = False


@dataclass(frozen=True, kw_only=True)
class MaskConfig(Checked):
    """Which edges a training step hides and has to restore.

    Attributes:
        rate: the share that is hidden, at least one edge. ``None`` draws it anew each step, from (0, 1].
        empty_share: of steps that hide every edge, as completion finds the graph at first.
        listed_share: of steps that show every NA edge, as the listed protocol does.
        na_weight: of the loss for telling NA (a pair with no link) from the rest.
        dated_share: of steps whose graph starts with the edges that the document's marked times settle.
        guessed_share: of steps that show the model's own most confident guesses, and no gold edge.
    """

    rate: Share | None = None
    empty_share: Share = 0.3
    listed_share: Share = 0.3
    na_weight: NonNegative = 0.3
    dated_share: Share = 0.0
    guessed_share: Share = 0.0


@dataclass(frozen=True, kw_only=True)
class CompletionConfig(Checked):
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
    rounds: PositiveCount | None = 20
    samples: PositiveCount = 20
    consistent: bool = True
    window: Count | None = None
    vague_bias: Finite = -1.5
    anchor: Share = 0.9


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Checked):
    """The defaults suit a laptop.

    Attributes:
        batch_size: documents in each step.
        encoder_learning_rate: for a fine-tuned encoder.
        dtype: what a fine-tuned encoder computes in while it trains.
        completion: becomes the model's default. Its ``window`` also bounds the pairs that are trained on.
    """

    steps: PositiveCount = 1000
    batch_size: PositiveCount = 1
    learning_rate: NonNegative = 3e-3
    encoder_learning_rate: NonNegative = 2e-5
    warmup_steps: NonNegative = 30
    weight_decay: NonNegative = 1.0
    seed: Seed = 0
    checkpoint_every: PositiveCount = 200
    dtype: Precision = "float32"
    encoder: EncoderConfig = _FROZEN_ROBERTA
    network: NetworkConfig = NetworkConfig()
    mask: MaskConfig = MaskConfig()
    completion: CompletionConfig = CompletionConfig()


@dataclass(frozen=True, kw_only=True)
class TuningConfig(Checked):
    """How ``tune`` trains LoRA adapters for the encoder. A step takes two rows of 256 tokens.

    Attributes:
        base: a BERT or RoBERTa checkpoint, as a hub name or a folder.
        width: of the heads that label the links. They are thrown away afterwards.
        dropout: on the encoder's vectors, before those heads.
        dtype: of the products with the frozen weights. bfloat16 is faster where the processor has it.
    """

    base: str = "FacebookAI/roberta-base"
    steps: PositiveCount = 2000
    lora_rank: PositiveCount = 16
    learning_rate: NonNegative = 7e-4
    warmup_steps: NonNegative = 100
    weight_decay: NonNegative = 0.1
    width: Width = 256
    dropout: ShareBelowOne = 0.2
    seed: Seed = 0
    checkpoint_every: PositiveCount = 200
    dtype: Precision = "float32"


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
# The smallest change that lets the paper's model start from an empty graph: it trains on some.
PRESETS["paper-masked"] = replace(PRESETS["paper"], mask=replace(PRESETS["paper"].mask, empty_share=0.5))
