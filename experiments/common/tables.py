"""A table's results file, whose rows take too long to measure all at once."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jtemporal.files import read_json
from jtemporal.report.results import save


def update(path: Path, changes: Mapping[tuple[str, ...], Any]) -> dict[str, Any]:
    """Sets the value at each path of keys, and keeps the rest of the file. Returns all of it."""
    results = read_json(path) if path.exists() else {}
    results.pop("machine", None)
    for (*parents, key), value in changes.items():
        holder = results
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[key] = value
    save(path, results)
    return results
