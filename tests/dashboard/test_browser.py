import re

import httpx
from playwright.sync_api import expect

from recsys_core.queries import History, Recommend
from streams.client import Client
from streams.store import DeadLetter
from streams.store.entries import NO_EVENTS
from tests.support import free_port, wait_until

MARKUP = '<img src=x onerror="document.title=1"><b>Bold</b> &amp; co'
ODD_ID = "a/b c?#&=%20+<i>é"


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def figure(page, label):
    return page.locator("dl > div").filter(has=page.get_by_text(label, exact=True)).locator("dd")


def recommended(page):
    return card(page, "Recommendations").locator("li a")


def rating(user_id, item_id, stars=5):
    return {"user_id": user_id, "item_id": item_id, "rating": stars}


def test_an_empty_service_explains_itself_and_fills_without_a_reload(site, page):
    url = site.start().url
    page.goto(f"{url}/#quality")
    expect(card(page, "Hit rate at 10")).to_contain_text("Measured once")
    page.get_by_role("link", name="Explore").click()
    expect(card(page, "Users")).to_contain_text("No users yet")
    page.get_by_role("link", name="Overview").click()
    command = page.locator(".welcome pre").first.inner_text()

    address, event = re.fullmatch(r"curl (\S+) \\\n  -d '(.*)'", command).groups()
    assert httpx.post(address, content=event, trust_env=False).json()["accepted"] == 1
    expect(page.get_by_text("No events yet")).to_be_hidden()
    expect(figure(page, "Ratings")).to_have_text("1")
    expect(card(page, "Latest events").locator("li")).to_have_text(["titanictim★ 4"])

    site.send([{"type": "forget_user", "user_id": "tim"}])
    expect(figure(page, "Users")).to_have_text("0")
    expect(card(page, "Latest events")).not_to_contain_text("tim")


def test_markup_in_any_text_stays_text(site, page):
    service = site.start()
    site.send(
        [{"type": "item", "item_id": ODD_ID, "title": MARKUP, "categories": [MARKUP], "tags": [MARKUP]}]
    )
    site.send([rating(user, item) for user in (MARKUP, "b", "c") for item in (ODD_ID, "plain")])
    site.send([rating("fan", ODD_ID), rating("other", "plain")])
    service.store.append(NO_EVENTS, dead=[DeadLetter("orders", 2, 41, MARKUP, f"rating: {MARKUP}")])
    service.store.alert("trouble", MARKUP)

    def shown_as_text(*places):
        for place in places:
            expect(place).to_contain_text(MARKUP)
        assert page.locator("main img, main b, main i").count() == 0

    page.goto(service.url)
    shown_as_text(
        page.locator("#alerts"), *(card(page, one) for one in ("Trending", "Latest events", "Dead letters"))
    )
    expect(card(page, "Dead letters")).to_contain_text("orders, partition 2, offset 41")

    card(page, "Trending").get_by_role("link", name=MARKUP).click()
    shown_as_text(page.locator("#pages h1"), page.locator(".labels"))
    expect(page.locator(".labels code")).to_have_text(ODD_ID)
    cells = card(page, "Similar items").locator("tbody tr").first.locator("td")
    expect(cells.nth(0)).to_have_text("plain")
    assert cells.all_inner_texts()[2:5] == ["3", "3", "0.00"]

    page.get_by_role("searchbox").fill("<img")
    card(page, "Users").get_by_role("link", name=MARKUP).click()
    shown_as_text(page.locator("#pages h1"), card(page, "History"))
    page.goto(f"{service.url}/#explore?user=other")
    shown_as_text(card(page, "Recommendations"), card(page, "Algorithms side by side"))


