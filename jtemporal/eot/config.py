"""EOT's settings."""

from dataclasses import dataclass
from typing import Literal

from jtemporal.config import (
    Checked,
    Count,
    NonNegative,
    PositiveCount,
    Seed,
    Share,
    ShareAboveZero,
    ShareBelowOne,
)
from jtemporal.errors import require
from jtemporal.nn.pooling import Pooling

Cuts = Literal["argmax", "gold"]
Transport = Literal["ipot", "sinkhorn", "partial", "order-preserving", "soft-rank"]
Precision = Literal["float32", "bfloat16"]


@dataclass(frozen=True, kw_only=True)
class LossConfig(Checked):
    """The defaults are the paper's Eq. 7.

    Attributes:
        alpha: the weight of the transport loss. Zero leaves it out.
        pooling: how an event's word states become one vector.
        cuts: whether the decoder's states are cut into events at the tags that it predicts or the true ones.
        tag_weight: the weight in the likelihood of the token that picks the next event.
        word_alpha: the weight of a transport loss between single tokens (the paper's WOT).
        scored_share: of a batch's label positions, padding included, that enter the likelihood: first the
            tags, then the words of deleted events, then some copied words. Logits over the vocabulary are a
            third of a step's cost, and a copied word teaches little. Below 1, it needs gold cuts.
        transport: the solver between events, unless one is passed. The paper's is IPOT.
        gold_order: whether the solver gets the input events in their true order, not as shuffled.
            ``"order-preserving"`` and ``"soft-rank"`` imply it.
        transport_backend: ``"pallas"`` solves each problem between events inside one GPU or TPU kernel. By
            default the solver chooses. It may change when a run resumes.
    """

    alpha: NonNegative = 0.1
    pooling: Pooling = "mean"
    cuts: Cuts = "argmax"
    tag_weight: NonNegative = 1.0
    word_alpha: NonNegative = 0.0
    scored_share: ShareAboveZero = 1.0
    transport: Transport = "ipot"
    gold_order: bool = False
    transport_backend: Literal["xla", "pallas"] | None = None

    @property
    def in_gold_order(self) -> bool:
        return self.gold_order or self.transport in ("order-preserving", "soft-rank")

    def __post_init__(self) -> None:
        super().__post_init__()
        needs_argmax = self.alpha and self.cuts == "argmax"
        require(self.scored_share == 1 or not needs_argmax, "a scored_share below 1 needs gold cuts")
        require(
            self.transport_backend != "pallas" or self.transport in ("ipot", "sinkhorn"),
            f"the pallas backend has kernels for ipot and sinkhorn, not for {self.transport}",
        )


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Checked):
    """The defaults suit a laptop.

    Attributes:
        base: the BART checkpoint to start from, as a hub name or a folder.
        lora_rank: of the adapters that are trained beside the tags. Zero fine-tunes every weight instead.
        dropout: whether to use the checkpoint's dropout. A short run sees no sequence twice and needs none.
        deletion: the chance that an event is left out of the input.
        empty_input: the chance that all are. That teaches whole chains, by which unseen events are placed.
        max_events: how many tags [E1], [E2], … the model gets.
        indexed: whether events get those tags. Otherwise all are [E], as in plain TemporalBART.
        buckets: how many lengths of batch to compile. By default, up to four. More leave less padding.
        dtype: what BART computes in. Weights and the solver stay float32.
    """

    base: str = "facebook/bart-base"
    steps: PositiveCount = 150
    batch_size: PositiveCount = 8
    learning_rate: NonNegative = 1e-3
    warmup_steps: NonNegative = 10
    weight_decay: NonNegative = 0.0
    adam_beta2: ShareBelowOne = 0.99
    lora_rank: Count = 8
    dropout: bool = False
    deletion: Share = 0.15
    empty_input: Share = 0.0
    max_events: PositiveCount = 32
    indexed: bool = True
    buckets: PositiveCount | None = None
    dtype: Precision = "float32"
    seed: Seed = 0
    checkpoint_every: PositiveCount = 50
    loss: LossConfig = LossConfig(tag_weight=10.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.indexed or not self.loss.in_gold_order, "transport in the true order needs indexed tags")


PRESETS = {
    "laptop": TrainConfig(),
    "paper": TrainConfig(
        base="facebook/bart-large",
        steps=20_000,
        batch_size=64,
        learning_rate=1e-5,
        warmup_steps=500,
        adam_beta2=0.999,
        lora_rank=0,
        dropout=True,
        checkpoint_every=2000,
        loss=LossConfig(),
    ),
}
