from types import SimpleNamespace

import numpy as np
import pytest

from recsys_core import Recommender
from recsys_core.algorithms.hybrid.signals import CONTEXTS, SIGNALS, WIDTH
from recsys_core.algorithms.hybrid.stages import SHORTLIST
from recsys_core.queries import Listing
from recsys_core.ranking.request import Request
from tests.hybrid.twin import Twin, stream

# Between them they take every path: dense rows, hashed rows with a pass over all items, and without one.
WORLDS = {"dense": (50, 130, 90), "hashed": (90, 600, 45), "sparse": (900, 1800, 12)}


@pytest.fixture(scope="module", params=WORLDS)
def world(request):
    events = stream(1, *WORLDS[request.param])
    rec, copy = Recommender(), Recommender()
    rec.update(events)
    copy.update(events[::-1])  # so its items and terms have other numbers
    copy.adopt(rec.learner.state())
    twin = Twin(events)
    latest = max(twin.histories, key=lambda user: twin.histories[user][-1][2])
    return SimpleNamespace(rec=rec, copy=copy, twin=twin, users=["u0", "u1", "u2", "u3", latest])


def read(rec, user):
    request, hybrid = Request(rec.context, Listing(), user), rec.context.algorithms["hybrid"]
    request.filter(Listing(), 10)
    request.bar_seen(Listing())
    return hybrid, request, hybrid.stages.read(request.entries, rec.model.clock.now)


def test_signals_contexts_and_scores_equal_the_twin(world):
    rec, state = world.rec, world.rec.learner.state()
    for user in world.users:
        hybrid, _, reading = read(rec, user)
        page = rec.recommend(user, 8)
        _, sheet = hybrid.stages.measure(
            reading, rec.context.numbers([e.item_id for e in page]), hybrid.blend
        )
        context = world.twin.context(user)
        assert dict(zip(CONTEXTS, reading.context, strict=True)) == pytest.approx(context, abs=0.002)
        for entry, column in zip(page, sheet.T, strict=False):
            signals, score = world.twin.signals(user, entry.item_id), 0
            assert {s.name: x for s, x in zip(SIGNALS, column, strict=False)} == pytest.approx(
                signals, abs=0.01
            )
            for name, family, *_ in SIGNALS:
                weight = state["weights"][name] + sum(
                    context[c] * w[name] for c, w in state["shifts"].items()
                )
                score += (max(weight, 0.1) if family == "taste" else weight) * signals[name]
            assert entry.score == pytest.approx(score, abs=0.02)


def test_the_shortlist_holds_the_best_grades(world):
    texts = world.rec.model.items.texts
    for user in world.users:
        hybrid, request, reading = read(world.rec, user)
        listed = {texts[item] for item in hybrid.stages.shortlist(reading, request)}
        leaders, shares, _ = hybrid.stages.crowd.shares()
        crowd = {texts[item]: share for item, share in zip(leaders, shares, strict=True)}
        unseen = set(texts) - {item for item, *_ in world.twin.histories[user]}
        grades = {item: world.twin.grade(user, item, crowd.get(item, 0)) for item in unseen}
        assert listed <= unseen
        assert min(SHORTLIST, sum(grade > 0 for grade in grades.values())) <= len(listed) <= WIDTH
        # Grades are compared in coarse steps.
        assert min(map(grades.get, listed)) > 0.87 * max(map(grades.get, unseen - listed), default=0)


def test_predictions_equal_the_twin(world):
    for user in world.users:
        if any(rating for _, rating, _ in world.twin.histories[user]):
            for item in [world.twin.histories[user][0][0], *world.rec.model.items.texts[::25]]:
                prediction = world.rec.predict(user, item, explain=True)
                assert prediction.rating == pytest.approx(world.twin.predict(user, item))
                assert sum(r.contribution for r in prediction.explanation) == pytest.approx(prediction.rating)


def test_long_pages_continue_in_one_order_on_every_worker(world):
    for user in world.users[:2]:
        whole = world.rec.recommend(user, 600)
        assert [e for at in range(0, 600, 75) for e in world.rec.recommend(user, 75, offset=at)] == whole
        assert len({entry.item_id for entry in whole}) == len(whole)
        scores = [entry.score for entry in whole if entry.source == "hybrid"]
        assert scores == sorted(scores, reverse=True)
        assert world.copy.recommend(user, 600) == whole


def test_contributions_add_up_and_name_only_liked_items(world):
    named = set()
    for user in world.users:
        liked = {item for item, rating, _ in world.twin.histories[user] if rating is None or rating >= 3}
        for entry in world.rec.recommend(user, 140, explain=True):
            assert sum(r.contribution for r in entry.explanation) == pytest.approx(entry.score, abs=1e-6)
            assert {reason.item_id for reason in entry.explanation} <= liked | {None}
            named |= {reason.signal for reason in entry.explanation if reason.item_id}
    assert named >= {"together", "content"}


def test_an_item_with_only_catalogue_data_is_reached():
    rec = Recommender()
    rec.update(stream(1, *WORLDS["hashed"]))
    rec.update([{"type": "item", "item_id": i, "title": f"Zorblax Quest {i}"} for i in ("i1", "sequel")])
    page = rec.recommend(ratings={"i1": 5}, n=SHORTLIST, explain=True)
    (entry,) = (entry for entry in page if entry.item_id == "sequel")
    assert (entry.source, entry.explanation[0].signal, entry.explanation[0].item_id) == (
        "hybrid",
        "content",
        "i1",
    )


def test_opposed_tastes_differ_even_if_everybody_has_everything():
    rec = Recommender()
    order = np.random.default_rng(0).permutation
    rec.update(
        {"user_id": user, "item_id": f"{'ab'[i % 2]}{i}", "rating": 5 if i % 2 == user % 2 else 1}
        for user in range(40)
        for i in order(12).tolist()
    )
    for liked, other in ("ab", "ba"):
        first = {"a": "a0", "b": "b1"}
        page = rec.recommend(ratings={first[liked]: 5, first[other]: 1}, n=3)
        assert [entry.item_id[0] for entry in page] == [liked] * 3


def test_a_user_with_no_history_gets_what_is_both_popular_and_recent():
    views = {"old": (30, 0), "new": (20, 300), "rare": (2, 300)}
    rec = Recommender()
    rec.update(
        {"type": "interaction", "user_id": f"{item}{user}", "item_id": item, "timestamp": 1e9 + days * 86_400}
        for item, (users, days) in views.items()
        for user in range(users)
    )
    assert [(e.item_id, e.source) for e in rec.recommend("nobody")] == [
        (item, "popular_now") for item in ("new", "old", "rare")
    ]


def test_pinned_weights_rank_and_stay():
    events, pins = stream(2, *WORLDS["dense"]), {signal.name: 0 for signal in SIGNALS} | {"users": 1}
    rec, free = Recommender(weights=pins), Recommender()
    for each in (rec, free):
        each.update(events)
    rec.adopt(free.learner.state())
    assert free.learner.state()["samples"] > 0
    assert rec.learner.state()["weights"] == pins
    twin = Twin(events)
    assert [e.score for e in rec.recommend("u0")] == pytest.approx(
        [twin.fame(e.item_id) for e in rec.recommend("u0")], abs=0.001
    )


@pytest.mark.parametrize(
    ("pins", "message"), [({"fame": 1}, "'fame' is no signal"), ({"users": 1e300}, "within")]
)
def test_bad_pins_are_refused(pins, message):
    with pytest.raises(ValueError, match=message):
        Recommender(weights=pins)
