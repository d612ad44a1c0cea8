"""The parts of extraction that need no model."""

import itertools

import numpy as np
import pytest

from jtemporal.data import Document, Link, Mention, sentences
from jtemporal.data.corpora import ewt
from jtemporal.data.corpora.ewt import Role
from jtemporal.data.io import articles
from jtemporal.data.io.prose import datelines
from jtemporal.extract import Argument, ExtractedEvent, Extraction, sequences, tags
from jtemporal.extract.chains import chains
from jtemporal.extract.events import phrase


def test_ewt_joins_words_and_roles(monkeypatch, tiny_corpora, caplog):
    monkeypatch.setenv("JTEMPORAL_DATA", str(tiny_corpora))
    (document,) = ewt.read("train")
    second = document.sentences[1]
    assert [document.text[start:end] for start, end in second.words[:4]] == ["She", "did", "n't", "open"]
    assert second.frames == ((3, (("ARG0", 0, 1), ("ARGM-NEG", 2, 3), ("ARG1", 4, 7))),)
    assert (second.root, len(document.sentences)) == (3, 3)
    assert "left out 1 sentences" in caplog.text
    assert ewt.verb_lemmas()["sold"] == "sell"


def test_viterbi_finds_the_best_valid_tags():
    labels, rng = ["A", "B"], np.random.default_rng(0)
    valid = [
        path
        for path in itertools.product(range(5), repeat=5)
        if path[2] == 0 and all(b % 2 or b == 0 or a in (b, b - 1) for a, b in itertools.pairwise((0, *path)))
    ]
    for logits in rng.normal(size=(50, 5, 5)):
        best = max(valid, key=lambda path: logits[range(5), path].sum())
        assert tuple(tags.encode(tags.decode(logits, 2, labels), labels, 5)) == best


def test_a_phrase_keeps_auxiliaries_particles_and_spacing():
    text = "Sadly, Ann didn’t hand\nout the maps, so we left."
    roles = [Role("ARG0", 2, 3), Role("ARGM-NEG", 4, 5), Role("ARG1", 7, 9)]
    assert phrase(text, sentences.words(text), range(5, 6), roles) == "Ann didn’t hand out the maps"
    text, roles = "He has a dog that barks", [Role("ARG0", 2, 4), Role("R-ARG0", 4, 5)]
    assert phrase(text, sentences.words(text), range(5, 6), roles) == "a dog that barks"


def test_headlines_and_list_items_are_sentences_but_wrapped_lines_are_not():
    text = (
        "Ferry 🚢 sinks\r\nThe ferry left the harbour at noon, and an hour later Captain\r\n"
        "Holt said “we can’t go on”. It sank.\n- first\n- second"
    )
    found = [text[sentence[0][0] : sentence[-1][1]] for sentence in sentences.split(text)]
    assert [sentence.split()[0] for sentence in found] == ["Ferry", "The", "It", "-", "-"]
    assert found[1].endswith("go on”.")
    narrow = "The ferry left with Mr.\nHolt aboard, and Captain\nLee steered it out of the\nharbour.\n\n"
    assert len(sentences.split(narrow + "Source " * 30)) == 2


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("Title\n\nLYON, 8 March 2024 — It rained.", "2024-03-08"),
        ("Friday, March 8th, 2024\nIt rained.", "2024-03-08"),
        ("Title\nDate: 2024-03-08 10:15", "2024-03-08"),
        ("Published Sept. 1, 2020", "2020-09-01"),
        ("The mill burned on 8 March 1924 and was rebuilt.", None),
        ("On March 8, 1924, the mill burned.", None),
        ("03/04/2024\nIt rained.", None),
        ("Ann Lee (12 May 1931 – 3 June 2001) was a poet.", None),
        ("He was born in Paris on\n4 May 1950\nand died.", None),
        ("Deadline: 1 June 2030\nDate: 8 March 2024", "2024-03-08"),
        ("NEW YORK, March 8, 2024 (Wire) - It rained.", "2024-03-08"),
        ("30 February 2024", None),
        ("Dated: 07-Nov-1991\nThe dam held.", "1991-11-07"),
        ("Sep-30-2001\nThe dam held.", "2001-09-30"),
        ("Date: 25/12/2020\nThe dam held.", "2020-12-25"),
        ("Date: 12/25/2020\nThe dam held.", "2020-12-25"),
        ("Last updated: 9 May 2021\nFirst published on 1st of May 2021", "2021-05-01"),
        ("Updated May 9, 2021 | Published May 1, 2021", "2021-05-01"),
        ("Updated: 9 May 2021\nThe dam held.", "2021-05-09"),
        ("The dam\n3 June 1931 – Work began.\n9 July 1936 – It opened.", None),
        ("Monday, 3 June 2024\nWe sailed.\n\nTuesday, 4 June 2024\nWe landed.", None),
        ("1 May 2021\n3 June 1931 – Work began.\n9 July 1936 – It opened.", "2021-05-01"),
    ],
)
def test_only_a_dateline_dates_a_text(text, date):
    assert datelines.dateline(text) == date


