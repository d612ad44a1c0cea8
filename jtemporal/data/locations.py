"""Where the corpora and the cache are."""

import os
from pathlib import Path

import platformdirs

from jtemporal.errors import require


def cache_root() -> Path:
    return Path(os.environ.get("JTEMPORAL_CACHE") or platformdirs.user_cache_path("jtemporal"))


def corpus_root() -> Path:
    return Path(os.environ.get("JTEMPORAL_DATA") or cache_root() / "data")


def present(path: Path) -> Path:
    require(path.exists(), f"{path}: not found; set JTEMPORAL_DATA to the folder that holds the corpora")
    return path
