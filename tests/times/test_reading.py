"""Time expressions, from their words to their values and periods. Times stand in braces."""

import datetime
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jtemporal.data import Time, sentences
from jtemporal.extract.times import cues
from jtemporal.times import patterns, values
from jtemporal.times.anchoring import resolve, stated_periods
from jtemporal.times.entries import entries
from jtemporal.times.reading import read

FRIDAY = "2024-03-08"


def times(marked, date=FRIDAY, future=0.1):
    text = re.sub("[{}]", "", marked)
    spans = [(m.start() - 2 * n, m.end() - 2 * n - 2) for n, m in enumerate(re.finditer("{.*?}", marked))]
    return text, resolve(text, spans, date, sentences.sentence_starts(text), [future] * len(spans))


def found(marked, date=FRIDAY, future=0.1):
    return [time.value for time in times(marked, date, future)[1]]


ALONE = """
    March 5, 1946 = 1946-03-05 | the 22nd of July 2001 = 2001-07-22 | 09-Sep-21 = 2021-09-09
    2011/10/27 = 2011-10-27 | 27/10/2011 = 2011-10-27 | 11/29/21 = 2021-11-29 | 03.04.1998 = 1998-04-03
    the twenty-second of May, 1990 = 1990-05-22 | nineteen oh five = 1905 | Sept. 1987 = 1987-09
    2024-06-01T21:40:07Z = 2024-06-01T21:40:07 | 12:30 a.m. on 2 May 2020 = 2020-05-02T00:30
    Q3 2019 = 2019-Q3 | 3Q12 = 2012-Q3 | the second half of 2008 = 2008-H2 | the autumn of 1914 = 1914-FA
    the 1980s = 198 | the '60s = 196 | the 19th century = 18 | the twenty-first century = 20
    44 BC = BC0044 | 15 March 44 B.C. = BC0044-03-15 | AD 79 = 0079 | the 4th century BCE = BC03
    yesterday = 2024-03-07 | the day after tomorrow = 2024-03-10 | last night = 2024-03-07TNI
    last year = 2023 | next month = 2024-04 | last week = 2024-W09 | this quarter = 2024-Q1
    three years ago = 2021 | a decade ago = 2014 | two days ago = 2024-03-06 | in three days = 2024-03-11
    Tuesday = 2024-03-05 | Friday = 2024-03-08 | last Friday = 2024-03-01 | next Monday = 2024-03-11
    Thursday at 4 p.m. = 2024-03-07T16:00 | noon yesterday = 2024-03-07T12:00 | May of last year = 2023-05
    last December = 2023-12 | next January = 2025-01 | Christmas Eve 1999 = 1999-12-24
    three weeks = P3W | two and a half hours = PT150M | several years = PXY | a ten-second = PT10S
    every Monday = XXXX-WXX-1 | now = PRESENT_REF | recently = PAST_REF
"""


@pytest.mark.parametrize(("words", "value"), re.findall(r"(\S[^|\n]*) = (\S+)", ALONE.replace("| ", "\n")))
def test_values(words, value):
    assert found(f"It was {{{words}}}.") == [value]


@pytest.mark.parametrize(
    "words", ["03/04/2024", "31 February 2020", "the day before the vote", "election day", "harvest time"]
)
def test_what_is_not_known_is_not_guessed(words):
    assert found(f"It was {{{words}}}.") == [None]


@pytest.mark.parametrize("words", ["Friday", "last year", "May", "5 May", "two days later", "9 a.m."])
def test_nothing_is_counted_from_a_date_that_is_missing(words):
    assert found(f"It was {{{words}}}.", date=None) == [None]


def test_the_events_tense_picks_past_or_future():
    assert found("{Monday}, {September}", future=0.1) == ["2024-03-04", "2023-09"]
    assert found("{Monday}, {September}", future=0.9) == ["2024-03-11", "2024-09"]
    assert [found("in {three days}", future=future) for future in (0.1, 0.9)] == [["P3D"], ["2024-03-11"]]


@pytest.mark.parametrize("date", [None, FRIDAY])
def test_a_history_counts_from_the_time_that_it_last_named(date):
    text = "It began in {1812}. In {May} it grew. On {30 December} it fell, and {two days later} it rose. "
    text += "{The following year} it ended, though nobody cares {today}."
    assert found(text, date) == ["1812", "1812-05", "1812-12-30", "1813-01-01", "1814", "PRESENT_REF"]


def test_news_goes_back_to_its_own_date_after_a_year():
    text = "It closed on {Tuesday}. It was built in {1921}. Work began in {January}."
    assert found(text) == ["2024-03-05", "1921", "2024-01"]
    assert found("It was built in {1921}. It will close in {April}.", future=0.9) == ["1921", "2024-04"]


def test_a_bare_clock_time_has_no_day_if_two_are_in_play():
    assert found("It came on {Monday}. It rose on {Tuesday}. It broke at {noon}.")[2] == "2024-03-05T12:00"
    assert found("It came on {Tuesday}. We had heard on {Monday}. It broke at {noon}.")[2] is None


