"""The dates that the shipped models find in a corpus's documents, which never see the corpus's own."""

import dataclasses
import functools
from typing import Any

from experiments.common.runs import remembered
from jtemporal import extract
from jtemporal.data import Dates, Document, Link
from jtemporal.data.documents import Time, unmarked
from jtemporal.data.timelines import TimeLink


@functools.cache
def _models() -> tuple[extract.Model, extract.TimeModel]:
    return extract.load(), extract.load_times()


def dates_in(document: Document) -> list[list[dict[str, Any]]]:
    dates = extract.find_dates(*_models(), document).dates
    return [
        [dataclasses.asdict(x) for x in part] for part in (dates.times, dates.time_links, dates.date_links)
    ]


def found_dates(document: Document) -> Dates:
    times, *links = remembered(dates_in, unmarked(document))
    return Dates(tuple(Time(**x) for x in times), *(tuple(TimeLink(**x) for x in part) for part in links))


def with_found_dates(document: Document) -> Document:
    """For training with ``dated_share``, so that its graphs start as they will when predicting."""
    dates = found_dates(document)
    links = (x for x in (*dates.time_links, *dates.date_links) if x.point == "whole")
    return dataclasses.replace(
        document, times=dates.times, time_links=tuple(Link(x.source, x.target, x.label) for x in links)
    )
