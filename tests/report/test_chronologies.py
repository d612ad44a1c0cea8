"""What is passed on: the terminal's rows, Markdown, Excel, and the files for two viewers."""

import csv
import html
import re

import lxml.html
import openpyxl
import pytest
from affair import affair, article
from markdown_it import MarkdownIt

from jtemporal import InputError, Timeline
from jtemporal.cli.files import Inputs
from jtemporal.data import read_timeml

HOSTILE = "=cmd, | <b>x</b> *y* [z](http://example.org), `q` \\ &amp; ~~s~~"


@pytest.fixture(scope="module")
def story():
    return Timeline(**vars(affair()))


@pytest.fixture(scope="module")
def hostile():
    return Timeline(**vars(article("=name", None, f"{HOSTILE} {{fell||@who}} on [2020-02-03]")))


def markdown_rows(timeline, file, **options):
    timeline.save(file, **options)
    page = lxml.html.fromstring(MarkdownIt().enable(["table", "strikethrough"]).render(file.read_text()))
    return page, [[cell.text_content() for cell in row] for row in page.iter("tr")]


def csv_rows(timeline, file, view):
    timeline.save(file, view=view)
    return list(csv.DictReader(file.read_text(encoding="utf-8").splitlines()))


def test_the_terminal_quotes_each_source_and_marks_a_conflict(story):
    lines = [" ".join(line.split()) for line in str(story).splitlines()]
    assert lines[2].startswith("2. 2024-03-03 ! e1 early A tank [leaked]")
    assert lines[3] == "= 2024-03-04 ! e4 late The tank [leaked] on 2024-03-04"
    assert lines[-1] == "6 main events, of 9 mentions in all. --all lists them."
    assert "[said]" not in str(story) and re.search(r"\[shut\] +same as e6", story.to_text(all_mentions=True))


def test_markdown_and_excel_hold_the_same_chronology_and_no_estimate(story, tmp_path):
    _, rows = markdown_rows(story, tmp_path / "a.md")
    story.save(tmp_path / "a.xlsx")
    sheet = list(openpyxl.load_workbook(tmp_path / "a.xlsx")["Chronology"].values)
    assert rows[0] == ["#", "Date", "Basis", "Sentence", "Actors", "Source"]
    assert [tuple(row[1:3]) for row in rows[1:]] == [row[1:3] for row in sheet[1:]]
    assert rows[2][1:3] == ["2024-03-03 or 2024-03-04", "conflict"]
    assert story.events[1].estimate and rows[3][1:] == [
        "by 2024-03-06",
        "derived",
        "Ida Roe rang us.",
        "Ida Roe",
        "early",
    ]
    assert sheet[5][4:7] == ("The site closed on 2024-03-05. (late)\nIt shut. (early)", "firm", "late\nearly")
    assert len(markdown_rows(story, tmp_path / "a.md", all_mentions=True)[1]) == 10
    assert len(markdown_rows(story, tmp_path / "a.md", actor="Roe")[1]) == 3


def test_the_viewers_get_only_established_dates(story, tmp_path, caplog):
    lines = csv_rows(story, tmp_path / "a.csv", "timesketch")
    days = ["2019-01-01", "2024-03-03", "2024-03-04", "2024-03-05", "2024-05-01"]
    assert [line["datetime"] for line in lines] == [f"{day}T00:00:00+00:00" for day in days]
    assert (lines[0]["timestamp"], lines[0]["message"]) == (
        "1546300800000000",
        "The firm built the tank in 2019.",
    )
    assert lines[2]["timestamp_desc"] == "Earliest time of event (disputed)"
    slides = csv_rows(story, tmp_path / "a.csv", "timelinejs")
    assert [x["Display Date"] for x in slides] == ["2019", "2024-03-03 or 2024-03-04", *days[3:]]
    assert [slides[2][name] for name in ("Year", "Month", "Day", "Time")] == ["2024", "3", "5", ""]
    assert "2 of 6 events are left out" in caplog.text


def test_a_year_before_christ_is_negative_in_timelinejs_and_beyond_timesketch(tmp_path):
    old = Timeline(**vars(article("a", None, "He {fell}."))).corrected([("e1", "44 BC", "date")])
    assert [x["Year"] for x in csv_rows(old, tmp_path / "a.csv", "timelinejs")] == ["-44"]
    assert not csv_rows(old, tmp_path / "a.csv", "timesketch")


def test_the_users_text_stays_text(hostile, tmp_path):
    sentence = f"{HOSTILE} fell on 2020-02-03"
    page, rows = markdown_rows(hostile, tmp_path / "a.md")
    assert rows[1][3:] == [sentence, "@who", "=name"] and not page.xpath("//a | //b | //em | //code | //s")
    hostile.save(tmp_path / "a.xlsx")
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert book["Chronology"]["E2"].value == sentence
    assert all(cell.data_type != "f" for sheet in book for row in sheet for cell in row)
    (line,), (slide,) = (csv_rows(hostile, tmp_path / "a.csv", view) for view in ("timesketch", "timelinejs"))
    assert [line[name] for name in ("message", "actors", "document")] == [f"'{sentence}", "'@who", "'=name"]
    assert lxml.html.fromstring(slide["Text"]).text_content().startswith(sentence)
    assert "<" not in slide["Headline"] and html.unescape(slide["Headline"]) in sentence


def test_a_chronology_beside_its_sources_is_not_read_as_one(story, tmp_path):
    (tmp_path / "notes.md").write_text("It fell.")
    for name in "all.md", "page.html":
        story.save(tmp_path / name)
    assert Inputs([tmp_path]).files == [tmp_path / "notes.md"]


def test_timeml_gives_each_document_its_date(story, tmp_path):
    story.save(tmp_path / "a.tml")
    xml = (tmp_path / "a.tml").read_text()
    (day,) = re.findall(r'tid="(\w+)" type="DATE" value="2024-03-06"', xml)
    assert xml.count(f'relatedToTime="{day}"') == 3 and '"t0"' not in xml
    assert read_timeml(tmp_path / "a.tml").events == story.events


def test_the_command_takes_the_flags_and_names_what_cannot_go_together(story, run, tmp_path):
    story.save(saved := tmp_path / "a.json")
    assert "2 main events with roe" in run(f"timeline {saved} --actor roe")[1]
    assert "[said]" in run(f"timeline {saved} --all --merge")[1]
    assert run(f"timeline {saved} --format timesketch -o {tmp_path}/b.csv")[0] == 0
    assert (tmp_path / "b.csv").read_text().startswith('"message",')
    (tmp_path / "a.txt").write_text("It fell.")
    for flags, message in [
        (f"--actor roe -o {tmp_path}/b.json", "holds every event"),
        ("--actor roe --json", "takes no --actor"),
        (f"--format timelinejs -o {tmp_path}/b.html", "not that of --format"),
        (f"{tmp_path}/a.txt --merge", "needs the texts themselves"),
        (f"{tmp_path}/missing.txt --merge", "nothing is merged"),
    ]:
        status, _, error = run(f"timeline {saved} {flags}")
        assert status == 2 and message in error
    with pytest.raises(InputError, match="choice of views"):
        story.save(tmp_path / "a.md", view="timesketch")
