"""Transport problems with the geometry of real data, where the optimum lies far below the typical cost.

The photographs come with scikit-image and scikit-learn, and the handwritten digits (Alpaydin and Kaynak 1998)
with scikit-learn.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist


class Clouds(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    a: np.ndarray
    b: np.ndarray
    metric: str = "sqeuclidean"

    @property
    def cost(self) -> np.ndarray:
        return cdist(self.x, self.y, self.metric).astype(np.float32)


def uniform(size: int) -> np.ndarray:
    return np.full(size, 1 / size, np.float32)


def normalised(weights: np.ndarray) -> np.ndarray:
    return (weights / weights.sum(-1, keepdims=True)).astype(np.float32)


@functools.cache
def _photographs() -> list[np.ndarray]:
    from skimage import data
    from sklearn.datasets import load_sample_images

    return [data.astronaut(), data.coffee(), data.chelsea(), data.rocket(), *load_sample_images().images]


@functools.cache
def _digits() -> np.ndarray:
    from sklearn.datasets import load_digits

    return load_digits().data


@functools.cache
def _word_vectors() -> np.ndarray:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download("facebook/bart-base", "model.safetensors"), "numpy") as weights:
        return weights.get_tensor("shared.weight")


def _two_photographs(rng: Generator) -> list[np.ndarray]:
    return [_photographs()[index] / 255 for index in rng.choice(len(_photographs()), 2, replace=False)]


def _grid(side: int) -> np.ndarray:
    return np.indices((side, side)).reshape(2, -1).T / side


def colours(rng: Generator, size: int) -> Clouds:
    """Pixels of two photographs, as in colour transfer."""
    x, y = (rng.choice(image.reshape(-1, 3), size) for image in _two_photographs(rng))
    return Clouds(x, y, uniform(size), uniform(size))


def grid(rng: Generator, size: int) -> Clouds:
    """The brightness of two photographs, as histograms on a square grid of about ``size`` bins."""
    side = round(size**0.5)

    def histogram(image: np.ndarray) -> np.ndarray:
        cell = 256 // side
        top, left = (rng.integers(length - side * cell) for length in image.shape[:2])
        crop = image[top : top + side * cell, left : left + side * cell]
        return normalised(crop.reshape(side, cell, side, -1).mean((1, 3)).ravel())

    return Clouds(_grid(side), _grid(side), *map(histogram, _two_photographs(rng)))


def embeddings(rng: Generator, size: int) -> Clouds:
    """BART's vectors for two sets of words, one three quarters as large as the other."""
    x, y = (_word_vectors()[rng.choice(20_000, count, replace=False)] for count in (3 * size // 4, size))
    return Clouds(x, y, uniform(len(x)), uniform(size), "cosine")


def noise_to_data(rng: Generator, size: int) -> Clouds:
    """Gaussian noise against 8 × 8 digits, as in minibatch flow matching."""
    data = np.resize(rng.permutation(_digits()), (size, 64)) / 8 - 1
    return Clouds(rng.normal(size=data.shape), data, uniform(size), uniform(size))


def clusters(rng: Generator, size: int) -> Clouds:
    """Eight tight clusters in the plane, with as many points of either cloud in each."""
    x, y = 10 * rng.normal(size=(8, 2))[np.arange(size) % 8] + 0.3 * rng.normal(size=(2, size, 2))
    return Clouds(rng.permutation(x), rng.permutation(y), uniform(size), uniform(size))


def digit_histograms(rng: Generator, count: int) -> Clouds:
    """``count`` pairs of digits, as histograms on one 8 × 8 grid. About half of their bins are empty."""
    return Clouds(_grid(8), _grid(8), *normalised(rng.choice(_digits(), (2, count))))


FAMILIES: dict[str, Callable[[Generator, int], Clouds]] = {
    "colours": colours,
    "grid": grid,
    "embeddings": embeddings,
    "noise to data": noise_to_data,
    "clusters": clusters,
}
