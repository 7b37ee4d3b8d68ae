import time
from collections import Counter, defaultdict
from statistics import mean

import pytest

from streams.demo.audience import Audience

NOW = time.time()


@pytest.fixture(scope="module")
def history():
    return list(Audience().history(6000, NOW))


def test_a_seed_gives_the_same_events_in_time_order_and_in_the_past(history):
    assert history == list(Audience().history(6000, NOW))
    times = [event.timestamp for event in history]
    assert times == sorted(times)
    assert times[-1] < NOW


def test_every_film_has_a_title_of_its_own_before_it_is_watched(history):
    titles = {}
    for event in history:
        if event.type == "item":
            titles[event.item_id] = event.title
        assert event.item_id in titles
    assert len(set(titles.values())) == len(titles) > 700


def test_people_watch_one_genre_most_and_rate_it_higher(history):
    genre = {event.item_id: event.categories[0] for event in history if event.type == "item"}
    rated = defaultdict(list)
    for event in history:
        if event.type == "rating":
            rated[event.user_id].append((genre[event.item_id], event.rating))
    own, other = [], []
    for ratings in rated.values():
        [(favorite, _)] = Counter(name for name, _ in ratings).most_common(1)
        for name, stars in ratings:
            (own if name == favorite else other).append(stars)
    assert len(own) > 0.4 * (len(own) + len(other))  # of eight genres
    assert mean(own) > mean(other) + 0.5


def test_trends_shift_to_new_releases():
    audience = Audience()
    for _ in range(3):
        release = audience.release()
        watched = Counter(event.item_id for _ in range(500) for event in audience.visit())
        assert watched.most_common(1)[0][0] == release.item_id
