"""A real browser that reaches nothing but this machine."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

TIMEOUT_MS = 180_000
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--no-proxy-server",
    # Covers the browser's own requests, which a page's routes never see.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextmanager
def page(width=1300, height=900):
    """Give a Playwright page in the Chromium on PATH. Without one, skip the test, or fail in CI."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on PATH.")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=_FLAGS) as browser,
    ):
        context = browser.new_context(
            viewport={"width": width, "height": height}, locale="en-US", service_workers="block"
        )
        context.set_default_timeout(TIMEOUT_MS)
        context.route(_is_remote, lambda route: route.abort())
        yield context.new_page()


def _is_remote(url):
    parts = urlsplit(url)
    return parts.scheme not in ("file", "blob") and parts.hostname not in ("127.0.0.1", "localhost")
