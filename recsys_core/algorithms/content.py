"""The mean TF-IDF cosine with the items that the user liked. It reaches items that nobody has yet."""

from collections.abc import Iterator, Sequence

from recsys_core.ranking.algorithm import Algorithm, Share
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import Scores


class Content(Algorithm):
    name = "content"

    def rank(self, request: Request) -> Iterator[Scores]:
        yield Scores(*self.context.features.mean_cosines(request.liked()))

    def explain(self, request: Request, items: list[int], scores: list[float]) -> list[Sequence[Share]]:
        liked = request.liked()
        parts = (self.context.features.cosines(item, liked) / len(liked) for item in items)
        return [Share.each(self.name, part[part > 0], liked[part > 0]) for part in parts]
