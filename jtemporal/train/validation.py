"""Scoring on dev data, keeping the best model, and telling when a run has stopped improving."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import jax

from jtemporal.train import prefetch
from jtemporal.train.job import Job
from jtemporal.train.run import processes
from jtemporal.train.run.logs import MetricLog
from jtemporal.train.sharding import ShardingPlan
from jtemporal.train.step import COUNTS, State, eval_step

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Validator:
    """``history`` is None for a job with no dev data."""

    job: Job
    sharding: ShardingPlan
    patience: int | None
    history: MetricLog | None

    def score(self, step: int, state: State, best_folder: Path) -> None:
        """Logs the means over the dev examples. Each score has the same random draws, to be comparable."""
        job, dev = self.job, self.job.dev
        assert dev is not None and self.history is not None
        batch_at = prefetch.on_devices(dev.batch_at, job.batch_size, self.sharding)
        found = jax.device_get(
            [
                eval_step(
                    dev.loss,
                    state.trainable,
                    job.frozen,
                    batch_at(index),
                    jax.random.key(index),
                    self.sharding,
                )
                for index in range(dev.batches)
            ]
        )
        examples, names = sum(int(batch["examples"]) for batch in found), sorted(found[0].keys() - COUNTS)
        means = {name: sum(float(b[name]) * int(b["examples"]) for b in found) / examples for name in names}
        self.history.add([{"step": step, **means, "examples": examples}])
        self.history.flush()
        best = self._scores_since_best() == 0
        if best:
            trainable = processes.all_gather(self.sharding.unstacked(state.trainable))
            processes.on_first(lambda: job.save(best_folder, job.model_with(trainable)))
        if processes.is_first():
            logger.info(
                "step %d, dev %s %.4g%s", step, dev.metric, means[dev.metric], ", the best so far" * best
            )

    def out_of_patience(self) -> bool:
        return self.patience is not None and self._scores_since_best() >= self.patience

    def _scores_since_best(self) -> int:
        dev = self.job.dev
        assert dev is not None and self.history is not None
        found, sign = [record[dev.metric] for record in self.history.all], 1 if dev.higher_is_better else -1
        values = [-math.inf if value is None else sign * value for value in found]
        return len(values) - 1 - values.index(max(values)) if values else 0
