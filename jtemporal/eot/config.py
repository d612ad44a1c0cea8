"""EOT's settings."""

from dataclasses import dataclass
from typing import Literal

from jtemporal.errors import require, require_among, require_at_least
from jtemporal.nn.pooling import Pooling

Cuts = Literal["argmax", "gold"]
Transport = Literal["ipot", "sinkhorn", "partial", "order-preserving"]
Precision = Literal["float32", "bfloat16"]


@dataclass(frozen=True, kw_only=True)
class LossConfig:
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
            ``"order-preserving"`` implies it.
    """

    alpha: float = 0.1
    pooling: Pooling = "mean"
    cuts: Cuts = "argmax"
    tag_weight: float = 1.0
    word_alpha: float = 0.0
    scored_share: float = 1.0
    transport: Transport = "ipot"
    gold_order: bool = False

    @property
    def in_gold_order(self) -> bool:
        return self.gold_order or self.transport == "order-preserving"

    def __post_init__(self) -> None:
        require_at_least(self, 0, "alpha", "tag_weight", "word_alpha")
        require(
            0 < self.scored_share <= 1, f"scored_share must be above 0 and up to 1, not {self.scored_share}"
        )
        needs_argmax = self.alpha and self.cuts == "argmax"
        require(self.scored_share == 1 or not needs_argmax, "a scored_share below 1 needs gold cuts")
        require_among(self, "pooling", Pooling)
        require_among(self, "cuts", Cuts)
        require_among(self, "transport", Transport)


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """The defaults suit a laptop.

    Attributes:
        base: the BART checkpoint to start from, as a hub name or a folder.
        lora_rank: of the adapters that are trained beside the tags. Zero fine-tunes every weight instead.
        dropout: whether to use the checkpoint's dropout. A short run sees no sequence twice and needs none.
        deletion: the chance that an event is left out of the input.
        max_events: how many tags [E1], [E2], … the model gets.
        indexed: whether events get those tags. Otherwise all are [E], as in plain TemporalBART.
        buckets: how many lengths of batch to compile. By default, up to four. More leave less padding.
        dtype: what BART computes in. Weights and the solver stay float32.
    """

    base: str = "facebook/bart-base"
    steps: int = 150
    batch_size: int = 8
    learning_rate: float = 1e-3
    warmup_steps: int = 10
    weight_decay: float = 0.0
    adam_beta2: float = 0.99
    lora_rank: int = 8
    dropout: bool = False
    deletion: float = 0.15
    max_events: int = 32
    indexed: bool = True
    buckets: int | None = None
    dtype: Precision = "float32"
    seed: int = 0
    checkpoint_every: int = 50
    loss: LossConfig = LossConfig(tag_weight=10.0)

    def __post_init__(self) -> None:
        require_at_least(
            self, 0, "learning_rate", "warmup_steps", "weight_decay", "lora_rank", "deletion", "seed"
        )
        require_at_least(self, 1, "steps", "batch_size", "max_events", "checkpoint_every")
        require(self.buckets is None or self.buckets >= 1, f"buckets must be 1 or more, not {self.buckets}")
        require_among(self, "dtype", Precision)
        require(self.indexed or not self.loss.in_gold_order, "transport in the true order needs indexed tags")
        require(self.deletion <= 1, f"deletion is a probability, not {self.deletion}")
        require(0 <= self.adam_beta2 < 1, f"adam_beta2 must be from 0 to below 1, not {self.adam_beta2}")
        require(self.seed < 2**32, f"seed must be below 2**32, not {self.seed}")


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
