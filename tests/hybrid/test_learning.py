import json
import pickle

import numpy as np
import pytest

from recsys_core import Recommender
from recsys_core.batch import DELETE, INTERACTION, SECOND, UNDATED, Batch
from recsys_core.learning.accuracy import Accuracy, Tally
from recsys_core.learning.newton import Newton, Sample

ITEMS, LENGTH = 150, 12


def walks(users=500, dated=True, rating=INTERACTION):
    """Each user steps round a ring of items, but for the odd jump."""
    random = np.random.default_rng(0)
    moves = np.where(random.random((users, LENGTH)) < 0.1, random.integers(ITEMS, size=(users, LENGTH)), 1)
    item = (random.integers(ITEMS, size=(users, 1)) + moves.cumsum(axis=1)).ravel() % ITEMS
    user = np.repeat(np.arange(users), LENGTH)
    time = (10**9 + 60 * np.arange(len(user))) * SECOND if dated else np.full(len(user), UNDATED)
    columns = (column.astype(np.int32) for column in (user, item, np.full(len(user), rating)))
    return Batch([f"u{n}" for n in range(users)], [str(n) for n in range(ITEMS)], *columns, time)


def feed(rec, batch, size):
    for start in range(0, len(batch), size):
        rec.update(batch.take(slice(start, start + size)))
    return rec


def lead_of_next(rec):
    """How far the next item round the ring scores above the one behind."""
    scores = {entry.item_id: entry.score for entry in rec.recommend(viewed=["50"], n=40)}
    return scores["51"] - scores["49"]


def test_newton_finds_planted_weights_and_follows_a_change():
    random, learner = np.random.default_rng(0), Newton(np.zeros((2, 3)))
    for planted in np.array([[[1, -1, 0], [0, 1, 0.5]], [[-1, 0, 1], [1, 0, 0]]]):
        for _ in range(350):
            contexts = np.column_stack([np.ones(64), random.integers(2, size=64)])
            signals = random.standard_normal((64, 3, 8)).astype(np.float32)
            scores = np.einsum("sc,cf,sfk->sk", contexts, planted, signals) + random.gumbel(size=(64, 8))
            sizes = random.integers(5, 9, size=64)
            rows = zip(signals, sizes, scores, contexts, strict=True)
            learner.step(
                [Sample(x, size, score[:size].argmax(), context) for x, size, score, context in rows]
            )
        assert learner.weights == pytest.approx(planted, abs=0.15)


@pytest.mark.parametrize("size", [100, 10**6], ids=["stream", "import"])
def test_the_blend_learns_that_order_matters(size):
    batch, untuned = walks(), Recommender()
    untuned.apply(batch)
    assert lead_of_next(feed(Recommender(), batch, size)) > lead_of_next(untuned) + 1


def test_an_undated_import_is_tuned_but_not_to_the_order_of_its_rows():
    batch, rec, untuned = walks(dated=False), Recommender(), Recommender()
    rec.update(batch)
    untuned.apply(batch)
    assert rec.learner.state()["samples"] > 200
    assert lead_of_next(rec) < lead_of_next(untuned) + 0.5


@pytest.mark.parametrize("times", [1, 40, 10**6])
def test_an_import_in_pieces_leaves_the_same_histories(times):
    random, size = np.random.default_rng(times), 5000
    values = random.choice(np.array([1000, 5000, INTERACTION, DELETE], np.int32), size)
    user, item = random.integers(60, size=(2, size), dtype=np.int32)
    ids = [str(n) for n in range(60)]
    batch = Batch(ids, ids, user, item, values, random.integers(times, size=size) * SECOND)
    cut, whole = Recommender(), Recommender()
    assert len(list(cut.learner.pieces(batch))) > 2
    cut.update(batch)
    whole.apply(batch)
    assert [cut.history(user) for user in ids] == [whole.history(user) for user in ids]
    assert [cut.pair("0", item) for item in ids] == [whole.pair("0", item) for item in ids]


def test_learning_repeats_exactly_and_queries_have_no_part_in_it():
    batch, asked = walks(users=150), Recommender()
    for start in range(0, len(batch), 100):
        asked.update(batch.take(slice(start, start + 100)))
        asked.recommend("u0", 100, explain=True)
    assert asked.learner.state() == feed(Recommender(), batch, 100).learner.state()


def test_weights_rank_only_once_adopted_and_travel_as_json():
    batch, leader, follower = walks(), Recommender(), Recommender()
    for piece in leader.learner.pieces(batch):
        leader.apply(piece, learn=True)
    follower.apply(batch)
    before = leader.recommend("u1")
    assert follower.recommend("u1") == before
    state = json.loads(json.dumps(leader.learner.state(), allow_nan=False))
    leader.adopt(state)
    follower.adopt(state)
    assert follower.recommend("u1") == leader.recommend("u1") != before
    assert pickle.loads(pickle.dumps(leader)).recommend("u1") == leader.recommend("u1")


def test_a_new_learner_carries_on_from_a_state():
    batch = walks()
    old, new = feed(Recommender(), batch.take(slice(4000)), 100), Recommender()
    new.apply(batch.take(slice(4000)))
    new.learner.load(old.learner.state())
    assert new.learner.state()["weights"] == old.learner.state()["weights"]
    feed(new, batch.take(slice(4000, None)), 10)
    assert new.learner.state()["samples"] > old.learner.state()["samples"]
    assert lead_of_next(new) == pytest.approx(lead_of_next(old), rel=0.2)


def test_a_long_stream_is_sampled_thinly():
    batch = walks(users=2500)
    rec = feed(Recommender(), batch.take(slice(26_000)), 1000)
    before = rec.learner.state()["samples"]
    feed(rec, batch.take(slice(26_000, None)), 1000)
    assert 3000 < before <= rec.learner.state()["samples"] < before + 60


def test_live_accuracy_is_of_answers_given_before_the_event():
    accuracy = feed(Recommender(), walks(users=200, rating=4000), 7).learner.state()["accuracy"]
    assert all(figures["lists"] > 10 for figures in accuracy.values())
    assert accuracy["hybrid"]["hit_rate"] > 0.6 > 0.3 > accuracy["popular"]["hit_rate"]
    assert accuracy["slope_one"]["rmse"] == 0
    assert accuracy["popular"]["rmse"] is None


def test_the_figures_of_known_outcomes():
    tally = Tally()
    assert tally.accuracy(10) == Accuracy()
    for listed, liked in (["abc", "a"], ["abd", "d"], ["ab", "z"], ["", "z"]):
        tally.add_list(list(listed), liked)
    tally.add_prediction(4, 3)
    tally.add_prediction(2, 5)
    assert tally.accuracy(10) == Accuracy(4, pytest.approx(0.5), pytest.approx(0.375), 0.4, 2, 5**0.5, 2)


def test_live_figures_forget():
    tally = Tally(memory=10)
    for item in "a" * 100 + "b" * 100:
        tally.add_list([item], "b")
    assert (tally.accuracy(2).hit_rate, tally.accuracy(2).coverage) == (pytest.approx(1, abs=0.001), 0.5)
