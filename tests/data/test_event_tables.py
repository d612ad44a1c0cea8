"""Tables that have an event in each row, and lists whose items wrap."""

import datetime
import io
import itertools
import textwrap

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_properties import DELIMITERS, SAVING, saved, table

from benchmarks.models.sample_files import workbook
from jtemporal import InputError
from jtemporal.data import load_sequences, read_sequences
from jtemporal.times.periods import Period, fitted_to_dates

WORDS = st.sampled_from(["ran", "café", "home,", "said;", '"no"', "it's", "“so”", "1,200", "<b>", "=", "€"])
EVENTS = st.lists(WORDS, min_size=1, max_size=9).map(lambda words: " ".join(["She", "then", *words]))
DAYS = st.dates(datetime.date(1971, 1, 1), datetime.date(2060, 1, 1))
DATED = st.lists(st.tuples(EVENTS, DAYS), min_size=2, max_size=6)
SPELLINGS = st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%Y/%m/%d", "%d-%b-%Y", "%A, %d %B %Y"])


def read(name, content, **options):
    with saved(name, content) as path:
        return read_sequences(path, **options)


def events_and_days(sequence):
    pairs = zip(sequence.events, sequence.rows, strict=True)
    return [(event.text, row.period.start.item().date()) for event, row in pairs]


def rows_of(dated, spell, columns, title):
    rows = [["Event", "Date", "Owner", "No"]]
    rows += [[event, spell(day), "Works Office", number] for number, (event, day) in enumerate(dated, 1)]
    return [["Harbour log"], []] * title + [[row[column] for column in columns] for row in rows]


COLUMNS = st.integers(2, 4).flatmap(lambda count: st.permutations(range(count)))


@given(DATED, SPELLINGS, COLUMNS, st.booleans(), DELIMITERS, SAVING)
def test_a_table_gives_its_events_and_dates(dated, spelling, columns, title, delimiter, saving):
    rows = rows_of(dated, lambda day: day.strftime(spelling), columns, title)
    with saved("a.csv", table(rows, delimiter), saving) as path:
        (sequence,) = read_sequences(path)
    assert events_and_days(sequence) == dated
    assert set(sequence.rows[0].cells) == set(["Date", "Owner", "No"][: len(columns) - 1])


@settings(max_examples=25)
@given(DATED, COLUMNS, st.booleans())
def test_a_workbook_gives_the_same(dated, columns, title):
    (sequence,) = read("a.xlsx", workbook(rows_of(dated, lambda day: day, columns, title)))
    assert events_and_days(sequence) == dated


@given(st.lists(EVENTS, min_size=2, max_size=5), st.sampled_from(["- ", "{}. "]), st.integers(24, 60))
def test_wrapped_items_are_joined(events, mark, width):
    items = (textwrap.wrap(event, width) for event in events)
    text = "".join(mark.format(n) + "\n   ".join(lines) + "\n" for n, lines in enumerate(items, 1))
    assert [event.text for event in read("a.txt", text)[0].events] == events


def test_a_story_column_groups_the_rows_and_training_takes_their_stated_order():
    text = "story,step,event\nb,2,It rose.\na,1,He woke.\nb,1,It was mixed.\na,2,He ate.\n"
    with saved("a.csv", text) as path:
        found = {each.id: [event.text for event in each.events] for each in load_sequences(path)}
    assert found == {"b": ["It was mixed.", "It rose."], "a": ["He woke.", "He ate."]}


SLASHES = "event,date\nIt opened.,03/04/2024\nIt shut.,04/03/2024\n"
TWO_SHEETS = workbook([["It opened."], ["It shut."]], [["He woke."], ["He ate."]])


@pytest.mark.parametrize(
    ("name", "content", "flag", "option", "first"),
    [
        ("a.csv", SLASHES, "--dates", {"dates": "day-first"}, "It opened."),
        ("a.xlsx", TWO_SHEETS, "--sheet", {"sheet": "Sheet2"}, "He woke."),
        (
            "a.csv",
            "He woke up,Ward Two\nHe ate lunch,Canteen\n",
            "--layout",
            {"layout": "event-a-row"},
            "He woke up",
        ),
        (
            "a.csv",
            "date,cause,effect\n2024-01-02,It rained hard,A road closed\n"
            "2024-01-03,It froze over,A pipe burst\n",
            "--event-column",
            {"event_column": "Effect"},
            "A road closed",
        ),
    ],
    ids=["dates", "sheet", "layout", "column"],
)
def test_a_doubt_names_the_flag_that_settles_it(name, content, flag, option, first):
    with pytest.raises(InputError, match=flag):
        read(name, content)
    (sequence,) = read(name, content, **option)
    assert (sequence.events[0].text, len(sequence.events)) == (first, 2)


