"""A real browser on real workers. Any script error or breach of the page's policy fails the test."""

import shutil
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from recsys_core.batch import Batch
from recsys_core.events import parse_event
from streams.demo.audience import Audience
from streams.service import serving
from streams.settings import Settings

QUIET = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)
expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")  # while Playwright runs, no other test could start an event loop
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET.split())


@pytest.fixture
def page(browser):
    faults = []

    def note(message):
        # Some tests are refused or cut off on purpose, which the browser logs too.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", note)
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield page
    assert not faults


class Site:
    """The workers of one namespace."""

    def __init__(self, **options):
        self.options = {"port": 0} | options
        self.running = ExitStack()

    def start(self, **options):
        self.service = self.running.enter_context(serving(Settings(**self.options | options)))
        return self.service

    def send(self, events):
        self.service.worker.wait_for(self.service.publisher.publish(Batch.of(map(parse_event, events))), 30)

    def fill(self):
        """Loads a small audience, and returns one of its users."""
        events = list(Audience().history(900, time.time()))
        self.send(events)
        return events[-1].user_id


@pytest.fixture
def site(redis_url, namespace):
    site = Site(redis=redis_url, namespace=namespace)
    with site.running:
        yield site
