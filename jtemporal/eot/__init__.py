"""EOT (Zhou et al. 2022): BART orders events, trained with a transport loss between them."""

from jtemporal.eot.completing import Story, complete
from jtemporal.eot.config import PRESETS, LossConfig, TrainConfig
from jtemporal.eot.examples import Batch, Tagger, collate, corrupt
from jtemporal.eot.infilling import Candidate, InfillConfig, Infilling, infill
from jtemporal.eot.objective import loss
from jtemporal.eot.ordering import Ordering, order
from jtemporal.eot.placing import Placement, place
from jtemporal.eot.questions import before
from jtemporal.eot.storage import Model, load
from jtemporal.eot.training import prepare, train

__all__ = [
    "PRESETS",
    "Batch",
    "Candidate",
    "InfillConfig",
    "Infilling",
    "LossConfig",
    "Model",
    "Ordering",
    "Placement",
    "Story",
    "Tagger",
    "TrainConfig",
    "before",
    "collate",
    "complete",
    "corrupt",
    "infill",
    "load",
    "loss",
    "order",
    "place",
    "prepare",
    "train",
]
