"""What queries answer."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Reason:
    """One share of a score: a signal, and the user's item behind it if there is one."""

    signal: str
    contribution: float
    item_id: str | None = None
    title: str | None = None


@dataclass  # without slots, orjson writes it in a third of the time
class ScoredItem:
    """An entry of a list. `source` names the algorithm or fallback that gave it."""

    item_id: str
    score: float
    source: str
    title: str | None = None
    explanation: list[Reason] | None = None


@dataclass(slots=True)
class ScoredUser:
    user_id: str
    score: float


@dataclass(slots=True)
class UserList:
    user_id: str
    items: list[ScoredItem]


@dataclass(slots=True)
class Prediction:
    """`rating` is None only while nobody has rated anything. `reason` says why it fell back, if it did."""

    rating: float | None
    source: str
    support: int = 0
    reason: str | None = None
    explanation: list[Reason] | None = None


@dataclass(slots=True)
class PairStats:
    """The statistics of items a and b. Sums are over the `count` users who rated both."""

    users: int
    count: int
    deviation: float | None  # mean of a - b
    sum_a: float
    sum_b: float
    sum_aa: float
    sum_bb: float
    sum_ab: float
    sequence: float  # b after a, plus half of b before a


@dataclass(slots=True)
class HistoryEntry:
    item_id: str
    rating: float | None
    timestamp: float | None  # None if undated
    title: str | None = None


@dataclass(slots=True)
class ItemInfo:
    item_id: str
    title: str | None = None
    categories: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    hidden: bool = False
    users: int = 0
    raters: int = 0
    mean_rating: float | None = None


@dataclass(slots=True)
class UserInfo:
    user_id: str
    items: int
