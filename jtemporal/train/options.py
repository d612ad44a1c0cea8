"""How a run is carried out, apart from what it learns."""

from dataclasses import dataclass
from typing import Literal

from jtemporal.config import Checked, PositiveCount
from jtemporal.errors import require

Prng = Literal["threefry", "rbg"]
LayerLoop = Literal["auto", "scan", "unrolled"]


@dataclass(frozen=True, kw_only=True)
class RunOptions(Checked):
    """Any of these may change when a run resumes.

    Attributes:
        shard: split the weights and the optimiser's state among the devices, in place of a copy on each.
        accumulate: take each batch in so many parts, one after another, to save memory.
        remat: compute each transformer layer again for its gradient, to save memory.
        eval_every: steps between scores on the dev data. By default, at each checkpoint.
        patience: stop after so many dev scores in a row that are no better than the best.
        tensorboard: also log to the run's tensorboard folder.
        profile: trace a few steps with JAX's profiler, into the run's profile folder.
        prng: what dropout and hidden edges are drawn from. "rbg" is a TPU's hardware generator.
        layer_loop: "scan" compiles one transformer layer and loops over it. "auto" does so except on a CPU.
    """

    shard: bool = False
    accumulate: PositiveCount = 1
    remat: bool = False
    eval_every: PositiveCount | None = None
    patience: PositiveCount | None = None
    tensorboard: bool = False
    profile: bool = False
    prng: Prng = "threefry"
    layer_loop: LayerLoop = "auto"

    def require_dev(self, has_dev: bool) -> None:
        require(has_dev or not (self.patience or self.eval_every), "patience and eval_every need dev data")
