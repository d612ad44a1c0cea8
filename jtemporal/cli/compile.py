"""``jtemporal compile``."""

import json
import os
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import tyro

from jtemporal.cli.settings import EotSettings, UcgraphSettings
from jtemporal.train.options import LayerLoop, RunOptions

if TYPE_CHECKING:
    from jtemporal.train.aot import AbstractStep


@dataclass(frozen=True, kw_only=True)
class _Target:
    topology: str
    """GPUs, such as h100-1, a100-8 or a100-80gb-4; or a TPU slice, such as v5e-8, v4-8, v5p-32 or v6e-16."""
    shard: bool = False
    """As for train: split the weights and the optimiser's state among the chips."""
    accumulate: int = 1
    """As for train: take each batch in so many parts."""
    remat: bool = False
    """As for train: compute each transformer layer again for its gradient."""
    layer_loop: LayerLoop = "auto"
    """As for train: loop over one compiled transformer layer, or compile them all."""
    json: bool = False
    """Print one JSON object."""

    def abstract_step(self) -> "AbstractStep":
        raise NotImplementedError

    def run(self) -> None:
        os.environ["JAX_PLATFORMS"] = "cpu"  # the devices are only compiled for

        from jtemporal.train.aot import plan_memory

        options = RunOptions(shard=self.shard, accumulate=self.accumulate, layer_loop=self.layer_loop)
        report = plan_memory(self.abstract_step(), self.topology, options)
        peak = "more than all" if report.peak_gib is None else f"{report.peak_gib:.2f}"
        answer = (
            "it fits" if report.fits else "it does not fit; try --shard, --remat, --accumulate or --dtype"
        )
        line = f"{report.topology}: {peak} of {report.capacity_gib} GiB on each chip, so {answer}"
        print(json.dumps(report._asdict()) if self.json else line)
        if not report.fits:
            sys.exit(1)


@dataclass(frozen=True, kw_only=True)
class CompileEot(EotSettings, _Target):
    """Check EOT's training step against a kind of GPU or TPU. Exits 1 if it does not fit.

    Example: jtemporal compile eot --preset paper --topology v5e-8
    """

    tokens: int = 128
    """The longest sequence, with its tags."""

    def abstract_step(self) -> "AbstractStep":
        from jtemporal.eot.abstract_step import abstract_step

        return abstract_step(self.config(), self.remat, self.tokens)


@dataclass(frozen=True, kw_only=True)
class CompileUcgraph(UcgraphSettings, _Target):
    """Check UCGraph's training step against a kind of GPU or TPU. Exits 1 if it does not fit.

    Example: jtemporal compile ucgraph --preset paper --encoder fine-tuned --batch-size 8 --topology v4-8
    """

    tokens: int = 2048
    """In the longest document."""
    events: int = 256
    """In the longest document."""

    def abstract_step(self) -> "AbstractStep":
        from jtemporal.ucgraph.abstract_step import abstract_step

        return abstract_step(self.config(), self.remat, self.tokens, self.events)


@dataclass(frozen=True)
class Compile:
    """Compile a training step for GPUs or a TPU that you do not have, and learn whether it fits.

    Example: jtemporal compile eot --preset paper --topology h100-8
    """

    task: (
        Annotated[CompileEot, tyro.conf.subcommand("eot")]
        | Annotated[CompileUcgraph, tyro.conf.subcommand("ucgraph")]
    )

    def run(self) -> None:
        self.task.run()
