"""The page in real browsers."""

import dataclasses
import functools
import io
import re

import pypdf
import pytest
from made_timelines import AWKWARD, ferry, marked
from page_parts import chosen, group, listed, mark, row

from benchmarks.models.made_history import history
from jtemporal.algebra import inverse
from jtemporal.chronology.assembly import recomputed
from jtemporal.data import Correction, Mention, Time, TimeLink
from jtemporal.report import page

playwright = pytest.importorskip("playwright.sync_api", reason="the test extra's playwright is not installed")
expect, history = playwright.expect, functools.cache(history)


def expected_lists(record, name):
    """What the details should list, worked out from the timeline's JSON."""
    labels = {(r["source"], r["target"]): (r["label"], r["confidence"] >= 0.8) for r in record["relations"]}
    labels |= {(target, source): (inverse(label), sure) for (source, target), (label, sure) in labels.items()}
    in_order = [event["id"] for event in sorted(record["events"], key=lambda event: event["rank"])]

    def those(sure, *wanted):
        return [x for x in in_order if labels.get((x, name)) in [(label, sure) for label in wanted]]

    during = "includes", "is_included", "simultaneous"
    lists = {"During": those(True, *during), "Perhaps during": those(False, *during)}
    for side, beyond in ("before", "Earlier"), ("after", "Later"):
        others = those(True, side)
        lists[beyond] = [x for x in others if any(labels.get((x, y)) == (side, True) for y in others)]
        lists[f"Directly {side}"] = [x for x in others if x not in lists[beyond]]
        lists[f"Perhaps {beyond.lower()}"] = those(False, side)
    return {title: ids for title, ids in lists.items() if ids}


@pytest.mark.parametrize(
    ("events", "width"),
    [
        (20, 1280),
        (20, 360),
        (290, 1280),
        (290, 360),
        pytest.param(2900, 1280, marks=pytest.mark.slow),
        pytest.param(2900, 360, marks=pytest.mark.slow),
    ],
)
def test_a_reader_finds_an_event_and_what_led_up_to_it(tab, show, events, width):
    tab.set_viewport_size({"width": width, "height": 760})
    show(timeline := history(events))
    record, number = timeline.to_dict(), events - 5
    by_id = {event["id"]: event for event in record["events"]}
    assert tab.locator("[role=option] small").all_text_contents() == sorted(
        by_id, key=lambda x: by_id[x]["rank"]
    )

    tab.locator("#query").fill(f"lock{number}")
    expect(tab.locator("[aria-selected=true]")).to_be_in_viewport()
    assert chosen(tab) == f"e{number}" and listed(tab) == expected_lists(record, f"e{number}")
    expect(tab.locator("#details-heading")).to_contain_text(by_id[f"e{number}"]["earliest"])

    first, second = tab.locator("#details li").evaluate_all("(all) => all.map((x) => x.dataset.event)")[:2]
    tab.locator("#details .go").first.focus()
    for key in "ArrowDown", "ArrowDown", "Enter":
        tab.keyboard.press(key)
    assert chosen(tab) == second != first and listed(tab) == expected_lists(record, second)

    tab.locator("#query").fill(by_id["e10"]["earliest"])
    assert chosen(tab) == "e10"
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert ("never compared" in tab.locator("#notice").text_content()) == (events > 300)
    assert tab.locator("#details [aria-label='Never compared']").count() == (events > 300)


def test_search_steps_through_words_and_takes_dates_in_words(tab, show):
    show(timeline := history(20))
    in_order = sorted(timeline.events, key=lambda event: event.rank)
    flooded = [event.id for event in in_order if event.text == "flooded"]
    tab.locator("#query").fill("FLOOD")
    tab.keyboard.press("Enter")
    assert chosen(tab) == flooded[1]
    expect(tab.locator("#found")).to_have_text("2 of 3")
    for _ in range(2):
        tab.get_by_role("button", name="Previous match").click()
    assert chosen(tab) == flooded[-1]
    in_may = [time.id.replace("t", "e") for time in timeline.times if time.value.startswith("1900-05")]
    tab.locator("#query").fill("May 1900")
    assert [chosen(tab)] == in_may
    tab.locator("#query").fill("zeppelin")
    expect(tab.locator("#found")).to_have_text("nothing matches")


