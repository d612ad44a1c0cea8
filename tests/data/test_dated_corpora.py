"""The corpora of events, times and links: files written here in their formats, and the real ones."""

import json
import tarfile
import zipfile

import pytest
from tiny_ewt import write_archive, write_ewt

from jtemporal import InputError
from jtemporal.data import Link, load_documents
from jtemporal.data.corpora import maccrobat
from jtemporal.data.io import tokens

TDG = """filename:<doc id="7" url="x" title="Mill">:SNT_LIST
Monday , May 6 , 2013
The mill -LRB- now shut -RRB- burned on Friday .
It will reopen .
EDGE_LIST
0_0_5\tTimex\t-1_-1_-1\tDepend-on
1_8_8\tTimex\t0_0_5\tincluded
1_6_6\tEvent\t1_8_8\tincluded
2_2_2\tEvent\t0_0_5\tafter
2_2_2\tEvent\t1_6_6\tafter
"""


def triples(links):
    return [(link.source, link.target, link.label) for link in links]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JTEMPORAL_DATA", str(tmp_path))
    return lambda name: (tmp_path / name).mkdir() or tmp_path / name


def test_tokens_are_joined_as_people_write():
    text, (spans,) = tokens.joined(
        [["``", "It", "is", "n't", "$", "5", ",", "''", "Ann", "'s", "son", "said", "."]]
    )
    assert text == "\"It isn't $5,\" Ann's son said." and text[slice(*spans[-2])] == "said"


def test_tdg(folder):
    (file := folder("tdg") / "dev.txt").write_text(TDG)
    (document,) = load_documents("tdg", "dev")
    assert (document.text, document.date) == (
        "The mill (now shut) burned on Friday. It will reopen.",
        "2013-05-06",
    )
    assert triples(document.links) == [("e2", "e1", "after")]
    assert triples(document.time_links) == [("e1", "t1", "is_included"), ("e2", "t0", "after")]
    file.write_text(TDG.replace("2_2_2", "2_9_9"))
    with pytest.raises(InputError, match="names no words"):
        load_documents("tdg", "dev")


def test_omnitemp_orders_starts_and_drops_what_is_no_event(folder):
    mentions = [{"m_id": str(n), "tokens_ids": [n]} for n in (4, 1, 0)]
    pairs = [{"_firstId": "1", "_secondId": "4", "_relation": "equal"}]
    record = {"tokens": "It rained and we ran".split(), "allMentions": mentions, "allPairs": pairs}
    (folder("omnitemp") / "one.json").write_text(json.dumps(record))
    (document,) = load_documents("omnitemp", "test")
    assert [event.text for event in document.events] == ["rained", "ran"]
    assert triples(document.links) == [("e1", "e4", "simultaneous")] and document.links[0].starts_only


def test_maccrobat_orders_whole_groups(folder):
    text = "Fever and cough, in May. Surgery followed a scan."
    kinds = {"Fever": "Sign", "cough": "Sign", "May": "Date", "Surgery": "Procedure", "scan": "Procedure"}
    rows = [
        f"T{n}\t{kind} {text.index(word)} {text.index(word) + len(word)}\t{word}\nE{n}\t{kind}:T{n} "
        for n, (word, kind) in enumerate(kinds.items(), 1)
    ]
    rows += ["*\tOVERLAP E1 E2 E3", "R1\tBEFORE Arg1:E3 Arg2:E5\t", "R2\tAFTER Arg1:E4 Arg2:E5\t"]
    write_archive(folder("maccrobat") / "maccrobat.tar.xz", {"m/1.txt": text, "m/1.ann": "\n".join(rows)})
    (document,) = load_documents("maccrobat")
    assert [event.text for event in document.events] == ["Fever", "cough", "Surgery", "scan"]
    order = [("E1", "E4"), ("E1", "E5"), ("E2", "E4"), ("E2", "E5"), ("E5", "E4")]
    assert document.links == tuple(Link(*pair, "before", starts_only=True) for pair in order)
    assert maccrobat.read("train", implied=False)[0].links == document.links[-1:]


@pytest.mark.parametrize(
    ("sliders", "link"),
    [
        (["0 50 50 100"], ("before", False)),
        (["0 60 40 100"], ("before", True)),
        (["40 60 0 100"], ("is_included", False)),
        (["0 30 1 100"], ("simultaneous", True)),
        (["0 10 50 60", "0 100 50 60", "50 60 0 10"], ("before", True)),
        (["0 10 50 60", "0 100 0 100", "50 60 0 10"], ("vague", False)),
    ],
)
def test_uds_time_joins_ewt_although_its_sentence_numbers_are_one_off(folder, tmp_path, sliders, link):
    write_ewt(tmp_path)
    words = [f"Sentence{n}.ID Pred{n}.Token Pred{n}.Text Pred{n}.Lemma" for n in (1, 2)]
    header = f"Split {' '.join(words)} Pred1.Beg Pred1.End Pred2.Beg Pred2.End"
    rows = [f"dev 2 2 sold sell 3 3 open open {x}" for x in sliders] + [
        "dev 1 2 ran run 2 3 open open 0 1 2 3"
    ]
    with zipfile.ZipFile(folder("uds-time") / "UDS_T_v1.0.zip", "w") as archive:
        table = "\n".join([header, *rows]).replace(" ", "\t")
        archive.writestr("UDS_T_v1.0/time_eng_ud_v1.2_2015_10_30.tsv", table)
    (document,) = load_documents("uds-time", "dev")
    assert [event.text for event in document.events] == ["sold", "open"]
    assert document.links == (Link("e1", "e2", *link),) and len(document.skipped) == 1


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("corpus", "split", "counts"),
    [
        ("tdg", "dev", (50, 1298, 325, 1717)),
        ("wikiwars", "dev", (5, 0, 654, 0)),
        ("eventstoryline", "dev", (25, 311, 67, 863)),
        ("maccrobat", "dev", (20, 12566, 0, 0)),
        ("uds-time", "dev", (232, 5607, 0, 0)),
        ("narrativetime", "train", (20, 16796, 135, 0)),
        ("omnitemp", "test", (20, 2401, 0, 0)),
    ],
)
def test_the_real_ones(corpus, split, counts):
    documents = load_documents(corpus, split)
    totals = (sum(len(getattr(d, name)) for d in documents) for name in ("links", "times", "time_links"))
    assert (len(documents), *totals) == counts


def test_ecbplus_reads_each_article_once_with_the_chains_of_its_events(folder):
    rows = [(0, "http", "-"), (1, "Al", "(HUM1)"), (1, "checked", "(ACT7"), (1, "in", "ACT7)"), (1, ".", "-")]
    rows += [(2, "No", "-"), (2, "fuss", "(Singleton_NEG__3)")]

    def article(name):
        lines = "".join(f"{name}\t{sentence}\t0\t{word}\t{mark}\n" for sentence, word, mark in rows)
        return f"#begin document ({name}); part 000\n{lines}\n#end document\n"

    root = folder("ecbplus")
    with tarfile.open(root / "ecbplus.tar.xz", "w:xz") as archive:
        for file in "a.conll", "b.conll":
            (root / file).write_text(article("36/36ecb/1") + article("35/35ecb/1"))
            archive.add(root / file, f"ecbplus/{file}")
    (document,) = load_documents("ecbplus", "test")
    assert (document.text, [e.text for e in document.events]) == (
        "Al checked in. No fuss",
        ["checked in", "fuss"],
    )
    assert [one.chain for one in document.coreference] == ["ACT7", "Singleton_NEG__3"]