def test_rating_by_keyboard_reorders_the_list_and_can_be_undone(site, page):
    service = site.start()
    user = site.fill()
    history = service.worker.ask(History(user))

    def served():
        return [item.title for item in service.worker.ask(Recommend(user))]

    page.goto(f"{service.url}/#explore")
    page.get_by_role("searchbox").focus()
    page.keyboard.type(user)
    page.keyboard.press("Enter")
    expect(recommended(page)).to_have_count(10)
    before = recommended(page).all_inner_texts()
    expect(card(page, "Recommendations")).to_contain_text("Because of")
    expect(card(page, "Algorithms side by side").locator("h3")).to_have_count(8)

    recommended(page).nth(2).focus()
    for _ in range(6):  # past the reasons, to the fifth star
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(card(page, "History").locator("li").first).to_have_text(f"{before[2]}just now★ 5")
    expect(recommended(page).nth(2)).to_be_focused()
    after = recommended(page).all_inner_texts()
    assert after == served()
    assert before[2] not in after
    assert after[:9] != before[:2] + before[3:]  # more has changed than the one that left

    page.get_by_role("button", name="Undo").press("Enter")
    expect(page.locator("#toast")).to_have_text("Undone.")
    assert service.worker.ask(History(user)) == history


def test_it_asks_for_the_key_and_a_read_only_key_stores_nothing(site, page):
    service = site.start(api_key="for-writing", read_key="for-reading")
    user = site.fill()
    events, addresses = service.store.status().events, []
    page.on("request", lambda sent: addresses.append(sent.url))
    assert httpx.get(f"{service.url}/api/dashboard/live", trust_env=False).status_code == 401

    def unlock(key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    def rate_the_first():
        title = recommended(page).first.inner_text()
        page.get_by_role("button", name="Rate 4").first.click()
        expect(page.locator("#toast")).to_contain_text(f"Rated 4: {title}")
        assert title not in recommended(page).all_inner_texts()

    response = page.goto(f"{service.url}/#explore?user={user}")
    assert response.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    unlock("wrong ☃")
    expect(page.get_by_text("does not accept that key")).to_be_visible()
    unlock("for-reading")
    rate_the_first()
    expect(card(page, "History").locator("li").first).to_contain_text("not stored")
    assert service.store.status().events == events

    page.get_by_role("button", name="Read-only").click()
    expect(page.get_by_label("API key")).to_be_visible()
    assert user not in page.content()
    unlock("for-writing")
    expect(card(page, "Recommendations")).to_contain_text("a real event")
    rate_the_first()
    assert service.store.status().events == events + 1
    assert "for-" not in page.content() + "".join(addresses)


def test_it_reconnects_by_itself(site, page):
    port = free_port()
    page.goto(site.start(port=port).url)
    site.send([rating("ann", "a")])
    expect(figure(page, "Ratings")).to_have_text("1")

    site.running.close()
    expect(page.locator("#connection")).to_have_text("Reconnecting")
    site.start(port=port)
    site.send([rating("ann", "b")])
    expect(figure(page, "Ratings")).to_have_text("2")
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.locator("#alerts")).to_be_empty()


def test_one_worker_shows_what_another_does(site, page):
    first, second = site.start(), site.start()
    site.send([rating("ann", "a")])
    page.goto(first.url)
    expect(card(page, "Processes").locator("tbody tr")).to_have_count(2)
    expect(card(page, "Processes").get_by_text("writes back")).to_have_count(1)
    expect(figure(page, "Ratings")).to_have_text("1")

    with Client(second.url) as client:

        def queries_are_shown():
            client.recommend("ann")
            return card(page, "Queries").locator("strong").inner_text() not in ("0", "\N{EN DASH}")

        wait_until(queries_are_shown)


def test_every_page_fits_a_phone_in_light_and_dark(site, page):
    service = site.start()
    user = site.fill()
    site.send(
        [
            {"type": "item", "item_id": "long", "title": "W" * 500},
            rating(user, "long"),
            rating("x" * 300, "long"),
        ]
    )
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")

    def brightness():
        return int(
            re.search(r"\d+", page.evaluate("getComputedStyle(document.documentElement).backgroundColor"))[0]
        )

    for place, last_to_come in {
        "overview": ".trending li",
        "explore": ".rows li",
        f"explore?user={user}": ".comparison li",
        "explore?item=long": "tbody tr",
        "explore?visitor=": ".recommendations li",
        "quality": "canvas[aria-label^='Hit rate at 10: '][aria-label*='hybrid']",
    }.items():
        page.goto(f"{service.url}/#{place}")
        expect(page.locator(last_to_come).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, place

    weights = service.worker.figures()["learner"]["weights"]
    assert all(
        name in card(page, "Weights of the blend").locator("canvas").get_attribute("aria-label")
        for name in weights
    )
    assert brightness() < 50
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    assert brightness() > 200
