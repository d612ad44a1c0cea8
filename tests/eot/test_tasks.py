"""Placing, questions, infilling and completing, on a tiny model that has learnt one day by heart."""

import csv
import dataclasses
import functools
import itertools
import json
import math

import jax
import numpy as np
import pytest
from record_day_model import DAY, sequence

import jtemporal
from jtemporal import eot
from jtemporal.cli.evaluate import _show
from jtemporal.data import Event, EventSequence
from jtemporal.data.io.records import to_json
from jtemporal.eot import evaluation
from jtemporal.eot.decoding.incremental import IncrementalDecoder
from jtemporal.eot.decoding.likelihood import likelihoods
from jtemporal.eot.decoding.token_beam import matched
from jtemporal.eot.tasks.placing import Guess, guess_scores


@pytest.fixture(scope="module")
def folder(fixtures):
    return fixtures / "day-model"


@pytest.fixture(scope="module")
def model(folder):
    return eot.load(folder)


@pytest.fixture
def gap(tmp_path):
    (tmp_path / "gap.jsonl").write_text(to_json(sequence(0, 2, 3)))
    return tmp_path / "gap.jsonl"


def test_the_n_best_orders_do_not_depend_on_the_typed_order(model):
    results = [
        eot.order(model, [sequence(*typed)], n_best=9)[0] for typed in itertools.permutations(range(3))
    ]
    ranked = [[(found.events, found.score) for found in (best, *best.alternatives)] for best in results]
    assert all(ranking == ranked[0] for ranking in ranked)
    assert len({tuple(events) for events, _ in ranked[0]}) == 6
    assert sum(math.exp(score) for _, score in ranked[0]) == pytest.approx(1, abs=1e-4)
    assert (results[-1].order, results[-1].events) == ([2, 1, 0], [event.text for event in DAY[:3]])


@pytest.mark.parametrize("unseen", [False, True])
def test_each_event_is_put_back_in_its_place(model, unseen):
    rests = [sequence(*(place for place in range(4) if place != at)) for at in range(4)]
    for at, found in enumerate(eot.place(model, rests, DAY, unseen=unseen)):
        assert (found.positions[0], sorted(found.positions)) == (at, [0, 1, 2, 3])
        assert found.scores == sorted(found.scores, reverse=True)


def test_the_whole_chain_is_scored_as_if_no_event_were_shown(untrained):
    paper, both = (
        eot.place(untrained, [sequence(0)], DAY[1:2], unseen=True, whole_chain=flag)[0]
        for flag in (False, True)
    )
    chain = untrained.tagger.example(untrained.tagger.tokenize(sequence(1, 0)), [])
    (found,) = likelihoods(untrained, [chain])
    words = [
        p
        for token, p in zip(chain.labels[:-1], found.labels, strict=False)
        if token != untrained.tagger.tag(None)
    ]
    gain = both.scores[both.positions.index(0)] - paper.scores[paper.positions.index(0)]
    assert gain == pytest.approx(sum(words) / len(chain.labels), abs=1e-5)


def test_placing_and_ordering_give_the_same_odds(untrained):
    (best,), (placed,) = (
        eot.order(untrained, [sequence(0, 1, 2)], decoder="events", n_best=6),
        eot.place(untrained, [sequence(0, 1)], DAY[2:3]),
    )
    odds = {
        o.order.index(2): math.exp(o.score)
        for o in (best, *best.alternatives)
        if o.order.index(0) < o.order.index(1)
    }
    assert np.exp(placed.scores) == pytest.approx(
        [odds[at] / sum(odds.values()) for at in placed.positions], abs=1e-4
    )


def test_before_or_after(model):
    earlier, later = (jtemporal.before(a, b, model, context=DAY[::3]) for a, b in (DAY[1:3], DAY[2:0:-1]))
    assert earlier > 0.9
    assert earlier + later == pytest.approx(1)


def test_the_writer_agrees_with_a_whole_pass(untrained):
    example = untrained.tagger.example(untrained.tagger.tokenize(sequence(0, 1)), [1])
    labels, writer = (
        example.labels,
        IncrementalDecoder(untrained, example.source, [2, example.labels[0]], 2, 20),
    )
    # The true hypothesis changes rows each step, beside one that goes astray.
    rows = [
        writer.feed([(step + 1) % 2] * 2, np.roll([token, 9], step))[step % 2]
        for step, token in enumerate(labels[1:-1])
    ]
    expected = likelihoods(untrained, [example])[0].labels[2:]
    assert [row[token] for row, token in zip(rows, labels[2:], strict=True)] == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("search", ["beam", "nucleus"])
