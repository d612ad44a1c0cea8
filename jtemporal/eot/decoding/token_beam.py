"""The paper's decoder: a free beam search over tokens, whose events are then matched to the input's."""

import itertools
from collections.abc import Sequence

import jax
import numpy as np

from jtemporal.data import Event
from jtemporal.eot.decoding.shapes import Shape
from jtemporal.eot.examples import Example, collate
from jtemporal.eot.model import Model
from jtemporal.nn import beam_search

Written = list[tuple[int | None, Event]]  # each generated event, and the input event that it is, if any


def generate(
    model: Model, examples: Sequence[Example], shape: Shape, beam_size: int, early_stopping: bool = True
) -> list[list[tuple[Written, float]]]:
    """For each example's source, the generated texts and their log-probabilities, best first."""
    config = model.bart.config
    # Spare rows repeat a real one: an empty source could keep the search going to its limit.
    batch = collate(list(itertools.islice(itertools.cycle(examples), shape[0])), config.pad_token_id, shape)
    room = min(2 * shape[2], config.max_position_embeddings + 1)  # the model may add events of its own
    found = jax.device_get(
        beam_search(
            model.bart,
            model.params,
            batch.source,
            batch.source_mask,
            max_length=room,
            beam_size=beam_size,
            early_stopping=early_stopping,
        )
    )
    return [
        [
            (matched(model.tagger.parse(tokens), _inputs(model, example), model.tagger.indexed), score)
            for tokens, score in zip(
                found.tokens[row].tolist(), found.log_probability[row].tolist(), strict=True
            )
        ]
        for row, example in enumerate(examples)
    ]


def _inputs(model: Model, example: Example) -> list[str]:
    return [event.text for _, event in model.tagger.parse(example.source)]


def matched(written: Written, inputs: Sequence[str], indexed: bool) -> Written:
    """One to one: by the first use of each tag, or without indexed tags by the greatest overlap of words."""
    if indexed:
        places = {
            index: place for place, (index, _) in reversed(list(enumerate(written))) if index is not None
        }
        owners = {place: index for index, place in places.items() if index < len(inputs)}
    else:
        from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

        from jtemporal.metrics.overlap import rouge_l

        overlap = np.array([[rouge_l(event.text, text) for text in inputs] for _, event in written])
        pairs = zip(*linear_sum_assignment(overlap.reshape(-1, len(inputs)), maximize=True), strict=True)
        owners = {place: int(index) for place, index in pairs if overlap[place, index] > 0}
    return [(owners.get(place), event) for place, (_, event) in enumerate(written)]
