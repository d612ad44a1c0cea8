"""Decoding for the pairs: each pair's probability from a few searches, and the orders that those favour.

A matrix ``before`` holds the probability that its row's event comes before its column's.
"""

import itertools
import math

import numpy as np

_WIDTH = 256  # of the search for an order. It is exact while fewer beginnings have less regret than the best


def shuffles(count: int, most: int) -> list[list[int]]:
    """Distinct orders in which to show events. Each is followed by its reverse, which cancels its bias."""
    rng, found = np.random.default_rng(0), dict[tuple[int, ...], None]()
    order = np.arange(count)
    while len(found) < min(most, math.factorial(count)):
        found |= dict.fromkeys([tuple(order.tolist()), tuple(order[::-1].tolist())])
        order = rng.permutation(count)
    return list(map(list, itertools.islice(found, most)))


def precedence(order: list[int], choices: np.ndarray) -> np.ndarray:
    """The matrix ``before``, from one search that found ``order`` with these ``[rounds, events]`` choices.

    A pair is settled in the first round that takes one of its events. Each round had some chance to do that,
    until the search itself did. So an event that narrowly lost an early round keeps that chance, even if the
    search then left it for last.
    """
    rank, rounds = np.argsort(order), np.arange(len(order))
    chances = np.exp(np.where(rank >= rounds[:, None], choices, -np.inf), dtype=float) + 1e-30
    settled = np.minimum.outer(rank, rank)
    before, still_open = np.zeros(settled.shape), np.ones(settled.shape)
    for round_, chance in enumerate(chances):
        either = np.minimum(chance[:, None] + chance, 1)
        ends = still_open * np.where(round_ < settled, either, 1)
        before += ends * chance[:, None] / (chance[:, None] + chance)
        still_open -= ends
    return before


def best_orders(before: np.ndarray, count: int) -> list[list[int]]:
    """Those with the most expected right pairs, best first: minimum Bayes risk decoding for Kendall's τ.

    It is a beam search by *regret*, the expected pairs that are lost against giving each its likelier order.
    """
    events, regret_of_pairs = np.arange(len(before)), np.maximum(before - before.T, 0)
    orders, left, regrets = np.zeros((1, 0), int), np.ones((1, len(before)), bool), np.zeros(1)
    for _ in events:
        totals = np.where(left, regrets[:, None] + left @ regret_of_pairs, np.inf).ravel()
        kept = np.argsort(totals, stable=True)[: min(max(_WIDTH, count), left.sum())]
        parents, chosen = np.divmod(kept, len(before))
        orders, regrets = np.column_stack([orders[parents], chosen]), totals[kept]
        left = left[parents] & (events != chosen[:, None])
    return orders[:count].tolist()


def log_probability(before: np.ndarray, order: list[int]) -> float:
    """Each event comes next in proportion to its chance of preceding all the others that are left."""
    logs = np.log(np.where(np.eye(len(order)), 1, before[np.ix_(order, order)]))
    firsts = (logs[place:, place:].sum(1) for place in range(len(order)))
    return float(sum(first[0] - np.logaddexp.reduce(first) for first in firsts))
