"""What every registered algorithm owes its callers."""

import math
import pickle

import pytest

from recsys_core import Recommender
from tests.algorithms.twin import DAY, SIMILARITIES

EVERYTHING = 999


def ids(page):
    return [entry.item_id for entry in page]


def seen(world, user):
    return {item for item, _, _ in world.twin.histories.get(user, [])}


def test_a_long_page_holds_every_unseen_item_once(world, algorithm):
    for user in [*world.users, "stranger"]:
        page = world.rec.recommend(user, EVERYTHING, algorithm=algorithm)
        assert sorted(ids(page)) == sorted(world.twin.listed - seen(world, user))
        for entry in page:
            assert type(entry.score) is float
            assert math.isfinite(entry.score)
            assert entry.score == round(entry.score, 9)
            assert entry.title == world.twin.catalog.get(entry.item_id, {}).get("title")


def test_pages_are_slices_of_one_list(world, algorithm):
    for user in [*world.users, None]:
        whole = world.rec.recommend(user, EVERYTHING, algorithm=algorithm)
        for offset in range(0, len(whole) + 7, 7):
            assert (
                world.rec.recommend(user, 7, offset=offset, algorithm=algorithm) == whole[offset : offset + 7]
            )


def test_filters_apply_before_the_cut(world, algorithm):
    in_ab = {i for i, entry in world.twin.catalog.items() if {"a", "b"} & set(entry.get("categories", []))}
    for user in world.users:
        whole = ids(world.rec.recommend(user, EVERYTHING, algorithm=algorithm))
        some, rest = whole[::2], set(whole[1::2])
        for filters, allowed in [
            ({"exclude": [*some, "unknown"]}, rest),
            ({"candidates": [*some, *some, "unknown", *seen(world, user)]}, set(some)),
            ({"candidates": []}, set()),
            ({"categories": ["a", "b", "unknown"]}, in_ab & set(whole)),
            ({"categories": ["unknown"]}, set()),
            ({"categories": ["a", "b"], "candidates": some, "exclude": some[:1]}, in_ab & set(some[1:])),
        ]:
            page = ids(world.rec.recommend(user, 5, algorithm=algorithm, **filters))
            assert len(set(page)) == len(page) == min(5, len(allowed))
            assert allowed.issuperset(page)
            if algorithm != "hybrid":  # whose shortlist is taken after filtering
                assert page == [item for item in whole if item in allowed][:5]


@pytest.mark.parametrize("within", [None, 10 * DAY])
@pytest.mark.parametrize("which", ["all", "rated", "none"])
def test_which_seen_items_are_left_out(world, algorithm, which, within):
    for user in world.users:
        history = world.twin.histories[user]
        since = max(world.twin.now, history[-1][2]) - within if within else 0
        barred = {
            item
            for item, rating, time in history
            if time >= since and (which == "all" or (which == "rated" and rating is not None))
        }
        page = world.rec.recommend(
            user, EVERYTHING, algorithm=algorithm, exclude_seen=which, seen_within=within
        )
        assert set(ids(page)) == world.twin.listed - barred


def test_catalog_only_lists_only_the_catalogue(world, algorithm):
    rec = Recommender(catalog_only=True)
    rec.update([*world.events, {"user_id": "u0", "item_id": "stray", "rating": 5}])
    wanted = world.twin.listed & set(world.twin.catalog)
    assert set(ids(rec.recommend("u1", EVERYTHING, algorithm=algorithm, exclude_seen="none"))) == wanted
    assert set(ids(rec.similar_items("i0", EVERYTHING))) == wanted - {"i0"}


