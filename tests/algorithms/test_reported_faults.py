"""Faults that users of other recommenders report, held against every algorithm that they apply to."""

import math
import random
import time

import pytest

from recsys_core import Recommender
from recsys_core.algorithms import ALGORITHMS
from tests.algorithms.twin import SIMILARITIES

SAME_FOR_ALL = ["popular", "trending", "top_rated"]
personal = pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name not in SAME_FOR_ALL])


def rate(user, **ratings):
    return [{"user_id": user, "item_id": item, "rating": rating} for item, rating in ratings.items()]


def ids(page):
    return [entry.item_id for entry in page]


@pytest.fixture
def rec():
    """Two camps, who love their own twenty items (a0.. and b0..) and have disliked a few of the other's."""
    draw, events = random.Random(0), []
    for camp, other in ["ab", "ba"]:
        events += [{"type": "item", "item_id": f"{camp}{i}", "categories": [camp]} for i in range(20)]
        for user in range(30):
            for item in draw.sample(range(20), 12):
                events += rate(f"{camp}fan{user}", **{f"{camp}{item}": draw.choice([4, 5, 5])})
            for item in draw.sample(range(20), 4):
                events += rate(f"{camp}fan{user}", **{f"{other}{item}": draw.choice([1, 2])})
    draw.shuffle(events)
    start = time.time() - 30 * 86_400
    rec = Recommender()
    rec.update(event | {"timestamp": start + 2000 * index} for index, event in enumerate(events))
    return rec


@personal
def test_three_ratings_make_the_next_list_personal(rec, algorithm):
    before = rec.recommend("new", algorithm=algorithm)
    rec.update(rate("new", a0=5, a1=5, b0=1))
    after = rec.recommend("new", algorithm=algorithm)
    assert {entry.source for entry in after} == {algorithm}
    assert ids(after) != ids(before)


def test_another_users_rating_changes_a_list(algorithm):
    rec = Recommender()
    rec.update(rate("first", A=5))
    assert rec.recommend("first", algorithm=algorithm) == []
    rec.update(rate("second", A=5, B=4))
    assert ids(rec.recommend("first", algorithm=algorithm)) == ["B"]


def test_a_new_item_trends_at_once(rec):
    rec.update(event for user in range(50) for event in rate(user, fresh=4))
    assert ids(rec.recommend("afan0", 1, algorithm="trending")) == ["fresh"]


@pytest.mark.parametrize("user", ["afan0", "new"])
def test_the_top_item_leaves_once_it_is_rated(rec, algorithm, user):
    best = rec.recommend(user, algorithm=algorithm)[0].item_id
    rec.update(rate(user, **{best: 5}))
    assert best not in ids(rec.recommend(user, 99, algorithm=algorithm))


def test_three_pages_of_ten_are_one_of_thirty(rec, algorithm):
    options = {"algorithm": algorithm, "ratings": {"a0": 5, "b0": 1}}
    pages = [entry for offset in (0, 10, 20) for entry in rec.recommend(offset=offset, **options)]
    assert pages == rec.recommend(n=30, **options)
    assert len(set(ids(pages))) == 30


def test_exclusions_and_a_rare_category_still_fill_the_page(rec, algorithm):
    rec.update(event for user in range(3) for item in range(120) for event in rate(user, **{f"c{item}": 5}))
    rec.update({"type": "item", "item_id": f"rare{item}", "categories": ["rare"]} for item in range(12))
    first = rec.recommend("afan0", algorithm=algorithm)
    rest = ids(rec.recommend("afan0", algorithm=algorithm, exclude=ids(first)[:3]))
    assert len(rest) == 10
    assert not set(rest) & set(ids(first)[:3])
    rare = ids(rec.recommend("afan0", algorithm=algorithm, categories=["rare"]))
    assert [item[:4] for item in rare] == ["rare"] * 10
    assert rec.recommend("afan0", algorithm=algorithm) == first


def test_a_hidden_item_is_gone_from_every_list(rec, algorithm):
    best = rec.recommend("afan0", algorithm=algorithm)[0].item_id
    rec.update({"type": "item", "item_id": best, "hidden": True})
    for page in (
        rec.recommend("afan0", 99, algorithm=algorithm),
        rec.recommend("new", 99, algorithm=algorithm),
        rec.recommend("afan0", algorithm=algorithm, candidates=[best]),
        rec.similar_items("a0", 99),
        rec.similar_items(["a0", "b0"], 99, similarity="pearson"),
    ):
        assert best not in ids(page)
    rec.update({"type": "item", "item_id": best, "hidden": False})
    assert rec.recommend("afan0", algorithm=algorithm)[0].item_id == best


def test_three_candidates_give_three(rec, algorithm):
    page = rec.recommend(ratings={"a0": 5}, algorithm=algorithm, candidates=["a1", "b1", "b2"])
    assert sorted(ids(page)) == ["a1", "b1", "b2"]


