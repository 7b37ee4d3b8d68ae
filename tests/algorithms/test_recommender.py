"""Taking in events, looking things up, and refusing bad input."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from recsys_core import InvalidEvent, InvalidQuery, Recommender, recommender
from recsys_core.events import Rating
from recsys_core.results import HistoryEntry, ItemInfo, PairStats, UserInfo
from tests.algorithms.twin import stream

ROWS = [
    {"user_id": "007", "item_id": "x", "rating": 4.0, "timestamp": 10},
    {"user_id": "007", "item_id": "y", "rating": 1.5, "timestamp": 20},
]


@pytest.mark.parametrize(
    "form",
    [
        list,
        tuple,
        iter,
        pd.DataFrame,
        pl.DataFrame,
        pa.Table.from_pylist,
        lambda rows: [Rating(**r) for r in rows],
    ],
)
def test_update_takes_events_in_any_form(form):
    rec = Recommender()
    rec.update(form(ROWS))
    assert rec.history("007") == [HistoryEntry("y", 1.5, 20), HistoryEntry("x", 4, 10)]
    assert rec.history("007", 5, offset=1) == [HistoryEntry("x", 4, 10)]
    assert rec.pair("x", "y") == PairStats(1, 1, 2.5, 4, 1.5, 16, 2.25, 6, 12)
    assert rec.pair("x", "unknown") == PairStats(0, 0, None, 0, 0, 0, 0, 0, 0)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([*ROWS, {"user_id": "a", "item_id": "x"}], "event 2: rating"),
        (iter([*ROWS, ROWS[0] | {"rating": 6}]), "event 2: rating: must be within the scale"),
        (pd.DataFrame([ROWS[0], ROWS[1] | {"item_id": None}]), "row 1: item_id"),
        ([ROWS[0], "text"], "event 1: type"),
        ({"user_id": 1.5, "item_id": "x", "rating": 1}, "user_id"),
        ("ratings.csv", "expected an event"),
        (None, "expected an event"),
    ],
)
def test_a_bad_event_is_named_and_nothing_is_applied(events, message):
    rec = Recommender(scale=(1, 5))
    with pytest.raises(InvalidEvent, match=message):
        rec.update(events)
    assert len(rec.model.users) == len(rec.model.items) == 0


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("recommend", {"algorithm": "svd"}, "algorithm: must be one of hybrid, slope_one"),
        ("recommend_many", {"user_ids": [], "algorithm": "svd"}, "algorithm"),
        ("recommend", {"n": 0}, "n: "),
        ("recommend", {"exlude": ["x"]}, "exlude"),
        ("recommend", {"exclude": "x"}, "exclude"),
        ("recommend", {"ratings": {"x": 6}}, "ratings: must be within the scale"),
        ("predict", {"user_id": "a", "item_id": "x", "similarity": "jaccard"}, "similarity"),
        ("similar_items", {"item_id": list(range(101)), "similarity": "euclidean_imputed"}, "at most 100"),
    ],
)
def test_a_bad_query_is_named(method, options, message):
    with pytest.raises(InvalidQuery, match=message):
        getattr(Recommender(scale=(1, 5)), method)(**options)


def test_a_bad_setting_is_named():
    with pytest.raises(ValueError, match="scale"):
        Recommender(scale=(5, 1))


def test_a_huge_batch_is_applied_in_parts(world, monkeypatch):
    monkeypatch.setattr(recommender, "LARGEST_BATCH", 50)
    rec, sizes = Recommender(max_history=world.rec.model.config.max_history), []
    whole = rec.model.apply
    monkeypatch.setattr(rec.model, "apply", lambda batch: sizes.append(len(batch.user)) or whole(batch))
    rec.update(world.events)
    assert max(sizes) == 50
    for name in ("slope_one", "content"):
        assert rec.recommend_many(world.users, algorithm=name) == world.rec.recommend_many(
            world.users, algorithm=name
        )


def test_a_prediction_says_why_it_fell_back():
    rec = Recommender()
    rec.update([*ROWS, {"user_id": "other", "item_id": "z", "rating": 2}])
    for user, item, algorithm, source, rating, reason in [
        ("007", "z", "slope_one", "top_rated", 27 / 11, "no rating links"),
        ("new", "z", "item_knn", "top_rated", 27 / 11, "the user has rated nothing"),
        ("007", "z", "popular", "top_rated", 27 / 11, "popular does not predict"),
        ("007", "new", "user_knn", "user_mean", 2.75, "nobody has rated the item"),
        ("new", "new", "slope_one", "global_mean", 2.5, "nobody has rated the item"),
    ]:
        answer = rec.predict(user, item, algorithm=algorithm)
        assert (answer.source, answer.rating) == (source, pytest.approx(rating))
        assert answer.reason.startswith(reason)


def test_similar_items_on_purchases_alone():
    rec = Recommender()
    baskets = [["tent", "stove", "milk"]] * 4 + [["tent", "oddity"]] + [["milk", "bread"]] * 30
    rec.update(
        {"type": "interaction", "user_id": user, "item_id": item}
        for user, basket in enumerate(baskets)
        for item in basket
    )
    rec.update({"type": "item", "item_id": item, "tags": ["camping"]} for item in ("tent", "lantern"))
    assert [(entry.item_id, entry.source) for entry in rec.similar_items("tent")] == [
        ("stove", "cooccurrence"),
        ("milk", "cooccurrence"),
        ("oddity", "cooccurrence"),
        ("lantern", "content"),
        ("bread", "popular"),
    ]
    assert rec.similar_items("tent", 2, offset=2) == rec.similar_items("tent")[2:4]
    assert [e.item_id for e in rec.similar_items(["tent", "bread"], 1, exclude=["milk"])] == ["stove"]
    assert [e.item_id for e in rec.similar_items("unknown", 1)] == ["milk"]


def test_search_items():
    rec = Recommender()
    titles = {"1": "Star Wars", "2": "A Star Is Born", "star": "Zoë's Straße", "4": "Mustard"}
    rec.update({"type": "item", "item_id": item, "title": title} for item, title in titles.items())
    rec.update(
        [{"user_id": "a", "item_id": "2", "rating": 3}, {"type": "item", "item_id": "1", "hidden": True}]
    )

    def found(text, n=10):
        return [item.item_id for item in rec.search_items(text, n)]

    assert found("star") == ["star", "2", "1"]
    assert found("star", 2) == ["star", "2"]
    assert found("WAR sta") == ["1"]
    assert found("zoë strasse") == ["star"]
    assert found("star trek") == found("?") == []
    assert rec.search_items(n=1) == [ItemInfo("2", "A Star Is Born", users=1, raters=1, mean_rating=3)]
    rec.update({"type": "item", "item_id": "1", "title": "Dune"})
    assert (found("wars"), found("dune")) == ([], ["1"])


def test_search_users():
    rec = Recommender()
    rec.update(
        {"user_id": user, "item_id": "x", "rating": 1} for user in ("annie", "bo", "ann", "anna", "al")
    )
    rec.update(
        [{"type": "forget_user", "user_id": "anna"}, {"type": "delete", "user_id": "al", "item_id": "x"}]
    )
    assert rec.search_users("a") == rec.search_users("ann") == [UserInfo("ann", 1), UserInfo("annie", 1)]
    assert rec.search_users("ann", 1) == [UserInfo("ann", 1)]


def test_threads_may_query_while_others_update():
    rec, events = Recommender(), stream(2, 10, 40, 400, [1, 3, 5])

    def work(index):
        rec.update(events[index * 10 : index * 10 + 10])
        return [rec.recommend("u1", algorithm=name) for name in rec.context.algorithms]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(40)))
    alone = Recommender()
    alone.update(events)
    assert rec.recommend("u1", algorithm="item_knn") == alone.recommend("u1", algorithm="item_knn")


def test_one_shared_user_does_not_lead_by_being_next_in_line():
    rec = Recommender()
    between = [f"filler{number}" for number in range(12)]
    baskets = [["tent", "oddity"], ["tent", *between, "stove"], ["stove", *between, "tent"]]
    for user, basket in enumerate(baskets):
        rec.update({"type": "interaction", "user_id": user, "item_id": item} for item in basket)
    assert rec.similar_items("tent", candidates=["oddity", "stove"])[0].item_id == "stove"


def test_categories_match_in_any_letter_case():
    rec = Recommender()
    rec.update({"type": "item", "item_id": "brazil", "categories": ["Comedy"]})
    assert [entry.item_id for entry in rec.recommend(categories=["comedy"])] == ["brazil"]


def test_the_first_visitor_after_an_old_import_does_not_set_the_list_for_strangers():
    rec = Recommender()
    rec.update(
        {"user_id": user, "item_id": item, "rating": 4, "timestamp": 1e9}
        for user in range(100)
        for item in range(150 - user)
    )
    rec.update({"user_id": "first", "item_id": item, "rating": 5} for item in "abc")
    assert not {entry.item_id for entry in rec.recommend("stranger")} & set("abc")
