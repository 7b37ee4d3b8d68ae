from dataclasses import replace

import numpy as np
import pytest

from benchmarks.quality.data import load, ranking_test
from recsys_core import InvalidQuery
from recsys_core.algorithms import ALGORITHMS
from recsys_core.batch import RATING_UNIT, SECOND, Batch
from recsys_core.evaluation import evaluate
from recsys_core.evaluation.runs import before_each, trained
from recsys_core.evaluation.splits import Split


def ratings(planted, users=150, items=100, each=10):
    """If `planted`, users keep to one of five groups of items, and items have their own ratings."""
    random = np.random.default_rng(0)
    user = np.repeat(np.arange(users), each)
    item = np.concatenate([random.permutation(items // 5 if planted else items)[:each] for _ in range(users)])
    item = item * 5 + user % 5 if planted else item
    stars = 1 + item // 5 % 5 if planted else random.integers(1, 6, len(user))
    columns = (column.astype(np.int32) for column in (user, item, stars * RATING_UNIT))
    ids = [str(n) for n in range(max(users, items))]
    return Batch(ids[:users], ids[:items], *columns, (10**9 + random.permutation(len(user))) * SECOND)


@pytest.mark.parametrize(("method", "tested"), [("replay", 150), ("holdout", 300)])
def test_a_planted_pattern_is_found(method, tested):
    steps = []
    report = evaluate(ratings(True), method=method, samples=60, progress=lambda *step: steps.append(step))
    assert (report.train_events, report.test_events) == (1500 - tested, tested)
    assert list(report.scores) == list(ALGORITHMS)
    hybrid, popular = report.scores["hybrid"], report.scores["popular"]
    assert (hybrid.lists, hybrid.predictions) == (60, 60)
    assert hybrid.hit_rate > 0.8 > 0.3 > popular.hit_rate
    assert hybrid.ndcg < hybrid.hit_rate and hybrid.coverage > 2 * popular.coverage
    assert hybrid.mae <= hybrid.rmse < 0.5
    assert (popular.predictions, popular.rmse) == (0, None)
    assert steps == [(done + 1, len(steps)) for done in range(len(steps))]


@pytest.mark.parametrize("method", ["replay", "holdout"])
def test_noise_cannot_be_foreseen(method):
    report = evaluate(ratings(False), algorithms=["hybrid"], method=method, test_share=0.3, samples=200)
    assert 0.03 < report.scores["hybrid"].hit_rate < 0.2
    assert report.scores["hybrid"].rmse > 1.25


def test_a_replay_has_just_the_events_before_each_test():
    split = Split.by_time(ratings(False), 0.1, np.random.default_rng(0))
    rec, rows = trained(split), split.rating_rows()[::7]
    assert (np.diff(split.events.time) > 0).all()
    assert [rec.model.sums.entries for _ in before_each(rows, split, rec)] == rows.tolist()


def test_ties_are_shuffled_by_the_seed():
    tied = replace(ratings(True), time=np.zeros(1500, np.int64))
    first, again, other = (Split.by_time(tied, 0.1, np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert len(set(first.events.user[first.cut :].tolist())) > 50
    assert (first.events.item == again.events.item).all() and (first.events.item != other.events.item).any()


def test_repeats_dislikes_and_first_events_are_not_asked_for_lists():
    user, item, stars = np.array([[0, 0, 0, 1, 1, 0], [0, 0, 1, 0, 1, 2], [5, 5, 1, 5, 5, 4]], np.int32)
    batch = Batch(["a", "b"], ["x", "y", "z"], user, item, stars, np.arange(6))
    assert Split(batch, 1, replay=True).liked_rows(4).tolist() == [4, 5]
    assert Split(batch, 1, replay=False).liked_rows(4).tolist() == [5]
    assert Split(batch, 1, replay=True).rating_rows().tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize(
    "options",
    [{"algorithms": ["svd"]}, {"method": "x"}, {"test_share": 1}, {"samples": 0}, {"n": 0}, {"seed": -1}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InvalidQuery, match=f"^{next(iter(options)).rstrip('s')}"):
        evaluate(ratings(True), **options)


@pytest.mark.parametrize("size", [0, 1])
@pytest.mark.parametrize("method", ["replay", "holdout"])
def test_too_few_events_are_refused(size, method):
    with pytest.raises(InvalidQuery, match="too few events"):
        evaluate(ratings(True).take(slice(size)), method=method)


@pytest.mark.parametrize(
    ("name", "target"), [("ml-latest-small", 0.175), ("movietweetings", 0.225), ("online-retail", 0.140)]
)
def test_default_lists_meet_their_targets_on_real_data(data_folder, name, target):
    split, groups = ranking_test(load(data_folder, name), name, 0.1, 3000, seed=1)
    rec, events = trained(split), split.events
    hits = [
        events.items[events.item[row]]
        in [entry.item_id for entry in rec.recommend(events.users[events.user[row]])]
        for row in before_each(groups["all"], split, rec)
    ]
    assert np.mean(hits) >= target
