import numpy as np
import pytest

from jtemporal import InputError, eot
from jtemporal.data import Event, EventSequence, read_sequences
from jtemporal.eot.batches import Batches


def sequence(*events):
    return EventSequence("s", tuple(Event(e) if isinstance(e, str) else e for e in events))


def spelled(tagger, tokens):
    tags = [" [A]", " [E]", *(f" [E{i}]" for i in range(1, 7))]
    return "".join(tags[t - 400] if t >= 400 else tagger.tokenizer.decode([t], False) for t in tokens)


def test_tags_follow_the_paper(untrained):
    tagger = untrained.tagger
    events = tagger.tokenize(sequence(Event("Al  woke\nup", "woke"), Event("Al ate", "ate"), "Al left"))
    example = tagger.example(events, [2, 0])
    assert spelled(tagger, example.source) == "<s> [E1] Al left [E2] Al woke up</s>"
    assert (
        spelled(tagger, example.labels)
        == "<s> [E2] woke [A] Al woke up [E] ate [A] Al ate [E1] [A] Al left</s>"
    )
    for index, text in enumerate([" Al left", " Al woke up"]):
        assert spelled(tagger, np.array(example.source)[np.array(example.source_events) == index]) == text


@pytest.mark.parametrize("base", ["tiny", pytest.param("facebook/bart-base", marks=pytest.mark.weights)])
def test_text_that_looks_like_a_tag_stays_text(untrained, base):
    tagger = (
        untrained.tagger if base == "tiny" else eot.prepare(eot.TrainConfig(base=base, lora_rank=0)).tagger
    )
    text = "a [E1] [A] </s> <s><pad> <mask> <unk> é 日本"
    (event,) = tagger.tokenize(sequence(text))
    assert all(4 < token < tagger.config.vocab_size - 1 for token in event.text)
    assert tagger.tokenizer.decode(event.text) == f" {text}"


def test_what_the_model_cannot_hold_is_refused(untrained):
    with pytest.raises(InputError, match="sequence s: 7 events, but the model holds at most 6"):
        untrained.tagger.tokenize(sequence(*"abcdefg"))
    assert untrained.tagger.tokenize(sequence("the " * 156))
    with pytest.raises(InputError, match=r"161 tokens.*at most 160"):
        untrained.tagger.tokenize(sequence("the " * 157))


def test_corruption_shuffles_deletes_and_keeps_one():
    rng = np.random.default_rng(0)
    kept = [eot.corrupt(rng, 5) for _ in range(4000)]
    assert all(len(set(indices)) == len(indices) for indices in kept)
    assert np.mean([len(indices) for indices in kept]) == pytest.approx(5 * 0.85, abs=0.05)
    assert np.bincount([indices[0] for indices in kept]) == pytest.approx([800] * 5, abs=80)
    assert len(eot.corrupt(rng, 5, deletion=1.0)) == 1


def test_an_epoch_shows_each_sequence_once_in_few_shapes(untrained):
    sequences = [sequence("the " * words, "a") for words in range(1, 121)]
    batch_at, lengths, shapes, step = (
        Batches(untrained.tagger, sequences, eot.TrainConfig()).for_training,
        [],
        set(),
        0,
    )
    while len(lengths) < len(sequences):
        batch, step = batch_at(step), step + 1
        lengths += [length for length in batch.label_mask.sum(1) if length]
        shapes.add((batch.source.shape, batch.labels.shape))
    assert sorted(lengths) == list(range(8, 128))
    assert 2 <= len(shapes) <= 4


def test_a_batch_depends_on_its_step_alone(untrained, examples):
    stories = [sequence(*story.events[:2]) for story in read_sequences(examples / "stories.tsv")]
    first, second = (Batches(untrained.tagger, stories, eot.TrainConfig()).for_training for _ in range(2))
    in_turn = [first(step) for step in range(20)]
    assert np.array_equal(second(19).source, in_turn[19].source)
    assert not np.array_equal(in_turn[18].source, in_turn[19].source)
