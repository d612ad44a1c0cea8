"""The checks on the k histograms whose barycenter is wanted, and on their weights."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner, safe_divide, select
from jtemporal.ot.core.problem import Fault

UNEQUAL_MASSES = "the histograms have unequal total mass"  # what ``Fault.SETTING`` means here
_NEGLIGIBLE = 1e-20  # a bin with less than this fraction of a histogram's mass counts as empty


class Histograms(NamedTuple):
    """Arrays of one batch shape. A problem that has a fault or no mass is all zeros."""

    histograms: Array  # [..., k, m], each of mass 1, or zero if it is padding
    weights: Array  # [..., k], which sum to 1
    epsilon: Array
    mass: Array
    fault: Array


def checked_histograms(
    histograms: Array, weights: Array | None, epsilon: Array, dtype: np.dtype, *others: Array
) -> Histograms:
    """``others`` are arrays whose shapes the batch must also broadcast with."""
    tolerance, epsilon = problems.mass_tolerance(histograms), jnp.asarray(epsilon, dtype)
    weights = problems.given_or_uniform("weights", weights, histograms.shape[-2], dtype)
    zero = problems.batch_zeros(dtype, *others, histograms[..., 0, 0], weights[..., 0], epsilon)
    histograms = jnp.where(weights[..., None] == 0, 0, histograms) + zero[..., None, None]
    flat, weights, epsilon, fault = problems.validated(
        histograms.reshape(*zero.shape, -1), weights + zero[..., None], epsilon + zero
    )
    histograms, weights = flat.reshape(histograms.shape), safe_divide(weights, weights.sum(-1, keepdims=True))
    masses = histograms.sum(-1)
    mass = inner(weights, masses)
    unequal = ((weights > 0) & (jnp.abs(masses - mass[..., None]) > tolerance * mass[..., None])).any(-1)
    histograms = safe_divide(histograms, masses[..., None])
    kept = jnp.where(histograms > _NEGLIGIBLE, histograms, 0), weights, mass
    histograms, weights, mass = select(~unequal & (mass > 0), kept, tuple(map(jnp.zeros_like, kept)))
    return Histograms(histograms, weights, epsilon, mass, jnp.where(unequal, Fault.SETTING, fault))
