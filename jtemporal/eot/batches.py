"""EOT's batches, freshly shuffled and in one of a few shapes."""

from collections.abc import Sequence

import numpy as np

from jtemporal.buckets import fitted_buckets
from jtemporal.data import EventSequence
from jtemporal.eot.config import TrainConfig
from jtemporal.eot.examples import Batch, Example, Shape, Tagger, collate, corrupt
from jtemporal.train.batching import Schedule


class Batches:
    """Tokenizes the sequences once, and groups those of similar length into batches.

    A batch depends on ``config.seed`` and its number alone, so a run can resume at any step.
    """

    def __init__(self, tagger: Tagger, sequences: Sequence[EventSequence], config: TrainConfig) -> None:
        self._tagger, self._sequences, self._config = tagger, sequences, config
        self._tokenized = [tagger.tokenize(sequence) for sequence in sequences]
        whole = [tagger.example(events, range(len(events))) for events in self._tokenized]
        source_lengths = np.array([len(example.source) for example in whole])
        label_lengths = np.array([len(example.labels) for example in whole])
        sizes = fitted_buckets(label_lengths, config.buckets)
        self._buckets = sizes[np.searchsorted(sizes, label_lengths)]  # each sequence's padded label length
        self._longest_source = {size: source_lengths[self._buckets == size].max() for size in sizes}
        self._schedule = Schedule(self._buckets, config.batch_size, config.seed)
        self.per_epoch = self._schedule.steps_per_epoch

    def for_training(self, step: int, rows: range | None = None) -> Batch:
        """The batch of a step, or some of its ``rows``. Rows past ``config.batch_size`` are padding."""
        rng, epoch = np.random.default_rng([self._config.seed, step, 1]), step // self.per_epoch
        return self._batch(self._schedule(step), rng, epoch, rows or range(self._config.batch_size))

    def for_scoring(self, index: int, rows: range) -> Batch:
        """One of ``per_epoch`` batches that together hold each sequence once."""
        return self._batch(self._schedule.unshuffled[index], np.random.default_rng(index), 0, rows)

    def _batch(self, members: np.ndarray, rng: np.random.Generator, epoch: int, rows: range) -> Batch:
        examples = [Example([], [], [])] * len(rows)
        for row, member in enumerate(members):
            events, shuffles = self._tokenized[member], self._sequences[member].shuffles or ((),)
            # Drawn for every row, so that a row is the same whichever process builds it.
            shown = corrupt(rng, len(events), self._config.deletion, shuffles[epoch % len(shuffles)])
            if self._config.empty_input and rng.random() < self._config.empty_input:
                shown = []
            if row in rows:
                examples[row - rows.start] = self._tagger.example(events, shown)
        label_length = self._buckets[members[0]]
        shape = Shape(len(rows), self._longest_source[label_length], label_length)
        return collate(examples, self._tagger.config.pad_token_id, shape)
