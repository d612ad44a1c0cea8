"""The extractor's settings."""

from dataclasses import dataclass

from jtemporal.config import Checked, Count, NonNegative, PositiveCount, Seed, ShareBelowOne, Width
from jtemporal.errors import require


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(Checked):
    """The heads.

    Attributes:
        width: of the role labeller. The word heads have half of it.
        layers: of its BiLSTM.
        feature_dropout: on the encoder's vectors.
    """

    width: Width = 256
    layers: Count = 2
    dropout: ShareBelowOne = 0.15
    feature_dropout: ShareBelowOne = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.width % 2 == 0, f"width must be even, not {self.width}")


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Checked):
    """A step takes ``batch_size`` predicates for the role labeller, and 8 times as many words for the rest.

    Attributes:
        base: a BERT or RoBERTa checkpoint, as a hub name or a folder. It stays frozen.
    """

    base: str = "FacebookAI/roberta-base"
    steps: PositiveCount = 6000
    batch_size: PositiveCount = 32
    learning_rate: NonNegative = 2e-3
    warmup_steps: NonNegative = 100
    weight_decay: NonNegative = 0.1
    seed: Seed = 0
    checkpoint_every: PositiveCount = 1000
    network: NetworkConfig = NetworkConfig()


@dataclass(frozen=True, kw_only=True)
class TimesConfig(TrainConfig):
    """For the time heads. A step takes ``batch_size`` sentences."""

    steps: PositiveCount = 2000
    network: NetworkConfig = NetworkConfig(width=192, layers=1, dropout=0.2)
