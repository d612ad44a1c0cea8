"""Multi-Task (Han, Ning and Peng 2019): one BiLSTM learns to find events and to relate them."""

from collections.abc import Sequence

from experiments.baselines import word_network
from experiments.baselines.fitting import Training
from experiments.baselines.linked_pairs import as_links, label_bias, linked
from jtemporal.data import Document, Link
from jtemporal.nn.layers import Params


def train(documents: Sequence[Document], training: Training) -> Params:
    examples = [word_network.example(document, training.base) for document in documents if document.links]
    params = word_network.train(examples, training, event_weight=1.0)
    return params | {"bias": label_bias([example.gold for example in examples])}


def predict(params: Params, training: Training, document: Document) -> list[Link]:
    """Like every other system, it is given the corpus's events."""
    text, gold = word_network.example(document, training.base)
    scores = word_network.logits(params, text, gold.pairs)[0] + params["bias"]
    return as_links(document, linked(document).pairs, scores.argmax(1))
