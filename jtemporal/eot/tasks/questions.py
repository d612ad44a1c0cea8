"""Whether one event comes before another."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from jtemporal.data import EventSequence
from jtemporal.eot.model import Model
from jtemporal.eot.tasks.ordering import Decoder, Ordering, order
from jtemporal.errors import require


def before(
    model: Model, sequences: Sequence[EventSequence], *, orders: int = 8, decoder: Decoder = "pairs"
) -> list[float]:
    """For each sequence, the probability that its first event comes before its second. The rest is context.

    With a decoder other than ``"pairs"``, it is the share of such orders among the ``orders`` likeliest.
    """
    for sequence in sequences:
        require(len(sequence.events) > 1, f"{sequence.place}: a question needs two events")
    if decoder == "pairs" and model.tagger.indexed:
        return [np.array(found.before)[0, 1].item() for found in order(model, sequences)]
    if all(len(sequence.events) == 2 for sequence in sequences):
        orders = 2 if model.tagger.indexed else 4
    searched = order(model, sequences, decoder=decoder, beam_size=orders, n_best=orders)
    found = ([best, *best.alternatives] for best in searched)
    return [
        float(softmax([o.score for o in best]) @ np.array([_says_before(o) for o in best])) for best in found
    ]


def _says_before(ordering: Ordering) -> float:
    if {0, 1} & set(ordering.missing):
        return 0.5
    return float(ordering.order.index(0) < ordering.order.index(1))
