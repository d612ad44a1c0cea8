"""UCGraph (Liu et al. 2021): an R-GCN completes a document's temporal graph, most certain edge first."""

from typing import TYPE_CHECKING

from jtemporal.chronology.examples import load_examples
from jtemporal.lazy import on_first_use
from jtemporal.ucgraph.batches import Batches, Example
from jtemporal.ucgraph.completion import Completion, complete
from jtemporal.ucgraph.config import (
    PRESETS,
    CompletionConfig,
    EncoderConfig,
    MaskConfig,
    NetworkConfig,
    TrainConfig,
    TuningConfig,
)
from jtemporal.ucgraph.graphs import Graph, empty_graph
from jtemporal.ucgraph.loss import loss
from jtemporal.ucgraph.model import Model, load, prepare, save, standardised
from jtemporal.ucgraph.network import Network
from jtemporal.ucgraph.prediction import predict
from jtemporal.ucgraph.sampler import mc_dropout, vote_entropy

if TYPE_CHECKING:
    from jtemporal.ucgraph.training import train
    from jtemporal.ucgraph.tuning import tune

__getattr__ = on_first_use(__name__, train="training", tune="tuning")

__all__ = [
    "PRESETS",
    "Batches",
    "Completion",
    "CompletionConfig",
    "EncoderConfig",
    "Example",
    "Graph",
    "MaskConfig",
    "Model",
    "Network",
    "NetworkConfig",
    "TrainConfig",
    "TuningConfig",
    "complete",
    "empty_graph",
    "load",
    "load_examples",
    "loss",
    "mc_dropout",
    "predict",
    "prepare",
    "save",
    "standardised",
    "train",
    "tune",
    "vote_entropy",
]
