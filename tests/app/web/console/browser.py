"""Helpers that drive the console in Chromium against a real server."""

import os
import socket
import threading
from contextlib import contextmanager

import uvicorn
from axe_playwright_python.sync_playwright import Axe
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from tests.app.harness import wait_until

TIMEOUT_MS = int(os.environ.get("BROWSER_TEST_TIMEOUT_MS", 120_000))
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 800}


class BrowserSessions:
    """Signed-in browser contexts. Records their errors and their requests to other origins."""

    def __init__(self, browser):
        self._browser = browser
        self._contexts = []
        self.errors = []
        self.external_urls = []

    def open_link(self, link, viewport=DESKTOP, **context_options):
        """Open a sign-in link in a new context, and return its page."""
        origin = link.split("/console/")[0]
        context = self._browser.new_context(base_url=origin, viewport=viewport, **context_options)
        self._contexts.append(context)
        context.set_default_timeout(TIMEOUT_MS)
        context.on("console", self._record_console_error)
        context.on("weberror", lambda error: self.errors.append(str(error.error)))
        context.on("request", lambda request: self._record_external_url(request.url, origin))
        context.on("dialog", lambda dialog: dialog.accept())
        page = context.new_page()
        page.goto(link)
        page.wait_for_url(lambda url: "sign-in" not in url)
        return page

    def sign_in(self, name, role, harness, url, viewport=DESKTOP, **context_options):
        """Create a key, and return a page that is signed in with it."""
        return self.open_link(
            create_sign_in_link(harness, url, name, role), viewport, **context_options
        )

    def close(self):
        """Close every context."""
        for context in self._contexts:
            context.close()

    def _record_console_error(self, message):
        # A poll of the API may be in flight when a test goes offline.
        is_offline_call = "DISCONNECTED" in message.text and "/v1/" in message.location["url"]
        if message.type == "error" and not is_offline_call:
            self.errors.append(f"{message.text} ({message.location['url']})")

    def _record_external_url(self, url, origin):
        if not url.startswith((f"{origin}/", "data:")):
            self.external_urls.append(url)


def create_sign_in_link(harness, url, name, role):
    """Create a key, and return its sign-in link for the server at `url`."""
    key = harness.run_command("keys", "create", name=name, role=role)
    return harness.run_command("keys", "link", key["id"], url=url)["link"]


@contextmanager
def serve_app(app):
    """Serve `app` on a thread, and yield its URL. It is faster than `meterhound serve`."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def create_session_client(harness, role):
    """Return an HTTP client with a session cookie for `role`."""
    client = TestClient(harness.app, "https://testserver", follow_redirects=False)
    client.post("/v1/session", headers=harness.create_client(role).headers).raise_for_status()
    return client


def click_button(scope, name):
    """Click the button called `name` within `scope`, a page or a locator."""
    scope.get_by_role("button", name=name, exact=True).click()


def click_and_navigate(page, name):
    """Click the button called `name`, and wait for the navigation."""
    with page.expect_navigation():
        click_button(page, name)


def follow_link(page, name):
    """Click the first link called `name`, and wait for the navigation."""
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).first.click()


def wait_for_content(page):
    """Wait until all fragments have loaded, and return the `main` locator."""
    expect(page.locator("[aria-busy=true], .waiting")).to_have_count(0)
    return page.locator("main")


def assert_accessible(page):
    """Assert that axe finds no serious violation on `page`, and that it fits its viewport."""
    wait_for_content(page)
    violations = Axe().run(page).response["violations"]
    serious = {
        violation["id"]: [node["html"] for node in violation["nodes"]]
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    }
    assert serious == {}, f"{page.url}: {serious}"
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def press_and_navigate(locator):
    """Press Enter on `locator`, and wait for the navigation that it starts."""
    with locator.page.expect_navigation():
        locator.press("Enter")


def enter_outcome(stop, outcome, notes=None, photo=None):
    """Open `stop`, fill in its outcome form, and save it."""
    stop.locator("summary").first.click()
    stop.get_by_label(outcome).check()
    if notes:
        stop.get_by_label("Notes").fill(notes)
    if photo:
        stop.get_by_label("Photos").set_input_files(
            {"name": "meter.png", "mimeType": "image/png", "buffer": photo}
        )
    click_button(stop, "Save outcome")


def capture_png(page):
    """Return the bytes of a small PNG screenshot."""
    return page.screenshot(clip={"x": 0, "y": 0, "width": 40, "height": 30})


def build_markup_payload(label):
    """Return text that, unescaped, ends an attribute, option or script. It cannot wrap."""
    return f"{label}\"'></option></script><x-ran>&amp;{{{{7*7}}}}"


def assert_markup_escaped(page, *labels):
    """Assert that the payload of each of `labels` is displayed as text."""
    text = wait_for_content(page).text_content()
    for label in labels:
        assert build_markup_payload(label) in text, f"{label} on {page.url}"
    assert page.locator("x-ran").count() == 0, page.url
