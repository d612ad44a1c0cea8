"""Running the models over one text, and merging what they found in several."""

import dataclasses
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from jtemporal import extract, ucgraph
from jtemporal.api.models import Folder, resolve
from jtemporal.chronology import assembly, merging
from jtemporal.chronology.correction_files import Known
from jtemporal.chronology.corrections import joined, resolved
from jtemporal.coreference import model as coreference
from jtemporal.coreference.descriptions import Description, describe
from jtemporal.data import Document, Timeline
from jtemporal.errors import require
from jtemporal.extract.actors import with_actors
from jtemporal.extract.extraction import with_arguments
from jtemporal.extract.times.finding import Dated
from jtemporal.nn import Encoding

logger = logging.getLogger(__name__)


class Reading(NamedTuple):
    """A text's timeline; and its mentions as they are compared, unless the encoder is not the shipped one."""

    timeline: Timeline
    mentions: Description | None


@dataclass(frozen=True)
class Reader:
    """The options of ``jtemporal.timeline``."""

    model: ucgraph.Model
    extractor: extract.Model | Folder = None
    times: extract.TimeModel | Folder = None
    base: Folder = None
    config: ucgraph.CompletionConfig | None = None
    seed: int = 0
    keep_links: bool = False

    def read(self, document: Document, known: Known | None = None) -> Reading:
        (text, dates), found = _extracted(document, self.model, self.extractor, self.times, self.base)
        marked, mentions = dataclasses.replace(text.document, coreference=()), None
        if found:
            marked, comparer = (
                with_actors(marked, found, dates, self.model.encoder.tokenizer),
                resolve(None, coreference.load),
            )
            if text.source and text.source.weights == comparer.settings.base_fingerprint:
                mentions = comparer.projected(describe(text, found, dates, comparer.rarity))
                chains = merging.as_coreference([e.id for e in marked.events], comparer.chains([mentions]))
                marked = dataclasses.replace(marked, coreference=chains)
        own = (*document.links, *document.time_links) if self.keep_links else ()
        given = resolved(known, marked, dates.times) if known else []
        timeline = ucgraph.predict(
            self.model,
            dataclasses.replace(text, document=marked),
            self.config,
            seed=self.seed,
            dates=dates,
            known=joined(own, given, {event.id for event in marked.events}),
            weigh_telling=True,
        )
        for conflict in timeline.conflicts:
            logger.warning("%s: %s", document.place, conflict)
        return Reading(timeline, mentions)


def merged(readings: Iterable[Reading], known: Known) -> Timeline:
    """Each text's vectors are let go before the next one is read."""
    timelines, texts, events = [], [], 0
    for timeline, mentions in readings:
        merging.require_few_enough(events := events + len(timeline.events))
        timelines.append(timeline)
        texts.append(mentions)
    described = [mentions for mentions in texts if mentions]
    if len(described) < len(texts):
        logger.warning("no mentions are taken for one event, since that needs the shipped models' encoder")
    chains = resolve(None, coreference.load).chains(described) if len(described) == len(texts) else []
    whole = merging.merged(timelines, chains)
    whole = assembly.corrected(whole, known) if known.entries else whole
    for conflict in whole.set_aside.conflicts:
        logger.warning("%s", conflict)
    return whole


def with_dates(
    document: Document,
    graph_model: ucgraph.Model,
    extractor: extract.Model | Folder = None,
    times: extract.TimeModel | Folder = None,
    base: Folder = None,
) -> Dated:
    """Finds the events, unless they are marked, and then their dates. The text is encoded once."""
    return _extracted(document, graph_model, extractor, times, base)[0]


def _extracted(
    document: Document,
    graph_model: ucgraph.Model,
    extractor: extract.Model | Folder,
    times: extract.TimeModel | Folder,
    base: Folder,
) -> tuple[Dated, extract.Extraction | None]:
    heads, encoder = resolve(times, extract.load_times), graph_model.encoder
    is_on_another_base = encoder.fingerprint != heads.base_fingerprint
    if document.events and extractor is None and times is None and is_on_another_base:
        return extract.find_dates(None, None, document), None  # which spares the download of a second encoder
    shares_its_base = extractor is None and not is_on_another_base
    finder = resolve(extractor, extract.load, base or (encoder.base if shares_its_base else None))
    fits = heads.base_fingerprint == finder.encoder.fingerprint
    require(
        fits or times is None, f"the time heads were trained on another encoder than {finder.encoder.base}"
    )
    marked: list[Encoding] = finder.encoder.encode([document])
    if not document.events:
        marked = extract.with_triggers(finder, marked)
    (found,) = with_arguments(finder, marked)
    return extract.find_dates(finder, heads, marked[0], found), found
