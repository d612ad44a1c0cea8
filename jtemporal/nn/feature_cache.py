"""An encoder's vectors, kept in the user's cache folder so that a corpus is encoded once."""

import hashlib
import io
import itertools
import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jtemporal.files import cache_root, write_atomically
from jtemporal.nn.encoding import Source
from jtemporal.nn.passages import Passages
from jtemporal.progress import progress_bar

logger = logging.getLogger(__name__)

Encode = Callable[[Sequence[Passages]], list[np.ndarray]]
_VERSION = 1  # raise it with any change to what an encoder gives
_TOKENS_AT_ONCE = 20_000  # enough to batch short texts well, and little to lose if the run is stopped


def cached(source: Source, texts: Sequence[Passages], encode: Encode, dtype: type) -> list[np.ndarray]:
    """Calls ``encode`` only for the texts that are not in the cache yet."""
    paths, found = [_path(source, dtype, text) for text in texts], {}
    for path in paths:
        if (vectors := _read(path)) is not None:
            found[path] = vectors
    missing = {path: text for path, text in zip(paths, texts, strict=True) if path not in found}
    for path, vectors in zip(missing, encode(list(missing.values())), strict=True):
        found[path] = vectors.astype(dtype)
        _write(path, found[path])
    return [found[path] for path in paths]


def cached_corpus(source: Source, texts: Sequence[Passages], encode: Encode, dtype: type) -> list[np.ndarray]:
    """``cached``, for a group of texts at a time."""
    group_of = np.cumsum([text.mask.sum() for text in texts]) // _TOKENS_AT_ONCE
    groups = [list(members) for _, members in itertools.groupby(range(len(texts)), group_of.__getitem__)]
    found = []
    with progress_bar() as bar:
        for members in bar.track(groups, description="encoding"):
            found += cached(source, [texts[index] for index in members], encode, dtype)
    return found


class CachedRows:
    """``RowStates`` for a training set, on disk and in half precision."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def get(self, row: bytes, /) -> np.ndarray | None:
        return _read(self._path(row))

    def __setitem__(self, row: bytes, states: np.ndarray, /) -> None:
        _write(self._path(row), states.astype(np.float16))

    def _path(self, row: bytes) -> Path:
        return _path(self._source, np.float16, [np.frombuffer(row, np.uint8)])


def _read(path: Path) -> np.ndarray | None:
    try:
        return np.load(path)
    except (OSError, ValueError, EOFError):
        return None


def _write(path: Path, vectors: np.ndarray) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(buffer := io.BytesIO(), vectors)
        write_atomically(path, buffer.getvalue())
    except OSError as error:
        logger.debug("the features are not cached: %s", error)


def _path(source: Source, dtype: type, text: Iterable[Any]) -> Path:
    digest = hashlib.sha256(repr((_VERSION, *source, np.dtype(dtype).name)).encode())
    for array in text:
        digest.update(repr(array.shape).encode() + array.tobytes())
    return cache_root() / "features" / f"{digest.hexdigest()[:32]}.npy"
