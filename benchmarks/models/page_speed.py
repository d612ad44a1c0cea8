"""How fast the timeline page opens and answers a click, in headless Chromium.

python -m benchmarks.models.page_speed
"""

import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import tyro
from playwright.sync_api import sync_playwright

from benchmarks.harness import RESULTS
from benchmarks.models.made_history import history
from jtemporal.report import writers
from jtemporal.report.results import save

# The second animation frame begins once the first has been laid out and painted.
_PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
_CLICK = f"""async (share) => {{
  const marks = document.querySelectorAll("mark");
  const start = performance.now();
  marks[Math.floor(share * marks.length)].click();
  await {_PAINTED};
  return performance.now() - start;
}}"""


def main(
    events: tuple[int, ...] = (300, 1000, 3000), rounds: int = 3, out: Path = RESULTS / "page_speed.json"
) -> None:
    rows, chromium = [], shutil.which(os.environ.get("CHROMIUM", "chromium"))
    with sync_playwright() as driver, tempfile.TemporaryDirectory() as folder:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        for count in events:
            writers.write(timeline := history(count), file := Path(folder) / f"{count}.html")
            opening, clicks = [], []
            for _ in range(rounds):
                tab, start = browser.new_page(), time.perf_counter()
                tab.goto(file.as_uri())
                tab.evaluate(_PAINTED)
                opening.append(time.perf_counter() - start)
                clicks += [tab.evaluate(_CLICK, (7 * n % 10 + 0.4) / 10) for n in range(10)]
                tab.close()
            sizes = {
                "events": count,
                "words": len(timeline.text.split()),
                "relations": len(timeline.relations),
            }
            seconds = {"opens_in_s": statistics.median(opening), "click_ms": statistics.median(clicks)}
            rows.append(
                sizes | seconds | {"slowest_click_ms": max(clicks), "kilobytes": file.stat().st_size // 1000}
            )
            print(rows[-1], flush=True)
    save(out, {"browser": f"Chromium {browser.version}", "rows": rows})


if __name__ == "__main__":
    tyro.cli(main)
