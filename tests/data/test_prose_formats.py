"""One text gives the same words and sentences in every format, and with every blemish."""

import io
import re
import tracemalloc
import zipfile

import docx
import pypdf
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given, settings
from hypothesis import strategies as st
from test_properties import saved

import jtemporal
from benchmarks.models import sample_files as files
from jtemporal import InputError, cli
from jtemporal.data import read_document, read_sequences
from jtemporal.data.sentences import split

WORDS = st.sampled_from(
    "flooded confirmed suffered inspected Zoë café later the river & 3.5 “briefly” well-known it’s".split()
)
SENTENCES = st.lists(WORDS, min_size=2, max_size=12).map(lambda words: f"They {' '.join(words)} there.")
TEXTS = st.lists(st.lists(SENTENCES, min_size=1, max_size=3), min_size=1, max_size=4)
few = settings(max_examples=15)


def read(name, content):
    with saved(name, content) as path:
        return read_document(path)


def sentences_of(name, content):
    text = read(name, content).text
    return [" ".join(text[words[0][0] : words[-1][1]].split()) for words in split(text)]


def prose(text):
    return [" ".join(paragraph) for paragraph in text]


def flat(text):
    return [sentence for paragraph in text for sentence in paragraph]


@pytest.mark.parametrize("ending", files.PROSE)
@few
@given(TEXTS)
def test_every_format_gives_the_same_sentences(ending, text):
    assert sentences_of(f"a{ending}", files.PROSE[ending](prose(text))) == flat(text)


def in_long_words(change):
    return lambda text: re.sub(r"\b([a-z]{3})([a-z]{4,})\b", change, text)


BLEMISHES = {
    "soft hyphens": (".txt", in_long_words("\\1\u00ad\\2")),
    "soft hyphens at line ends": (".txt", in_long_words("\\1\u00ad\n\\2")),
    "hyphens at line ends": (".txt", in_long_words("\\1-\n\\2")),
    "a compound at a line's end": (".txt", lambda text: text.replace("well-", "well-\n")),
    "ligatures": (".txt", lambda text: text.replace("ff", "ﬀ").replace("fi", "ﬁ").replace("fl", "ﬂ")),
    "footnotes": (".txt", lambda text: text.replace("there.", "there.[12][note 3]")),
    "raised footnotes": (".txt", lambda text: text.replace("there.", "there.¹⁴")),
    "page breaks": (".txt", lambda text: text.replace(" there", "\n\n7\n\fthere", 1)),
    "emphasis": (".md", in_long_words(r"_\1\2_")),
    "links": (".md", in_long_words(r"[**\1\2**](https://example.org/was-built 'opened')")),
    "comments and code": (".md", lambda text: f"<!-- revised -->\n\n```\nrun stopped\n```\n\n{text}"),
    "front matter": (".md", lambda text: f"---\nstatus: reviewed\n---\n{text}"),
}


@pytest.mark.parametrize("blemish", BLEMISHES)
@few
@given(TEXTS)
def test_a_blemish_changes_no_word_or_sentence(blemish, text):
    ending, spoil = BLEMISHES[blemish]
    assert sentences_of(f"a{ending}", spoil("\n\n".join(prose(text))).encode()) == flat(text)


@pytest.mark.parametrize("subtype", ["plain", "html"])
@pytest.mark.parametrize("transfer", ["base64", "quoted-printable", "8bit"])
def test_a_mail_gives_its_body_and_the_day_where_it_was_sent(transfer, subtype):
    found = read("a.eml", files.mail(["Zoë left.", "We met."], transfer, subtype))
    assert (found.text, found.date) == ("Zoë left.\n\nWe met.", "2024-05-14")


def test_an_assumed_encoding_is_named_and_can_be_given(caplog):
    with saved("a.txt", "Paweł left.\nŻaneta came.".encode("iso-8859-2")) as path:
        assert read_document(path, encoding="iso-8859-2").text == "Paweł left.\nŻaneta came."
        assert read_sequences(path, encoding="iso-8859-2")[0].events[0].text == "Paweł left."
        assert not caplog.text
        read_document(path)
        assert "Windows-1252 is assumed" in caplog.text and "--encoding" in caplog.text
        for encoding, cause in (
            ("utf-8", "line 1: the text's encoding is not utf-8"),
            ("klingon", "unknown"),
        ):
            with pytest.raises(InputError, match=cause):
                read_document(path, encoding=encoding)


@pytest.mark.parametrize(
    "head",
    [
        "<meta charset=iso-8859-2>",
        "<title>Ż</title><meta http-equiv='Content-Type' content='text/html; charset=ISO-8859-2'>",
    ],
)
def test_a_page_is_read_in_its_declared_charset(head, caplog):
    assert read("a.html", f"{head}<p>Paweł left.</p>".encode("iso-8859-2")).text == "Paweł left."
    assert not caplog.text


def test_a_text_that_is_too_long_is_refused_before_any_model_loads(tmp_path, capsys):
    (path := tmp_path / "a.txt").write_text("It fell. " * 17_000)
    for command in (["timeline"], ["extract"], ["data", "chains", "--out", str(tmp_path / "a.jsonl")]):
        with pytest.raises(SystemExit):
            cli.main([*command, str(path), "--base", "no-such-folder"])
        assert "has 51000 words" in capsys.readouterr().err
    with pytest.raises(InputError, match="has 51000 words"):
        jtemporal.timeline(path, model="no-such-folder")