def test_neighbours_complete_each_other():
    assert found("from {3} to {5 May 1990}") == ["1990-05-03", "1990-05-05"]
    assert found("between {November} and {February 1991}") == ["1990-11", "1991-02"]
    assert found("{1914}–{18}") == ["1914", "1918"]
    assert found("{499}–{449 BC}") == ["BC0499", "BC0449"]
    assert found("on {03/04/2020} and on {25/04/2020}")[0] == "2020-04-03"
    assert found("on {03/04/2020} and on {04/25/2020}")[0] == "2020-03-04"


def test_times_in_two_zones_are_compared_in_one():
    _, (paris, boston) = times("at {1 p.m. CET on 2 May 2020}, then at {9 a.m. EST on 2 May 2020}")
    assert values.period_of(paris).end < values.period_of(boston).start


def test_a_diarys_entry_counts_from_its_own_date():
    text = "{4 May 1998}\nIt rained {yesterday}.\n\n{9 May}\nWe left at {6 pm}."
    assert found(text, None) == ["1998-05-04", "1998-05-03", "1998-05-09", "1998-05-09T18:00"]


@pytest.mark.parametrize(
    ("words", "bounds"),
    [
        ("2019", ("2019-01-01", "2019-12-31")),
        ("February 2024", ("2024-02-01", "2024-02-29")),
        ("last week", ("2024-02-26", "2024-03-03")),
        ("late 1942", ("1942-09-01", "1942-12-31")),
        ("the first half of the 16th century", ("1500-01-01", "1549-12-31")),
        ("the 490s BC", ("-0498-01-01", "-0489-12-31")),
        ("the winter of 1950-51", ("1950-12-01", "1951-02-28")),
        ("1 BC", ("0000-01-01", "0000-12-31")),
        ("Thursday afternoon", ("2024-03-07T12:00", "2024-03-07T17:59")),
        ("about ten years ago", ("2013-01-01", "2015-12-31")),
        ("more than ten years ago", None),
        ("three days", None),
    ],
)
def test_periods(words, bounds):
    _, (time,) = times(f"{{{words}}}")
    period = values.period_of(time)
    assert (period and values.iso_bounds(*period)) == bounds


@given(st.dates(datetime.date(1000, 1, 1), datetime.date(2199, 12, 31)))
def test_any_day_in_any_spelling_is_found_and_read(day):
    for spelling in ("%Y-%m-%d", "%B %-d, %Y", "%-d %b %Y", "%A, %-d %B %Y", "%d.%m.%Y", "%d-%b-%Y"):
        text = f"It sank on {day.strftime(spelling)}, they say."
        assert [time.value for time in resolve(text, patterns.find(text))] == [day.isoformat()]


WORDS = "the 0 31 99 2024 999999999999 last next ago later May Friday week years BC 25:61 pm - / th Q5 half s"


@given(
    st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3), max_size=6),
    st.sampled_from([None, "x", FRIDAY]),
)
def test_any_words_give_a_value_or_none(words, date):
    text = "4 May 1998, " + " ".join(words)
    for time in resolve(text, [(0, 10), (12, len(text))], date):
        period = values.period_of(time)
        assert period is None or period.start < period.end


@pytest.mark.parametrize(
    "text",
    [
        "It costs $1999.",
        "Version 1.2.2020b",
        "in 2000 cases",
        "We may 5 times",
        "Call 555-12-2020x",
        "room 1984",
    ],
)
def test_numbers_that_are_no_dates_are_not_found(text):
    assert patterns.find(text) == []


def test_a_date_that_opens_a_line_dates_its_entry():
    text = "# 1999\nWe met.\n\nWe wed.\n- 2 May 2001: We moved.\n- We left on\n3 May 2002. It rained."
    assert [text[e.start : e.end].strip("\n -") for e in entries(text, [(2, 6), *patterns.find(text)])] == [
        "1999\nWe met.\n\nWe wed.",
        "2 May 2001: We moved.",
    ]


def test_the_word_before_a_time_says_what_it_bounds():
    text, its_times = times("in {1990}, since {1991}, before {1992}, from {1993} to {1994}, by {1995}")
    assert [tuple(cue) for cue in cues.cues(text, its_times)] == [
        ("is_included", "whole"),
        ("after", "start"),
        ("before", "whole"),
        ("is_included", "start"),
        ("is_included", "end"),
        ("before", "end"),
    ]


def test_an_event_in_a_list_is_dated_only_by_its_one_full_date():
    assert stated_periods([patterns.stated_date("founded in 1998")])[0] == values.period_of(
        Time("", "", 0, 0, value="1998")
    )
    for event in ("leave on Friday", "save up for May 2030", "ruled from May 1990 to June 1995", "read 1984"):
        assert stated_periods([patterns.stated_date(event)])[0] is None


def test_a_range_that_runs_backwards_still_holds_its_event():
    text, its_times = times("in {1995} or {1990}")
    assert [tuple(cue) for cue in cues.cues(text, its_times)] == [("before", "end"), ("after", "start")]


def test_a_count_of_nights_is_no_hour():
    assert read("two night").clock is None
