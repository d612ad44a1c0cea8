"""The page in a real browser."""

import dataclasses
import functools
import io
import os
import re
import shutil

import pypdf
import pytest
from made_timelines import AWKWARD, ferry, marked

from benchmarks.models.made_history import history
from jtemporal.algebra import inverse
from jtemporal.chronology.corrections import read_known
from jtemporal.data import Link, Mention
from jtemporal.report import page, writers

playwright = pytest.importorskip("playwright.sync_api", reason="the test extra's playwright is not installed")
expect, history = playwright.expect, functools.cache(history)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not chromium:
        pytest.skip("no chromium on PATH; install it, or set CHROMIUM to a Chromium or Chrome program")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield browser
        browser.close()


@pytest.fixture
def tab(browser):
    """Fails the test if the page logs an error, opens a dialog or asks for anything but itself."""
    tab, problems = browser.new_page(offline=True, reduced_motion="reduce"), []
    tab.on("pageerror", problems.append)
    tab.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    tab.on("console", lambda message: message.type == "error" and problems.append(message.text))
    tab.on("request", lambda request: "/page.html" in request.url or problems.append(request.url))
    yield tab
    tab.close()
    assert not problems


@pytest.fixture
def show(tab, tmp_path):
    def show(timeline):
        writers.write(timeline, tmp_path / "page.html")
        tab.goto("about:blank")
        tab.goto((tmp_path / "page.html").as_uri())

    return show


def mark(tab, word):
    return tab.locator("#text").get_by_role("button", name=word, exact=True)


def listed(tab):
    """The ids in each group of the details, once every page of it is shown."""
    return tab.evaluate(
        """Object.fromEntries([...document.querySelectorAll("#details [role=group]")].map((group) => {
             const more = group.querySelector(".more");
             while (!more.hidden) more.click();
             return [group.ariaLabel, [...group.querySelectorAll("li")].map((entry) => entry.dataset.event)];
           }).filter(([, ids]) => ids.length))"""
    )


def group(tab, name):
    return tab.get_by_role("group", name=name, exact=True)


def chosen(tab):
    return tab.locator("[role=option][aria-selected=true] small").text_content()


def expected_lists(record, name):
    """What the details should list, worked out from the timeline's JSON."""
    labels = {(r["source"], r["target"]): r["label"] for r in record["relations"]}
    labels |= {(target, source): inverse(label) for (source, target), label in labels.items()}
    in_order = [event["id"] for event in sorted(record["events"], key=lambda event: event["rank"])]
    lists = {
        "During": [
            x for x in in_order if labels.get((x, name)) in ("includes", "is_included", "simultaneous")
        ]
    }
    for side, beyond in ("before", "Earlier"), ("after", "Later"):
        others = [x for x in in_order if labels.get((x, name)) == side]
        lists[beyond] = [x for x in others if any(labels.get((x, y)) == side for y in others)]
        lists[f"Directly {side}"] = [x for x in others if x not in lists[beyond]]
    return {title: ids for title, ids in lists.items() if ids}


@pytest.mark.parametrize(
    ("events", "width"),
    [
        (20, 1280),
        (20, 360),
        (290, 1280),
        (290, 360),
        (2900, 1280),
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

    tab.locator("#details .go").first.click()
    cause = by_id[f"e{number}"]["follows"][0]
    assert chosen(tab) == cause
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    assert chosen(tab) == by_id[cause]["follows"][0] and listed(tab) == expected_lists(record, chosen(tab))

    tab.locator("#query").fill(by_id["e10"]["earliest"])
    assert chosen(tab) == "e10"
    assert tab.evaluate("document.documentElement.scrollWidth") == width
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
    expect(tab.locator("#found")).to_have_text("no event matches")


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
    tab.get_by_label("Confidence").fill("70")
    assert tab.locator(".unknown-order small").all_text_contents() == ["storm", "said"]


def test_dated_undated_and_negated_events_look_different(tab, show):
    show(timeline := history(20))
    boxes = {row.locator("small").text_content(): row for row in tab.get_by_role("option").all()}
    first, second = (boxes[name].locator(".bar:not(.undated)").bounding_box() for name in ("e5", "e15"))
    between = next(e for e in timeline.events if e.id not in ("e5", "e10", "e15") and e.earliest and e.latest)
    wide = boxes[between.id].locator(".bar.undated").bounding_box()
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
    tab.goto(tab.url.partition("#")[0] + "#event=e7&confidence=junk&source=e1&target=nobody&label=toString")
    expect(tab.locator("[aria-selected=true] small")).to_have_text("e7")
    expect(tab.locator("#corrected")).to_be_hidden()


def test_corrections_are_saved_as_a_file_of_known_links(tab, show):
    timeline = ferry()
    known = dataclasses.replace(timeline.relations[1], basis="known")
    show(dataclasses.replace(timeline, relations=(known, timeline.relations[0], *timeline.relations[2:])))
    mark(tab, "sank").click()
    tab.get_by_role("button", name="Change the relation to said").click()
    tab.locator("#label").select_option("after")
    tab.get_by_role("button", name="Correct it").click()
    expect(tab.locator("[data-side=after] li[data-event=said] .reason")).to_have_text("you")
    tab.locator("#other").fill("nobody")
    tab.keyboard.press("Enter")
    tab.reload()
    expect(tab.locator("#corrected-count")).to_have_text("1 correction")
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Save").click()
    assert read_known(download.value.path()) == [
        Link("said", "sank", "after"),
        Link("sank", "raised", "before"),
    ]


def test_the_keyboard_moves_within_the_text_and_the_chronology(tab, show):
    def press(*keys):
        for key in keys:
            tab.keyboard.press(key)

    show(ferry())
    press(*["Tab"] * 6, "ArrowDown", "Enter")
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


def test_a_printed_page_holds_the_whole_chronology(tab, show):
    show(history(290))
    tab.get_by_label("Hide reporting verbs").check()
    printed = "".join(sheet.extract_text() for sheet in pypdf.PdfReader(io.BytesIO(tab.pdf())).pages)
    assert set(map(int, re.findall(r"lock(\d+)", printed))) == set(range(1, 291))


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
    expect(tab.get_by_role("form")).to_be_hidden()
    show(marked("{a} {b} {c}", "a before b", "b before c", "a after c"))
    expect(tab.get_by_role("note")).to_contain_text("1 relation contradicts")
    mark(tab, "a").click()
    expect(tab.get_by_role("group", name="Directly before")).to_contain_text("contradicted")


def test_a_narrow_dark_screen_needs_no_sideways_scrolling(tab, show):
    tab.set_viewport_size({"width": 320, "height": 600})
    tab.emulate_media(color_scheme="dark")
    show(marked(f"{'x' * 300} {{ran}} {{fell}}", "ran before fell", id="y" * 300))
    mark(tab, "ran").click()
    assert tab.evaluate("document.documentElement.scrollWidth") == 320
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 19, 25)"


def test_pages_in_one_notebook_keep_apart(tab):
    tab.set_content(page.embedded(ferry()) + page.embedded(marked('"</iframe>&amp; {sank}', id='"><b>')))
    first, second = (frame.content_frame for frame in tab.locator("iframe").all())
    mark(first, "sank").click()
    expect(first.locator("#summary")).to_contain_text("1 before")
    expect(second.locator("#text")).to_have_text('"</iframe>&amp; sank')
    expect(mark(second, "sank")).to_have_attribute("aria-pressed", "false")
    assert tab.evaluate("document.querySelector('iframe').contentDocument") is None
