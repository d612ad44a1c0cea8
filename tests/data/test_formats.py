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
    [("1. a\n2) b", ["a", "b"]), ("- a\n• b", ["a", "b"]), ("3. place\nwon", ["3. place", "won"])],
)
def test_list_marks_go_only_if_every_line_has_one(read, content, expected):
    assert texts(read("a.txt", content)) == [expected]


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
    "rows", [[['"Go," he said.', "We went."]], [["We sat.", '"Well'], ["It ended.", 'so"']]]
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
        ("a.txt", b"ab\ncd\x01", "line 2: holds the control character"),
        ("a.txt", "é\n".encode() + b"\xff", "line 2: the text's encoding is broken"),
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