def test_an_empty_side_says_why_it_is_empty(tab, show):
    show(ferry())
    mark(tab, "sank").click()
    expect(group(tab, "Directly before")).to_contain_text("model 99%")
    tab.get_by_label("Confidence").fill("96")
    expect(group(tab, "Directly after")).to_contain_text("1 event hidden by the confidence slider")
    mark(tab, "left").click()
    expect(group(tab, "Directly before")).to_contain_text("None of the events that it was compared with")
    expect(group(tab, "Never compared")).to_contain_text("1 event")
    show(marked("{a} {b}", "a before b"))
    mark(tab, "a").click()
    expect(group(tab, "Directly before").locator("p")).to_have_text("Nothing.")


def test_rows_whose_order_is_not_known_say_so(tab, show):
    show(ferry())
    assert tab.locator(".unknown-order small").all_text_contents() == ["said"]
    tab.get_by_label("Confidence").fill("87")
    assert tab.locator(".unknown-order small").all_text_contents() == ["storm", "sank", "said"]


def test_dated_undated_and_negated_events_look_different(tab, show):
    show(timeline := history(20))
    boxes = {row.locator("small").text_content(): row for row in tab.get_by_role("option").all()}
    first, second = (boxes[name].locator(".bar.own").bounding_box() for name in ("e5", "e15"))
    between = next(e for e in timeline.events if e.estimate and e.estimate.earliest and e.estimate.latest)
    wide = boxes[between.id].locator(".bar.guessed").bounding_box()
    assert first["x"] + first["width"] < second["x"] and wide["width"] > first["width"]
    expect(boxes["e11"]).to_contain_text("negated")
    boxes["e5"].click()
    expect(tab.locator("li[data-event=e15] .reason")).to_have_text("dates 98%")
    expect(tab.locator("#accuracy")).to_contain_text("wrong")


def test_the_view_is_kept_in_the_address(tab, show):
    show(history(20))
    tab.locator("#query").fill("closed")
    tab.get_by_label("Confidence").fill("55")
    tab.get_by_label("Hide reporting verbs").check()
    tab.get_by_role("button", name="Next match").click()
    before = chosen(tab), listed(tab), tab.locator("#found").text_content()
    tab.reload()
    assert (chosen(tab), listed(tab), tab.locator("#found").text_content()) == before
    expect(tab.get_by_label("Confidence")).to_have_value("55")
    expect(tab.locator("[role=option]:visible")).to_have_count(17)
    tab.goto(
        tab.url.partition("#")[0] + "#event=e7&confidence=junk&add=[%22e1%22,%22e2%22,%22toString%22]&add=x"
    )
    expect(tab.locator("[aria-selected=true] small")).to_have_text("e7")
    expect(tab.locator("#corrected")).to_be_hidden()
    expect(tab.get_by_role("alert")).to_contain_text("Left out 2 corrections")


def test_the_keyboard_moves_within_the_text_and_the_chronology(tab, show):
    def press(*keys):
        for key in keys:
            tab.keyboard.press(key)

    show(ferry())
    press(*["Tab"] * 8, "ArrowDown", "Enter")
    assert chosen(tab) == "storm" and listed(tab)["During"] == ["sank"]
    assert tab.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    press("Escape")
    assert listed(tab) == {}
    press("Tab", "End", "ArrowLeft", "Space")
    assert chosen(tab) == "raised"


def test_the_replay_counts_what_it_draws_and_lists_every_round_whole(tab, show):
    tab.clock.install(time=0)
    tab.clock.pause_at(60)
    show(timeline := history(40))
    tab.get_by_text("All pairs").click()
    tab.get_by_label("Confidence").fill("43")
    for step in 19, 18:
        added = [
            r for r in timeline.relations if r.basis == "model" and r.step == step and r.confidence >= 0.43
        ]
        shown = [r for r in timeline.relations if r.step <= step and r.confidence >= 0.43]
        expect(tab.locator("#round-value")).to_have_text(f"round {step + 1} of 20")
        expect(tab.locator("#shown")).to_contain_text(
            f"{len(shown)} of 780 relations shown. This step added {len(added)}"
        )
        assert tab.locator("#added li").count() == len(added)
        assert tab.locator("#pairs td[data-side]").count() == 2 * len(shown)
        tab.get_by_role("button", name="Previous round").click()
    assert len(added) > 24 and tab.locator("#pairs th").count() == 80
    tab.locator("#round").fill("0")
    tab.get_by_role("button", name="Play", exact=True).click()
    tab.clock.run_for(500)
    expect(tab.locator("#round-value")).to_have_text("known and dated")
    tab.clock.run_for(20_000)
    expect(tab.locator("#round-value")).to_have_text("round 20 of 20")


