"""Mentions of one event, main events, and merged documents. No model runs."""

import dataclasses
import json

import pytest
from affair import affair, article

from jtemporal import InputError, Timeline
from jtemporal.chronology.merging import merged
from jtemporal.chronology.rows import Selection, rows_of


@pytest.fixture(scope="module")
def story():
    return Timeline(**vars(affair()))


def by_id(timeline):
    return {event.id: event for event in timeline.events}


def listed(timeline, **options):
    return [[mention.id for mention in mentions] for mentions in timeline.main_events(**options)]


def facts(timeline):
    return [(event.earliest, event.latest, event.date_basis) for event in timeline.events]


def test_each_document_keeps_its_text_and_its_own_date(story):
    assert [(x.id, x.date) for x in story.documents] == [
        *(("early", "2024-03-06"), ("late", "2024-05-02"), ("old", "2020-01-09"))
    ]
    assert story.text[story.documents[2].start : story.documents[2].end] == "The firm built the tank in 2019."
    assert [by_id(story)[name].latest for name in ("e2", "e5")] == ["2024-03-06", "2024-05-02"]
    again = Timeline.from_dict(json.loads(json.dumps(story.to_dict())))
    assert again.corrected([]).to_dict() == story.to_dict()


def test_an_event_has_one_row_and_the_documents_are_interleaved(story):
    assert listed(story) == [["e9"], ["e1", "e4"], ["e2"], ["e5"], ["e6", "e3"], ["e7"]]
    assert [event.id for event in story.events if event.main] == ["e1", "e2", "e5", "e6", "e7", "e9"]
    assert sorted(event.rank for event in story.events) == list(range(1, 10))


def test_within_one_day_the_shared_events_line_the_documents_up():
    one = article("one", "2024-01-02", "They {raided} it on [2024-01-01], {held} him, and {freed} him.")
    two = article(
        "two", "2024-01-03", "They {met} on [2024-01-01], {held} him, {asked} him, and {freed} him."
    )
    found = Timeline(**vars(merged([one, two], [{1: 0.6, 4: 0.6}, {2: 0.6, 6: 0.6}])))
    assert [mentions[0].text for mentions in found.main_events()] == [
        "raided",
        "met",
        "held",
        "asked",
        "freed",
    ]


def test_a_guess_passes_on_estimates_if_it_is_sure_and_never_a_fact(story):
    alone = Timeline(**vars(dataclasses.replace(story, coreference=()))).corrected([])
    assert facts(story) == facts(alone) == facts(affair(0.5))
    shut, guess = by_id(story)["e3"], by_id(affair(0.5))["e3"].estimate
    assert (shut.same_as, shut.earliest, shut.latest) == ("e6", None, "2024-03-06")
    assert (shut.estimate.earliest, shut.estimate.latest) == ("2024-03-05", "2024-03-05")
    assert guess.latest != "2024-03-05"


def test_a_row_has_the_sure_relations_of_its_mentions_only_if_they_are_surely_its_own():
    def closing(sameness):
        return next(row for row in rows_of(affair(sameness)) if row.event.id == "e6")

    assert list(closing(0.9).follows) == ["e2", "e5"]
    assert list(closing(0.5).follows) == ["e5"]
    assert [row.sure_order for row in rows_of(affair())] == [True, True, True, False, True, True]


def test_dates_that_disagree_both_stay_until_the_user_settles_it(story):
    (conflict,) = story.conflicts
    assert "early has 2024-03-03 for e1" in conflict and "late has 2024-03-04 for e4" in conflict
    assert [x.id for x in rows_of(story)[1].disputed] == ["e1", "e4"]
    joined = story.corrected([("e4", "e1", "join")])
    assert joined.conflicts == story.conflicts and facts(joined) == facts(story)
    settled = story.corrected([("e4", "2024-03-04", "date")])
    assert not settled.conflicts and listed(settled)[1] == ["e4", "e1"]
    assert not story.corrected([("e4", "split")]).conflicts


