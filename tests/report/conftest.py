"""A page in each of two real browsers."""

import os
import shutil

import pytest

from jtemporal.chronology.rows import Selection
from jtemporal.report import writers

# Playwright drives a stock Firefox through WebDriver BiDi.
BROWSERS = {
    "chromium": ("CHROMIUM", ["chromium"], {"args": ["--disable-gpu"]}),
    "firefox": ("FIREFOX", ["firefox-esr", "firefox"], {"channel": "moz-firefox"}),
}


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def browser(request, downloads):
    from playwright.sync_api import sync_playwright

    variable, names, options = BROWSERS[request.param]
    program = next(
        filter(None, map(shutil.which, [os.environ[variable]] if variable in os.environ else names)), None
    )
    if not program:
        pytest.skip(f"no {request.param} on PATH; install it, or set {variable} to its program")
    with sync_playwright() as driver:
        browser = getattr(driver, request.param).launch(
            executable_path=program, downloads_path=downloads, **options
        )
        yield browser
        browser.close()


@pytest.fixture
def tab(browser):
    """Fails the test if the page logs an error, opens a dialog or asks for anything but itself."""
    tab, problems = browser.new_page(offline=browser.browser_type.name == "chromium"), []
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    tab.on("console", lambda message: message.type == "error" and problems.append(message.text))
    tab.on(
        "request",
        lambda request: (
            "/page.html" in request.url
            or request.url.startswith(("data:", "blob:", "about:"))
            or problems.append(request.url)
        ),
    )
    yield tab
    tab.close()
    assert not problems


@pytest.fixture
def show(tab, tmp_path):
    def show(timeline, all_mentions=True):
        writers.write(timeline, tmp_path / "page.html", selection=Selection(all_mentions))
        tab.goto("about:blank")
        tab.goto((tmp_path / "page.html").as_uri())

    return show


@pytest.fixture
def save(tab, downloads):
    """Presses Save, and moves what the browser wrote to `file`. Firefox does not tell Playwright of it."""

    def save(file):
        tab.get_by_role("button", name="Save").click()
        for _ in range(300):
            found = list(downloads.iterdir())
            if len(found) == 1 and found[0].suffix in ("", ".json") and found[0].stat().st_size:
                return found[0].replace(file)
            tab.wait_for_timeout(100)
        pytest.fail("nothing was saved")

    return save
