"""The batch recommenders. A ranker is fitted on a user-by-item matrix, and then scores a history."""

from itertools import pairwise

import numpy as np
import pandas as pd
import surprise
from implicit.als import AlternatingLeastSquares
from scipy import linalg, sparse

from recsys_core.batch import RATING_UNIT

REFITS = 10
EASE_PENALTIES = (30, 100, 500)
ALS_SETTINGS = ((32, 5), (64, 5), (128, 5), (256, 5))  # factors, confidence


def _popularity(matrix):
    counts = np.asarray(matrix.sum(axis=0), np.float32).ravel()
    yield "Popularity", "", lambda history: counts.copy()


def _als(matrix):
    for factors, alpha in ALS_SETTINGS:
        model = AlternatingLeastSquares(
            factors, regularization=10, alpha=alpha, random_state=0, num_threads=1
        )
        model.fit(matrix, show_progress=False)

        def score(history, model=model):
            row = sparse.csr_matrix((np.ones(len(history)), history, [0, len(history)]), (1, matrix.shape[1]))
            return model.item_factors @ model.recalculate_user(0, row)

        yield "implicit ALS", f"{factors} factors, alpha {alpha}", score


def _inverse(matrix, penalty):
    """The inverse of X'X + penalty * I. With few users, Woodbury's identity gives it sooner."""
    users, items = matrix.shape
    if users < items // 2:
        inverse = matrix.T @ (_inverse(matrix.T, penalty) @ matrix) / -penalty
        inverse[np.diag_indices(items)] += 1 / penalty
        return inverse
    gram = (matrix.T @ matrix).toarray(order="F")
    gram[np.diag_indices(items)] += penalty
    return linalg.inv(gram, overwrite_a=True, assume_a="pos").T


def _ease(matrix):
    """Steck's closed form: each column of that inverse, over minus its diagonal entry."""
    for penalty in EASE_PENALTIES:
        weights = _inverse(matrix, penalty)
        weights /= -weights.diagonal().copy()
        yield "EASE", f"penalty {penalty}", lambda history, b=weights: b[history].sum(axis=0)
        yield (
            "EASE, last 10 items",
            f"penalty {penalty}",
            lambda history, b=weights: b[history[-10:]].sum(axis=0),
        )


def peer_lists(split, rows, n):
    """{peer: {setting: a list for each row}}. Peers are refitted along the way, and see current histories."""
    events, lists = split.events, {}
    bounds = np.linspace(split.cut, len(events.user), REFITS + 1).astype(int)
    for start, end in pairwise(bounds):
        known = (np.ones(start, np.float32), (events.user[:start], events.item[:start]))
        matrix = sparse.csr_matrix(known, (len(events.users), events.item[:start].max() + 1))
        unknown = matrix.getnnz(axis=0) == 0
        histories = []
        for row in rows[(rows >= start) & (rows < end)].tolist():
            history = events.item[:row][events.user[:row] == events.user[row]]
            histories.append(history[history < matrix.shape[1]])
        for fit in (_popularity, _als, _ease):
            for peer, setting, score in fit(matrix):
                found = lists.setdefault(peer, {}).setdefault(setting, [])
                for history in histories:
                    scores = score(history)
                    scores[history] = scores[unknown] = -np.inf
                    top = np.argpartition(-scores, n)[:n]
                    found.append([events.items[item] for item in top[np.argsort(-scores[top])]])
    return lists


def peer_predictions(split, rows):
    """{peer: predicted ratings} from Surprise."""
    events = split.events
    frame = pd.DataFrame({"user": events.user, "item": events.item, "rating": events.value / RATING_UNIT})
    reader = surprise.Reader(rating_scale=(frame.rating.min(), frame.rating.max()))
    train = surprise.Dataset.load_from_df(frame[: split.cut], reader).build_full_trainset()
    similarity = {"name": "pearson_baseline", "user_based": False}
    models = {
        "Surprise BaselineOnly": lambda: surprise.BaselineOnly(verbose=False),
        "Surprise SVD": lambda: surprise.SVD(random_state=0),
        "Surprise KNNBaseline": lambda: surprise.KNNBaseline(sim_options=similarity, verbose=False),
    }
    asked = list(zip(events.user[rows].tolist(), events.item[rows].tolist(), strict=True))
    predictions = {}
    for name, make in models.items():
        model = make().fit(train)
        predictions[name] = [model.predict(user, item).est for user, item in asked]
    return predictions
