"""The data that EOT's experiments train and are scored on."""

import functools
from typing import NamedTuple

import numpy as np

from jtemporal import extract
from jtemporal.api import corpora
from jtemporal.data import EventSequence, load_sequences
from jtemporal.data.sources import Split
from jtemporal.extract.corpus import cached_events
from jtemporal.extract.sequences import narrated, with_shuffles


class Questions(NamedTuple):
    """MCTaco's questions. A truth says whether the first two events of its sequence are in order."""

    sequences: tuple[EventSequence, ...]
    truths: tuple[bool, ...]


def extracted_stories(count: int, split: Split = "train", first: int = 0) -> list[extract.Extraction]:
    """ROCStories from ``first`` up to ``count``, with the events that the shipped extractor finds."""
    stories = load_sequences("rocstories", split)[first:count]
    return cached_events(extract.load(), [corpora.as_text(story) for story in stories])


@functools.cache
def training_chains(count: int) -> list[EventSequence]:
    """A story gives more than one chain on average, so ``count`` stories are enough."""
    chains = [chain for story in extracted_stories(count) for chain in narrated(story)]
    return with_shuffles(chains[:count], 0)


@functools.cache
def caters_chains() -> list[EventSequence]:
    """In a fixed random order, so that the first few are a fair sample."""
    chains = corpora.sequences("caters", "test")
    return [chains[index] for index in np.random.default_rng(0).permutation(len(chains))]


@functools.cache
def mctaco_questions(split: Split = "test", context_events: int = 0) -> Questions:
    return Questions(*zip(*corpora.questions(split, context_events), strict=True))
