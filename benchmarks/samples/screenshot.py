"""Take the README's picture of the dashboard: python -m benchmarks.samples.screenshot

It needs Chromium, and an idle machine, since the page shows live times.
"""

import shutil
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from semcsi.data.atomic import write_bytes
from semcsi_console.local import child

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "dashboard.png"

expect.set_options(timeout=60_000)
with child("dashboard") as dashboard, sync_playwright() as playwright:
    browser = playwright.chromium.launch(
        executable_path=shutil.which("chromium"),
        args=["--disable-background-networking", "--disable-component-update", "--disable-sync"],
    )
    page = browser.new_page(viewport={"width": 1400, "height": 800})
    page.goto(dashboard.url)
    # The first times are taken while the page is still loading, so there is a second report.
    for snr in ("15", "10"):
        expect(page.locator("body")).to_have_attribute("class", "")
        page.fill("#snr", snr)
    expect(page.locator("body")).to_have_attribute("class", "")
    page.get_by_role("button", name="load test").click()
    expect(page.locator("#load-result")).to_contain_text("Test at")
    write_bytes(PICTURE, page.screenshot(full_page=True))
