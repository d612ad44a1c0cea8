"""TempEval-3's temporal awareness (UzZaman et al. 2013), which credits links that follow from others."""

import itertools
from collections.abc import Iterable, Sequence

from jtemporal.algebra.growing_order import GrowingOrder, between
from jtemporal.algebra.relations import Precedence
from jtemporal.data.documents import TLink

# A source and a target that stand in each relation. As in the task's scorer, DURING is SIMULTANEOUS.
_EXAMPLES = {
    "BEFORE AFTER": (0, 1, 2, 3),
    "IBEFORE IAFTER": (0, 1, 1, 2),
    "INCLUDES IS_INCLUDED": (0, 3, 1, 2),
    "BEGINS BEGUN_BY": (0, 1, 0, 2),
    "ENDS ENDED_BY": (1, 2, 0, 2),
    "SIMULTANEOUS IDENTITY": (0, 1, 0, 1),
    "DURING DURING_INV": (0, 1, 0, 1),
}


def _meaning(at: Sequence[int]) -> list[Precedence]:
    across = ((p, q) for p, q in itertools.permutations(range(4), 2) if p // 2 != q // 2)
    return [Precedence(p, q, at[p] < at[q]) for p, q in across if at[p] <= at[q]]


_MEANINGS = {
    name: _meaning(points)
    for names, at in _EXAMPLES.items()
    for name, points in zip(names.split(), (at, (*at[2:], *at[:2])), strict=True)
}


class _Graph:
    """``reduced`` leaves out each link that follows from those before it."""

    def __init__(self, links: Iterable[TLink]) -> None:
        usable = [
            link for link in dict.fromkeys(links) if link.relation in _MEANINGS and link.source != link.target
        ]
        names = dict.fromkeys(name for link in usable for name in (link.source, link.target))
        self._index, self._order = {name: n for n, name in enumerate(names)}, GrowingOrder(len(names))
        self.reduced, self._written = list[TLink](), set(usable)
        for link in usable:
            if not self._order.implies(arcs := self._arcs(link)):
                self.reduced.append(link)
                if not self._order.forbids(arcs):
                    self._order.add(arcs)

    def confirms(self, link: TLink) -> bool:
        is_about_it = link.source in self._index and link.target in self._index
        return link in self._written or (is_about_it and self._order.implies(self._arcs(link)))

    def _arcs(self, link: TLink) -> list[Precedence]:
        return between(self._index[link.source], self._index[link.target], _MEANINGS[link.relation])


def temporal_awareness(gold: Sequence[Iterable[TLink]], found: Sequence[Iterable[TLink]]) -> dict[str, float]:
    """In percent, over all documents. Each side's reduced links are checked against the other's closure."""
    graphs = [(_Graph(true), _Graph(guessed)) for true, guessed in zip(gold, found, strict=True)]
    precise = [true.confirms(link) for true, guessed in graphs for link in guessed.reduced]
    recalled = [guessed.confirms(link) for true, guessed in graphs for link in true.reduced]
    precision, recall = (100 * sum(flags) / max(len(flags), 1) for flags in (precise, recalled))
    return {
        "awareness_precision": precision,
        "awareness_recall": recall,
        "temporal_awareness": 2 * precision * recall / (precision + recall or 1),
    }
