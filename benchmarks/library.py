"""The library beside River, rtrec, Surprise, implicit and Mahout, in one thread."""

import heapq

import numpy as np
import pyarrow as pa
import surprise
from implicit.als import AlternatingLeastSquares
from river.reco import BiasedMF
from rtrec.models import SLIM
from scipy import sparse

from benchmarks import mahout
from benchmarks.checks import check_pearson, check_slope_one
from benchmarks.report import Row, median_ms, seconds
from recsys_core import Recommender

BATCH = 1000


def measure(frame, found):
    """Yields rows, and leaves in `found` the peers' figures that the services are compared with."""
    table = pa.table(frame)
    users = frame.user_id.drop_duplicates().sample(2000, replace=True, random_state=0).tolist()

    batch_rate = _batches(table, frame, users)
    recommender = Recommender()
    absorb = seconds(lambda: recommender.update(table))
    check_slope_one(recommender, frame, users[:3])

    def top_10(**options):
        return median_ms(lambda user: recommender.recommend(user, **options), users)

    yield Row("Absorb a table", len(frame) / absorb, "events/s", "River BiasedMF", _river(frame), 2)
    trainset = _trainset(frame)
    slope_one = surprise.SlopeOne()
    found["fit"] = seconds(lambda: slope_one.fit(trainset))
    yield Row("Absorb a table", absorb, "s", "Surprise Slope One fit", found["fit"])

    rtrec_rate, rtrec_ms = _rtrec(frame, users)
    yield Row("Batches of 1,000 into the full model", batch_rate, "events/s", "rtrec", rtrec_rate, 300)

    ours = top_10(algorithm="slope_one")
    yield Row("Top 10, `slope_one`", ours, "ms", "Surprise", _surprise_top_10(slope_one, users), 200)
    if mahout.available():
        build, mahout_ms = mahout.measure(frame, users)
        yield Row("Top 10, `slope_one`", ours, "ms", "Mahout 0.8", mahout_ms)
        yield Row("Absorb a table", absorb, "s", "Mahout 0.8 Slope One build", build)
    for name, user_based in (("item_knn", False), ("user_knn", True)):
        options = {"name": "pearson", "user_based": user_based}
        peer = surprise.KNNBasic(sim_options=options, verbose=False).fit(trainset)
        if not user_based:
            check_pearson(recommender, trainset, peer.sim, frame.item_id[:20])
        ours = top_10(algorithm=name, similarity="pearson")
        yield Row(f"Top 10, `{name}` with Pearson", ours, "ms", "Surprise", _surprise_top_10(peer, users), 50)

    ours = top_10()
    yield Row("Top 10, default", ours, "ms", "rtrec", rtrec_ms, 4)
    yield Row("Top 10, default", ours, "ms", "implicit ALS, frozen", _implicit(frame, users))


def _batches(table, frame, users):
    held_back = min(30, len(frame) // BATCH // 10) * BATCH
    recommender = Recommender()
    recommender.update(table[:-held_back])
    batches = [table.slice(start, BATCH) for start in range(len(frame) - held_back, len(frame), BATCH)]
    took = seconds(lambda: [recommender.update(batch) for batch in batches])
    check_slope_one(recommender, frame, users[:3])
    return held_back / took


def _river(frame):
    model, rows = BiasedMF(), list(frame[["user_id", "item_id", "rating"]].itertuples(False, None))
    return len(rows) / seconds(lambda: [model.learn_one(*row) for row in rows])


def _rtrec(frame, users):
    """SLIM with 50 neighbours, the quicker of the two settings in its README. It is given integer ids."""
    (user, user_ids), (item, _) = frame.user_id.factorize(), frame.item_id.factorize()
    frame, users = frame.assign(user_id=user, item_id=item), user_ids.get_indexer(users).tolist()
    rows = list(frame[["user_id", "item_id", "timestamp", "rating"]].itertuples(False, None))
    model = SLIM(nn_feature_selection=50)
    model.add_interactions(rows[: -2 * BATCH])
    model.bulk_fit(parallel=False, progress_bar=False)
    batches = rows[-2 * BATCH : -BATCH], rows[-BATCH:]
    rate = 2 * BATCH / seconds(lambda: [model.fit(batch, progress_bar=False) for batch in batches])
    return rate, median_ms(model.recommend, users)


def _trainset(frame):
    reader = surprise.Reader(rating_scale=(frame.rating.min(), frame.rating.max()))
    ratings = frame.drop_duplicates(["user_id", "item_id"], keep="last")[["user_id", "item_id", "rating"]]
    return surprise.Dataset.load_from_df(ratings, reader).build_full_trainset()


def _surprise_top_10(model, users):
    trainset = model.trainset
    items = [trainset.to_raw_iid(item) for item in trainset.all_items()]

    def top_10(user):
        seen = {items[item] for item, _ in trainset.ur[trainset.to_inner_uid(user)]}
        return heapq.nlargest(
            10, ((model.predict(user, item).est, item) for item in items if item not in seen)
        )

    return median_ms(top_10, users, most_seconds=15)


def _implicit(frame, users):
    """The user's factors are folded in again for each list; the items' stay as they were fitted."""
    (user, user_ids), (item, _) = frame.user_id.factorize(), frame.item_id.factorize()
    matrix = sparse.csr_matrix((np.ones(len(frame), np.float32), (user, item)))
    model = AlternatingLeastSquares(64, num_threads=1, random_state=0)
    model.fit(matrix, show_progress=False)
    rows = [(number, matrix[number]) for number in user_ids.get_indexer(users)]
    return median_ms(lambda row: model.recommend(*row, N=10, recalculate_user=True), rows)
