import codecs
import logging

import pytest

from jtemporal import InputError
from jtemporal.data import Link, load_documents, read_timeml
from jtemporal.data.corpora import registry
from jtemporal.data.corpus import DOCUMENTS
from jtemporal.data.io.glove import read_glove
from jtemporal.data.io.link_tables import linked, read_rows
from jtemporal.metrics import relation_scores

BODY = 'The café <EVENT eid="e1">opened</EVENT> <TIMEX3 tid="t1">today</TIMEX3> &amp; '
BODY += '<EVENT eid="e2">shut</EVENT>.'
FULL = f"""<TimeML><DOCID>day</DOCID><DCT><TIMEX3 tid="t0" value="2020-01-02">2 Jan</TIMEX3></DCT>
<EXTRAINFO>wire</EXTRAINFO><TEXT>{BODY}</TEXT><MAKEINSTANCE eiid="ei2" eventID="e1"/>
<MAKEINSTANCE eiid="ei1" eventID="e2"/><MAKEINSTANCE eiid="ei7" eventID="e2"/>
<TLINK lid="l1" eventInstanceID="ei2" relatedToEventInstance="ei1" relType="IBEFORE"/>
<TLINK lid="l2" eventInstanceID="ei2" relatedToTime="t0" relType="IS_INCLUDED"/>
<TLINK lid="l3" eventInstanceID="ei2" relatedToEventInstance="ei9" relType="BEFORE"/>
<TLINK lid="l4" eventInstanceID="ei1" relatedToEventInstance="ei7" relType="BEFORE"/>
<TLINK lid="l5" eventInstanceID="ei1" relatedToEventInstance="ei2" relType="SOON"/></TimeML>"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "in.tml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_timeml(tmp_path / "in.tml")

    return read


def test_a_full_document(read):
    document = read(FULL)
    assert (document.id, document.date, document.text) == (
        "day",
        "2020-01-02",
        "The café opened today & shut.",
    )
    assert [(event.id, event.start, event.end) for event in document.events] == [
        ("e1", 9, 15),
        ("e2", 24, 28),
    ]
    assert document.links == (Link("e1", "e2", "before"),)


def test_every_link_that_is_left_out_is_reported(read, tmp_path, caplog):
    assert len(read(FULL).skipped) == 4
    with caplog.at_level(logging.INFO):
        load_documents(tmp_path)
    expected = ["a time (first", "l3 (ei9)", "to itself", "l5 ('SOON')"]
    assert all(part in message for part, message in zip(expected, caplog.messages, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        f'<TimeML>{BODY}<TLINK eventID="e1" relatedToEvent="e2" relType="before"/></TimeML>',
        f'<TimeML xmlns="urn:x"><DOCID>in</DOCID>{BODY.replace("eid=", "eiid=")}'
        '<TLINK eventInstanceID="e1" relatedToEventInstance="e2" relType="BEFORE"/></TimeML>',
    ],
    ids=["eid", "eiid"],
)
def test_without_text_date_or_instances(read, content):
    bare, full = read(content), read(FULL)
    assert (bare.id, bare.date, bare.text, bare.events, bare.links) == (
        "in",
        None,
        full.text,
        full.events,
        full.links,
    )


def test_an_event_in_the_title_is_kept(read):
    document = read(f'<TimeML><TITLE>A <EVENT eid="e0">sale</EVENT></TITLE><TEXT>{BODY}</TEXT></TimeML>')
    assert document.text.startswith("A sale\n\nThe café")
    assert [event.text for event in document.events] == ["sale", "opened", "shut"]


@pytest.mark.parametrize(
    ("declared", "actual"),
    [("UTF-8", "utf-16"), ("ISO-8859-1", "utf-8"), ("macintosh",) * 2, ("UTF-8", "cp1252")],
)
def test_encodings(read, declared, actual):
    assert read(f'\r\n<?xml version="1.0" encoding="{declared}"?>\r\n{FULL}'.encode(actual)) == read(FULL)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("It rained.", "is not TimeML"),
        ("<html><p>It rained.</p></html>", "is XML, but not TimeML"),
        ('<?xml version="1.0"?>\n<TimeML>\nA & B</TimeML>', "line 3: not valid XML"),
        ('<!DOCTYPE TimeML [<!ENTITY a "b">]><TimeML>&a;</TimeML>', "never expanded"),
        (f"<TimeML>{BODY}{BODY}</TimeML>", "line 1: event e1 is marked twice"),
        ("<TimeML>\n<EVENT>ran</EVENT></TimeML>", "line 2: the EVENT 'ran' has no eid"),
        ('<TimeML><EVENT eid="e1"/></TimeML>', "marks no text"),
        (f"<TimeML>{'<s>' * 5000}{'</s>' * 5000}</TimeML>", "nested more than"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_timeml(read, content, message):
    with pytest.raises(InputError, match=f"in.tml.*{message}"):
        read(content)


def test_link_tables(read, tmp_path):
    table = tmp_path / "links.tsv"
    table.write_bytes(
        b'day\te2\t"e1"\tii\r\nday\tt0\te1\ts\r\nday\te1\te9\tb\r\n\r\nday\topened\tshut\t2\t1\tEQUAL\r\n'
    )
    document = linked(read(FULL), read_rows(table)["day"])
    assert document.links == (Link("e2", "e1", "is_included"), Link("e1", "e2", "simultaneous", True))
    assert [row.place.split(", ")[-1] for row in document.skipped] == ["line 2", "line 3 (e9)"]
    table.write_text("day\te1\te2\tsoon\n")
    with pytest.raises(InputError, match="line 1: 'soon' is not a label"):
        read_rows(table)


def test_a_link_table_may_be_a_csv_with_a_title_and_a_header(read, tmp_path):
    (table := tmp_path / "links.csv").write_text("Run 3;;;\nDocument;From;To;Label\nday;e1;e2;before;\n")
    assert linked(read(FULL), read_rows(table)["day"]).links == read(FULL).links


def test_a_repeated_link_counts_once_and_a_conflict_is_named(read, tmp_path, caplog):
    def with_link(kind):
        return read(
            FULL.replace("</TimeML>", f'<TLINK eventID="e2" relatedToEvent="e1" relType="{kind}"/></TimeML>')
        )

    answer = [read(FULL).links]
    assert relation_scores([with_link("AFTER")], answer) == relation_scores([read(FULL)], answer)
    assert relation_scores([with_link("BEFORE")], answer)["recall"] == 50
    load_documents(tmp_path)
    assert "conflict" in caplog.messages[-1] and "in.tml, e1 and e2" in caplog.messages[-1]


def test_an_outside_dtd_is_not_read(read, tmp_path):
    (dtd := tmp_path / "mine.dtd").write_text('<!ENTITY word "secret">')
    head = f'<!DOCTYPE TimeML SYSTEM "{dtd.as_uri()}">'
    assert read(head + FULL) == read(FULL)
    with pytest.raises(InputError, match="undefined entity"):
        read(head + FULL.replace("café", "&word;"))


def test_links_leave_no_trace_in_the_text(read):
    link = '<TLINK eventID="e1" relatedToEvent="e2" relType="BEFORE"/>\n'
    body = f'It <EVENT eid="e1">rained</EVENT>\n{link}and <EVENT eid="e2">froze</EVENT>.\n'
    marked = f"<TimeML>{body}{link * 2}</TimeML>"
    assert read(marked).text == read(marked.replace(link, "")).text == "It rained\nand froze.\n"


def test_word_vectors(tmp_path):
    path = tmp_path / "glove.txt"
    path.write_bytes(codecs.BOM_UTF8 + b"2 2\r\nrain 1 -2.5 \r\n. . . 3 4\r\n\r\n")
    assert {word: x.tolist() for word, x in read_glove(path).items()} == {"rain": [1, -2.5], ". . .": [3, 4]}
    for line in ("sun 1", "sun 1 nan", "sun 1 two", "sun 1 2 3"):
        path.write_text(f"rain 1 2\n{line}\n")
        with pytest.raises(InputError, match="line 2: expected a word and 2 numbers"):
            read_glove(path)


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("corpus", "links", "unresolved", "gold_consistency"),
    [
        ("tdd-auto", [32607, 1435, 4258], 0, 99.8),
        ("tdd-man", [3987, 650, 1500], 13, 88.6),
        ("tb-dense", [4032, 629, 1427], 0, 100),
        ("matres", [11037, 1389, 837], 4, 100),
    ],
)
def test_the_corpora(corpus, links, unresolved, gold_consistency):
    splits = [load_documents(corpus, split) for split in ("train", "dev", "test")]
    assert [sum(len(document.links) for document in split) for split in splits] == links
    reasons = [row.reason for split in splits for document in split for row in document.skipped]
    assert sum("lacks" in reason for reason in reasons) == unresolved
    scores = relation_scores(splits[2], [document.links for document in splits[2]])
    assert (scores["f1"], round(scores["consistency"], 1)) == (100, gold_consistency)


@pytest.mark.corpora
def test_no_corpus_trains_on_what_another_holds_out():
    def ids(*splits):
        return {
            d.id
            for name, corpus in registry.corpora(DOCUMENTS).items()
            for split in set(splits) & set(corpus.splits)
            for d in load_documents(name, split)
        }

    dense_dev = {document.id for document in load_documents("tb-dense", "dev")}
    assert not ids("train") & (ids("test") | dense_dev)
    assert (len(ids("test")), len(dense_dev)) == (616, 5) and len(ids("train")) >= 218


@pytest.mark.parametrize(
    "text",
    [
        "document,target,source,label\nday,e2,e1,before\n",
        "Label;Note;Target;Source;Doc ID\nbefore;checked;e2;e1;day\n",
        "file, first, second, relation\nday, e1, e2, before\n",
    ],
)
def test_a_link_table_is_read_by_its_header(tmp_path, text):
    (table := tmp_path / "links.csv").write_text(text)
    (row,) = read_rows(table)["day"]
    assert (row.source, row.target, row.label) == ("e1", "e2", "before")