def test_one_date_settles_how_its_column_is_read():
    (sequence,) = read("a.csv", SLASHES + "It was sold.,25/12/2024\n")
    assert [day.month for _, day in events_and_days(sequence)] == [4, 3, 12]


def test_a_cell_that_is_no_date_is_named(caplog):
    (sequence,) = read("a.csv", "event,date\nIt opened.,2024-03-01\nIt shut.,soon\n")
    assert sequence.rows[1].period is None and "line 3: 'soon' is not a date" in caplog.text


SPANS = st.none() | st.tuples(st.integers(1, 9), st.integers(1, 5)).map(
    lambda days: Period(datetime.datetime(2024, 1, days[0]), datetime.datetime(2024, 1, sum(days)))
)


@given(st.lists(SPANS, max_size=7), st.data())
def test_no_guess_overrules_the_dates_and_one_that_agrees_is_kept(periods, data):
    order = fitted_to_dates(data.draw(st.permutations(range(len(periods)))), periods)
    assert sorted(order) == list(range(len(periods)))
    dated = [periods[index] for index in order if periods[index]]
    assert not any(later.end <= earlier.start for earlier, later in itertools.combinations(dated, 2))
    assert fitted_to_dates(order, periods) == order


def test_a_row_that_groups_the_columns_is_not_the_header():
    (sequence,) = read("a.csv", "Details,,Staff\nwhen,task,owner\n2024-03-01,Drain it,Works\n")
    assert events_and_days(sequence) == [("Drain it", datetime.date(2024, 3, 1))]


def test_no_other_column_stands_in_for_an_empty_one_of_events():
    with pytest.raises(InputError, match="event column is empty"):
        read("a.csv", "date,event,owner\n2024-03-01,,Control room\n2024-03-02,,Works\n")


@pytest.mark.parametrize("header", ["Description", "What happened", "Incident report"])
@pytest.mark.parametrize("owner", ["Ann Lee", "Control room"])
def test_nor_for_one_of_any_other_name(header, owner):
    with pytest.raises(InputError, match=f"(?=.*is empty).*{header}.*--event-column"):
        read("a.csv", f"step,date,{header},owner\n1,2024-03-01,,{owner}\n2,2024-03-02,,{owner}\n")


@pytest.mark.parametrize(
    ("above", "stop"),
    [
        (["Harbour log", "Event"], ""),
        (["Harbour log.", "Kept by Ann", "Description"], "."),
        (["Harbour log", "Things done"], "."),
        (["Event"], ""),
    ],
)
def test_a_sheet_of_one_column_loses_its_title_and_header(above, stop):
    events = [f"{text}{stop}" for text in ("It opened", "Start", "It shut")]
    rows = [[cell] for cell in (*above, *events)]
    for name, content in (("a.csv", table(rows, ",")), ("a.xlsx", workbook(rows))):
        assert [event.text for event in read(name, content)[0].events] == events


@pytest.mark.parametrize(
    ("shown", "days"), [("mmm-yy", 31), ("[$-409]mmmm\\ yyyy;@", 31), ("yyyy", 365), ("d-mmm-yy", 1)]
)
def test_a_cell_that_shows_only_a_month_is_a_month(shown, days):
    book = openpyxl.Workbook()
    book.active["B2"], book.active["C2"] = "Event", "Date"
    book.active["B4"], book.active["C4"] = "It opened.", datetime.date(2011, 12, 1)
    book.active["C4"].number_format = shown
    book.save(file := io.BytesIO())
    assert read("a.xlsx", file.getvalue())[0].rows[0].period.length.item().days == days


@pytest.mark.parametrize(
    ("cells", "starts"),
    [
        (["45373", "45365.5"], ["2024-03-22T00", "2024-03-14T12"]),
        (["Mar-70", "Feb-11"], ["1970-03-01T00", "2011-02-01T00"]),
        (["15-Mar-70", "15/03/70"], ["1970-03-15T00", "1970-03-15T00"]),
        (["2023-01-05 10:00 GMT+02:00", "2023-01-05 10:00 ET"], ["2023-01-05T08", "2023-01-05T15"]),
    ],
)
def test_dates_as_spreadsheets_write_them(cells, starts):
    (sequence,) = read("a.csv", table([["event", "date"], *(["It fell.", cell] for cell in cells)], ","))
    assert [str(row.period.start)[:13] for row in sequence.rows] == starts