@pytest.mark.parametrize("ratings", [{}, {"a0": 5}, {"lonely": 5}])
def test_a_user_with_one_rating_or_none_gets_a_full_list(rec, algorithm, ratings):
    rec.update(rate("new", **ratings))
    page = rec.recommend("new", algorithm=algorithm)
    assert len(page) == 10
    assert {entry.source for entry in page} <= {link.name for link in rec.context.algorithms[algorithm].chain}
    if "a0" not in ratings and algorithm not in ("hybrid", *SAME_FOR_ALL):
        assert {entry.source for entry in page} == {"popular"}


@personal
def test_one_star_lifts_similar_items_less_than_five(rec, algorithm):
    def standing(stars):
        page = rec.recommend(ratings={"a0": stars, "b0": 4}, n=99, algorithm=algorithm, explain=True)
        reasons = {reason.item_id for entry in page for reason in entry.explanation}
        assert stars == 5 or "a0" not in reasons
        scores = [entry.score for entry in page if entry.item_id[0] == "a" and entry.source == algorithm]
        return sum(scores) / max(len(scores), 1)

    assert standing(1) < standing(5)


def test_a_single_five_star_rating_does_not_lead(rec, algorithm):
    rec.update(rate("afan0", obscure=5) + rate("afan1", a0=5) + rate("afan2", a0=5) + rate("bfan0", b0=5))
    leaders = [
        rec.recommend(f"{camp}fan{i}", 1, algorithm=algorithm)[0] for camp in "ab" for i in range(1, 30)
    ]
    assert "obscure" not in ids(leaders)


@personal
def test_opposed_tastes_get_different_lists(rec, algorithm):
    one, other = (
        ids(rec.recommend(ratings={"a0": x, "a1": x, "b0": y, "b1": y}, algorithm=algorithm))
        for x, y in [(5, 1), (1, 5)]
    )
    if algorithm == "slope_one":  # which orders items alike for all who rated the same ones
        one, other = (ids(rec.recommend(user, algorithm=algorithm)) for user in ("afan0", "bfan0"))
        assert one != other
    else:
        assert [item[0] for item in one].count("a") >= 8
        assert [item[0] for item in other].count("b") >= 8


def test_redelivered_ratings_change_nothing(algorithm):
    others = [event | {"timestamp": 1} for event in rate("u", y=3) + rate("v", x=4, y=2, z=5)]
    two, five = ({"user_id": "u", "item_id": "x", "rating": stars, "timestamp": stars} for stars in (2, 5))
    once, often = Recommender(), Recommender()
    once.update([*others, five])
    for event in [*others, two, five, two, five]:
        often.update(event)
    assert often.pair("x", "y") == once.pair("x", "y")
    assert often.history("u") == once.history("u")
    assert often.predict("u", "z", algorithm=algorithm) == once.predict("u", "z", algorithm=algorithm)


@pytest.mark.parametrize("value", [0, 0.1])
def test_ratings_that_are_all_alike_give_finite_answers(algorithm, value):
    rec = Recommender()
    rec.update(
        rate("u", x=value, y=value) + rate("v", x=value, y=value, z=value) + rate("w", z=value, y=value)
    )
    assert rec.pair("x", "y").count == 2
    for similarity in [None, *SIMILARITIES]:
        options = {"algorithm": algorithm, "similarity": similarity, "centered": similarity == "pearson"}
        assert rec.predict("u", "z", **options).rating == value
        page = rec.recommend("u", **options)
        assert ids(page) == ["z"]
        others = [
            *rec.similar_items("x", similarity=similarity),
            *rec.similar_users("u", similarity=similarity),
        ]
        assert all(math.isfinite(entry.score) for entry in [*page, *others])


@pytest.mark.parametrize("algorithm", [name for name, kind in ALGORITHMS.items() if kind.lists_ratings])
def test_recommend_predict_and_the_explanation_agree(rec, algorithm):
    for entry in rec.recommend("afan0", algorithm=algorithm, explain=True):
        answer = rec.predict("afan0", entry.item_id, algorithm=algorithm, explain=True)
        assert (answer.rating, answer.source) == (entry.score, entry.source)
        assert answer.explanation == entry.explanation
        assert sum(reason.contribution for reason in entry.explanation) == pytest.approx(entry.score)


@pytest.fixture(scope="module")
def with_bot():
    rec = Recommender(max_history=200)
    rec.update({"user_id": "bot", "item_id": item, "rating": 1 + item % 5} for item in range(20_000))
    rec.update([{"user_id": "u", "item_id": item, "rating": 5} for item in (19_999, "new")])
    return rec


def test_a_user_with_20000_ratings_costs_only_their_window(with_bot, algorithm):
    assert with_bot.model.pairs.size == 200 * 199 + 2
    assert ids(with_bot.recommend("bot", algorithm=algorithm)) == ["new"]
    assert len(with_bot.recommend("u", algorithm=algorithm)) == 10


def test_forgetting_everyone_leaves_nothing_to_find(rec, algorithm):
    rec.update({"type": "forget_user", "user_id": user.user_id} for user in rec.search_users(n=99))
    assert (rec.model.pairs.size, rec.search_users(), rec.history("afan0")) == (0, [], [])
    assert len(rec.recommend("afan0", algorithm=algorithm)) == 10
    assert rec.predict("afan0", "a0", algorithm=algorithm).rating is None
