"""Turns an algorithm's shares into the explanation that a user reads."""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

from recsys_core.ranking.algorithm import Share
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import DECIMALS
from recsys_core.results import Reason

MOST_NAMED = 10


def rounded(score: float) -> float:
    return round(float(score), DECIMALS) + 0.0


class Explainer:
    """Names the liked items that add most, unless hidden. All other shares are summed by signal."""

    def __init__(self, request: Request) -> None:
        self._model = request.context.model
        items, values = request.entries["item"], request.entries["value"]
        self._nameable = set(
            items[(values >= request.context.liked_from) & ~self._model.catalog.hidden[items]].tolist()
        )

    def reasons(self, shares: Sequence[Share], raw: float, shown: float) -> list[Reason]:
        """Named items first, the largest first. The contributions add up to `shown`."""
        items, catalog = self._model.items, self._model.catalog
        named: list[Reason] = []
        rest: defaultdict[str, float] = defaultdict(float)
        for signal, contribution, item in sorted(shares, key=itemgetter(1), reverse=True):
            if len(named) < MOST_NAMED and contribution > 0 and item in self._nameable:
                named.append(Reason(signal, rounded(contribution), items.texts[item], catalog.title(item)))
            else:
                rest[signal] += contribution
        if shown != raw:
            rest["clipping"] = shown - raw
        return named + [Reason(signal, rounded(total)) for signal, total in rest.items()]
