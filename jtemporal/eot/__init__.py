"""EOT (Zhou et al. 2022): BART orders events, trained with a transport loss between them."""

from jtemporal.eot.config import PRESETS, LossConfig, TrainConfig
from jtemporal.eot.examples import Batch, Tagger, collate, corrupt
from jtemporal.eot.objective import loss
from jtemporal.eot.ordering import Ordering, order
from jtemporal.eot.storage import Model, load
from jtemporal.eot.training import prepare, train

__all__ = [
    "PRESETS",
    "Batch",
    "LossConfig",
    "Model",
    "Ordering",
    "Tagger",
    "TrainConfig",
    "collate",
    "corrupt",
    "load",
    "loss",
    "order",
    "prepare",
    "train",
]
