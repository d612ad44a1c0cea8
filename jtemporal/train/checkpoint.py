"""Training state on a disk or in a bucket, through Orbax."""

import contextlib
import functools
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from orbax.checkpoint import v1 as ocp

from jtemporal import paths
from jtemporal.errors import InputError
from jtemporal.files import check_format_version, read_json
from jtemporal.train.run import processes
from jtemporal.train.sharding import ShardingPlan
from jtemporal.train.step import State

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1  # a checkpoint with no version has this format too, but no checksum
_COMMITTED = "commit_success.txt"


def _context() -> ocp.Context:
    """A checkpoint is written in place and then marked, since a mounted bucket cannot rename a folder."""
    context = ocp.Context()
    context.atomicity.mode = ocp.options.AtomicityMode.COMMIT_FILE
    return context


def _checksum(state: State) -> int:
    """The sum of all bits as whole numbers, which is the same on any devices."""
    # An array at a time: they have few shapes, and one program for all of BART-large's is slow to compile.
    # One at a time: hundreds of sums across devices, all started at once, can deadlock on a CPU.
    return sum(int(_sum_of_bits(x)) for x in jax.tree.leaves(state)) % 2**32


@jax.jit
def _sum_of_bits(x: Array) -> Array:
    return lax.bitcast_convert_type(x.astype(jnp.float32), jnp.uint32).sum(dtype=jnp.uint32)


@contextlib.contextmanager
def _explained(folder: Path, problem: str, note: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Orbax passes on whatever its storage layers raise
        cause = str(error).partition("\n")[0].partition(" [source")[0]
        raise InputError(f"{folder}: {problem} ({cause}){note}") from error


class Writer:
    """Saves checkpoints in the background, one at a time, and keeps the newest two.

    Make it after ``restore``. It removes any checkpoint that an earlier start left unfinished.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._step = folder, 0
        with _explained(folder, "cannot be written"):
            self._checkpointer = ocp.training.Checkpointer(
                paths.absolute(folder),
                context=_context(),
                preservation_policy=ocp.training.preservation_policies.LatestN(2),
                cleanup_tmp_directories=True,
            )

    def save(self, state: State) -> None:
        """Returns once the state is copied to the host, so that the next step may donate it."""
        self.wait()
        self._step = int(state.step)
        record = {"format_version": FORMAT_VERSION, "checksum": _checksum(state)}
        with self._saving():
            self._checkpointer.save_async(self._step, state._asdict(), force=True, custom_metadata=record)

    def wait(self) -> None:
        """Returns once the last save is whole, or raises its error."""
        with self._saving():
            self._checkpointer.wait()

    def close(self) -> None:
        with self._saving():
            self._checkpointer.close()

    def _saving(self) -> contextlib.AbstractContextManager[None]:
        return _explained(
            self._folder, f"cannot save step {self._step}", "; the earlier checkpoints are whole"
        )


def try_saving(folder: Path) -> None:
    """Saves a number from every device as ``folder``, reads them back, and removes it."""
    processes.on_first(lambda: paths.remove_tree(folder) if folder.exists() else None)
    sharding = ShardingPlan.over(jax.devices())
    trial = {"numbers": sharding.batch_from(np.array(sharding.own_rows(sharding.mesh.size), np.int32))}
    with _explained(folder.parent, "a trial checkpoint could not be saved here"), _context():
        ocp.save(paths.absolute(folder), trial)
        ocp.load(paths.absolute(folder), trial)
    processes.barrier()
    processes.on_first(lambda: paths.remove_tree(folder))


def saved(folder: Path) -> list[Path]:
    """The checkpoints that were written to the end, newest first."""
    steps = [path for path in folder.iterdir() if path.name.isdigit()] if folder.is_dir() else []
    return sorted(filter(_was_committed, set(steps)), key=lambda path: int(path.name), reverse=True)


def _was_committed(path: Path) -> bool:
    if (path / _COMMITTED).exists():
        return True
    try:  # early releases of Orbax 0.12 wrote no mark on a disk, but only this
        return bool(read_json(path / "_CHECKPOINT_METADATA").get("commit_timestamp_nsecs"))
    except InputError:
        return False


def restore(folder: Path, like: State) -> State | None:
    """The newest undamaged checkpoint, if there is any. ``like`` gives its shapes and shardings."""
    found = processes.on_each(lambda: saved(folder))  # every process must list them before one is moved
    processes.on_first(lambda: _mark(found))
    damaged: list[Path] = []
    for path in found:
        state = _loaded(path, like)
        if state is None:
            damaged.append(path)
            continue
        processes.on_first(functools.partial(_set_aside, damaged, path))
        return state
    if damaged:
        raise InputError(
            f"{damaged[0]}: the checkpoint cannot be read, nor can an earlier one; train into another folder"
        )
    return None


def _mark(committed: list[Path]) -> None:
    """Orbax would take a checkpoint with no mark for an unfinished one, and delete it."""
    for path in committed:
        if not (path / _COMMITTED).exists():
            (path / _COMMITTED).write_bytes(b"")


def _loaded(path: Path, like: State) -> State | None:
    try:
        with _context():
            metadata = ocp.checkpointables_metadata(paths.absolute(path))
            record = metadata.custom_metadata or {"format_version": 1}
            check_format_version(path, record, FORMAT_VERSION)
            state = State(**ocp.load(paths.absolute(path), like._asdict()))
    except InputError:
        raise
    except Exception as error:  # Orbax passes on whatever its storage layers raise
        logger.debug("%s: %r", path, error)
        state = None
    (failed_anywhere,) = processes.all_max(state is None)
    if failed_anywhere or state is None:
        return None
    return state if record.get("checksum") in (None, _checksum(state)) else None


def _set_aside(damaged: list[Path], used: Path) -> None:
    """Moves damaged checkpoints away, so that their steps can be saved again and nothing is deleted."""
    for path in damaged:
        places = (
            path.parent.parent / f"damaged-checkpoint-{path.name}{'-again' * n}" for n in itertools.count()
        )
        moved = next(place for place in places if not place.exists())
        paths.move(path, moved)
        logger.warning("%s is damaged, and is now %s; going back to step %s", path, moved, used.name)
