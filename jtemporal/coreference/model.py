"""The classifier of pairs of mentions. It is small enough for NumPy, so it compiles nothing."""

import functools
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from jtemporal.coreference.clustering import Scored
from jtemporal.coreference.descriptions import Description, Rarity
from jtemporal.coreference.pairs import Collection
from jtemporal.model_io import ModelFormat


@dataclass(frozen=True)
class Settings:
    """``common_words`` are stems, the commonest first. ``least`` is the probability that joins clusters."""

    base_fingerprint: str
    least: float
    common_words: str = field(repr=False)


FORMAT = ModelFormat("coreference", 1, Settings)


@dataclass(frozen=True)
class Model:
    """``weights`` has two projections of the encoder's vectors, and a network with one hidden layer."""

    settings: Settings
    weights: dict[str, np.ndarray] = field(repr=False)

    @functools.cached_property
    def rarity(self) -> Rarity:
        """By Zipf's law, a word's inverse frequency is its rank."""
        words = self.settings.common_words.split()
        return {word: math.log(rank, 4 * len(words)) for rank, word in enumerate(words, 2)}

    def projected(self, text: Description) -> Description:
        """With short vectors of the length 1. An argument that is missing stays 0."""
        centred = text.vectors - self.weights["means"]
        # After a matrix product, BLAS's threads would spin for 0.1 s on the cores that UCGraph needs next.
        own = np.vecdot(centred[:, :1, None], self.weights["word"].T.copy())
        context = np.vecdot(centred[:, 1:, None], self.weights["context"].T.copy())
        vectors = np.concatenate([own, context], 1) * text.vectors.any(-1, keepdims=True)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
        return text._replace(vectors=vectors.astype(np.float32))

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        hidden = np.maximum(features @ self.weights["hidden"] + self.weights["hidden_bias"], 0)
        return 0.5 + 0.5 * np.tanh((hidden @ self.weights["output"] + self.weights["output_bias"]) / 2)

    def scored(self, mentions: Collection) -> Iterator[Scored]:
        for block, others in mentions.compared():
            found, ends = self.probabilities(mentions.features(block, others)), np.cumsum([*map(len, others)])
            yield from map(functools.partial(Scored, block), others, np.split(found, ends[:-1], 1))

    def chains(self, texts: Sequence[Description]) -> list[dict[int, float]]:
        """The mentions of each event, numbered through the projected ``texts``, with their confidences."""
        mentions = Collection(texts)
        return mentions.chains(self.scored(mentions), self.settings.least)


def load(folder: str | os.PathLike[str] | None = None, *, base: str | None = None) -> Model:
    """``base`` is not needed, since the model is handed its vectors."""
    stored = FORMAT.open(folder)
    return Model(
        stored.record, {name: np.asarray(x).astype(np.float32) for name, x in stored.tensors.items()}
    )
