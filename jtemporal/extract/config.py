"""The extractor's settings."""

from dataclasses import dataclass

from jtemporal.errors import require, require_at_least


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """The heads.

    Attributes:
        width: of the role labeller. The word heads have half of it.
        layers: of its BiLSTM.
        feature_dropout: on the encoder's vectors.
    """

    width: int = 256
    layers: int = 2
    dropout: float = 0.15
    feature_dropout: float = 0.25

    def __post_init__(self) -> None:
        require_at_least(self, 2, "width")
        require_at_least(self, 0, "layers", "dropout", "feature_dropout")
        require(self.width % 2 == 0, f"width must be even, not {self.width}")
        require(max(self.dropout, self.feature_dropout) < 1, "a dropout rate must be below 1")


@dataclass(frozen=True, kw_only=True)
class TrainConfig:
    """A step takes ``batch_size`` predicates for the role labeller, and eight words to each for the others.

    Attributes:
        base: a BERT or RoBERTa checkpoint, as a hub name or a folder. It stays frozen.
    """

    base: str = "FacebookAI/roberta-base"
    steps: int = 6000
    batch_size: int = 32
    learning_rate: float = 2e-3
    warmup_steps: int = 100
    weight_decay: float = 0.1
    seed: int = 0
    checkpoint_every: int = 1000
    network: NetworkConfig = NetworkConfig()

    def __post_init__(self) -> None:
        require_at_least(self, 0, "learning_rate", "warmup_steps", "weight_decay", "seed")
        require_at_least(self, 1, "steps", "batch_size", "checkpoint_every")
        require(self.seed < 2**32, f"seed must be below 2**32, not {self.seed}")
