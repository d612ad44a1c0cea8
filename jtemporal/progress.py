"""Progress bars. They are drawn on standard error, and only if that is a terminal."""

from rich.console import Console
from rich.progress import DownloadColumn, MofNCompleteColumn, Progress, ProgressColumn, TimeElapsedColumn


def progress_bar(count: ProgressColumn | None = None) -> Progress:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), count or MofNCompleteColumn(), TimeElapsedColumn())
    return Progress(*columns, console=console, disable=not console.is_terminal, redirect_stdout=False)


def byte_progress_bar() -> Progress:
    return progress_bar(DownloadColumn())
