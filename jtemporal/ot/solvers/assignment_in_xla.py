"""The assignment problem in plain JAX, by shortest augmenting paths (Jonker and Volgenant 1987).

Each column has a price, and a row that has a column has its cheapest one at those prices. A price rises only
on a column that is taken, so the matching is optimal once every row has a column.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.core.results import with_axes
from jtemporal.ot.frontend.buckets import Uniform, bucketed

_ROUNDS_OF_BIDS = 4  # which give most rows a column at once, before the searches for the others


@with_axes(columns="n")
class Assigned(NamedTuple):
    columns: Array
    fault: Array


class _Matching(NamedTuple):
    columns: Array  # each row's, or −1
    owners: Array  # each column's row, or −1
    prices: Array


@bucketed(cost="nm", a=Uniform("n"), b=Uniform("m"))
def assigned(cost: Array, a: Array | None, b: Array | None) -> Assigned:
    """A problem with a ``Fault`` gets −1 for every row."""
    problem, _ = problems.broadcast(cost, a, b, jnp.ones(()), 0.0)
    batch = problem.a.shape[:-1]
    flat = [lax.stop_gradient(x).reshape(-1, *x.shape[len(batch) :]) for x in problem[:3]]
    # A CPU takes one problem after another, so that none waits for the longest search.
    in_turn = functools.partial(lax.map, lambda one: _one(*one))
    found = lax.platform_dependent(flat, cpu=in_turn, default=lambda flat: jax.vmap(_one)(*flat))
    return Assigned(*(x.reshape(*batch, *x.shape[1:]) for x in found))


def _one(cost: Array, a: Array, b: Array) -> Assigned:
    rows, columns = a > 0, b > 0
    cost = jnp.where(rows[:, None] & columns, cost, jnp.inf)
    fault = jnp.where((cost > -jnp.inf).all(), Fault.NONE, Fault.COST)
    fault = jnp.where((a >= 0).all() & (b >= 0).all(), fault, Fault.WEIGHT)
    (n, m), wide = cost.shape, cost.shape[0] <= cost.shape[1]
    if not wide:
        cost, rows, columns = cost.T, columns, rows
    # The search needs a column for every row. If padding leaves too few, those take the place of the rows.
    short, turned = min(n, m), rows.sum() > columns.sum()
    real = jnp.nonzero(columns, size=short, fill_value=len(columns))[0]

    def turn() -> Array:
        square = cost.at[:, real].get(mode="fill", fill_value=jnp.inf).T
        return jnp.pad(square, [(0, 0), (0, len(columns) - short)], constant_values=jnp.inf)

    wanted = jnp.where(turned, real < len(columns), rows) & (fault == Fault.NONE)
    found = _matched(lax.cond(turned, turn, lambda: cost), wanted, rows.sum() == columns.sum())
    fault = jnp.maximum(fault, jnp.where((wanted & (found.columns < 0)).any(), Fault.SETTING, Fault.NONE))
    owners = found.owners[:short]
    partners = jnp.where(turned, jnp.where(owners < 0, -1, real[owners]), found.columns)
    partners = partners if wide else _inverse(partners, n)
    return Assigned(jnp.where(fault == Fault.NONE, partners, -1).astype(jnp.int32), fault.astype(jnp.int32))


def _inverse(partners: Array, size: int) -> Array:
    places = jnp.arange(len(partners), dtype=jnp.int32)
    return jnp.full(size, -1, jnp.int32).at[jnp.where(partners < 0, size, partners)].set(places, mode="drop")


def _matched(cost: Array, wanted: Array, square: Array) -> _Matching:
    """Finds a column for each row that is ``wanted``. It stops at the first that can have none."""
    n, zero = len(cost), jnp.zeros_like(cost[0])
    nobody = jnp.zeros_like(zero, jnp.int32) - 1
    # If every column will be taken, any prices will do at first, and these make most choices right.
    lowest = cost.min(0)
    start = _Matching(nobody[:n], nobody, jnp.where(square & (lowest < jnp.inf), -lowest, zero))

    def is_worth_bidding(state: tuple[Array, _Matching]) -> Array:
        return (state[0] < _ROUNDS_OF_BIDS) & ((wanted & (state[1].columns < 0)).sum() > n // 8)

    def bid(state: tuple[Array, _Matching]) -> tuple[Array, _Matching]:
        return state[0] + 1, _after_bids(cost, wanted, state[1])

    _, start = lax.while_loop(is_worth_bidding, bid, (jnp.int32(0), start))

    def is_unfinished(state: tuple[Array, _Matching]) -> Array:
        return state[0] & (wanted & (state[1].columns < 0)).any()

    def add_row(state: tuple[Array, _Matching]) -> tuple[Array, _Matching]:
        row = lax.argmax(wanted & (state[1].columns < 0), 0, jnp.int32)
        return _augmented(cost, state[1], row, is_unfinished(state))

    return lax.while_loop(is_unfinished, add_row, (wanted.any(), start))[1]


def _after_bids(cost: Array, wanted: Array, matching: _Matching) -> _Matching:
    """Every free row bids for its cheapest column what it would lose by taking the next cheapest."""
    (n, m), totals = cost.shape, cost + matching.prices
    best, choice = _least(totals, _preference(matching.owners))
    choice %= m
    second = jnp.where(jnp.arange(m) == choice[:, None], jnp.inf, totals).min(-1)
    bids = jnp.where(second < jnp.inf, second - best, 0)
    bidding = wanted & (matching.columns < 0) & (best < jnp.inf)
    highest = jnp.zeros_like(matching.prices).at[choice].max(jnp.where(bidding, bids, 0))
    winners = jnp.where(bidding & (bids == highest[choice]), jnp.arange(n, dtype=jnp.int32), -1)
    winners = jnp.full_like(matching.owners, -1).at[choice].max(winners)
    owners = jnp.where(winners < 0, matching.owners, winners)
    return _Matching(_inverse(owners, n), owners, matching.prices + highest)


def _preference(owners: Array) -> Array:
    """Each column's index, plus their number if it is taken. A free one wins a tie, and so ends a search."""
    return jnp.arange(len(owners), dtype=jnp.int32) + len(owners) * (owners >= 0).astype(jnp.int32)


