"""Scoring all that ``timeline`` finds in raw text, as in TempEval-3's task ABC."""

from collections.abc import Sequence

from jtemporal import extract, ucgraph
from jtemporal.api.models import Folder
from jtemporal.api.reading import with_dates
from jtemporal.data import Document
from jtemporal.data.alignment import aligned_tlinks
from jtemporal.metrics import temporal_awareness, time_scores
from jtemporal.progress import progress_bar


def raw_text_scores(
    documents: Sequence[Document],
    model: ucgraph.Model,
    extractor: extract.Model | Folder = None,
    base: Folder = None,
    config: ucgraph.CompletionConfig | None = None,
    seed: int = 0,
) -> dict[str, float]:
    """Relations are only predicted if the documents have links to score them against."""
    times, tlinks, has_links = [], [], any(document.tlinks for document in documents)
    with progress_bar() as bar:
        for gold in bar.track(documents, description="reading"):
            raw = Document(gold.id, gold.text, (), date=gold.date, origin=gold.origin)
            encoding, dates = with_dates(raw, model, extractor, base=base)
            times.append(dates.times)
            if has_links:
                tlinks.append(
                    aligned_tlinks(gold, ucgraph.predict(model, encoding, config, seed=seed, dates=dates))
                )
    scores = {"documents": len(documents), "times": sum(len(document.times) for document in documents)}
    awareness = temporal_awareness([document.tlinks for document in documents], tlinks) if has_links else {}
    return scores | time_scores(documents, times) | awareness