def test_timeml_is_told_from_text(tmp_path):
    (tmp_path / "a.TXT").write_text(
        '<?xml version="1.0"?>\n<TimeML>It <EVENT eid="x">rained</EVENT>.</TimeML>'
    )
    (tmp_path / "b.txt").write_text("</script> <b>It</b> rained.")
    (tmp_path / "c.html").write_text("<p>It rained.</p>")
    assert articles.read_document(tmp_path / "a.TXT").events == (Mention("x", "rained", 3, 9),)
    assert articles.read_document(tmp_path / "b.txt") == Document("b", "</script> <b>It</b> rained.", ())
    assert articles.read_document(tmp_path / "c.html") == Document("c", "It rained.", ())


def story(*lines):
    """Each line is a sentence's number, a subject, a verb and an object."""
    events = []
    for n, line in enumerate(lines):
        sentence, subject, verb, thing = line.split("|")
        arguments = (
            Argument("ARG0", subject, 9 * n, 9 * n + 1),
            Argument("ARG1", thing, 9 * n + 4, 9 * n + 5),
        )
        text = f"{subject} {verb} {thing}"
        events.append(ExtractedEvent(verb, text, verb, 9 * n + 2, 9 * n + 3, int(sentence), arguments))
    return Extraction("s", "", tuple(events), chains(events))


STORY = story(
    "0|Ann|bought|a red kite",
    "1|She|ran|a mile",
    "1|she|lost|the kite",
    "2|Bob|baked|a pie",
    "3|He|ate|the pie in a minute",
    "4|Rain|hit|the roof",
)


def verbs(found):
    return {" ".join(event.predicate for event in sequence.events) for sequence in found}


def test_chains_follow_names_pronouns_and_heads():
    assert set(STORY.chains) == {("bought", "ran", "lost"), ("bought", "lost"), ("baked", "ate")}


def test_narrated_chains_take_one_event_a_sentence_and_two_shuffles():
    assert verbs(sequences.narrated(STORY)) == {"bought ran", "bought lost", "baked ate"}
    assert "bought ran lost" in verbs(sequences.narrated(STORY, one_a_sentence=False))
    long = story(*(f"{n}|Ann|v{n}|it" for n in range(13)))
    assert [len(sequence.events) for sequence in sequences.narrated(long)] == [6, 7]
    for sequence in sequences.with_shuffles(sequences.narrated(STORY), 0):
        assert sorted(sequence.shuffles) == [(0, 1), (1, 0)]


def test_annotated_chains_are_ordered_by_their_links_alone():
    mentions = tuple(Mention(event.id, "", 0, 0) for event in STORY.events)

    def chains_of(*links):
        document = Document("s", "", mentions, tuple(Link(*link.split(), "before", True) for link in links))
        return verbs(sequences.annotated(document, STORY))

    assert chains_of("lost hit", "hit ran", "ran bought") == {"lost ran bought", "lost bought"}
    assert chains_of("bought ran", "bought lost") == {"bought ran", "bought lost"}
    assert chains_of("baked ate", "ate baked") == set()


@pytest.mark.parametrize(
    "text",
    [
        "The shop shut at 6 p.m. | Cleaners came at 7 p.m. | They left late.",
        "At 6 p.m. Maria locked the door.",
        "It shut at 6 p.m. Friday, opened at 9 a.m. March 3 and shut at 5 p.m. New York time.",
        "It shut at 6 p.m. EST, or 3 p.m. Pacific, and at 8 p.m. the staff left.",
    ],
)
def test_a_clock_time_may_end_a_sentence(text):
    plain = text.replace("| ", "")
    assert [plain[words[0][0] : words[-1][1]] for words in sentences.split(plain)] == text.split(" | ")
