"""Times in running text, found and read with no model. The document's date is Thursday, 20 June 2024."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.ship.time_values import outcome, phrasings
from jtemporal.data import sentences
from jtemporal.times import patterns
from jtemporal.times.anchoring import resolve
from jtemporal.times.values import period_of


def times(text, date="2024-06-20", events=None):
    spans = patterns.find(text)
    futures = [0.95 if " will " in text[:start].rpartition("\n")[2] else 0.05 for start, _ in spans]
    return resolve(text, spans, date, sentences.sentence_starts(text), futures, events)


def values(text, date="2024-06-20", events=None):
    return " ".join(time.value or "?" for time in times(text, date, events))


CASES = """
    It will open two weeks from Monday. = 2024-07-08
    It shut two weeks ago last Friday. = 2024-05-31
    It shut ten days after 3 May 2021. = 2021-05-13
    It shut a year ago today. = 2023-06-20
    It will open five business days from tomorrow. = ?
    It will open on the first Monday in July. = ?
    It shut two years and three months ago. = ?
    It burned on 4 March, and two night workers were hurt. = 2024-03-04
    It burned at two at night on 4 March. = 2024-03-05T02:00
    It shut at 11:40 last night. = 2024-06-19T23:40
    It shut at 1:30 last night. = 2024-06-20T01:30
    It shut at quarter to six yesterday evening. = 2024-06-19T17:45
    It shut on Monday night, shortly after the bell, at 10:15. = 2024-06-17TNI 2024-06-17T22:15
    It shut at 3:30 on Tuesday. = 2024-06-18
    It shut at 23:50 on 3 May 2021. It opened at 00:10. = 2021-05-03T23:50 2021-05-04T00:10
    At 9 a.m. PT on 9 Jan 2023, and 2023-07-09 09:00 ET. = 2023-01-09T09:00-08:00 2023-07-09T09:00-04:00
    At 2021-01-03 09:15 AEDT, and 2021-01-03 09:15 GMT-3. = 2021-01-03T09:15+11:00 2021-01-03T09:15-03:00
    At 2022-11-06 01:30 ET, and 2022-11-07 10:00 Europe/Paris. = 2022-11-06 2022-11-07T10:00+01:00
    It ran May 3–5, 2019. = 2019-05-03 2019-05-05
    It ran from 28 December to 3 January 2020. = 2019-12-28 2020-01-03
    It ran from 11 to 1 pm on Tuesday. = 2024-06-18T11:00 2024-06-18T13:00
    It ran from 63 to 44 BCE. = BC0063 BC0044
    It ran from March to May last year. = 2023-03 2023-05
    It shut on 2019 March 4. = 2019-03-04
    It shut on 2024-03-08 25:00. = ?
    It shut on 25 June, and on the night of 2 June. = 2023-06-25 2024-06-02TNI
    She left today. The next morning he wrote. = 2024-06-20 ?
    She left. Two days later he wrote. = ?
    She left on 3 May 2021. Weeks later he wrote. The next day she came. = 2021-05-03 ? ?
    It fell in the 1st century BC. = BC00
    It ran from 2019-05-03 10:00 to 12:30. = 2019-05-03T10:00 2019-05-03T12:30
    It will open a week and a half from tomorrow. = ?
    She left on 9 May 2021, three days after the bank shut. = 2021-05-09 2021-05-06
"""


@pytest.mark.parametrize("case", CASES.strip().split("\n    "))
def test_values(case):
    text, _, expected = case.partition(" = ")
    assert values(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "in 2024-13",
        "at 2024-03-08T25:00",
        "took flight 1549",
        "won by 1500 votes",
        "it fell (Lee, 2018)",
        "they march 20",
    ],
)
def test_what_is_no_time(text):
    assert times(f"Then {text}.") == []


def test_the_phrasings_that_get_a_wrong_value():
    found = [(one, times(one.document.text, one.document.date)) for one in phrasings("dev")]
    assert {one.document.text[:40] for one, its_times in found if outcome(one, its_times) == "wrong"} <= {
        "The alarm rang at 8:15 on Tuesday after ",
        "The alarm rang at 10:15 overnight.",
        "It opened at 10:00 in Tokyo on 5 Novembe",
        "He left on 3 May 2021. At Easter she wro",
        "She stayed in 1912, the room by the lift",
        "We signed the original lease in 2019 and",  # it takes the model to see the tense
        "The storm displaced 1800 May 3.",
        "The board met on Thursday and voted two ",
        "The board met. Next week the firm collap",
        "Opening Night on 4 March 1922\n\nThe owner",
    }


def test_a_clause_in_the_present_leaves_the_year_that_its_sentence_named():
    text = "It reopened today. We built it in 2019 and it closes on 30 June."
    assert resolve(text, patterns.find(text), "2024-06-20", futures=[0, 0, 0.3])[-1].value == "2024-06-30"


def test_a_flashback_does_not_move_the_story():
    text = "She came on 3 May 2019. She had fallen in 2014 and quit two years later. She left on 10 May."
    assert values(text, None) == "2019-05-03 2014 2016 2019-05-10"
    assert values("She came on 3 May 2019. She had quit in 2016. A year later he left.", None).endswith("?")


def test_an_offset_counts_from_the_event_that_it_names():
    text = "She was admitted on 2 March 2020 and moved on 6 March. She woke two days after admission."
    assert values(text, None, [["admitted"], ["moved"], ["woke"]]) == "2020-03-02 2020-03-06 2020-03-04"
    assert values(text, None, [["seen"], ["moved"], ["woke"]]) == "2020-03-02 2020-03-06 ?"


@pytest.mark.parametrize("zone", ["IST", "CST", "XYZT", "local time"])
def test_an_unknown_zone_orders_nothing_within_a_day(zone):
    text = f"At 2021-08-03 09:15 {zone}, 2021-08-02 10:00Z, 2021-08-04 09:00Z and 2021-08-06 09:00Z."
    unknown, *known = map(period_of, times(text))
    assert [unknown.start < other.end and other.start < unknown.end for other in known] == [True, True, False]


@pytest.mark.parametrize(
    "stamp",
    [
        "[{}/Jul/2020:09:12:40 +0000]",
        "10.0.0.1 - - [{}/Jul/2020:09:12:40 -0700]",
        "{}/07/2020, 09:12 - Ann:",
        "Ann (2020-07-{} 09:12):",
        "WARN 2020-07-{}T09:12:40Z",
        "## 1.4.0 (2020-07-{})\n-",
        "v2.0 – {} July 2020\n",
    ],
)
def test_a_stamp_dates_its_entry(stamp):
    text = "".join(f"{stamp.format(day)} it broke yesterday.\n" for day in (24, 15))
    assert values(text, None).split()[1::2] == ["2020-07-23", "2020-07-14"]


WORDS = """the 0 3 31 99 2024 1999 999999999999 last next ago later after from May Friday week years hours BC
    10:15 25:61 pm UTC ET - / , . th Q5 half past to and of at night midnight 2024-03-08 yesterday twenty
    ſ İ ٣ ( )""".split()


@given(
    st.lists(st.sampled_from([*WORDS, "\n"]), max_size=12),
    st.sampled_from([" ", ""]),
    st.sampled_from([None, "2024-06-20"]),
)
def test_any_text_gives_spans_in_order_and_sound_periods(words, space, date):
    found = times(space.join(words), date)
    assert all(one.start < one.end <= other.start for one, other in itertools.pairwise(found))
    assert all(period.start < period.end for period in map(period_of, found) if period)
