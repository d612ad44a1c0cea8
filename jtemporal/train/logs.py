"""What a run shows and records as it goes."""

import json
import math
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from jtemporal.files import write_atomically


def progress_bar() -> Progress:
    """Drawn on standard error, and only if that is a terminal."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    return Progress(*columns, console=console, disable=not console.is_terminal, redirect_stdout=False)


def keep_first(path: Path, steps: int) -> None:
    """Drops the lines of steps that were lost with a killed run, since they will be taken again."""
    if path.exists():
        write_atomically(path, b"".join(path.read_bytes().splitlines(keepends=True)[:steps]))


def append(path: Path, record: dict[str, float]) -> None:
    with path.open("a") as file:
        print(json.dumps({name: x if math.isfinite(x) else None for name, x in record.items()}), file=file)