def test_a_sentence_runs_on_over_the_pages_of_a_pdf():
    sentence = "They " + "walked and " * 700 + "rested."
    assert read("a.pdf", files.pdf([sentence])).text.split() == sentence.split()


def test_tracked_changes_are_read_as_if_accepted():
    document = docx.Document()
    changes = (
        "<w:del><w:r><w:delText>sank</w:delText></w:r></w:del><w:ins><w:r><w:t>docked.</w:t></w:r></w:ins>"
    )
    document.add_paragraph("It ")._p.extend(parse_xml(f"<w:p {nsdecls('w')}>{changes}</w:p>"))
    document.save(file := io.BytesIO())
    assert read("a.docx", file.getvalue()).text == "It docked."


def rewritten(pdf, change):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf))
    change(writer)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def zip_of_zeros(megabytes):
    with (
        zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("word/document.xml", "w") as member,
    ):
        for _ in range(megabytes):
            member.write(bytes(10**6))
    return file.getvalue()


def with_heavy_page(writer):
    stream = pypdf.generic.DecodedStreamObject()
    stream.set_data(b"q Q " * 5_300_000)
    writer.pages[0].replace_contents(stream.flate_encode())


def nested(content, part, root):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            deep = b"<a>" * 101 + b"</a>" * 101 if part in name else b""
            new.writestr(name, old.read(name).replace(root, deep + root))
    return file.getvalue()


REFUSED = {
    "deep.docx": (lambda: nested(files.word(["A."]), "document", b"</w:body>"), "more than 100 levels"),
    "deep.xlsx": (lambda: nested(files.workbook([["a"]]), "sheet1", b"</worksheet>"), "more than 100 levels"),
    "scan.pdf": (lambda: files.pdf([]), "may be a scan"),
    "locked.pdf": (lambda: rewritten(files.pdf(["A."]), lambda pdf: pdf.encrypt("key")), "needs a password"),
    "heavy.pdf": (lambda: rewritten(files.pdf(["A."]), with_heavy_page), "limit of 20 MB"),
    "long.pdf": (
        lambda: rewritten(files.pdf(["A."]), lambda pdf: [pdf.add_blank_page() for _ in range(1000)]),
        "more than 1,000 pages",
    ),
    "heavy.docx": (lambda: zip_of_zeros(101), "unpacks to more than the limit of 100 MB"),
    "heavy.xlsx": (lambda: zip_of_zeros(101), "unpacks to more than the limit of 100 MB"),
    "far.xlsx": (lambda: files.workbook([["a"], *[[]] * 999, [None] * 5001 + ["b"]]), "stray far cell"),
    "long.md": (lambda: b"It fell. " * 230_000, "more than 2,000,000 characters"),
    "deep.md": (lambda: b"> " * 500 + b"It fell.", "nest too deeply"),
    "long.html": (lambda: b"<p>It fell.</p>" * 700_000, "limit of 10 MB"),
    "deep.html": (lambda: b"<div>" * 3000 + b"It fell.", "nested too deeply"),
    "parts.eml": (lambda: b"From: a" + b"\nContent-Type: text/plain" * 1001, "more than 1,000 parts"),
    "text.docx": (lambda: b"It fell.", "is not a Word document"),
    "old.doc": (lambda: b"\xd0\xcf\x11\xe0", "save it as .txt, .docx or .pdf"),
    "other.xml": (lambda: b"<story><p>It fell.</p></story>", r"\.txt"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_refused_in_little_memory(name):
    make, message = REFUSED[name]
    with saved(name, make()) as path:
        tracemalloc.start()
        try:
            with pytest.raises(InputError, match=f"{name}.*{message}"):
                (read_sequences if name.endswith(".xlsx") else read_document)(path)
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < 100e6


EDITS = st.lists(
    st.tuples(st.integers(0, 10**6), st.integers(0, 40), st.binary(max_size=4)), min_size=1, max_size=3
)
WHOLE = {ending: write(["The mill closed.", "It was sold."]) for ending, write in files.PROSE.items()} | {
    ".xlsx": files.workbook([["event", "year"], ["It closed.", 1990], ["It was sold.", 1991]])
}


def damaged(content, edits):
    for start, length, junk in edits:
        start %= len(content) + 1
        content = content[:start] + junk + content[start + length :]
    return content


def damaged_inside(content, edits):
    """The archive is whole, so that the damage reaches the XML."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            main = name in ("word/document.xml", "xl/worksheets/sheet1.xml")
            new.writestr(name, damaged(old.read(name), edits) if main else old.read(name))
    return file.getvalue()


@pytest.mark.parametrize(
    ("ending", "damage"),
    [*((ending, damaged) for ending in WHOLE), (".docx", damaged_inside), (".xlsx", damaged_inside)],
)
@settings(max_examples=40)
@given(EDITS)
def test_damage_is_read_or_refused_by_name(ending, damage, edits):
    with saved(f"broken{ending}", damage(WHOLE[ending], edits)) as path:
        try:
            (read_sequences if ending == ".xlsx" else read_document)(path)
        except InputError as error:
            assert "broken" + ending in str(error) and "\n" not in str(error)
