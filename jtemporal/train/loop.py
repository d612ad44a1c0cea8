"""The training loop, the same on one device and on many."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax

from jtemporal import paths
from jtemporal.progress import progress_bar
from jtemporal.train import prefetch
from jtemporal.train.job import Job
from jtemporal.train.options import RunOptions
from jtemporal.train.run import processes, signals
from jtemporal.train.run.logs import MetricLog
from jtemporal.train.run.meter import Meter
from jtemporal.train.sharding import ShardingPlan
from jtemporal.train.step import State, initial_state, train_step
from jtemporal.train.validation import Validator

logger = logging.getLogger(__name__)

_DEFAULTS = RunOptions()
_PROFILED = range(3, 6)  # steps since the start, so as to leave out most compiling


def run(
    job: Job,
    folder: Path,
    steps: int,
    checkpoint_every: int,
    options: RunOptions = _DEFAULTS,
    on_checkpoint: Callable[[int, Any], object] | None = None,
    require_held: Callable[[], object] = lambda: None,
) -> Any:
    """Trains up to ``steps``, going on from the newest checkpoint in ``folder``, and saves the model there.

    The job's trainable weights are donated. ``require_held`` is called before a model or checkpoint is
    written. Returns the trained model.
    """
    from jtemporal.train import checkpoint  # Orbax takes seconds to import, and only training needs it

    options.require_dev(job.dev is not None)
    sharding = ShardingPlan.over(jax.devices(), options.shard, options.accumulate, options.layer_loop)
    state = _first_state(job, sharding, folder / "checkpoints")
    job = job._replace(trainable=None, frozen=sharding.replicated.device_put(job.frozen))
    first = int(state.step)

    with contextlib.ExitStack() as stack:
        checkpoints = stack.enter_context(contextlib.closing(checkpoint.Writer(folder / "checkpoints")))

        def open_log(name: str) -> MetricLog:
            return stack.enter_context(
                contextlib.closing(MetricLog(folder / name, first, options.tensorboard))
            )

        log = open_log("metrics.jsonl")
        validator = Validator(job, sharding, options.patience, open_log("dev.jsonl") if job.dev else None)
        last = first if validator.out_of_patience() else steps
        if first and processes.is_first():
            logger.info("resuming from step %d" if first < last else "%d steps are done already", first)
        meter = Meter(log, stack.enter_context(progress_bar()), first, steps)
        batch_at = prefetch.on_devices(job.batch_at, job.batch_size, sharding)
        batches = stack.enter_context(prefetch.prefetched(batch_at, range(first, last)))
        received = stack.enter_context(signals.deferred())
        profiler, steps_between_syncs = stack.enter_context(contextlib.ExitStack()), 2.0

        for step, batch in enumerate(batches, first + 1):
            if options.profile and step - first == max(min(_PROFILED.start, last - first - 1), 1):
                profiler.enter_context(_profiled(folder / "profile", state))
            state, metrics = train_step(
                job.loss, job.optimiser, state, job.frozen, batch, job.key, sharding, options.prng
            )
            meter.pending.append((step, metrics))
            if options.profile and step - first == _PROFILED[-1]:
                jax.block_until_ready(state)
                profiler.close()

            saving = step % checkpoint_every == 0 or step == last
            validating = job.dev is not None and (
                step % (options.eval_every or checkpoint_every) == 0 or step == last
            )
            if not (saving or validating or len(meter.pending) > steps_between_syncs):
                continue
            # The host waits for the devices about once a second, and at the same step in every process.
            steps_a_second = min(max(1 / (meter.seconds_a_step + 1e-3), 1), 50)
            stop, steps_between_syncs = processes.all_max(max(received, default=0), steps_a_second)
            meter.read(leave=0 if saving or validating or stop else 1)
            if saving or validating or stop:
                require_held()
            if validating:
                validator.score(step, state, folder / "best")
            if saving or stop or validator.out_of_patience():
                log.flush()
                checkpoints.save(sharding.unstacked(state))
                if stop or on_checkpoint:
                    checkpoints.wait()
                if stop and step < last:
                    logger.info("saved step %d; the same command goes on from there", step)
                    signals.stop_as(int(stop))
                if on_checkpoint:
                    on_checkpoint(
                        step, job.model_with(processes.all_gather(sharding.unstacked(state.trainable)))
                    )
            if validator.out_of_patience():
                logger.info(
                    "stopping at step %d: %d dev scores brought nothing better", step, options.patience
                )
                break
            meter.restart_clock()

        checkpoints.wait()
        model = job.model_with(processes.all_gather(sharding.unstacked(state.trainable)))
        processes.on_first(lambda: job.save(folder, model))
    if received:
        signals.stop_as(received[0])
    return model


def _first_state(job: Job, sharding: ShardingPlan, checkpoints: Path) -> State:
    """The newest checkpoint, or else a new state. Either is then the only copy of the trainable weights."""
    from jtemporal.train import checkpoint

    def initial(weights: Any) -> State:
        return sharding.constrain(initial_state(weights, job.optimiser))

    like = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding.of_weights(x.shape)),
        jax.eval_shape(lambda weights: initial_state(weights, job.optimiser), job.trainable),
    )
    restored = checkpoint.restore(checkpoints, like)
    if restored is None:
        state = jax.jit(initial, donate_argnums=0)(sharding.stacked(sharding.device_put(job.trainable)))
    else:
        state = sharding.stacked(restored)
    for original in jax.tree.leaves(job.trainable):  # the caller's model would keep them on the first device
        if isinstance(original, jax.Array):
            original.delete()
    return state


@contextlib.contextmanager
def _profiled(folder: Path, state: State) -> Iterator[None]:
    jax.block_until_ready(state)
    with paths.uploaded(folder) as local, jax.profiler.trace(local):
        yield
