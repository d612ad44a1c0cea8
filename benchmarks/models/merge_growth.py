"""How the time of a merged timeline grows from 10 articles to 100.

python -m benchmarks.models.merge_growth

The articles are those of ECB+'s training topics, in order, so that about ten tell each affair. Times are the
process's own CPU seconds, without compiling.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import tyro

from benchmarks.harness import RESULTS, note
from jtemporal import ucgraph
from jtemporal.api.models import resolve
from jtemporal.api.reading import Reader, merged
from jtemporal.chronology.correction_files import Known
from jtemporal.data import Document, load_documents
from jtemporal.report import terminal, writers
from jtemporal.report.results import save


def cpu_seconds(run: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.process_time()
    result = run(*arguments)
    return time.process_time() - start, result


def main(
    sizes: tuple[int, ...] = (10, 100),
    words: tuple[int, int] = (100, 200),
    out: Path = RESULTS / "merge_growth.json",
) -> None:
    """``words`` are the fewest and the most in an article."""
    corpus = (d for d in load_documents("ecbplus", "train") if len(d.text.split()) in range(*words))
    texts = [Document(d.id, d.text, (), date="2013-06-01") for d in corpus][: max(sizes)]
    reader, read = Reader(resolve(None, ucgraph.load)), []
    compiled: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: compiled.append(event))
    for text in texts:
        compiled.clear()
        first = cpu_seconds(reader.read, text)
        read.append(cpu_seconds(reader.read, text) if compiled else first)
    results = {}
    for size in sizes:
        seconds, readings = zip(*read[:size], strict=True)
        merging, whole = cpu_seconds(merged, readings, Known())
        with tempfile.TemporaryDirectory() as folder:
            page, _ = cpu_seconds(writers.write, whole, Path(folder, "page.html"))
        parts = {"reading": sum(seconds), "merging": merging, "page": page}
        results[size] = {
            "words": len(whole.text.split()),
            "mentions": len(whole.events),
            "rows": sum(bool(event.main) for event in whole.events),
            "seconds": {name: round(x, 2) for name, x in (parts | {"all": sum(parts.values())}).items()},
            "seconds_to_print": round(cpu_seconds(terminal.render, whole)[0], 2),
        }
        note(f"{size}: {results[size]}")
    save(out, {"articles": results})


if __name__ == "__main__":
    tyro.cli(main)
