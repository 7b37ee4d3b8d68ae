"""The queries that algorithms answer."""

import numpy as np

from recsys_core import queries
from recsys_core.algorithms.similar_items import Alike
from recsys_core.algorithms.similar_users import user_similarities
from recsys_core.algorithms.similarity import MEASURES
from recsys_core.batch import RATING_UNIT
from recsys_core.errors import InvalidQuery
from recsys_core.ranking.algorithm import Algorithm, Estimate, Share
from recsys_core.ranking.context import Context
from recsys_core.ranking.pages import fill_page
from recsys_core.ranking.reasons import Explainer, rounded
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import Scores, top
from recsys_core.results import Prediction, ScoredItem, ScoredUser, UserList
from recsys_core.state.sums import RATED

_PLAIN = queries.Scoring()


def recommend(context: Context, query: queries.Recommend) -> list[ScoredItem]:
    request = Request(context, query, query.user_id)
    if query.ratings or query.viewed:
        request.add_visit(query)
    return _list_for(request, query, query.n)


def recommend_one_of_many(context: Context, query: queries.RecommendMany, user_id: str) -> UserList:
    return UserList(user_id, _list_for(Request(context, query, user_id), query, query.n))


def predict(context: Context, query: queries.Predict) -> Prediction:
    algorithm, request = algorithm_of(context, query), Request(context, query, query.user_id)
    if query.ratings or query.viewed:
        request.add_visit(query)
    item = context.model.items.numbers.get(query.item_id, -1)
    source, estimate, reason = algorithm.name, algorithm.estimate(request, item) if item >= 0 else None, None
    if estimate is None:
        reason = _why_not(request, algorithm, item)
        source, estimate = _fall_back(request, item)
    if estimate is None:
        return Prediction(None, source, 0, "nobody has rated anything", [] if query.explain else None)
    raw = rounded(estimate.rating)
    rating, shares = context.clip(raw), estimate.shares or [Share(source, raw)]
    explanation = Explainer(request).reasons(shares, raw, rating) if query.explain else None
    return Prediction(rating, source, estimate.support, reason, explanation)


def similar_items(context: Context, query: queries.SimilarItems) -> list[ScoredItem]:
    request = Request(context, _PLAIN)
    request.add_visit(
        queries.Visitor(viewed=[query.item_id] if isinstance(query.item_id, str) else query.item_id)
    )
    request.filter(query, query.n)
    request.bar(request.entries["item"].copy())
    chain = [Alike(context, None), context.algorithms["content"], context.algorithms["popular"]]
    return fill_page(
        request, [Alike(context, query.similarity), *chain] if query.similarity else chain, query.offset
    )


def similar_users(context: Context, query: queries.SimilarUsers) -> list[ScoredUser]:
    users, similarities = user_similarities(
        Request(context, _PLAIN, query.user_id), MEASURES[query.similarity]
    )
    ids, anyone = context.model.users, np.zeros(len(users), np.int64)
    positions = np.arange(len(users), dtype=np.int32)
    best = top(Scores(positions, similarities), query.n, ids.keys[users], anyone, 0, 1)
    found = zip(users[best.items].tolist(), best.values.tolist(), strict=True)
    return [ScoredUser(ids.texts[user], score) for user, score in found]


def algorithm_of(context: Context, options: queries.Scoring) -> Algorithm:
    try:
        return context.algorithms[options.algorithm]
    except KeyError:
        raise InvalidQuery(f"algorithm: must be one of {', '.join(context.algorithms)}") from None


def _list_for(request: Request, listing: queries.Listing, n: int) -> list[ScoredItem]:
    algorithm = algorithm_of(request.context, listing)
    request.min_support = listing.min_support
    request.filter(listing, n)
    request.bar_seen(listing)
    return fill_page(request, algorithm.chain, listing.offset)


def _why_not(request: Request, algorithm: Algorithm, item: int) -> str:
    if type(algorithm).estimate is Algorithm.estimate:
        return f"{algorithm.name} does not predict ratings"
    if item < 0 or not request.context.model.sums.items[item, RATED]:
        return "nobody has rated the item"
    if not len(request.ratings()[0]):
        return "the user has rated nothing"
    return "no rating links the user to the item"


def _fall_back(request: Request, item: int) -> tuple[str, Estimate | None]:
    """The item's damped mean, else the user's mean, else the mean of all ratings."""
    context, (_, ratings) = request.context, request.ratings()
    if item >= 0 and (estimate := context.algorithms["top_rated"].estimate(request, item)):
        return "top_rated", estimate
    if len(ratings):
        return "user_mean", Estimate(float(ratings.mean()) / RATING_UNIT, len(ratings))
    count = context.model.sums.ratings
    return "global_mean", Estimate(context.mean_rating / RATING_UNIT, count) if count else None