def test_the_users_join_passes_on_facts_and_a_split_undoes_it(story):
    joined = story.corrected([("e3", "e6", "join")])
    assert facts(joined)[2] == ("2024-03-05", "2024-03-05", "derived")
    split = joined.corrected([("e3", "split")])
    assert facts(split) == facts(story) and ["e3"] in listed(split) and len(split.corrections) == 1
    moved = split.corrected([("e3", "e5", "join")])
    assert {"e3", "e5"} in map(set, listed(moved)) and ["e6"] in listed(moved)
    withdrawn = moved.corrected([], replace=True)
    assert (facts(withdrawn), listed(withdrawn)) == (facts(story), listed(story))


@pytest.mark.parametrize("correction", [("e3", "e6", "before"), ("e6", "remove")])
def test_other_corrections_part_mentions_too(story, correction):
    assert ["e3"] in listed(story.corrected([correction]))


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ([("e3", "t1", "join")], "must name two events"),
        ([("e3", "e6", "split")], "split takes one event"),
        ([("e3", "e6", "join"), ("e3", "e2", "before"), ("e2", "e6", "before")], r"contradict.*\) join e"),
    ],
)
def test_a_join_or_split_that_cannot_hold_is_refused(story, known, message):
    with pytest.raises(InputError, match=message):
        story.corrected(known)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda record: record["events"][2].update(same_as="e99"), "cannot stand for it"),
        (lambda record: record["coreference"][0].update(event="e99"), "names e99"),
        (lambda record: record["events"][2]["estimate"].update(confidence=float("nan")), "outside 0 to 1"),
        (lambda record: record["relations"][0].update(uncertainty=float("inf")), "not a finite number"),
        (lambda record: record["documents"].reverse(), "do not follow each other"),
    ],
)
def test_a_damaged_file_is_refused(story, change, message):
    change(record := story.to_dict())
    with pytest.raises(InputError, match=message):
        Timeline.from_dict(record)


def test_corrections_in_broken_json_are_not_taken_for_a_table(story, tmp_path):
    (tmp_path / "known.json").write_text('// mine\n[["e3", "split"]]')
    with pytest.raises(InputError, match="line 1: not valid JSON"):
        story.corrected(tmp_path / "known.json")


def test_an_actor_is_found_by_its_words(story):
    assert listed(story, actor="róe") == [["e2"], ["e7"]]
    assert [row.event.id for row in rows_of(story, Selection(True, "firm"))] == ["e9", "e3", "e6"]
    with pytest.raises(InputError, match=r"no actor 'Ro'.*'Ida Roe'"):
        story.main_events("Ro")


def test_documents_of_one_name_with_no_events_or_an_unreadable_date_can_be_merged():
    one, empty = article("a", "2009:02:03", "It {fell}."), article("a", None, "")
    found = merged([empty, one, empty, one], [])
    assert [source.id for source in found.documents] == ["a", "a-2", "a-3", "a-4"]
    assert [found.text[event.start : event.end] for event in found.events] == ["fell", "fell"]


@pytest.mark.parametrize(
    ("marked", "main"),
    [
        ("Pump {trouble}\n\nWe {fitted} a valve to {stop} it. You may {read} the fault {log} now.", "fitted"),
        ("The {repair} was {made} overnight. Staff who {want|I_STATE} to {leave} should {ask}.", "repair"),
        ('She {said|REPORTING} it {broke}. "We {tried} it," he {told|REPORTING} us.', "broke"),
        ("It {began|ASPECTUAL} to {sink} after the {storm}. The {blast} {killed} two.", "sink storm killed"),
        ("The mill {employs} ten. It {burned}, and {closed}. It will {reopen}.", "burned closed reopen"),
        ("{Add} the rice. {Stir} it.", "Add Stir"),
        (
            "- 09:00 The pump {stops}\n- 09:05 A nurse {reports|REPORTING} it at [2024-01-01T09:05]",
            "stops reports",
        ),
        ("He {said|REPORTING} so.", "said"),
    ],
)
def test_a_summary_lists_what_happened(marked, main):
    assert [event.text for event in article("a", None, marked).events if event.main] == main.split()
