"""Correcting on the page, saving, and building the page again."""

import dataclasses
import json
import random

import pytest
from affair import affair
from made_timelines import ferry, marked
from page_parts import chosen, listed, mark, row

from jtemporal import InputError, Timeline
from jtemporal.chronology.assembly import recomputed
from jtemporal.data import Correction, Time, TimeLink

expect = pytest.importorskip(
    "playwright.sync_api", reason="the test extra's playwright is not installed"
).expect
MILL = "The mill {flooded} in 2001. Volunteers {cleared} it. {news} spread. It {reopened}. We {moved} in."


def mill(text=MILL):
    """Its events are numbered by their place in the text, and each is guessed to be before the next."""
    plain = marked(text)
    events = tuple(dataclasses.replace(e, id=f"e{n}") for n, e in enumerate(plain.events, 1))
    relations = marked("", *(f"e{n} before e{n + 1}" for n in range(1, len(events)))).relations
    flood, start = next(e.id for e in events if e.text == "flooded"), plain.text.index("2001")
    times, links = (
        (Time("t1", "2001", start, start + 4, value="2001"),),
        (TimeLink(flood, "t1", "is_included", 0.99),),
    )
    return Timeline(
        **vars(recomputed(Timeline("mill", plain.text, None, events, relations, times, links), ()))
    )


def choose(tab, name):
    if row(tab, name).get_attribute("aria-selected") == "false":
        row(tab, name).click()


def relate(tab, other, label, event):
    choose(tab, event)
    tab.locator("#other").fill(other)
    tab.locator("#label").select_option(label)
    tab.get_by_role("button", name="Correct it").click()


def date(tab, event, words):
    choose(tab, event)
    tab.locator("#date").fill(words)
    tab.get_by_role("button", name="Set date").click()


def corrections(tab):
    return tab.locator("#corrections li bdi").all_text_contents()[::-1]


def test_two_rounds_of_correcting_saving_and_rebuilding_lose_nothing(tab, save, run, tmp_path):
    page, known = tmp_path / "page.html", tmp_path / "known.json"

    def rebuild(source, target):
        save(known)
        assert run(f"timeline {tmp_path}/{source} --known {known} -o {tmp_path}/{target}")[0] == 0
        assert run(f"timeline {tmp_path}/{target} -o {page}")[0] == 0
        tab.reload()
        expect(tab.get_by_role("button", name="Discard")).to_be_disabled()
        return Timeline.load(tmp_path / target)

    mill().save(tmp_path / "0.json")
    mill().save(page)
    tab.goto(page.as_uri())
    relate(tab, "e5", "before", "e4")
    relate(tab, "e4", "before", "e2")
    date(tab, "e2", "4 May 2003")
    choose(tab, "e3")
    tab.get_by_role("button", name="Not an event").click()
    expect(tab.locator("#counts")).to_have_text("4 events · 3 relations · 4 corrections")
    first = rebuild("0.json", "1.json")
    assert (
        len(first.corrections) == len(corrections(tab)) == 4
    )  # and not the link from e5 to e2, which follows
    assert [e.id for e in first.chronology() if e.id != "e1"] == ["e5", "e4", "e2"]
    expect(row(tab, "e2").locator(".fact")).to_have_text("2003-05-04 (yours)")
    expect(row(tab, "e5").locator(".fact")).to_have_text("by 2003-05-04")

    tab.get_by_role("button", name="Withdraw: “reopened” (e4) before “cleared” (e2)").click()
    expect(row(tab, "e5").locator(".when")).to_have_text("no date")
    tab.get_by_role("button", name="Withdraw: “news” (e3) is not an event").click()
    relate(tab, "e2", "before", "e5")
    second = rebuild("1.json", "2.json")
    assert set(second.corrections) == {
        Correction("e5", "e4", "before"),
        Correction("e2", "2003-05-04", "date"),
        Correction("e2", "e5", "before"),
    }
    assert tab.locator("[role=option] > small").all_text_contents() == ["e1", "e2", "e3", "e5", "e4"]
    expect(row(tab, "e4").locator(".fact")).to_have_text("from 2003-05-04")

    longer = mill("A storm {came}. " + MILL).corrected(known)
    assert Correction("e3", "2003-05-04", "date") in longer.corrections
    with pytest.raises(InputError, match=r"Volunteers \[cleared\] it"):
        mill(MILL.replace("Volunteers", "Soldiers")).corrected(known)


def test_a_link_to_a_time_of_the_text_is_saved_again(tab, show, save, tmp_path):
    show(timeline := mill().corrected([("e4", "t1", "is_included")]))
    assert corrections(tab) == ["“reopened” (e4) within “2001” (t1)"]
    assert mill().corrected(save(tmp_path / "known.json")).corrections == timeline.corrections


