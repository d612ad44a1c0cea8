"""The folder that a run writes to."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax

from jtemporal import paths
from jtemporal.errors import require
from jtemporal.files import check_format_version, read_json, write_atomically, write_json
from jtemporal.train.run import lock, processes

FORMAT_VERSION = 1
_RECORD = "run.json"


@contextlib.contextmanager
def claimed(
    folder: Path, settings: dict[str, Any], implied: dict[str, Any] | None = None
) -> Iterator[Callable[[], object]]:
    """Holds ``folder`` for a run, if it is empty or holds an earlier start of the same run.

    ``implied`` gives the value of each setting that an earlier release did not record. Gives a check, for all
    processes to call, that the run still holds the folder.
    """
    from jtemporal.train import checkpoint  # Orbax takes seconds to import, and only training needs it

    def hold() -> Callable[[], None]:
        with paths.named_errors(folder, "cannot be written"):
            _require_a_run(folder)
            require_held = stack.enter_context(lock.locked(folder))
            _record(folder, settings, implied or {}, resuming=bool(checkpoint.saved(folder / "checkpoints")))
        return require_held

    with contextlib.ExitStack() as stack:
        require_held = processes.on_first(hold) or (lambda: None)
        _require_shared(folder)
        if jax.process_count() > 1 or paths.in_bucket(folder):  # Orbax has a client and barriers of its own
            checkpoint.try_saving(folder / ".trial-checkpoint")
        yield lambda: processes.on_first(require_held)


def _require_a_run(folder: Path) -> None:
    require(not folder.is_file(), f"{folder}: is a file, not a folder")
    record = folder / _RECORD
    folder.mkdir(parents=True, exist_ok=True)
    if record.exists():
        check_format_version(record, read_json(record), FORMAT_VERSION)
    elif folder.is_dir():  # a bucket has no empty folders, but may have a mark that is listed by their name
        others = [path for path in folder.iterdir() if not path.name.startswith(".") and path.exists()]
        require(not others, f"{folder}: holds something other than a training run; choose another")


def _record(folder: Path, settings: dict[str, Any], implied: dict[str, Any], resuming: bool) -> None:
    if resuming:
        changes = [
            f"{name} was {value!r} and is now {settings.get(name)!r}"
            for name, value in (implied | read_json(folder / _RECORD).get("settings", {})).items()
            if settings.get(name) != value
        ]
        require(not changes, f"{folder}: holds another run ({'; '.join(changes)}); choose another folder")
    else:  # no checkpoint yet, so the settings may change: the first ones may be why it failed
        finished = (folder / "config.json").exists()
        require(not finished, f"{folder}: holds a model but no checkpoint to go on from; choose another")
        write_json(folder / _RECORD, {"format_version": FORMAT_VERSION, "settings": settings})


def _require_shared(folder: Path) -> None:
    """Each process writes a file among the checkpoints, and looks for those of the others."""
    checkpoints = folder / "checkpoints"
    probes = [checkpoints / f".process-{index}" for index in range(jax.process_count())]
    own = probes[jax.process_index()]
    unshared = f"{folder}: is not the same folder for all processes; use a shared file system, or gs://"

    def write() -> None:
        with paths.named_errors(checkpoints, "cannot be written"):
            require((folder / _RECORD).exists(), unshared)
            checkpoints.mkdir(parents=True, exist_ok=True)
            write_atomically(own, b"")

    def look() -> None:
        with paths.named_errors(checkpoints):
            require(set(probes) <= set(checkpoints.iterdir()), unshared)

    processes.on_each(write)
    processes.on_each(look)
    with paths.named_errors(checkpoints, "cannot be written"):
        own.unlink()
