"""Speed counts only if the answers are right."""

import numpy as np


def check_slope_one(asker, frame, users, max_history=3000):
    """Compare the textbook top 10 of the library or a client with one computed from the ratings in NumPy."""
    ratings = frame.drop_duplicates(["user_id", "item_id"], keep="last")
    windows = ratings.groupby("user_id").tail(max_history)
    for user in users:
        own = windows[windows.user_id == user].set_index("item_id").rating
        # Each other user's number of items in common, and by how much this user rates those higher.
        common = windows[windows.item_id.isin(own.index)]
        lead = (common.item_id.map(own) - common.rating).groupby(common.user_id).agg(["size", "sum"])
        others = windows[~windows.item_id.isin(ratings.item_id[ratings.user_id == user])]
        others = others.join(lead, "user_id", how="inner")
        sums = others.assign(total=others.rating * others["size"] + others["sum"]).groupby("item_id")
        expected = (sums.total.sum() / sums["size"].sum()).clip(ratings.rating.min(), ratings.rating.max())

        found = asker.recommend(user, algorithm="slope_one", min_support=1)
        found = [entry for entry in found if entry.source == "slope_one"]
        scores = [entry.score for entry in found]
        np.testing.assert_allclose(scores, expected.nlargest(10), atol=1e-4)
        np.testing.assert_allclose(scores, expected[[entry.item_id for entry in found]], atol=1e-4)
        for item, rating in expected.iloc[:: max(len(expected) // 20, 1)].items():
            assert abs(asker.predict(user, item, algorithm="slope_one").rating - rating) < 1e-4, (user, item)


def check_pearson(recommender, trainset, similarities, items):
    """Compare our nearest items' Pearson correlations with Surprise's matrix."""
    for item in items:
        for entry in recommender.similar_items(item, similarity="pearson"):
            if entry.source == "pearson":
                theirs = similarities[trainset.to_inner_iid(item), trainset.to_inner_iid(entry.item_id)]
                assert abs(entry.score - theirs) < 1e-4, (item, entry, theirs)
