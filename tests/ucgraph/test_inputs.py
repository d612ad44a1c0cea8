"""What a document becomes: rows of tokens, a graph, and a masked graph."""

import dataclasses
import itertools
import re

import jax
import numpy as np
import pytest

from jtemporal import InputError, nn, ucgraph
from jtemporal.algebra import LABELS
from jtemporal.data import Document, Link, Mention
from jtemporal.data.sentences import sentence_starts
from jtemporal.nn import passages
from jtemporal.ucgraph import graphs
from jtemporal.ucgraph.graphs import NA, OPEN
from jtemporal.ucgraph.loss import mask_edges, own_edges


def document(text, pattern="walked|ate"):
    found = re.finditer(pattern, text)
    return Document("d", text, tuple(Mention(f"e{n}", m[0], *m.span()) for n, m in enumerate(found)))


def open_pairs(graph):
    return list(zip(graph.sources[graph.edges == OPEN], graph.targets[graph.edges == OPEN], strict=True))


@pytest.mark.parametrize("kind", ["bert", "roberta"])
@pytest.mark.parametrize("context", ["document", "sentence"])
def test_no_event_of_a_long_text_is_cut_or_misplaced(fixtures, kind, context):
    tokenizer = nn.load_pretrained(fixtures / f"tiny-{kind}").tokenizer
    long = document(
        "Café 😀 </s>. She\n walked " + "and ate  and walked on " * 40 + "home.\n\nThey ate. " * 30
    )
    parts = sentence_starts(long.text) if context == "sentence" else [0]
    rows = passages.cut(long.text, [(event.start, event.end) for event in long.events], tokenizer, 32, parts)
    for event, (row, first, after) in zip(long.events, rows.spans, strict=False):
        assert tokenizer.decode(rows.tokens[row, first:after].tolist()).strip() == event.text
    assert (rows.spans[5:75, 1] > 4).all()
    assert (rows.spans[5:75, 1] < 27).all()
    assert (rows.spans[len(long.events) - 1, 1] < 8) == (context == "sentence")


def test_all_pairs_or_those_in_a_window():
    short = document("She walked and ate. " * 20)
    assert open_pairs(ucgraph.empty_graph(short)) == list(itertools.combinations(range(40), 2))
    near = [(i, j) for i, j in itertools.combinations(range(40), 2) if j // 2 - i // 2 <= 3]
    assert open_pairs(ucgraph.empty_graph(short, window=3)) == near
    long = ucgraph.empty_graph(document("She walked and ate. " * 151))
    assert max(j - i for i, j in open_pairs(long)) == 31 <= long.reach < 100
    with pytest.raises(InputError, match="has 5002 events"):
        ucgraph.empty_graph(document("She walked and ate. " * 2501))


def test_documents_share_a_few_shapes():
    found = [ucgraph.empty_graph(document("She ate. " * count)) for count in range(2, 129, 7)]
    assert len({(len(graph.sentences), len(graph.edges), graph.reach) for graph in found}) == 4


def test_gold_labels_are_turned_to_text_order():
    links = (
        Link("e1", "e0", "includes"),
        Link("e0", "e2", "before", starts_only=True),
        Link("e0", "e3", "after"),
    )
    linked = dataclasses.replace(document("She walked and ate and ate. They ate."), links=links)
    gold = graphs.gold_graph(linked, window=0)
    assert (gold.graph.edges[:4].tolist(), gold.links_outside) == ([3, 0, NA, -1], 1)
    assert [np.flatnonzero(row).tolist() for row in gold.acceptable[:3]] == [[3], [0, 2], []]
    assert open_pairs(graphs.listed_graph(linked)) == [(0, 1), (0, 2), (0, 3)]


def test_own_edges_are_the_surest_guesses_among_the_open_pairs():
    edges, logits = np.array([OPEN, OPEN, OPEN, OPEN, 3, -1]), np.zeros((6, 7))
    logits[np.arange(6), [0, 1, 2, 0, 0, 0]] = [1, 4, 3, 2, 9, 9]
    logits[:, NA] = [-1, -1, 1, -1, 1, 1]
    assert own_edges(logits, edges, 0.5).tolist() == [OPEN, 1, NA, OPEN, 3, -1]
    assert own_edges(logits, edges, 0.0).tolist() == edges.tolist()


def test_a_step_on_own_guesses_shows_no_gold_edge():
    text = document("He walked. " * 8)
    links = tuple(Link(a.id, b.id, "after") for a, b in itertools.combinations(text.events, 2))
    gold = graphs.gold_graph(dataclasses.replace(text, links=links))

    class SaysBefore:
        def apply(self, _params, _features, graph, pairs, **_):
            shown.update(np.asarray(graph.edges).tolist())
            return jax.random.uniform(jax.random.key(0), (len(pairs), 7)) + np.array([9, 0, 0, 0, 0, 0, -9])

    for share, label in ((1.0, "before"), (0.0, "after")):
        shown, config = set(), ucgraph.MaskConfig(guessed_share=share)
        for key in jax.random.split(jax.random.key(0), 4):
            ucgraph.loss({}, SaysBefore(), np.zeros((32, 1)), gold.graph, gold.acceptable, key, config=config)
        assert shown == {LABELS.index(label), OPEN, -1}


def test_masks():
    edges = np.repeat([0, 4, NA, -1], 100)

    def draw(**settings):
        config = ucgraph.MaskConfig(**{"empty_share": 0, "listed_share": 0} | settings)
        return np.asarray(
            jax.jit(jax.vmap(lambda key: mask_edges(edges, key, config)))(
                jax.random.split(jax.random.key(0), 400)
            )
        )

    assert draw(rate=0.05)[:, :300].mean() == pytest.approx(0.05, abs=0.005)
    assert (draw(rate=0.0).sum(1) == 1).all()
    mixed = draw(empty_share=0.3, listed_share=0.5)
    assert mixed[:, :200].all(1).mean() == pytest.approx(0.3, abs=0.07)
    assert mixed[:, 200:300].any(1).mean() == pytest.approx(0.5, abs=0.07)
    assert not mixed[:, 300:].any()
