"""Downloading a corpus's folder, which readers see only once every file in it is right."""

import logging
import shutil
import tarfile
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote

import filelock
import pooch
import requests

from jtemporal.data.pins import Folder, Pin
from jtemporal.errors import InputError
from jtemporal.progress import byte_progress_bar

logger = logging.getLogger(__name__)

_THREADS = 6
_RETRIES = 4
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_RUN_AGAIN = "Run the command again to go on from here"


def download(folder: Folder, root: Path, server: str) -> None:
    """Makes or repairs ``root / folder.name``.

    The files gather in a hidden folder beside it, where a later call finds them if this one is stopped.
    """
    target, staging = root / folder.name, root / f".{folder.name}.partial"
    root.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(root / f".{folder.name}.lock", timeout=0):
            pins = folder.pins() if folder.packed else folder.missing_or_altered(target)
            logger.info("downloading %s: %d files, %.1f MB", folder.name, len(pins), _size(pins) / 1e6)
            _fetch_all(pins, staging / "files", server)
            ready = _copy_pinned(pins, staging / "files", staging / "ready")
            _move(_pack(ready, staging / "archives") if folder.packed else ready, target)
            shutil.rmtree(staging, ignore_errors=True)
    except filelock.Timeout as error:
        raise InputError(f"{target}: another process is downloading it") from error


def _size(pins: Sequence[Pin]) -> int:
    return sum(pin.size for pin in pins)


def _fetch_all(pins: Sequence[Pin], path: Path, server: str) -> None:
    pooch.get_logger().setLevel(logging.WARNING)  # it would print a line for every file
    cache = pooch.create(
        path,
        base_url="",
        registry={pin.file: pin.sha256 for pin in pins},
        urls={pin.file: f"{server.rstrip('/')}/{quote(pin.address)}" for pin in pins},
        retry_if_failed=_RETRIES,
    )
    for pin in pins:  # pooch's own making of folders is not safe among threads
        (path / pin.file).parent.mkdir(parents=True, exist_ok=True)
    stopped, bar = threading.Event(), byte_progress_bar()
    task = bar.add_task("downloading", total=_size(pins))
    with bar, ThreadPoolExecutor(_THREADS) as pool:
        try:
            jobs = {pool.submit(_fetch, cache, pin, stopped): pin for pin in pins}
            for job in as_completed(jobs):
                job.result()
                bar.advance(task, jobs[job].size)
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)


def _fetch(cache: pooch.Pooch, pin: Pin, stopped: threading.Event) -> None:
    def get(*arguments: Any) -> None:
        if stopped.is_set():  # after Ctrl-C or another file's failure, nobody should wait for retries
            raise CancelledError
        pooch.HTTPDownloader(chunk_size=2**16)(*arguments)

    address = cache.get_url(pin.file)
    try:
        cache.fetch(pin.file, downloader=get)
    except requests.HTTPError as error:
        status = error.response.status_code
        answer = f"{address}: the server answered {status} {error.response.reason}"
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _BUSY:
            raise InputError(f"{answer}. {_RUN_AGAIN}") from error
        raise InputError(f"{answer}; if the file has gone, --mirror names another server") from error
    except requests.RequestException as error:
        raise InputError(
            f"{address}: the connection failed ({type(error).__name__}). {_RUN_AGAIN}"
        ) from error
    except ValueError as error:
        raise InputError(
            f"{address}: its SHA-256 is not the pinned {pin.sha256}, so it was not kept"
        ) from error


def _copy_pinned(pins: Sequence[Pin], downloads: Path, ready: Path) -> Path:
    """Copies, since only their owner may read pooch's files, and a killed run leaves temporary ones there."""
    shutil.rmtree(ready, ignore_errors=True)
    for pin in pins:
        (ready / pin.file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(downloads / pin.file, ready / pin.file)
    return ready


def _pack(ready: Path, archives: Path) -> Path:
    archives.mkdir(exist_ok=True)
    for subfolder in sorted(ready.iterdir()):
        with tarfile.open(archives / f"{subfolder.name}.tar.xz", "w:xz", preset=1) as archive:
            archive.add(subfolder, subfolder.name)
    return archives


def _move(ready: Path, target: Path) -> None:
    """A new folder appears in one step. One that exists has its files replaced one by one."""
    if not target.exists():
        ready.replace(target)
        return
    for file in [file for file in ready.rglob("*") if file.is_file()]:
        (destination := target / file.relative_to(ready)).parent.mkdir(parents=True, exist_ok=True)
        file.replace(destination)
