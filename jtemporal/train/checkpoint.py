"""Training state on disk, through Orbax."""

from pathlib import Path

import jax
from orbax.checkpoint import v1 as ocp

from jtemporal.errors import InputError
from jtemporal.train.step import State


def _checkpointer(folder: Path) -> ocp.training.Checkpointer:
    policy = ocp.training.preservation_policies.LatestN(2)
    return ocp.training.Checkpointer(
        folder.resolve(), preservation_policy=policy, cleanup_tmp_directories=True
    )


def save(folder: Path, state: State) -> None:
    with _checkpointer(folder) as checkpointer:
        checkpointer.save(int(state.step), state._asdict(), force=True)


def restore(folder: Path, initial: State) -> State:
    """The newest checkpoint, or ``initial`` if there is none."""
    with _checkpointer(folder) as checkpointer:
        if checkpointer.latest is None:
            return initial
        step = checkpointer.latest.step
        like = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding), initial._asdict()
        )
        try:
            return State(**checkpointer.load(step, like))
        except Exception as error:  # Orbax passes on whatever its storage layers raise
            raise InputError(
                f"{folder / str(step)}: the checkpoint cannot be read; remove it to go back to an earlier one"
            ) from error
