"""A test of some algorithms: learn most of the events, then ask about a sample of the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from recsys_core.algorithms import ALGORITHMS
from recsys_core.arrays import Array
from recsys_core.batch import RATING_UNIT, Batch
from recsys_core.config import Config
from recsys_core.errors import InvalidQuery
from recsys_core.evaluation.splits import Split, sample
from recsys_core.learning.accuracy import Accuracy, Tally
from recsys_core.learning.probes import predicts
from recsys_core.limits import MAX_N
from recsys_core.recommender import Recommender

Method = Literal["replay", "holdout"]
TEST_SHARES = {"replay": 0.1, "holdout": 0.2}


@dataclass(frozen=True, slots=True)
class Report:
    method: Method
    n: int
    train_events: int
    test_events: int
    scores: dict[str, Accuracy]


def evaluate(
    batch: Batch,
    *,
    algorithms: Sequence[str] | None = None,
    method: Method = "replay",
    test_share: float | None = None,
    samples: int = 1000,
    n: int = 10,
    seed: int = 0,
    config: Config | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Report:
    """Each algorithm's accuracy on up to `samples` lists of `n`, and as many predictions.

    `replay` tests on the newest events, each just before it is learnt. `holdout` tests on a random
    part that is never learnt. `progress` is called with the events tested so far, and their total.
    """
    names = list(dict.fromkeys(algorithms or ALGORITHMS))
    _check(names, method, test_share, samples, n, seed)
    random, share = np.random.default_rng(seed), test_share or TEST_SHARES[method]
    if method == "replay":
        split = Split.by_time(batch, share, random)
    else:
        split = Split.holding_out(batch, random.permutation(len(batch.user)) < share * len(batch.user))

    recommender, events = trained(split, config), split.events
    to_list = sample(split.liked_rows(recommender.context.liked_from), samples, random)
    to_predict = sample(split.rating_rows(), samples, random)
    rows = np.union1d(to_list, to_predict)
    if not split.cut or not len(rows):
        raise InvalidQuery(
            "too few events: some must be left to test on, of items that are new to their users"
        )

    tallies = {name: Tally() for name in names}
    listing, predicting = set(to_list.tolist()), set(to_predict.tolist())
    for done, row in enumerate(before_each(rows, split, recommender), 1):
        user, item = events.users[events.user[row]], events.items[events.item[row]]
        for name, tally in tallies.items():
            if row in listing:
                tally.add_list(
                    [entry.item_id for entry in recommender.recommend(user, n, algorithm=name)], item
                )
            if row in predicting and predicts(recommender.context.algorithms[name]):
                rating = recommender.predict(user, item, algorithm=name).rating
                if rating is not None:
                    tally.add_prediction(rating, int(events.value[row]) / RATING_UNIT)
        if progress:
            progress(done, len(rows))
    scores = {name: tally.accuracy(len(recommender.model.items)) for name, tally in tallies.items()}
    return Report(method, n, split.cut, len(events.user) - split.cut, scores)


def trained(split: Split, config: Config | None = None) -> Recommender:
    """A recommender that has the catalogue and the events before the cut."""
    recommender = Recommender(**(config or Config()).model_dump())
    recommender.update(split.events.take(slice(split.cut), catalog=True))
    return recommender


def before_each(rows: Array, split: Split, recommender: Recommender) -> Iterator[int]:
    """Yields rising test rows. In a replay, the recommender then has just the events before the row."""
    learnt = split.cut
    for row in rows.tolist():
        if split.replay and learnt < row:
            recommender.update(split.events.take(slice(learnt, row)))
            learnt = row
        yield row


def _check(names: list[str], method: str, test_share: float | None, samples: int, n: int, seed: int) -> None:
    rules = {
        f"algorithm: must be one of {', '.join(ALGORITHMS)}": set(names) <= ALGORITHMS.keys(),
        "method: must be replay or holdout": method in TEST_SHARES,
        "test_share: must be between 0 and 1": test_share is None or 0 < test_share < 1,
        "samples: must be at least 1": samples >= 1,
        f"n: must be from 1 to {MAX_N:,}": 1 <= n <= MAX_N,
        "seed: must not be negative": seed >= 0,
    }
    if broken := [rule for rule, kept in rules.items() if not kept]:
        raise InvalidQuery("; ".join(broken))