@pytest.mark.parametrize("options", [{}, {"centered": True, "variant": "plain", "similarity": "cosine"}])
def test_explanations_add_up_and_name_only_liked_items(world, algorithm, options):
    options = {"algorithm": algorithm, **options}
    for user in world.users:
        ratings = {item: rating for item, rating, _ in world.twin.histories[user]}
        page = world.rec.recommend(user, 30, explain=True, **options)
        assert [(e.item_id, e.score) for e in page] == [
            (e.item_id, e.score) for e in world.rec.recommend(user, 30, **options)
        ]
        predictions = [world.rec.predict(user, item, explain=True, **options) for item in ids(page)[:5]]
        scores = [*(entry.score for entry in page), *(answer.rating for answer in predictions)]
        for answer, score in zip([*page, *predictions], scores, strict=True):
            assert sum(reason.contribution for reason in answer.explanation) == pytest.approx(score, abs=1e-7)
            for item in filter(None, (reason.item_id for reason in answer.explanation)):
                assert ratings[item] is None or ratings[item] > 2
                assert item in world.twin.listed


@pytest.mark.parametrize("similarity", [None, *SIMILARITIES])
def test_workers_with_other_numbers_answer_alike(world, algorithm, similarity):
    assert world.rec.model.items.texts != world.copy.model.items.texts
    options = {"algorithm": algorithm, "similarity": similarity, "neighbors": 2, "explain": True}
    for user in world.users[:2]:
        assert world.rec.recommend(user, 40, **options) == world.copy.recommend(user, 40, **options)
        assert world.rec.predict(user, "i3", **options) == world.copy.predict(user, "i3", **options)


def test_a_pickled_recommender_answers_alike(world, algorithm):
    copy = pickle.loads(pickle.dumps(world.rec))
    assert copy.recommend_many(world.users, 30, algorithm=algorithm) == world.rec.recommend_many(
        world.users, 30, algorithm=algorithm
    )


def test_many_users_in_one_call(world, algorithm):
    users, options = [*world.users, "stranger"], {"algorithm": algorithm, "offset": 1, "exclude": ["i0"]}
    assert [(answer.user_id, answer.items) for answer in world.rec.recommend_many(users, 4, **options)] == [
        (user, world.rec.recommend(user, 4, **options)) for user in users
    ]


def test_a_visit_counts_and_is_not_stored(world, algorithm):
    rec, user = world.rec, world.users[0]
    before = rec.recommend(user, 20, algorithm=algorithm), rec.history(user), rec.search_users(n=999)
    first, second = ids(before[0])[:2]
    visit = {"ratings": {first: 5, "unknown": 1}, "viewed": [second, "unknown"], "algorithm": algorithm}
    assert set(ids(rec.recommend(n=EVERYTHING, **visit))) == world.twin.listed - {first, second}
    assert set(ids(rec.recommend(user, EVERYTHING, **visit))) == (
        world.twin.listed - seen(world, user) - {first, second}
    )
    assert second in ids(rec.recommend(n=EVERYTHING, exclude_seen="rated", **visit))
    assert (
        rec.recommend(user, 20, algorithm=algorithm),
        rec.history(user),
        rec.search_users(n=999),
    ) == before
    assert "unknown" not in rec.model.items.numbers


@pytest.mark.parametrize("name", ["slope_one", "item_knn", "content"])
def test_a_visitor_with_a_users_history_gets_their_list(world, name):
    for user in world.users:
        window = world.twin.users[user]
        ratings = {item: rating for item, rating in window.items() if rating is not None}
        options = {"algorithm": name, "min_support": 1, "exclude_seen": "none"}
        assert world.rec.recommend(ratings=ratings, viewed=list(window), **options) == world.rec.recommend(
            user, **options
        )


def test_an_empty_model_answers(algorithm):
    rec = Recommender()
    assert rec.recommend("a", algorithm=algorithm, explain=True) == []
    assert rec.recommend(ratings={"x": 1}, categories=["c"], algorithm=algorithm) == []
    assert rec.predict("a", "x", algorithm=algorithm).rating is None


def test_an_item_that_lost_its_users_is_not_listed(algorithm):
    rec = Recommender()
    rec.update([{"user_id": user, "item_id": item, "rating": 4} for user, item in ["ax", "bx", "by", "bz"]])
    rec.update([{"type": "delete", "user_id": "b", "item_id": item} for item in ("y", "never had")])
    assert ids(rec.recommend("a", algorithm=algorithm)) == ["z"]
    assert ids(rec.recommend("a", algorithm=algorithm, candidates=["y", "never had"])) == []
    assert ids(rec.similar_items("x")) == ["z"]