@pytest.mark.parametrize("at", [0, 1, 3])
def test_the_missing_event_is_written(model, search, at):
    found = jtemporal.infill([event for event in DAY if event != DAY[at]], at, model, search=search)
    assert (found.at, found.candidates[0].text) == (at, DAY[at].text)


def test_no_candidate_repeats_an_input_or_its_predicate(model):
    bare = EventSequence("s", tuple(Event(event.text) for event in DAY))
    texts = [
        candidate.text for candidate in eot.infill(model, bare, 2, eot.InfillConfig(candidates=6)).candidates
    ]
    assert len(set(texts) - {event.text for event in DAY}) == len(texts) == 6
    assert not any(
        "ate" in c.text.split() for c in eot.infill(model, sequence(0, 2, 3), 1, banned=["Ate"]).candidates
    )


def test_sampling_is_repeatable(untrained):
    first, again, other = (
        jtemporal.infill(DAY[:2], 1, untrained, search="nucleus", seed=seed) for seed in (0, 0, 1)
    )
    assert first == again != other


@pytest.mark.parametrize("decoder", ["events", "free"])
def test_shuffled_events_are_completed_and_ordered(model, decoder):
    story = jtemporal.complete([DAY[3], DAY[0], DAY[2]], model, decoder=decoder)
    assert story == eot.Story([event.text for event in DAY], [1, None, 2, 0])


def test_generated_events_are_matched_one_to_one():
    written = [(2, Event("c x")), (None, Event("new")), (0, Event("b")), (2, Event("c")), (7, Event("a"))]
    assert [index for index, _ in matched(written, ["a", "b", "c"], indexed=True)] == [2, None, 0, None, None]
    assert [index for index, _ in matched(written, ["a", "b", "c"], indexed=False)] == [None, None, 1, 2, 0]


def test_a_model_without_indexed_tags_is_stored_as_one(untrained, tmp_path):
    plain = dataclasses.replace(untrained, tagger=dataclasses.replace(untrained.tagger, indexed=False))
    eot.save(tmp_path, plain)
    tagger = eot.load(tmp_path).tagger
    example = tagger.example(tagger.tokenize(sequence(0, 1)), [1, 0])
    assert {token for token in example.source + example.labels if token > 400} == {401}
    assert json.loads((tmp_path / "config.json").read_text())["indexed"] is False


def test_a_share_of_positions_scores_tags_and_new_words_first(untrained):
    example = untrained.tagger.example(untrained.tagger.tokenize(sequence(0, 1, 2)), [2, 0])
    labels, nll = np.array(example.labels), -likelihoods(untrained, [example])[0].labels
    opens = np.flatnonzero(labels > 400)
    wanted = sorted({*opens, *range(opens[1], opens[2]), len(labels) - 1})
    config = eot.LossConfig(alpha=0, word_alpha=0.5, scored_share=(len(wanted) - 0.5) / len(labels))
    loss = jax.jit(eot.loss, static_argnames=("model", "config"))
    total, parts = loss(untrained.params, untrained.bart, eot.collate([example], 1), config=config)
    assert parts["likelihood"] == pytest.approx(nll[wanted].sum(), rel=1e-5)
    assert total - parts["likelihood"] == pytest.approx(0.5 * float(parts["word_transport"]), abs=1e-4)
    assert parts["word_transport"] > 0


def test_a_guess_scores_best_in_its_own_gap(model):
    known = sequence(0, 2)
    right, wrong_gap, wrong_event = guess_scores(
        model, [Guess(known, 1, DAY[1]), Guess(known, 2, DAY[1]), Guess(known, 1, DAY[3])]
    )
    assert right > -0.1 > max(wrong_gap, wrong_event)


def test_ranking_counts_a_win_only_for_the_true_event_in_the_true_gap():
    stories = [EventSequence(name, tuple(Event(f"{name} {n}") for n in range(5))) for name in "abcdefgh"]

    def fits(known, at, event):
        texts = [e.text for e in (*known.events[:at], event, *known.events[at:])]
        return texts == sorted(texts) and event.text[0] == known.id

    def ranked(score):
        found = evaluation.infill_ranking(lambda guesses: [score(*guess) for guess in guesses], stories, 0)
        return found["same_sequence"], found["other_sequence"]

    assert ranked(lambda *guess: float(fits(*guess))) == (100, 100)
    assert ranked(lambda known, _, event: float(event.text[0] == known.id)) == (50, 100)
    with pytest.raises(jtemporal.InputError, match="three events"):
        evaluation.infill_ranking(list, [sequence(0, 1), sequence(2, 3)], 0)


