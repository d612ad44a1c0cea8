import io
import tracemalloc

import pytest

from jtemporal import InputError
from jtemporal.data import Event, load_sequences, read_sequences

FIRST, SECOND = ["Zoë woke, late.", 'She said "no".'], ["It rained; we ran.", "We dried off."]


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_sequences(tmp_path / name)

    return read


def texts(sequences):
    return [[event.text for event in sequence.events] for sequence in sequences]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \n\n"])
def test_encodings_and_line_ends(read, encoding, line_end):
    assert texts(read("a.TXT", (line_end.join(FIRST) + line_end).encode(encoding))) == [FIRST]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1. a\n2) b\n(3) c\n4.d\n5\te\nStep 6: f", list("abcdef")),
        ("- a\n• b\n- [x] c\n[ ] d\na) e", list("abcde")),
        ("1. a\n   and so on\n2. b", ["a and so on", "b"]),
        ("3. place\nwon", ["3. place", "won"]),
        (
            "3.5 million fled\n10:30 came\n-5 was reached",
            ["3.5 million fled", "10:30 came", "-5 was reached"],
        ),
    ],
)
def test_lists_lose_their_marks(read, content, expected, caplog):
    assert texts(read("a.txt", content)) == [expected]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("name", "content", "expected", "warning"),
    [
        ("a.txt", "To do:\n\n- a\n- b", [["a", "b"]], "line 1: taken for the list's title"),
        ("a.txt", "- a\n- b\nc", [["a", "b", "c"]], "line 3: has no list mark"),
    ],
)
def test_a_doubtful_line_is_named(read, name, content, expected, warning, caplog):
    assert texts(read(name, content)) == expected
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Well, he ran.\nShe paid 1,200; he left.", [["Well, he ran.", "She paid 1,200; he left."]]),
        ("1.\the ran\n2.\the fell", [["he ran", "he fell"]]),
        ("he ran\the fell\nwe sat\twe ate", [["he ran", "he fell"], ["we sat", "we ate"]]),
        ("id;event1;event2\ns;he ran;he fell", [["he ran", "he fell"]]),
        (' ["he ran", {"text": "he fell"}]', [["he ran", "he fell"]]),
        ('[["a", "b"], ["c"]]', [["a", "b"], ["c"]]),
    ],
)
def test_standard_input_shows_its_format(content, expected, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content.encode("utf-16"))))
    assert texts(read_sequences("-")) == expected


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.txt").open("wb") as file:
        file.truncate(10**9 + 1)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="larger than the limit of 1,000 MB"):
            read_sequences(tmp_path / "a.txt")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 10**7


def test_standard_input_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("jtemporal.data.io.text.MOST_BYTES", 5)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"he ran")))
    with pytest.raises(InputError, match="standard input: is larger"):
        read_sequences("-")


COMMAS = '"Zoë woke, late.","She said ""no""."\nIt rained; we ran.,We dried off.\n'
TABS = "".join("\t".join(row) + "\n" for row in (FIRST, SECOND))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", COMMAS),
        ("a.csv", "My stories\n\nEvent 1,EVENT_2\n" + COMMAS + ",\n"),
        ("a.csv", 'Zoë woke, late.;"She said ""no""."\n"It rained; we ran.";We dried off.\n'),
        ("a.csv", "sep=,\n" + COMMAS),
        ("a.csv", TABS),
        ("a.tsv", TABS),
        ("a.tsv", TABS.replace('She said "no".', '"She said ""no""."').replace("\n", "\t\t\n")),
    ],
)
def test_tables(read, name, content):
    assert texts(read(name, content)) == [FIRST, SECOND]


@pytest.mark.parametrize(
    "rows", [[['"Go," he said.', "We went."]], [["We sat.", '"Well now'], ["It ended.", 'so it did"']]]
)
def test_quotes_in_an_unquoted_tsv_stay(read, rows):
    assert texts(read("a.tsv", "".join("\t".join(row) + "\n" for row in rows))) == rows


def test_one_stray_semicolon_is_no_delimiter(read):
    assert texts(read("a.csv", "He woke, He ate\nShe typed a;b, She quit")) == [
        ["He woke", "He ate"],
        ["She typed a;b", "She quit"],
    ]


def test_rocstories_and_story_cloze_headers(read):
    (story,) = read("a.csv", "storyid,storytitle,sentence2,sentence1\nx7,A Title,Then b.,First a.\n")
    assert (story.id, texts([story])) == ("x7", [["First a.", "Then b."]])
    header = (
        "InputStoryid,InputSentence1,RandomFifthSentenceQuiz1,RandomFifthSentenceQuiz2,AnswerRightEnding\n"
    )
    assert texts(read("b.csv", header + "x8,First a.,Wrong.,Right.,2\n")) == [["First a.", "Right."]]


def test_a_column_that_is_not_read_is_named(read, caplog):
    assert texts(read("a.csv", "event1,event2,ending\na,b,c\n")) == [["a", "b"]]
    assert "ending" in caplog.text


@pytest.mark.parametrize("template", ["{}\n\n{}\n", "[{},\n{}]"])
def test_json(read, template):
    first, second = read(
        "a.jsonl",
        template.format('{"id": "s", "events": [{"text": "a b", "predicate": "b"}]}', '{"events": ["c"]}'),
    )
    assert (first.id, first.events, second.id, second.events) == (
        "s",
        (Event("a b", "b"),),
        "2",
        (Event("c"),),
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", " \n", "a.txt: there are no events"),
        ("a.csv", "event1,event2\n", "a.csv: there are no events"),
        ("a.pdf", "a", "cannot read .pdf files"),
        ("a.txt", b"ab\ncd\x01", "holds control characters"),
        ("a.txt", b"He ran.\n" * 50 + b"\x01", "line 51: holds the control character"),
        ("a.txt", b"He ran.\n\x81\x8d", "line 2: the text's encoding is not windows-1252"),
        ("a.jsonl", '{"events": ["a"]}\n{"events": [', "line 2: not valid JSON"),
        ("a.jsonl", "[" * 100_000, "line 1: the JSON is nested too deeply"),
        ("a.jsonl", '{"event": ["a"]}', "line 1: expected an object"),
        ("a.jsonl", '{"events": "a"}', "line 1: events must be a list"),
        ("a.jsonl", '{"events": ["a", 3]}', "line 1: event 2 must be a string"),
        ("a.jsonl", '{"events": ["a", " "]}', "line 1: event 2 is empty"),
        ("a.jsonl", r'{"events": ["\ud800"]}', "surrogate"),
        ("a.csv", 'a,b\n"c,d\n', "line 2: cannot split the row"),
        ("a.csv", "event1,event2\nWell, he ran,He fell\n", "line 2: has more cells"),
        ("a.csv", "My stories\n" + COMMAS, "line 1: cannot tell"),
        ("a.csv", "First event,Event B\n" + COMMAS, "line 1: cannot tell"),
        (
            "a.csv",
            "s1,He woke.,He ate.\ns2,She ran.,She fell.",
            "line 1: cannot tell whether the first column",
        ),
        ("a.csv", "first,second\n" + COMMAS, "line 1: cannot tell"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_files_name_the_line_and_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_a_folder_gives_its_files_in_name_order(tmp_path):
    for name in ("b.txt", "a.txt", "notes.md"):
        (tmp_path / name).write_text(name)
    assert texts(load_sequences(tmp_path)) == [["a.txt"], ["b.txt"]]
