"""The three real data sets, read as `slopestream publish` reads them."""

from dataclasses import dataclass

import numpy as np

from recsys_core.batch import INTERACTION, RATING_UNIT, SECOND, Batch
from recsys_core.evaluation.splits import Split, sample
from streams.files.options import FileOptions
from streams.files.reader import EventFile

SILENCE = 30 * 60 * SECOND


@dataclass(frozen=True)
class DataSet:
    events: str
    catalog: str
    liked: float | None  # the lowest rating that counts as a hit; None for purchases


DATA_SETS = {
    "ml-latest-small": DataSet("ratings.csv", "movies.csv", 4),
    "movietweetings": DataSet("ratings.dat", "movies.dat", 7),
    "online-retail": DataSet("purchases.csv.gz", "products.csv", None),
}


def load(folder, name):
    """A data set's events and catalogue. Of purchases, each customer's first of each product."""
    spec = DATA_SETS[name]
    options = FileOptions() if spec.liked else FileOptions(implicit=True, where="Quantity > 0")
    events = Batch.join(list(EventFile(folder / name / spec.events, options)))
    if not spec.liked:
        by_time = events.time.argsort(kind="stable")
        pairs = (events.user.astype(np.int64) << 32 | events.item)[by_time]
        events = events.take(np.sort(by_time[np.unique(pairs, return_index=True)[1]]))
    return Batch.join([events, *EventFile(folder / name / spec.catalog, catalog=True)])


def ranking_test(batch, name, test_share, samples, seed):
    """The split, and the rows to test: a sample of liked events, and one of those that open a visit."""
    random = np.random.default_rng(seed)
    split = Split.by_time(batch, test_share, random)
    liked = DATA_SETS[name].liked
    rows = split.liked_rows(liked * RATING_UNIT if liked else INTERACTION)
    openers = rows[_silence_before(split.events)[rows] > SILENCE]
    return split, {"all": sample(rows, samples, random), "openers": sample(openers, samples, random)}


def _silence_before(events):
    """For each row that is not its user's first, the time since their previous one."""
    by_user = events.user.argsort(kind="stable")
    silence = np.zeros(len(by_user), np.int64)
    silence[by_user[1:]] = np.diff(events.time[by_user])
    return silence
