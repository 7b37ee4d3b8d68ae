"""Data sets, as Arrow tables in time order."""

import numpy as np
import pyarrow as pa

from recsys_core.batch import INTERACTION, RATING_UNIT, SECOND, Batch
from streams.files.reader import EventFile

START = 1_600_000_000
YEAR = 365 * 86_400


def _lengths(random, users, events, least, most):
    """Long-tailed history lengths that add up to `events`."""
    shape = random.weibull(0.76, users)
    lengths = np.minimum(least + (shape * (events - least * users) / shape.sum()).astype(np.int64), most)
    np.add.at(lengths, random.choice(np.flatnonzero(lengths < most // 2), events - lengths.sum()), 1)
    return lengths


def _table(random, user, item, **columns):
    """Users are interleaved: each event falls at a random moment of one year."""
    order = random.permutation(len(user))
    times = START + np.sort(random.integers(0, YEAR, len(user)))
    shuffled = {name: column[order] for name, column in columns.items()}
    return pa.table({"user_id": user[order], "item_id": item[order], **shuffled, "timestamp": times})


def ratings(events=1_000_000, users=6_040, items=3_700, seed=1):
    """Whole-star ratings. The defaults give the 1M set, which has the shape of MovieLens 1M."""
    random = np.random.default_rng(seed)
    lengths = _lengths(random, users, events, 20, 2_300)
    appeal = np.sort(np.log(random.weibull(0.68, items) + 4e-3))[::-1] * 1.1
    tastes, traits = random.standard_normal((users, 6)) * 0.35, random.standard_normal((items, 6))
    quality = 3.45 + 0.1 * (appeal - appeal.mean()) + 0.35 * random.standard_normal(items)
    chosen, stars = [], []
    for taste, length in zip(tastes, lengths, strict=True):
        fit = traits @ taste
        # The largest of these noisy keys are a weighted sample without repeats.
        own = np.argpartition(-(appeal + fit + random.gumbel(size=items)), length)[:length]
        chosen.append(own)
        stars.append(
            quality[own] + 0.4 * (fit[own] - 0.8) + random.normal(random.normal(0, 0.4), 0.8, length)
        )
    user, item = np.repeat(np.arange(users), lengths), random.permutation(items)[np.concatenate(chosen)]
    return _table(random, user, item, rating=np.clip(np.rint(np.concatenate(stars)), 1, 5))


def large_ratings():
    return ratings(10_000_000, 70_000, 10_000, seed=2)


def shop(events=10_000_000, users=2_000_000, items=500_000, seed=3):
    """Purchases: short histories, a long tail of items, and users who keep mostly to one department."""
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(users), _lengths(random, users, events, 1, 500))
    weights = 1 / (np.arange(items) + 20) ** 0.9
    item = random.choice(items, len(user), p=weights / weights.sum())
    departments = 100
    at_home = item - item % departments + random.integers(0, departments, users)[user]
    item = np.where(random.random(len(user)) < 0.7, at_home % items, item)
    table = _table(random, user, item)
    return table.append_column("type", pa.repeat("interaction", len(table)))


def from_file(path, options=None):
    """The ratings in a file, or its interactions if it has no ratings."""
    batch = Batch.join(list(EventFile(path, options)))
    rated = batch.value < INTERACTION
    batch = batch.take(rated if rated.any() else batch.value == INTERACTION)
    columns = {
        "user_id": pa.array(batch.users).take(batch.user),
        "item_id": pa.array(batch.items).take(batch.item),
    }
    kind = (
        {"rating": batch.value / RATING_UNIT}
        if rated.any()
        else {"type": pa.repeat("interaction", len(batch))}
    )
    return pa.table(columns | kind | {"timestamp": batch.time / SECOND}).sort_by("timestamp")
