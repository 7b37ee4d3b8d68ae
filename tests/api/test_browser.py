import json

from tests.api.support import rating
from tests.dashboard.conftest import browser  # noqa: F401

# A request that needs no preflight. The browser sends it, whatever it then hides from the page.
POST = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).then(() => null)"
READ = "url => fetch(url).then(reply => reply.status, () => 'blocked')"


def test_only_its_own_page_can_call_through_a_browser(browser, fresh, scratch):  # noqa: F811
    page = browser.new_page()
    for site, events, read in ((scratch, 0, "blocked"), (fresh, 1, 200)):
        page.goto(f"{site.url}/health/live")
        page.evaluate(POST, [f"{fresh.url}/api/events", json.dumps(rating("u", "a"))])
        assert fresh.store.status().events == events
        assert page.evaluate(READ, f"{fresh.url}/api/recommend/u") == read
