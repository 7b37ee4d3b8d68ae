"""The shortcuts that spare a pass over the catalogue change no answer."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from recsys_core import Recommender
from recsys_core.algorithms import item_knn
from recsys_core.ranking import leaders
from tests.algorithms.twin import Twin, ranked, stream

ITEMS = 120_000


@pytest.mark.parametrize(("seed", "scale"), [(0, [1, 2, 3, 4, 5]), (1, [1])])
def test_leaderboards_stay_exact_as_leaders_come_and_go(monkeypatch, seed, scale):
    monkeypatch.setattr(leaders, "KEPT", 8)
    events = sorted(stream(seed, 25, 150, 900, scale), key=lambda event: event["timestamp"])
    events += [{"type": "forget_user", "user_id": f"u{user}", "timestamp": 10**7} for user in range(20)]
    late = {"type": "interaction", "user_id": "late"}
    events += [late | {"item_id": f"i{140 + step}", "timestamp": 10**8 + step * 10**6} for step in range(9)]
    rec = Recommender(weights={})
    for end in range(20, len(events) + 3, 3):
        rec.update(events[end - 3 if end > 20 else 0 : end])
        if end % 20 != 0 and end < 900:
            continue
        twin = Twin(events[:end], 3000)
        for name in ("popular", "trending", "top_rated"):
            scores = {item: getattr(twin, name)(None, item)[0] for item in twin.listed}
            best = ranked({item: score for item, score in scores.items() if score is not None})
            assert [e.item_id for e in rec.recommend(n=40, algorithm=name) if e.source == name] == best[:40]
            first = leaders.leaderboard(rec.context, name).best(3)
            assert [rec.model.items.texts[item] for item in first] == best[:3]


def test_item_knn_in_blocks(world, monkeypatch):
    options = {"algorithm": "item_knn", "similarity": "euclidean_imputed", "min_support": 1}
    whole = world.rec.recommend_many(world.users, 99, **options)
    monkeypatch.setattr(item_knn, "_CELLS", 1)
    assert world.rec.recommend_many(world.users, 99, **options) == whole


@pytest.fixture(scope="module")
def shop():
    draw, rec = np.random.default_rng(0), Recommender(weights={})
    items = np.concatenate([np.arange(ITEMS), draw.integers(0, 20_000, 60_000)])
    columns = {"user_id": np.arange(len(items)) % 90_000, "item_id": items}
    rec.update(pa.table(columns | {"rating": draw.integers(1, 6, len(items))}))
    rec.update({"type": "item", "item_id": item, "categories": [item % 9]} for item in range(900))
    return rec


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_no_query_makes_an_array_the_size_of_the_catalogue(shop, algorithm):
    def work():
        for user in (1, 80_000, "stranger"):
            assert len(shop.recommend(user, algorithm=algorithm, explain=True)) == 10
            assert len(shop.recommend(user, algorithm=algorithm, categories=[3])) == 10
            shop.predict(user, 7, algorithm=algorithm)
        assert len(shop.similar_items([5, 110_000])) == 10
        assert shop.similar_users(1)
        assert len(shop.search_items()) == len(shop.search_users("8")) == 10

    shop.update({"user_id": 1, "item_id": 5, "rating": 4})  # so that nothing is cached
    assert peak_bytes(work) < 4 * ITEMS
    assert peak_bytes(lambda: shop.recommend(offset=9000, algorithm="popular")) > 4 * ITEMS  # so a pass shows
