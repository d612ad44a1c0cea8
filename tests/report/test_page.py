"""The page in a real browser."""

import dataclasses
import os
import shutil
import time

import pytest
from made_timelines import AWKWARD, drawn, ferry, marked

from jtemporal.data import Mention
from jtemporal.report import page, writers

playwright = pytest.importorskip("playwright.sync_api", reason="the test extra's playwright is not installed")
expect = playwright.expect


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
    tab.on("request", lambda request: request.url.endswith("/page.html") or problems.append(request.url))
    yield tab
    tab.close()
    assert not problems


@pytest.fixture
def show(tab, tmp_path):
    def show(timeline):
        writers.write(timeline, tmp_path / "page.html")
        tab.goto((tmp_path / "page.html").as_uri())

    return show


def mark(tab, word):
    return tab.locator("#text").get_by_role("button", name=word, exact=True)


def listed(tab):
    """The word and the confidence of each entry in the details, by side."""
    return tab.evaluate(
        """Object.fromEntries([...document.querySelectorAll(".column")].map((column) => [
             column.dataset.side,
             [...column.querySelectorAll(".entry")].map((entry) =>
               entry.querySelector("bdi").textContent + " " + entry.querySelector(".percent").textContent),
           ]))"""
    )


def painted_cells(tab):
    return tab.locator("canvas").evaluate(
        """(canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
             .data.filter((value, index) => index % 4 === 3 && value).length"""
    )


def focused(tab):
    return tab.evaluate("document.activeElement.textContent")


def test_choosing_an_event_shows_what_is_before_during_and_after_it(tab, show):
    show(ferry())
    mark(tab, "sank").click()
    assert listed(tab) == {
        "before": ["left 99%"],
        "during": ["storm 80%"],
        "after": ["raised 95%"],
        "unclear": ["said 40%"],
    }
    expect(tab.get_by_role("option", selected=True)).to_contain_text("sank")
    expect(tab.get_by_role("option", name="storm")).to_contain_text("spans 80%")
    expect(mark(tab, "left")).to_have_attribute("data-side", "before")

    tab.get_by_role("option", name="raised").click()
    assert listed(tab) == {"before": ["sank 95%", "left 90%", "storm 70%"], "during": [], "after": []}
    expect(tab.get_by_role("button", pressed=True)).to_have_text("raised")
    tab.get_by_role("option", name="raised").click()
    assert listed(tab) == {}


def test_the_bars_lie_as_the_relations_say(tab, show):
    show(ferry())
    boxes = [bar.bounding_box() for bar in tab.locator(".bar:not(.unplaced)").all()]
    left, storm, sank, raised = ((box["x"], box["x"] + box["width"]) for box in boxes)
    assert tab.locator("#bars bdi").all_text_contents() == ["left", "storm", "sank", "raised", "said"]
    assert left[1] < storm[0] < sank[0] < sank[1] < storm[1] < raised[0]
    expect(tab.get_by_role("option", name="said")).to_contain_text("not placed")


def test_the_keyboard_reaches_everything(tab, show):
    def press(*keys):
        for key in keys:
            tab.keyboard.press(key)

    show(ferry())
    press("Tab", "Enter")
    expect(tab.locator("#shown")).to_have_text("6 of 7 shown")
    press("Tab", "Tab", "Tab", "End", "Tab", "End")
    expect(tab.locator("#shown")).to_have_text("0 of 7 shown")
    press("Home", "Tab", "ArrowRight", "Enter")
    assert focused(tab) == "storm" and listed(tab)["during"] == ["sank 80%"]
    assert tab.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    press("Tab")
    assert focused(tab).startswith("storm")  # the time line's one stop has followed the choice
    press("Home", "Space", "Tab", "ArrowDown")
    assert focused(tab).startswith("raised")
    press("Enter")
    expect(tab.get_by_role("option", name="raised", selected=True)).to_be_focused()
    press("Tab", "Escape")
    assert listed(tab) == {}
    expect(tab.get_by_role("option", name="raised", selected=False)).to_be_focused()


