"""What an algorithm is: a scorer. Filters, top-N, paging, clipping and fallback are done for it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

from recsys_core.arrays import Array
from recsys_core.ranking.context import Context
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import Scores


class Share(NamedTuple):
    """A part of a score, and the number of the user's item behind it, or -1."""

    signal: str
    contribution: float
    item: int = -1

    @classmethod
    def each(cls, signal: str, contributions: Array, items: Array) -> list["Share"]:
        return [cls(signal, *part) for part in zip(contributions.tolist(), items.tolist(), strict=True)]


class Estimate(NamedTuple):
    """A predicted rating, not yet clipped. The shares add up to it, and are needed only for `explain`."""

    rating: float
    support: int
    shares: Sequence[Share] = ()


class Algorithm(ABC):
    name: str
    fallbacks: ClassVar[tuple[str, ...]] = ("popular",)  # fill the page, in this order
    lists_ratings: ClassVar[bool] = False  # its scores are ratings, and are clipped like them

    def __init__(self, context: Context) -> None:
        self.context = context
        self.model = context.model

    @cached_property
    def chain(self) -> list["Algorithm"]:
        """What fills a page, in order."""
        return [self, *(self.context.algorithms[name] for name in self.fallbacks)]

    def apply(self, items: Array) -> None:  # noqa: B027
        """Called after each batch with the items that are new or have changed."""

    @abstractmethod
    def rank(self, request: Request) -> Iterable[Scores]:
        """Scored items, in one or more tiers. A tier is asked for only if the earlier ones leave room."""

    def estimate(self, request: Request, item: int) -> Estimate | None:
        """The rating that the user would give, or None to leave it to the fallback."""
        return None

    def explain(self, request: Request, items: list[int], scores: list[float]) -> list[Sequence[Share]]:
        """For each listed item, shares that add up to its score."""
        estimates = [self.estimate(request, item) if self.lists_ratings else None for item in items]
        return [
            estimate.shares if estimate and estimate.shares else [Share(self.name, score)]
            for estimate, score in zip(estimates, scores, strict=True)
        ]