def _least(values: Array, keys: Array) -> tuple[Array, Array]:
    """The least value along the last axis, and the least of its keys. A CPU vectorises no ``argmin``."""

    least = values.min(-1)
    return least, jnp.where(values == least[..., None], keys, 2**31 - 1).min(-1)


class _Search(NamedTuple):
    distances: Array
    via: Array  # the row from which each column is reached
    done: Array
    nearest: Array  # the least distance of a column that is not done
    key: Array  # that column's ``_preference``


def _augmented(cost: Array, matching: _Matching, row: Array, needed: Array) -> tuple[Array, _Matching]:
    """Dijkstra's search from ``row`` to a free column. ``vmap`` runs it even if it is not ``needed``."""
    (columns, owners, prices), m = matching, cost.shape[1]
    keys = _preference(owners)

    def scan(search: _Search) -> _Search:
        column = search.key - m
        owner, done = owners[column], search.done | (jnp.arange(m) == column)
        through = cost[owner] + prices + (search.nearest - (cost[owner, column] + prices[column]))
        closer = (through < search.distances) & ~done
        distances = jnp.where(closer, through, search.distances)
        return _Search(
            distances,
            jnp.where(closer, owner, search.via),
            done,
            *_least(jnp.where(done, jnp.inf, distances), keys),
        )

    first = jnp.where(needed, cost[row] + prices, jnp.inf)
    search = _Search(first, jnp.zeros_like(owners) + row, jnp.zeros_like(owners, bool), *_least(first, keys))
    search = lax.while_loop(lambda search: (search.key >= m) & (search.nearest < jnp.inf), scan, search)
    found = search.nearest < jnp.inf

    def hand_over(state: tuple[Array, Array]) -> tuple[Array, Array]:
        column, owners = state
        return columns[search.via[column]], owners.at[column].set(search.via[column])

    _, owners = lax.while_loop(
        lambda state: state[0] >= 0, hand_over, (jnp.where(found, search.key, -1), owners)
    )
    prices += jnp.where(search.done & found, search.nearest - search.distances, 0)
    return found, _Matching(_inverse(owners, len(columns)), owners, prices)
