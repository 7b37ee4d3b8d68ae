"""Each named algorithm and similarity gives what its formula says."""

from itertools import product

import pytest

from tests.algorithms.twin import SIMILARITIES, ranked

KNN_OPTIONS = [{"neighbors": 3}, {"neighbors": 2, "centered": True, "shrinkage": 5}, {}]
PREDICTORS = [
    ("slope_one", {}),
    ("slope_one", {"variant": "plain"}),
    ("top_rated", {}),
    ("item_knn", {}),
    ("user_knn", {}),
    *(
        (name, {"similarity": similarity, **options})
        for name, similarity, options in product(["item_knn", "user_knn"], SIMILARITIES, KNN_OPTIONS)
    ),
]
RANKERS = [("content", {}), ("popular", {}), ("trending", {})]


def cases(chosen):
    labels = ["-".join([name, *map(str, options.values())]) for name, options in chosen]
    return pytest.mark.parametrize(("name", "options"), chosen, ids=labels)


def close(value):
    return pytest.approx(value, abs=2e-9)


@cases(PREDICTORS + RANKERS)
def test_lists_and_predictions_follow_the_formula(world, name, options):
    rec, twin, checked = world.rec, world.twin, 0
    for user in world.users[:3]:
        truth = {item: getattr(twin, name)(user, item, **options) for item in twin.listed}
        scores = {item: score for item, (score, _) in truth.items() if score is not None}
        shown = twin.clip if (name, options) in PREDICTORS else float
        page = rec.recommend(user, 999, algorithm=name, min_support=1, exclude_seen="none", **options)
        assert [(entry.item_id, entry.score) for entry in page if entry.source == name] == [
            (item, close(shown(scores[item]))) for item in ranked(scores)
        ]
        checked += len(scores)
        for item, (score, support) in truth.items() if (name, options) in PREDICTORS else ():
            answer = rec.predict(user, item, algorithm=name, **options)
            if score is None:
                assert answer.reason
                assert answer.source != name
            else:
                assert (answer.rating, answer.support, answer.source) == (close(shown(score)), support, name)
    assert checked


@pytest.mark.parametrize("name", ["slope_one", "item_knn", "user_knn"])
def test_min_support_keeps_what_has_that_much(world, name):
    twin = world.twin
    for user in world.users:
        support = {item: getattr(twin, name)(user, item)[1] for item in twin.listed}
        least = max(sorted(support.values())[-8], 1)
        page = world.rec.recommend(user, 999, algorithm=name, min_support=least, exclude_seen="none")
        assert {e.item_id for e in page if e.source == name} == {i for i in support if support[i] >= least}


@pytest.mark.parametrize("name", ["slope_one", "item_knn"])
def test_the_default_support_is_a_share_of_the_best_unseen(world, name):
    twin = world.twin
    for user in world.users:
        unseen = set(twin.entries) - {item for item, _, _ in twin.histories[user]}
        support = {item: getattr(twin, name)(user, item)[1] for item in unseen}
        least = max(0.3 * max(support.values()), 1)
        listed = {e.item_id for e in world.rec.recommend(user, 999, algorithm=name) if e.source == name}
        assert listed == {item for item in unseen & twin.listed if support[item] >= least}


@pytest.mark.parametrize("similarity", [None, *SIMILARITIES])
@pytest.mark.parametrize("cart", [["i0"], ["i9"], ["i1", "i4", "i12"]], ids="+".join)
def test_similar_items(world, similarity, cart):
    scores = {}
    for item in world.twin.listed.difference(cart):
        each = [world.twin.item_similarity(own, item, similarity)[0] for own in cart]
        if any(value is not None for value in each):
            scores[item] = sum(filter(None, each)) / len(cart)
    page = world.rec.similar_items(cart if len(cart) > 1 else cart[0], 999, similarity=similarity)
    assert [(e.item_id, e.score) for e in page if e.source == (similarity or "cooccurrence")] == [
        (item, close(scores[item])) for item in ranked(scores)
    ]
    assert sorted(entry.item_id for entry in page) == sorted(world.twin.listed.difference(cart))


@pytest.mark.parametrize("similarity", [None, *SIMILARITIES])
def test_similar_users(world, similarity):
    twin = world.twin
    for user in world.users:
        each = {
            other: twin.user_similarity(user, other, similarity)[0] for other in twin.users if other != user
        }
        scores = {other: value for other, value in each.items() if value is not None}
        assert [(e.user_id, e.score) for e in world.rec.similar_users(user, 999, similarity=similarity)] == [
            (other, close(scores[other])) for other in ranked(scores)
        ]