def test_the_slider_hides_uncertain_relations(tab, show):
    show(ferry())
    mark(tab, "raised").click()
    tab.get_by_label("Confidence").fill("90")
    assert listed(tab)["before"] == ["sank 95%", "left 90%"] and painted_cells(tab) == 2 * 3
    expect(tab.get_by_role("status")).to_contain_text("1 hidden")
    expect(mark(tab, "storm")).to_have_attribute("data-side", "none")


def test_the_replay_builds_the_graph_up(tab, show):
    def progress():
        return painted_cells(tab) // 2, tab.locator(".bar:not(.unplaced)").count()

    tab.clock.install(time=0)
    tab.clock.pause_at(60)
    show(ferry())
    tab.get_by_role("button", name="Play").click()
    assert progress() == (0, 0)
    tab.clock.run_for(1000)
    tab.get_by_role("button", name="Pause").click()
    tab.clock.run_for(5000)
    assert progress() == (2, 3)
    expect(tab.locator(".entry")).to_have_text("sank before raised 95%")
    tab.get_by_role("button", name="Previous round").click()
    assert progress() == (1, 2)
    tab.locator("#round").fill("3")
    tab.get_by_role("button", name="Next round").click()
    assert progress() == (4, 4)
    tab.get_by_role("button", name="Play").click()
    tab.clock.run_for(5000)
    assert progress() == (7, 4)
    expect(tab.get_by_role("button", name="Play")).to_be_visible()


def test_awkward_text_stays_text_and_shifts_no_mark(tab, show):
    awkward = "<!--<script></script><img src=x onerror=alert(1)> $data $style 😀👩‍🚀 </title>"
    timeline = marked(f"{awkward} {{ran}} {''.join(AWKWARD)} {{fell}}", id=awkward, date=awkward)
    events = (Mention(awkward, awkward, 0, len(awkward)), *timeline.events)
    show(dataclasses.replace(timeline, events=events))
    assert tab.locator("mark").all_text_contents() == [awkward, "ran", "fell"]
    assert tab.title() == f"{awkward} ({awkward})"
    tab.locator("mark").first.click()
    assert tab.locator("h1").text_content() == awkward == tab.locator("#details-heading").text_content()[1:-1]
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
    show(marked("{a} {b} {c}", "a before b", "b before c", "a after c"))
    expect(tab.get_by_role("note")).to_contain_text("1 relation contradicts")
    mark(tab, "a").click()
    expect(tab.get_by_role("group", name="Before it")).to_contain_text("contradicted")


def test_two_hundred_events_stay_light_and_quick(tab, show, tmp_path):
    show(drawn(0, size=200))
    assert (tmp_path / "page.html").stat().st_size < 500_000
    began = time.monotonic()
    tab.locator("mark").last.click()
    assert sum(map(len, listed(tab).values())) == 199 and painted_cells(tab) == 2 * 19_900
    tab.locator("#round").fill("10")
    expect(tab.locator("#shown")).to_have_text("9,950 of 19,900 shown")
    expect(tab.get_by_role("option", selected=True)).to_be_in_viewport()
    assert time.monotonic() - began < 10  # far above the real time, since machines may be busy


def test_a_round_for_every_relation_replays_to_the_same_end(tab, show):
    timeline = drawn(1, size=20)
    show(timeline)
    bars = tab.locator("#bars").inner_html()
    single = tuple(dataclasses.replace(row, step=step) for step, row in enumerate(timeline.relations))
    show(dataclasses.replace(timeline, relations=single))
    assert tab.locator("#bars").inner_html() == bars
    tab.locator("#round").fill("77")
    assert painted_cells(tab) == 2 * 77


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
    expect(first.get_by_role("status")).to_contain_text("1 before")
    expect(second.locator("#text")).to_have_text('"</iframe>&amp; sank')
    expect(mark(second, "sank")).to_have_attribute("aria-pressed", "false")
    assert tab.evaluate("document.querySelector('iframe').contentDocument") is None
