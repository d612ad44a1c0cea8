"""Small files that the package writes for itself."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import platformdirs

from jtemporal import paths
from jtemporal.errors import InputError, require

SHIPPED = Path(__file__).parent / "models"


def cache_root() -> Path:
    root = paths.as_path(os.environ.get("JTEMPORAL_CACHE") or platformdirs.user_cache_path("jtemporal"))
    require(not paths.in_bucket(root), f"{root}: JTEMPORAL_CACHE must be a folder on a disk")
    return root


def digest(text: str) -> str:
    """A short name that stands for ``text``, in a file's name or a run's settings."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def write_atomically(path: Path, content: bytes) -> None:
    """Readers, and a restart after a crash, see the old file or the new one and never half of either."""
    if paths.in_bucket(path):  # an object appears only once its upload is complete
        with paths.named_errors(path, "cannot be written"):
            path.write_bytes(content)
        return
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")  # others may be writing it too
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def require_not_an_input(output: Path, inputs: Iterable[Path]) -> None:
    clashes = any(paths.is_same_file(file, output) for file in inputs)
    require(not clashes, f"{output}: is an input, and is never written over; choose another name")


def distinct_names(stems: list[str]) -> list[str]:
    """Numbers repeated names: news, news-2, …. Letter case is ignored, as some file systems ignore it."""
    reserved, given = {stem.lower() for stem in stems}, {}
    for stem in stems:
        name, number = stem, 1
        while name.lower() in given or (number > 1 and name.lower() in reserved):
            number += 1
            name = f"{stem}-{number}"
        given[name.lower()] = name
    return list(given.values())


def write_json(path: Path, record: dict[str, Any]) -> None:
    write_atomically(path, (json.dumps(record, indent=2) + "\n").encode())


def read_json(path: Path) -> dict[str, Any]:
    with paths.named_errors(path):
        content = path.read_bytes()
    try:
        record = json.loads(content)
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    require(isinstance(record, dict), f"{path}: expected a JSON object")
    return record


def check_format_version(path: Path, record: dict[str, Any], known: int) -> None:
    version = record.get("format_version")
    require(isinstance(version, int), f"{path}: has no format_version, so jtemporal did not write it")
    require(
        record["format_version"] <= known,
        f"{path}: format version {version} is newer than this release reads ({known}); upgrade jtemporal",
    )
