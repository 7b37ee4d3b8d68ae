"""Answers from outside: a lecture's film table, the Slope One literature and Mahout 0.8's tests."""

import pytest

from recsys_core import Recommender

_ = None
FILMS = ["Titanic", "Batman", "Inception", "Superman", "The Martian", "Jurassic World"]
VIEWERS = {
    "Michelle": (2.5, _, 3, 3.5, 2.5, 3),
    "Tom": (3, 3.5, _, 5, 3, 3.5),
    "Lao": (2.5, 3, _, 3.5, _, 4),
    "Chan": (_, 3.5, 3, 4, 2.5, _),
    "Mary": (_, 4, 2, 3, 2, 3),
    "Tim": (3, 4, _, 5, 3.5, 3),
    "John": (_, 4.5, _, 4, 1, _),
}


def of_table(rows, users=range(1, 9), items=range(1, 9), **options):
    rec = Recommender(**options)
    rec.update(
        {"user_id": user, "item_id": item, "rating": rating}
        for user, row in zip(users, rows, strict=False)
        for item, rating in zip(items, row, strict=False)
        if rating is not None
    )
    return rec


def test_the_film_table():
    rec = of_table(VIEWERS.values(), VIEWERS, FILMS)
    alike = {e.item_id: e.score for e in rec.similar_items("Inception", similarity="euclidean_imputed")}
    assert [alike[film] for film in FILMS if film != "Inception"] == pytest.approx(
        [0.4845, 0.2337, 0.2020, 0.3294, 0.3313], abs=5e-5
    )
    options = {"algorithm": "item_knn", "similarity": "euclidean_imputed", "neighbors": 3}
    assert rec.predict("Tim", "Inception", **options).rating == pytest.approx(3.1438, abs=5e-5)
    assert rec.recommend("Tim", **options)[0].score == pytest.approx(3.1438, abs=5e-5)


@pytest.mark.parametrize(
    ("rows", "user", "item", "plain", "weighted"),
    [
        ([(1, 1.5), (2, _)], 2, 2, 2.5, 2.5),
        ([(5, 3, 2), (3, 4, _), (_, 2, 5)], 3, 1, 5.25, 13 / 3),
        ([(4, 3, 4), (5, 2, _), (_, 3.5, 4), (5, _, 3)], 2, 3, 3.375, 3.375),
    ],
    ids=["Lemire and Maclachlan", "Wikipedia", "A Programmer's Guide to Data Mining"],
)
def test_slope_one(rows, user, item, plain, weighted):
    rec = of_table(rows)
    for variant, rating in [("plain", plain), ("weighted", weighted)]:
        assert rec.predict(user, item, algorithm="slope_one", variant=variant).rating == pytest.approx(rating)
        assert rec.recommend(user, algorithm="slope_one", variant=variant)[0].score == pytest.approx(rating)


@pytest.mark.parametrize(
    ("change", "deviations", "count"),
    [
        ([], [0.1, 0.233333], 3),
        ({"user_id": 1, "item_id": 3, "rating": 0.8}, [0.25, 0.3], 4),
        ({"type": "delete", "user_id": 4, "item_id": 3}, [0.1, 0.1], 2),
    ],
)
def test_mahouts_deviations(change, deviations, count):
    rec = of_table([(0.1, 0.3, _), (0.2, 0.3, 0.3), (0.4, 0.3, 0.5), (0.7, 0.3, 0.8)])
    rec.update(change)
    assert [rec.pair(3, other).deviation for other in (1, 2)] == pytest.approx(deviations, abs=1e-6)
    assert [rec.pair(3, other).count for other in (1, 2)] == [count, count]
    assert rec.pair(1, 3).deviation == -rec.pair(3, 1).deviation


@pytest.mark.parametrize(
    ("x", "y", "similarity", "value"),
    [
        ((3, -2), (-3, 2), "euclidean", 0.16396078),
        ((3, -2), (-3, 2), "pearson", -1),
        ((90, 80, 70), (70, 80, 90), "euclidean", 0.05770363),
        ((90, 80, 70), (70, 80, 90), "pearson", -1),
        ((1, 2, 3), (2, 5, 6), "euclidean", 0.28436465),
        ((1, 2, 3), (2, 5, 6), "pearson", 0.96076892),
        ((3, 3), (3, 3), "euclidean", 1),
        ((3, 3), (3, 3), "pearson", None),
        ((_, 0, 2, 3), (0, 1, _, 0), "tanimoto", 0.5),
    ],
)
def test_mahouts_similarities(x, y, similarity, value):
    expected = [] if value is None else [pytest.approx(value, abs=1e-8)]
    assert [user.score for user in of_table([x, y]).similar_users(1, similarity=similarity)] == expected
    items = of_table(zip(x, y, strict=True)).similar_items(1, similarity=similarity)
    assert [item.score for item in items if item.source == similarity] == expected


def test_the_nearest_user_who_has_rated_the_item_is_used():
    rec = of_table([(5, 1, _), (5, 1, _), (4, 2, 3), (1, 5, 1)])
    assert rec.similar_users(1, 1, similarity="euclidean")[0].user_id == "2"
    assert rec.predict(1, 3, algorithm="user_knn", similarity="euclidean", neighbors=1).rating == 3


def test_a_prediction_is_clipped_to_the_scale():
    rows = [(1, 5), (5, _)]
    assert of_table(rows).predict(2, 2, algorithm="slope_one").rating == 9
    for rec in (of_table(rows, scale=(1, 5)), of_table([*rows, *[(_, _, 3)] * 97], range(1, 100))):
        assert rec.predict(2, 2, algorithm="slope_one").rating == 5
        best = rec.recommend(2, algorithm="slope_one", explain=True)[0]
        assert best.score == 5
        assert [(r.signal, r.contribution) for r in best.explanation] == [("deviation", 9), ("clipping", -4)]
