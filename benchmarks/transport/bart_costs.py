"""Costs as EOT's loss meets them: cosine distances between a real BART's encoder and decoder states."""

from pathlib import Path

import jax
import numpy as np

from benchmarks.transport.workloads import Batch
from jtemporal import eot, nn, ot
from jtemporal.data import read_sequences
from jtemporal.eot.nll import shifted_right
from jtemporal.eot.transport import cut_events

STORIES = Path(__file__).parents[2] / "examples" / "stories.tsv"


def event_and_token_costs(folder: Path | None = None, count: int = 16) -> dict[str, Batch]:
    """From the model in ``folder``, or the shipped one, reading shuffled stories with some events deleted."""
    model, rng = eot.load(folder), np.random.default_rng(0)
    stories = [model.tagger.tokenize(story) for story in read_sequences(STORIES)[:count]]
    examples = [model.tagger.example(events, eot.corrupt(rng, len(events))) for events in stories]
    batch, most = eot.collate(examples, model.bart.config.pad_token_id), max(map(len, stories))

    @jax.jit
    def states(params: dict, batch: eot.Batch) -> dict[str, tuple[tuple[jax.Array, jax.Array], ...]]:
        bart = model.bart.bind({"params": params})
        encoded = bart.encode(batch.source, batch.source_mask)
        decoded = bart.decode(shifted_right(model.bart, batch.labels), encoded, batch.source_mask)
        written = cut_events(model.bart, batch.labels, batch.label_mask) - 1
        return {
            "BART events": (
                nn.pool_events(encoded, batch.source_events, most),
                nn.pool_events(decoded, written, most),
            ),
            "BART tokens": ((encoded, batch.source_mask), (decoded, batch.label_mask)),
        }

    return {
        name: Batch(
            np.asarray(ot.cosine_cost(x, y)),
            *(np.float32(m / m.sum(1, keepdims=True)) for m in (has_x, has_y)),
        )
        for name, ((x, has_x), (y, has_y)) in states(model.params, batch).items()
    }
