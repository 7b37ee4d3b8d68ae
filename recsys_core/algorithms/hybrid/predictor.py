"""The default predicted rating: a baseline, plus what the user's closest items had above theirs.

baseline = mean of all + damped item offset + damped user offset
rating   = baseline + Σ w residual / (Σ w + DOUBT)
w        = (shrunk Pearson + a part of the cosine of raters + a part of the content cosine) ** POWER
"""

import numpy as np

from recsys_core.algorithms.similarity import cells_of
from recsys_core.arrays import Array
from recsys_core.batch import RATING_UNIT
from recsys_core.ranking.algorithm import Estimate, Share
from recsys_core.ranking.request import Request
from recsys_core.state.layout import FIELDS, GAP, OTHER_SQUARES, OWN, OWN_SQUARES, PRODUCTS, RATERS
from recsys_core.state.sums import RATED, TOTAL

ITEM_DAMPING, USER_DAMPING = 4, 3
SHRINKAGE = 60
NOISE = 0.15  # of the variance of all ratings; keeps a correlation between near constants small
RATERS_PART, CONTENT_PART = 0.65, 0.6
POWER = 5
DOUBT = 0.015


def predict_rating(request: Request, item: int, spread: float) -> Estimate | None:
    context, (rated, ratings) = request.context, request.ratings()
    if not len(rated):
        return None
    mean, sums = context.mean_rating, context.model.sums.items
    if not context.model.sums.ratings:
        mean = float(ratings.mean())  # all there is to go on are a visitor's own
    counts = sums[rated, RATED]
    residuals = ratings - mean - (sums[rated, TOTAL] - counts * mean) / (counts + ITEM_DAMPING)
    user_offset = residuals.sum() / (len(rated) + USER_DAMPING)
    raters = int(sums[item, RATED])
    item_offset = (sums[item, TOTAL] - raters * mean) / (raters + ITEM_DAMPING)

    cells = cells_of(context.model, item, rated, 2**FIELDS - 1)
    closeness = _shrunk_pearson(cells, NOISE * spread**2)
    closeness += RATERS_PART * cells[RATERS] / np.sqrt(np.maximum(counts * raters, 1))
    if context.features.terms_of[item]:
        closeness += CONTENT_PART * context.features.cosines(item, rated)
    used = ((closeness > 0) & (rated != item)).nonzero()[0]
    weights = closeness[used] ** POWER
    parts = weights * (residuals[used] - user_offset) / ((weights.sum() + DOUBT) * RATING_UNIT)

    baseline = {"global_mean": mean, "item_ratings": item_offset, "user_ratings": user_offset}
    shares = [Share(signal, float(part) / RATING_UNIT) for signal, part in baseline.items()]
    rating = sum(share.contribution for share in shares) + float(parts.sum())
    if request.options.explain:
        shares += Share.each("neighbour", parts, rated[used])
    return Estimate(rating, len(used), shares)


def _shrunk_pearson(cells: Array, noise: float) -> Array:
    n, own = np.maximum(cells[RATERS], 1), cells[OWN]
    other = own + cells[GAP]
    covariance = cells[PRODUCTS] - own * other / n
    own_variance = np.maximum(cells[OWN_SQUARES] - own * own / n, 0) + noise
    other_variance = np.maximum(cells[OTHER_SQUARES] - other * other / n, 0) + noise
    shrunk: Array = covariance / np.sqrt(own_variance * other_variance) * n / (n + SHRINKAGE)
    return shrunk