def test_a_threshold_decides_the_answers():
    scores = [evaluation.questions([0.6, 0.95], [False, True], 0, x)["accuracy"] for x in (0.5, 0.9)]
    assert scores == [50, 100]


def test_a_threshold_is_printed_as_it_was_given(capsys):
    _show({"threshold": 0.95, "accuracy": 93.19}, as_json=False)
    assert capsys.readouterr().out.split() == ["threshold", "0.95", "accuracy", "93.2"]


def test_the_commands(run, folder, gap, tmp_path):
    def record(command):
        return json.loads(run(f"{command} --model {folder} --json")[1])

    infilled = record(f"infill {gap} --at 1")
    assert (list(infilled), list(infilled["candidates"][0])) == (
        ["id", "at", "candidates"],
        ["text", "score"],
    )
    assert "2. he ate (new)" in run(f"complete {gap} --model {folder}")[1]
    assert len(record(f"order {gap} --n-best 3")["alternatives"]) == 2
    assert sorted(record(f"place {gap} --event ate")["positions"]) == [0, 1, 2, 3]
    asked, expected = (
        record(f"before ate left --context {gap}"),
        jtemporal.before("ate", "left", folder, context=[DAY[0], *DAY[2:]]),
    )
    assert asked["probability"] == pytest.approx(expected if asked["answer"] == "before" else 1 - expected)
    (tmp_path / "day.jsonl").write_text(to_json(sequence(0, 1, 2, 3)))
    assert record(f"evaluate eot --data {tmp_path}/day.jsonl --task unseen-insertion")["top_1_longer"] == 100
    assert record(f"evaluate eot --data {tmp_path}/day.jsonl --task infilling")["rouge_l"] == 100
    (tmp_path / "days.jsonl").write_text(f"{to_json(sequence(0, 1, 2, 3))}\n" * 2)
    score = functools.partial(guess_scores, eot.load(folder))
    ranked = record(f"evaluate eot --data {tmp_path}/days.jsonl --task infill-ranking")
    assert ranked == evaluation.infill_ranking(score, [sequence(0, 1, 2, 3)] * 2, 0)
    for command, message in [
        ("evaluate eot --data mctaco --threshold 2", "threshold must be from 0 to 1"),
        (f"infill {gap} --at 4", "at must be from 0 to 3"),
        (f"infill {gap} --at 1 --top-p 0", "top_p must be"),
        (f"complete {gap} --missing 9", "at most 5 events"),
        (f"order {gap} --n-best 0", "1 or more"),
    ]:
        code, out, err = run(f"{command} --model {folder}")
        assert (code, out) == (2, "")
        assert message in err


def test_a_blind_sheet_is_scored_by_majority(run, folder, tmp_path):
    (tmp_path / "days.jsonl").write_text(f"{to_json(sequence(0, 1, 2, 3))}\n" * 2)
    command = f"evaluate sheet --data {tmp_path}/days.jsonl --models {folder} --out {tmp_path}/sheet.csv"
    assert [run(command)[0], run(command)[0]] == [0, 2]
    assert folder.name not in (tmp_path / "sheet.csv").read_text()
    score = f"evaluate ratings --key {tmp_path}/sheet.key.json --json"
    assert "needs two ratings" in run(f"{score} {tmp_path}/sheet.csv")[2]
    header, *rows = csv.reader((tmp_path / "sheet.csv").open(encoding="utf-8-sig"))
    for rater, ratings in enumerate([("20", "00"), ("21", "00"), ("02", "22")]):
        with (tmp_path / f"{rater}.csv").open("w", newline="") as file:
            filled = [[*row[:4], *pair] for row, pair in zip(rows, ratings, strict=True)]
            csv.writer(file, delimiter=",;\t"[rater]).writerows([header, *filled])
    scores = json.loads(run(f"{score} {tmp_path}/0.csv {tmp_path}/1.csv {tmp_path}/2.csv")[1])
    assert scores["systems"] == {str(folder): {"items": 2, "coherence": 1.0, "temporality": 0.5}}
