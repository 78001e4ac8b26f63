"""Chromium for the tests. As a program it times a page: python -m tests.report.chromium REPORT.html"""

import shutil
import statistics
import sys
from pathlib import Path

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync"""
# Milliseconds from the start of navigation to the first frame after the load, then to open a definition.
TIMES = """async () => {
  const frame = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  await frame();
  const loaded = performance.now();
  location.hash = document.querySelector(".definition:has(.grid)").id;
  while (!document.querySelector(".viewer .pane")) await frame();
  await frame();
  return [loaded, performance.now() - loaded];
}"""


def launch(playwright):
    return playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE.split())


def measure(path):
    from playwright.sync_api import sync_playwright

    times = []
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for _ in range(7):
            page = browser.new_page()
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            page.goto(path.resolve().as_uri())
            waits = page.evaluate(TIMES)
            metrics = {one["name"]: one["value"] for one in session.send("Performance.getMetrics")["metrics"]}
            times.append([*waits, 1000 * metrics["ProcessTime"]])
            page.close()
    load, expand, work = map(statistics.median, zip(*times, strict=True))
    print(f"{path.stat().st_size / 1e6:.1f} MB; opens in {load:.0f} ms, and a definition in {expand:.0f} ms")
    print(f"The renderer's CPU time for both: {work:.0f} ms")


if __name__ == "__main__":
    measure(Path(sys.argv[1]))
