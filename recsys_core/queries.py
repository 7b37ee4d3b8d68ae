"""Each query, defined once for the library, Redis RPC, HTTP, the clients and the command line."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from recsys_core.fields import Id, RatingValue
from recsys_core.limits import (
    MAX_INLINE,
    MAX_LABELS,
    MAX_LIST,
    MAX_N,
    MAX_OFFSET,
    MAX_RESULTS,
    MAX_TITLE_LENGTH,
    MAX_USERS,
)
from recsys_core.results import (
    HistoryEntry,
    ItemInfo,
    PairStats,
    Prediction,
    ScoredItem,
    ScoredUser,
    UserInfo,
    UserList,
)

MAX_IMPUTED_CART = 100  # each of its items is compared with every rated item

R = TypeVar("R")
Similarity = Literal["euclidean", "euclidean_imputed", "pearson", "tanimoto", "cosine"]
Count = Annotated[int, Field(ge=1, le=MAX_N)]
Offset = Annotated[int, Field(ge=0, le=MAX_OFFSET)]
Ids = Annotated[list[Id], Field(max_length=MAX_LIST)]
InlineIds = Annotated[list[Id], Field(max_length=MAX_INLINE)]
InlineRatings = Annotated[dict[Id, RatingValue], Field(max_length=MAX_INLINE)]
SearchText = Annotated[str, Field(max_length=MAX_TITLE_LENGTH)]
_CONFIG = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Query(Generic[R]):
    """A request whose answer is an R. On the wire a list travels as `{list_key: [...]}`."""

    method: ClassVar[str]
    list_key: ClassVar[str | None] = "items"


@dataclass(config=_CONFIG, kw_only=True)
class Filters:
    """What a list may hold, applied before the cut to `n`."""

    offset: Offset = 0
    """Entries to skip, for paging."""
    exclude: Ids | None = None
    """Items to leave out."""
    candidates: Ids | None = None
    """Rank only these items."""
    categories: Annotated[list[Id], Field(max_length=MAX_LABELS)] | None = None
    """Keep items that are in any of these categories."""


@dataclass(config=_CONFIG, kw_only=True)
class Scoring:
    """Which algorithm scores, and how."""

    algorithm: str = "hybrid"
    """hybrid, slope_one, item_knn, user_knn, content, popular, trending or top_rated."""
    similarity: Similarity | None = None
    """The measure that item_knn and user_knn use; euclidean by default."""
    neighbors: Annotated[int, Field(ge=1, le=1000)] = 40
    """How many neighbours item_knn and user_knn use."""
    centered: bool = False
    """Subtract means first in item_knn and user_knn."""
    shrinkage: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.0
    """Scale a similarity over n users by n / (n + shrinkage)."""
    variant: Literal["weighted", "plain"] = "weighted"
    """Slope One's variant."""
    explain: bool = False
    """Give the reasons behind each score."""


@dataclass(config=_CONFIG, kw_only=True)
class Listing(Filters, Scoring):
    """The options of a user's list."""

    min_support: Annotated[int, Field(ge=1, le=2**31 - 1)] | None = None
    """The evidence that a predicted rating needs to be listed. 1 gives the textbook list."""
    exclude_seen: Literal["all", "rated", "none"] = "all"
    """Which of the user's own items to leave out."""
    seen_within: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """Leave out only what the user saw in this many seconds before now."""


@dataclass(config=_CONFIG, kw_only=True)
class Visitor:
    """Activity that counts for one query, on top of any stored history, and is not stored."""

    ratings: InlineRatings | None = None
    """Ratings by item id."""
    viewed: InlineIds | None = None
    """Items viewed, oldest first."""


@dataclass(config=_CONFIG)
class Recommend(Listing, Visitor, Query[list[ScoredItem]]):
    """The best items for a user or an anonymous visitor."""

    method = "recommend"
    user_id: Id | None = None
    n: Count = 10
    """How many to list."""


@dataclass(config=_CONFIG)
class RecommendMany(Listing, Query[list[UserList]]):
    """A list for each of many users."""

    method = "recommend_many"
    list_key = "users"
    user_ids: Annotated[list[Id], Field(max_length=MAX_USERS)]
    n: Count = 10
    """How many to list."""

    def __post_init__(self) -> None:
        if len(self.user_ids) * (self.n + self.offset) > MAX_RESULTS:
            raise ValueError(f"user_ids: users times (n + offset) must be at most {MAX_RESULTS:,}")


@dataclass(config=_CONFIG)
class Predict(Scoring, Visitor, Query[Prediction]):
    """The rating that a user would give an item."""

    method = "predict"
    list_key = None
    user_id: Id | None
    item_id: Id


@dataclass(config=_CONFIG)
class SimilarItems(Filters, Query[list[ScoredItem]]):
    """The items most like one item, or like a cart of them."""

    method = "similar_items"
    item_id: Id | InlineIds
    n: Count = 10
    """How many to list."""
    similarity: Similarity | None = None
    """By default a shrunk co-occurrence measure, which needs no ratings."""

    def __post_init__(self) -> None:
        cart = 1 if isinstance(self.item_id, str) else len(self.item_id)
        if self.similarity == "euclidean_imputed" and cart > MAX_IMPUTED_CART:
            raise ValueError(f"item_id: with euclidean_imputed a cart holds at most {MAX_IMPUTED_CART} items")


@dataclass(config=_CONFIG)
class SimilarUsers(Query[list[ScoredUser]]):
    """The users most like a user."""

    method = "similar_users"
    list_key = "users"
    user_id: Id
    n: Count = 10
    """How many to list."""
    similarity: Similarity | None = None
    """By default a shrunk co-occurrence measure, which needs no ratings."""


@dataclass(config=_CONFIG)
class Pair(Query[PairStats]):
    """The statistics of two items."""

    method = "pair"
    list_key = None
    item_a: Id
    item_b: Id


@dataclass(config=_CONFIG)
class History(Query[list[HistoryEntry]]):
    """A user's items, newest first."""

    method = "history"
    user_id: Id
    n: Count = 100
    """How many to list."""
    offset: Offset = 0


@dataclass(config=_CONFIG)
class SearchItems(Query[list[ItemInfo]]):
    """Items whose id is the text or whose title holds its words; the exact id first, then the most used."""

    method = "search_items"
    text: SearchText = ""
    n: Count = 10
    """How many to list."""


@dataclass(config=_CONFIG)
class SearchUsers(Query[list[UserInfo]]):
    """Users whose id starts with the text, the exact id first."""

    method = "search_users"
    list_key = "users"
    text: SearchText = ""
    n: Count = 10
    """How many to list."""


_ALL: Sequence[type[Query[Any]]] = (
    Recommend,
    RecommendMany,
    Predict,
    SimilarItems,
    SimilarUsers,
    Pair,
    History,
    SearchItems,
    SearchUsers,
)
QUERIES = {query.method: query for query in _ALL}
