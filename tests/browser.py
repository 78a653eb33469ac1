"""Headless Chromium, and folders served to it on loopback.

The fixtures are in reach of every test:

def test_the_title(page, tmp_path):
    with serving(tmp_path) as url:
        page.goto(f"{url}/index.html")
"""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.needs import module, program

# Without these, Chromium calls its maker's hosts at every start.
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextmanager
def chromium():
    executable = program("chromium")
    with module("playwright.sync_api").sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=executable, args=_OFFLINE)
        try:
            yield launched
        finally:
            launched.close()


# Not for the whole session: Playwright keeps an event loop running, which would break asyncio.run().
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A page with a profile of its own. An exception that its scripts leave uncaught fails the test."""
    uncaught = []
    with browser.new_context() as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: uncaught.append(error))
        yield opened
    assert not uncaught


@contextmanager
def serving(folder, headers=None):
    """The address of a folder, served with these further headers. Each call is another origin."""

    class Handler(SimpleHTTPRequestHandler):
        def end_headers(self):
            for name, value in (headers or {}).items():
                self.send_header(name, value)
            super().end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
