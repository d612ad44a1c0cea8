"""Graphs that start from dates and known links, and the encoder's adapters."""

import dataclasses
import itertools
import json
import random

import chex
import jax
import numpy as np
import pytest

from jtemporal import InputError, algebra, data, nn, ucgraph
from jtemporal.data import Dates, Document, Link, Mention, Time, TimeLink
from jtemporal.ucgraph.adapters import new_adapters
from jtemporal.ucgraph.graphs import OPEN


@pytest.fixture(scope="module")
def articles(examples):
    return data.load_documents(examples / "timeml")


@pytest.fixture(scope="module")
def config(fixtures):
    return ucgraph.TrainConfig(
        steps=2,
        encoder=ucgraph.EncoderConfig(base=str(fixtures / "tiny-roberta")),
        network=ucgraph.NetworkConfig(width=16, layers=1),
        completion=ucgraph.CompletionConfig(samples=2, rounds=3),
    )


@pytest.fixture(scope="module")
def untrained(articles, config):
    return ucgraph.prepare(ucgraph.Batches(articles, nn.load_encoder(config.encoder), config), config)


def log(years):
    """A sentence for each year, whose event is dated unless the year is None."""
    events = tuple(Mention(f"e{n}", "ran", 8 * n + 3, 8 * n + 6) for n in range(len(years)))
    times = tuple(Time(f"t{n + 1}", "", 0, 0, value=str(year)) for n, year in enumerate(years) if year)
    links = tuple(TimeLink(f"e{int(time.id[1:]) - 1}", time.id, "is_included") for time in times)
    return Document("log", "It ran. " * len(years), events), Dates(times, links)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("window", [None, 1])
def test_no_guess_contradicts_the_calendar_or_the_user(untrained, seed, window):
    years = random.Random(seed).choices([None, None, 1990, 1991, 1992], k=14)
    (document, dates), config = (
        log([None, *years, None]),
        dataclasses.replace(untrained.completion, window=window),
    )
    timeline = ucgraph.predict(
        untrained, document, config, dates=dates, known=[("e15", "e0", "before")], seed=seed
    )
    calendar = [
        (x.source, year, "is_included") for x, year in zip(dates.time_links, filter(None, years), strict=True)
    ]
    calendar += [(1990, 1991, "before"), (1991, 1992, "before")]
    assert not algebra.contradictions(
        [*calendar, *((r.source, r.target, r.label) for r in timeline.relations)]
    )
    found = {(r.source, r.target): (r.label, r.basis) for r in timeline.relations}
    assert len(found) == len(timeline.relations) and found["e0", "e15"] == ("after", "known")
    for (i, first), (j, second) in itertools.combinations(enumerate(years, 1), 2):
        if first and second and first != second:
            assert found[f"e{i}", f"e{j}"] == ("before" if first < second else "after", "dates")
    assert sorted(event.rank for event in timeline.events) == list(range(1, 17))


def test_a_documents_own_times_and_links_do_not_leak(untrained):
    document, dates = log([1992, 1991, 1990])
    links = tuple(Link(link.source, link.target, link.label) for link in dates.time_links)
    marked = dataclasses.replace(
        document, times=dates.times, time_links=links, links=(Link("e0", "e1", "after"),)
    )
    assert ucgraph.predict(untrained, marked).to_dict() == ucgraph.predict(untrained, document).to_dict()


def test_training_sees_the_dated_edges_and_does_not_score_them(untrained, config):
    document, dates = log([1992, 1991, None])
    to_times = tuple(Link(link.source, link.target, link.label) for link in dates.time_links)
    document = dataclasses.replace(
        document, links=(Link("e0", "e1", "after"),), times=dates.times, time_links=to_times
    )
    config = dataclasses.replace(config, mask=ucgraph.MaskConfig(dated_share=0.5, empty_share=1.0))
    batches, losses = ucgraph.Batches([document], untrained.encoder, config), {}
    for example in (jax.tree.map(lambda x: x[0], batches.for_training(step)) for step in range(8)):
        if (edge := int(example.gold.given[0])) not in losses:
            arguments = example.inputs, example.gold, example.acceptable, jax.random.key(0)
            _, metrics = jax.jit(ucgraph.loss, static_argnums=1)(
                untrained.params["network"], untrained.network, *arguments
            )
            losses[edge] = float(metrics["labels"])
    assert losses[algebra.LABELS.index("after")] == 0 < losses[OPEN]


def test_adapters_go_on_from_the_states_that_the_frozen_encoder_left(untrained, articles, monkeypatch):
    frozen = untrained.encoder
    noise = jax.tree.map(lambda x: x + 0.05, new_adapters(frozen, jax.random.key(0), 2))
    tuned, (encoding,) = dataclasses.replace(frozen, adapters=noise), frozen.encode(articles[:1])
    from_the_text = tuned.event_features(articles[0])
    assert not np.allclose(from_the_text, frozen.event_features(articles[0]), atol=1e-3)
    monkeypatch.delattr("jtemporal.nn.encoder._token_states")
    np.testing.assert_allclose(tuned.event_features(encoding), from_the_text, atol=1e-5)


@pytest.mark.slow
def test_tuning_learns_and_a_model_keeps_its_adapters(articles, config, fixtures, tmp_path):
    settings = ucgraph.TuningConfig(
        base=config.encoder.base,
        steps=150,
        learning_rate=0.01,
        warmup_steps=5,
        dropout=0.0,
        width=64,
        lora_rank=4,
    )
    tuned = ucgraph.tune([articles], tmp_path / "adapters", settings)
    accuracies = [json.loads(line)["accuracy"] for line in (tmp_path / "adapters" / "metrics.jsonl").open()]
    assert np.mean(accuracies[-10:]) > 0.95 > np.mean(accuracies[:10])

    trained = ucgraph.train(articles, tmp_path / "run", config, adapters=tmp_path / "adapters")
    loaded = ucgraph.load(tmp_path / "run")
    chex.assert_trees_all_equal(loaded.encoder.adapters, tuned.adapters)
    assert ucgraph.predict(loaded, articles[0]) == ucgraph.predict(trained, articles[0])
    with pytest.raises(InputError, match="adapters"):
        ucgraph.train(articles, tmp_path / "run", config)
    other = dataclasses.replace(config, encoder=ucgraph.EncoderConfig(base=str(fixtures / "tiny-bert")))
    with pytest.raises(InputError, match="other weights"):
        ucgraph.train(articles, tmp_path / "other", other, adapters=tmp_path / "adapters")
