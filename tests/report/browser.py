"""Headless Chromium, and the documentation's screenshot: `python -m tests.report.browser REPORT.html OUT.png`."""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

CHROMIUM = os.environ.get("TB_TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE) as browser:
        yield browser


if __name__ == "__main__":
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.goto(Path(sys.argv[1]).absolute().as_uri())
        page.wait_for_selector("#grid .row")
        page.screenshot(path=sys.argv[2], full_page=True)