def test_the_slider_and_the_replay_take_guessed_dates_away_and_leave_the_texts(tab, show):
    show(timeline := history(20))
    percents = [round(100 * event.estimate.confidence) for event in timeline.events if event.estimate]
    guesses, facts = tab.locator("#chronology .guess"), tab.locator("#chronology .fact")
    expect(guesses).to_have_count(len(percents))
    expect(guesses.first).to_contain_text(re.compile(r"~.*\(guess, \d+%\)"))
    tab.get_by_label("Confidence").fill("85")
    assert 0 < guesses.count() == sum(percent >= 85 for percent in percents) < len(percents)
    tab.get_by_text("All pairs").click()
    tab.locator("#round").fill("1")
    assert (guesses.count(), tab.locator("#chronology .guessed").count(), facts.count()) == (0, 0, 4)


def war():
    text = (
        "In the 1940s the yard {grew}. It {built} tugs from 1941 to 1943, "
        "although the Admiralty’s\ninspector, a Mr Okafor, was doubtful."
        " A crane {fell} in 1942. Nobody {knew}. The tide is high here."
    )
    times, links = [], []
    for event, words, value, point in [
        ("grew", "1940s", "194", "whole"),
        ("built", "1941", "1941", "start"),
        ("built", "1943", "1943", "end"),
        ("fell", "1942", "1942", "whole"),
    ]:
        start = marked(text).text.index(words)
        times.append(Time(f"t{value}", words, start, start + len(words), value=value))
        links.append(TimeLink(event, f"t{value}", "is_included", 0.99, point))
    return dataclasses.replace(marked(text), times=tuple(times), time_links=tuple(links))


def test_search_reads_the_whole_text_and_a_failed_one_moves_nothing(tab, show):
    show(war())
    tab.locator("#query").fill("admiralty's inspector, a mr okafor")
    assert chosen(tab) == "built"
    row(tab, "knew").click()
    for query, result in ("tugboat", "nothing matches"), ("tide is", "1 of 1, in the text only"):
        tab.locator("#query").fill("")
        tab.locator("#query").press_sequentially(query)
        expect(tab.locator("#found")).to_have_text(result)
        assert chosen(tab) == "knew"
    assert tab.evaluate("[...CSS.highlights.get('found')][0].toString()") == "tide is"


@pytest.mark.parametrize(
    ("query", "events"),
    [("1942", "fell built grew"), ("1941 to 1943", "built fell grew"), ("1944–49", "grew")],
)
def test_a_date_finds_the_closest_match_first_and_a_span_by_any_part(tab, show, query, events):
    show(war())
    tab.locator("#query").fill(query)
    found = []
    for _ in events.split():
        found.append(chosen(tab))
        tab.keyboard.press("Enter")
    assert found == events.split() and chosen(tab) == found[0]


def test_the_dated_events_can_be_seen_alone_and_a_span_has_its_end(tab, show):
    show(war())
    tab.get_by_label("Only dated events").check()
    assert tab.locator("[role=option]:visible small").all_text_contents() == ["grew", "built", "fell"]
    expect(tab.locator("#counts")).to_contain_text("3 of 4 events")
    expect(row(tab, "built")).to_contain_text("1941 until 1943")


@pytest.mark.parametrize(("width", "height"), [(360, 640), (768, 500), (1024, 400)])
def test_nothing_is_cut_on_a_small_window(tab, show, width, height):
    tab.set_viewport_size({"width": width, "height": height})
    long = (
        "The committee that the three parishes had set up to look into the state of the old sea wall finally"
    )
    timeline = marked(f"{long} {{met}} and {{voted}}.", "met before voted")
    show(recomputed(timeline, [Correction("met", "2019-05-04 14:30 to 2021-11-23 09:15", "date")]))
    row(tab, "met").click()
    outside = """(row) => [...row.querySelectorAll("b, .whole")].filter((part) => {
      const boxes = [part, part.closest(".clause, .when"), row];
      const [inner, own, outer] = boxes.map((box) => box.getBoundingClientRect());
      return [own, outer].some((box) => inner.right > box.right + 1 || inner.bottom > box.bottom + 1);
    }).length"""
    assert row(tab, "met").evaluate(outside) == 0
    assert tab.locator("#details").bounding_box()["height"] >= 130
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_a_pasted_link_moves_every_panel_and_back_returns_to_the_view_before(tab, show):
    show(history(290))
    for name in "e2", "e3":
        row(tab, name).click()
    tab.evaluate("location.hash = 'event=e280'")
    for part in "[aria-selected=true]", "mark[aria-pressed=true]":
        expect(tab.locator(part)).to_be_in_viewport()
    for name in "e3", "e2":
        tab.evaluate("history.back()")
        expect(tab.locator("[aria-selected=true] small")).to_have_text(name)
        expect(tab.locator("[aria-selected=true]")).to_be_in_viewport()


