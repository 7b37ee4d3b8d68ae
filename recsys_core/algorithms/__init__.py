"""The algorithms. Each is a file with one class, and a line below."""

from recsys_core.algorithms.content import Content
from recsys_core.algorithms.hybrid.scorer import Hybrid
from recsys_core.algorithms.item_knn import ItemKnn
from recsys_core.algorithms.popular import Popular
from recsys_core.algorithms.slope_one import SlopeOne
from recsys_core.algorithms.top_rated import TopRated
from recsys_core.algorithms.trending import Trending
from recsys_core.algorithms.user_knn import UserKnn
from recsys_core.ranking.algorithm import Algorithm

ALGORITHMS: dict[str, type[Algorithm]] = {
    algorithm.name: algorithm
    for algorithm in (Hybrid, SlopeOne, ItemKnn, UserKnn, Content, Popular, Trending, TopRated)
}