def test_a_contradiction_is_explained_and_not_added(tab, show):
    show(mill())
    date(tab, "e2", "2005")
    relate(tab, "e2", "before", "e4")
    relate(tab, "e3", "before", "e5")
    date(tab, "e4", "by 2004")
    expect(tab.get_by_role("alert")).to_have_text(
        "Not added, since it contradicts your corrections: “cleared” (e2) is dated 2005; "
        "“cleared” (e2) before “reopened” (e4). Withdraw one of those first."
    )
    date(tab, "e4", "30 February 2006")
    expect(tab.get_by_role("alert")).to_contain_text("Give a date such as")
    relate(tab, "e4", "before", "e1")
    expect(tab.get_by_role("alert")).to_contain_text("contradicts the text's date for “flooded” (e1), 2001")
    assert len(corrections(tab)) == 4


def test_the_page_accepts_just_the_corrections_that_the_command_does(tab, show):
    rng, timeline = random.Random(0), mill()
    show(timeline)
    refused = 0
    for _ in range(16):
        one, other = rng.sample(["e1", "e2", "e4", "e5"], 2)
        label = rng.choice(["before", "after", "includes", "simultaneous", "date", "date"])
        target = rng.choice(["1990", "by 1995", "from 1999", "1990-05 to 2000"]) if label == "date" else other
        date(tab, one, target) if label == "date" else relate(tab, one, label, other)
        try:
            timeline = timeline.corrected([(one, target, label)])
        except InputError:
            refused += 1
            expect(tab.get_by_role("alert")).to_contain_text("Not added")
        assert len(corrections(tab)) == len(timeline.corrections)
    assert 0 < refused < 16


def test_neither_discard_nor_back_nor_a_reload_loses_a_correction(tab, show):
    show(ferry())
    mark(tab, "left").click()
    mark(tab, "sank").click()
    tab.get_by_role("button", name="Change the relation to said").click()
    tab.locator("#label").select_option("after")
    tab.get_by_role("button", name="Correct it").click()
    assert listed(tab)["Directly after"] == ["raised", "said"]
    tab.get_by_role("button", name="Discard").click()
    assert corrections(tab) == []
    tab.get_by_role("button", name="Undo").click()
    tab.evaluate("history.back()")
    expect(row(tab, "left")).to_have_attribute("aria-selected", "true")
    tab.reload()
    assert corrections(tab) == ["“said” (said) after “sank” (sank)"]


def test_the_corrections_in_an_address_do_not_move_to_another_texts_events(tab, show, tmp_path):
    show(mill())
    date(tab, "e2", "2003")
    mill("A storm {came}. " + MILL).save(tmp_path / "page.html")
    tab.reload()
    expect(tab.get_by_role("alert")).to_contain_text("Left out 1 correction")
    assert corrections(tab) == []


def test_the_form_is_one_key_away_and_starts_empty_for_each_event(tab, show):
    show(mill())
    row(tab, "e2").click()
    tab.keyboard.press("Tab")
    tab.keyboard.type("e4")
    expect(tab.locator("#other-words")).to_have_text("reopened")
    mark(tab, "moved").click()
    tab.keyboard.press("c")
    expect(tab.locator("#other")).to_be_focused()
    expect(tab.locator("#other")).to_have_value("")


def test_awkward_words_stay_text_in_the_list_and_in_the_file(tab, show, save, tmp_path):
    show(timeline := marked('<b>"😀\\</script> {ran} ]} $data'))
    date(tab, "ran", "44 bc")
    known = json.loads(save(tmp_path / "known.json").read_text("utf-8"))
    assert Timeline(**vars(timeline)).corrected(known).events[0].earliest == "-0043-01-01"


def test_mentions_are_split_and_joined_as_the_command_does_it(tab, show, save, tmp_path):
    def rows():
        return tab.locator("[role=option]:visible > small").all_text_contents()

    show(story := Timeline(**vars(affair())), all_mentions=False)
    assert rows() == [mentions[0].id for mentions in story.main_events()]
    expect(row(tab, "e1")).to_contain_text("2024-03-03 or 2024-03-04 conflict")
    tab.get_by_label("Actor").select_option("Ida Roe")
    tab.reload()
    assert rows() == ["e2", "e7"]
    tab.get_by_label("Actor").select_option("")
    tab.get_by_label("All mentions").check()
    assert len(rows()) == 9
    tab.get_by_label("All mentions").uncheck()

    mark(tab, "shut").click()
    assert chosen(tab) == "e6" and listed(tab)["Mentions"] == ["e6", "e3"]
    assert set(listed(tab)["Directly before"]) == {"e2", "e5"}  # one from each source
    tab.get_by_role("button", name="Split off e3").click()
    assert chosen(tab) == "e3" and "e6" in rows()
    tab.locator("#other").fill("e5")
    tab.locator("#label").select_option("join")
    tab.get_by_role("button", name="Correct it").click()
    again = story.corrected(save(tmp_path / "known.json"))
    assert [one.label for one in again.corrections] == ["split", "join"]
    assert sorted(rows()) == sorted(mentions[0].id for mentions in again.main_events())
