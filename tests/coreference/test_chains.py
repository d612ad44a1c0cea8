"""The metric, the clustering and its vetoes, actors, and the shipped classifier on fresh texts."""

import re

import numpy as np
import pytest
from affair import article
from tokenizers import Tokenizer

import jtemporal
from jtemporal.chronology.assembly import document_of, text_dates
from jtemporal.chronology.verbs import stem
from jtemporal.coreference.clustering import Scored, clusters
from jtemporal.coreference.vetoes import facts_of, may_join
from jtemporal.data import Dates, Document, Mention
from jtemporal.extract import Argument, ExtractedEvent, Extraction
from jtemporal.extract.actors import with_actors
from jtemporal.metrics import coreference_scores


def test_the_scores_are_those_worked_out_by_hand():
    scores = coreference_scores("aaabb", "xxyyz")
    assert scores["muc"] == pytest.approx(40)  # 1 of 3 links found, and 1 of 2 right
    assert scores["b_cubed"] == pytest.approx(64)  # recall 8/15, precision 4/5
    assert scores["ceaf_e"] == pytest.approx(200 * (4 / 5 + 2 / 3) / 5)
    assert coreference_scores("aab", "xxy")["conll"] == 100


def test_inflections_have_one_stem():
    forms = ["struck strikes striking", "stop stopped", "denied deny denies", "use used", "die died dying"]
    assert [len({*map(stem, words.split())}) for words in forms] == [1] * 5 and stem("bed") != stem("be")


def test_clusters_are_joined_by_the_mean_of_the_pairs_that_were_compared():
    def chains(pairs, **options):
        blocks = [range(n, n + 1) for n in range(3)]
        scored = [Scored(blocks[a], blocks[b], np.array([[p]])) for (a, b), p in pairs.items()]
        return sorted(clusters(3, scored, 0.5, **options), key=min)

    assert chains({(0, 1): 0.9, (1, 2): 0.7}) == [{0: 0.9, 1: pytest.approx(0.8), 2: 0.7}]
    assert chains({(0, 1): 0.9, (1, 2): 0.7, (0, 2): 0.0}) == [{0: 0.9, 1: 0.9}, {2: 0}]
    vetoed = chains({(0, 1): 0.9, (1, 2): 0.7}, may_join=lambda one, other, _: 0 not in [*one, *other])
    assert list(map(set, vetoed)) == [{0}, {1, 2}]


@pytest.mark.parametrize(
    ("texts", "may"),
    [
        ({"2024-03-09": "It {fell} on [2024-03-03]. She said it {fell} in [2024-03]."}, True),
        ({"2024-03-09": "It {fell} on [2024-03-03]. She said it {fell} on [2024-03-04]."}, False),
        ({"2024-03-09": "It {fell}. She said it {fell} again."}, False),
        ({"2024-03-09": "It {fell}. She said it had not {fallen}."}, False),
        ({"2024-03-09": "It was {sold}. She said they will {sell} it."}, False),
        ({"2024-03-09": "He {rang}. He {sat}. He {ate}. He {read}. He {rang}."}, False),
        ({"2024-03-04": "It {fell} on [2024-03-03].", "2024-03-09": "It {fell} on [2024-03-05]."}, True),
        ({"2024-03-04": "We {met} on [2024-03-03].", "2024-04-09": "We {met} on [2024-04-08]."}, False),
        ({"2024-03-04": "We {met}.", "2024-04-09": "We {met} on [2024-04-08]."}, False),
        ({"2024-03-04": "We {met} in [2019].", "2024-04-09": "We {met} in [2020]."}, True),
    ],
)
def test_what_keeps_the_first_and_the_last_mention_apart(texts, may):
    timelines = [article("a", written, text) for written, text in texts.items()]
    facts = [facts_of(document_of(one), text_dates(one)) for one in timelines]
    text_of = np.repeat(range(len(facts)), [*map(len, facts)])
    assert may_join(np.concatenate(facts), text_of, [0], [len(text_of) - 1], 0.9) == may


@pytest.mark.parametrize(
    ("marked", "actors"),
    [
        (
            "<Dr Una Pike> {left}. <She> {rang} <the police>. <Pike> {slept}.",
            "Una Pike|Una Pike,police|Una Pike",
        ),
        ("<Al Fox> {met} <Bo Lim>. <He> {left}. <They> {wrote}.", "Al Fox,Bo Lim||"),
        ("<She> {wed} <Al Fox>. <She> {left}.", "Al Fox|"),
        ("<Mr Fox> {met} <Ms Lim>. <She> {paid} <him>.", "Fox,Lim|Lim,Fox"),
        ("<The driver, Eva Moss,> {hit} <a wall>. <Rain> {fell} like rain.", "Eva Moss|"),
        ("<The Bank of Orm and two lawyers> {sued} <Tal Ltd>. <He> {won}.", "Bank of Orm,lawyers,Tal Ltd|"),
    ],
)
def test_actors_are_people_and_bodies_and_a_doubtful_pronoun_is_left_out(fixtures, marked, actors):
    text, mentions, events = re.sub("[<>{}]", "", marked), [], []
    for number, sentence in enumerate(re.finditer(r"[^.]+\.", marked)):
        spans = {"<": [], "{": []}
        for mark in re.compile(r"([<{])(.*?)[>}]").finditer(marked, *sentence.span()):
            start = len(re.sub("[<>{}]", "", marked[: mark.start()]))
            spans[mark[1]].append((mark[2], start, start + len(mark[2])))
        mentions.append(Mention(f"e{number}", *spans["{"][0]))
        arguments = tuple(Argument(f"ARG{n}", *span) for n, span in enumerate(spans["<"]))
        events.append(ExtractedEvent(f"e{number}", "", *spans["{"][0], number, arguments))
    tokenizer = Tokenizer.from_file(str(fixtures / "tiny-roberta" / "tokenizer.json"))
    found = with_actors(
        Document("a", text, tuple(mentions)), Extraction("a", text, tuple(events), ()), Dates(), tokenizer
    )
    assert "|".join(",".join(event.actors) for event in found.events) == actors


@pytest.mark.weights
def test_the_three_articles_give_one_row_for_each_event(examples):
    found = jtemporal.timeline([*sorted((examples / "warehouse").iterdir()), ""], merge=True)
    told = {mentions[0].text: mentions for mentions in found.main_events()}
    assert len(told) == len(found.main_events())
    assert [len(told[word]) > 1 for word in ("destroyed", "doubled", "arrested", "opened")] == [1, 1, 1, 0]
    order = ["opened", "doubled", "destroyed", "arrested", "convicted", "sentence"]
    assert [word for word in told if word in order] == order
    assert "Martin Dray" in told["sentence"][0].actors
    assert len(found.conflicts) == 1 and "2024-03-04" in found.conflicts[0]


@pytest.mark.weights
def test_a_second_mention_takes_its_own_entry_and_other_deeds_stay_apart():
    found = jtemporal.timeline(
        "On 2 May a pump failed. We replaced the pump, and Ola Berg forged the log and bribed a guard.\n\n"
        "- 08:10: The pump fails\n- 09:40: An alarm sounds\n- 11:15: The pump is replaced",
        date="2021-05-04",
    )
    rows = [(mentions[0].earliest, [x.text for x in mentions]) for mentions in found.main_events()]
    assert ("2021-05-02T11:15", ["replaced", "replaced"]) in rows
    assert (None, ["forged"]) in rows and (None, ["bribed"]) in rows
