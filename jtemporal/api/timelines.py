"""``jtemporal.timeline``."""

import dataclasses
import datetime
import os
import warnings
from typing import Any, Literal, overload

from jtemporal import data, extract, ucgraph
from jtemporal.api.models import Folder, resolve
from jtemporal.api.reading import Reader, merged
from jtemporal.api.timeline_class import Timeline
from jtemporal.chronology.correction_files import KnownInput, as_known
from jtemporal.data import Document
from jtemporal.data.io import articles
from jtemporal.data.sentences import require_short_enough
from jtemporal.errors import require

Text = str | os.PathLike[str] | Document


@overload
def timeline(text: Text, model: ucgraph.Model | Folder = None, **options: Any) -> Timeline: ...
@overload
def timeline(
    text: list[Any] | tuple[Text, ...],
    model: ucgraph.Model | Folder = None,
    *,
    merge: Literal[True],
    **options: Any,
) -> Timeline: ...
@overload
def timeline(
    text: list[Any] | tuple[Text, ...], model: ucgraph.Model | Folder = None, **options: Any
) -> list[Timeline]: ...
def timeline(  # type: ignore[misc]
    text: Text | list[Text] | tuple[Text, ...],
    model: ucgraph.Model | Folder = None,
    *,
    date: str | datetime.date | None = None,
    extractor: extract.Model | Folder = None,
    base: Folder = None,
    config: ucgraph.CompletionConfig | None = None,
    seed: int = 0,
    known: KnownInput = (),
    keep_links: bool = False,
    times: extract.TimeModel | Folder = None,
    merge: bool = False,
) -> Timeline | list[Timeline]:
    """Finds the events and times of a text, and relates each pair of events.

    Args:
        text: plain text or TimeML, or the ``Path`` of a file. Events and times that are marked already are
            kept. A list of texts gives a list of timelines.
        model: a folder from ``jtemporal train ucgraph``, or a loaded model. By default, the shipped one.
        date: when the text was written. By default, the date in its first lines, if there is one.
        extractor: likewise, from ``jtemporal train extractor``.
        base: a folder with the models' encoder, in place of the hub's copy.
        config: how the graph is completed. By default, as the model says.
        seed: for dropout.
        known: corrections, which hold whatever the dates and the model say: ``("e3", "e1", "before")``,
            ``("e3", "2019-05", "date")`` or ``("e3", "remove")``. Or the ``Path`` of a file of them.
        keep_links: whether a TimeML text's own links hold too.
        times: likewise, from ``extract.train_times``.
        merge: whether a list of texts gives one timeline. ``known`` then names the events of that.

    Raises:
        InputError: if the text is too long, a model cannot be loaded, or the corrections do not fit the
            text or each other.
    """
    texts, given = text if isinstance(text, list | tuple) else [text], as_known(known or ())
    require(
        merge or len(texts) == 1 or not given.entries,
        "corrections name the events of one text; give that text alone, or merge them all",
    )
    require(texts or not merge, "there are no texts to merge")
    documents = [_document(one, str(number), date) for number, one in enumerate(texts, 1)]
    reader = Reader(resolve(model, ucgraph.load, base), extractor, times, base, config, seed, keep_links)
    if merge and len(documents) > 1:
        return Timeline(**vars(merged(map(reader.read, documents), given)))
    found = [Timeline(**vars(reader.read(document, given).timeline)) for document in documents]
    return found if isinstance(text, list | tuple) and not merge else found[0]


def _document(text: Text, identifier: str, date: str | datetime.date | None) -> Document:
    require(
        isinstance(text, str | os.PathLike | data.Document),
        f"the text must be a string, not {type(text).__name__}",
    )
    if isinstance(text, str):
        if os.path.isfile(text):  # noqa: PTH113, since a Path raises on a text that is too long for a name
            message = f"{text!r} names a file, but a string is read as the text itself; pass Path({text!r})"
            warnings.warn(message, stacklevel=4)
        document = articles.as_document(text, identifier, "the input")
    else:
        document = text if isinstance(text, Document) else articles.read_document(text)
    require_short_enough(document)
    return document if date is None else dataclasses.replace(document, date=articles.checked_date(date))
