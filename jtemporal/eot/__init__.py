"""EOT (Zhou et al. 2022): BART orders events, trained with a transport loss between them."""

from typing import TYPE_CHECKING

from jtemporal.eot.batches import Batches
from jtemporal.eot.config import PRESETS, LossConfig, TrainConfig
from jtemporal.eot.examples import Batch, Tagger, collate, corrupt
from jtemporal.eot.loss import loss
from jtemporal.eot.model import Model, load, prepare, save
from jtemporal.eot.tasks.ordering import Ordering, order
from jtemporal.lazy import on_first_use

if TYPE_CHECKING:
    from jtemporal.eot.calibration import calibrate
    from jtemporal.eot.tasks.completing import Story, complete
    from jtemporal.eot.tasks.infilling import Candidate, InfillConfig, Infilling, infill
    from jtemporal.eot.tasks.placing import Placement, place
    from jtemporal.eot.tasks.questions import before
    from jtemporal.eot.training import train

__getattr__ = on_first_use(
    __name__,
    calibrate="calibration",
    Story="tasks.completing",
    complete="tasks.completing",
    Candidate="tasks.infilling",
    InfillConfig="tasks.infilling",
    Infilling="tasks.infilling",
    infill="tasks.infilling",
    Placement="tasks.placing",
    place="tasks.placing",
    before="tasks.questions",
    train="training",
)

__all__ = [
    "PRESETS",
    "Batch",
    "Batches",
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
    "calibrate",
    "collate",
    "complete",
    "corrupt",
    "infill",
    "load",
    "loss",
    "order",
    "place",
    "prepare",
    "save",
    "train",
]