def test_a_printed_page_holds_the_whole_chronology(browser, tab, show):
    show(history(290))
    tab.get_by_label("Hide reporting verbs").check()
    unit = (
        "cm" if browser.browser_type.name == "chromium" else "in"
    )  # Firefox takes Playwright's inches for cm
    sheets = pypdf.PdfReader(io.BytesIO(tab.pdf(width=f"21{unit}", height=f"29.7{unit}"))).pages
    printed = "".join(sheet.extract_text() for sheet in sheets)
    assert set(map(int, re.findall(r"lock(\d+)", printed))) == set(range(1, 291))
    assert printed.count("(guess,") == sum(bool(event.estimate) for event in history(290).events) > 0


def test_awkward_text_stays_text_and_shifts_no_mark(tab, show):
    awkward = "<!--<script></script><img src=x onerror=alert(1)> $data $style 😀👩‍🚀 </title>"
    timeline = marked(f"{awkward} {{ran}} {''.join(AWKWARD)} {{fell}}", id=awkward, date=awkward)
    events = (Mention(awkward, awkward, 0, len(awkward)), *timeline.events)
    show(dataclasses.replace(timeline, events=events))
    assert tab.locator("mark").all_text_contents() == [awkward, "ran", "fell"]
    assert tab.title() == f"{awkward} ({awkward})"
    tab.locator("mark").first.click()
    assert tab.locator("h1").text_content() == awkward
    expect(tab.locator("#details-heading b")).to_contain_text(awkward[:50])
    assert (tab.locator("img").count(), tab.locator("script").count()) == (0, 2)


def test_clicks_move_outwards_through_nested_events(tab, show):
    events = Mention("outer", "took a walk", 4, 15), Mention("inner", "walk", 11, 15)
    show(dataclasses.replace(marked("She took a walk."), events=events))
    for expected in "walk", "took a walk", "":
        mark(tab, "walk").click()
        assert "".join(tab.get_by_role("button", pressed=True).all_text_contents()) == expected


def test_the_page_says_when_there_is_nothing_or_a_contradiction(tab, show):
    for text in "", "Blue sky.":
        show(marked(text))
        expect(tab.get_by_text("No events were found.")).to_be_visible()
        expect(tab.get_by_role("slider")).to_have_count(0)
    show(marked("It {ran}."))
    mark(tab, "ran").click()
    expect(tab.get_by_role("option")).to_have_text("no dateIt ranran")
    expect(tab.locator("#correction")).to_be_hidden()
    show(marked("{a} {b} {c}", "a before b", "b before c", "a after c"))
    expect(tab.get_by_role("note")).to_contain_text("1 relation contradicts")
    mark(tab, "a").click()
    expect(tab.get_by_role("group", name="Directly before")).to_contain_text("contradicted")


def test_a_narrow_dark_screen_needs_no_sideways_scrolling(browser, tab, show):
    tab.set_viewport_size({"width": 320, "height": 600})
    show(marked(f"{'x' * 300} {{ran}} {{fell}}", "ran before fell", id="y" * 300))
    mark(tab, "ran").click()
    assert tab.evaluate("document.documentElement.scrollWidth") <= 320
    if browser.browser_type.name == "chromium":  # Firefox cannot be told to emulate it
        tab.emulate_media(color_scheme="dark")
        assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 19, 25)"


def test_pages_in_one_notebook_keep_apart(tab):
    tab.set_content(page.embedded(ferry()) + page.embedded(marked('"</iframe>&amp; {sank}', id='"><b>')))
    first, second = (frame.content_frame for frame in tab.locator("iframe").all())
    mark(first, "sank").click()
    expect(first.locator("#summary")).to_contain_text("1 before")
    expect(second.locator("#text")).to_have_text('"</iframe>&amp; sank')
    expect(mark(second, "sank")).to_have_attribute("aria-pressed", "false")
    assert tab.evaluate("document.querySelector('iframe').contentDocument") is None
