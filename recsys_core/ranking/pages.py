"""Fills a page from an algorithm and then its fallbacks."""

from collections.abc import Iterable

from recsys_core.ranking.algorithm import Algorithm
from recsys_core.ranking.reasons import Explainer
from recsys_core.ranking.request import Request
from recsys_core.ranking.top import top
from recsys_core.results import ScoredItem


def fill_page(request: Request, chain: Iterable[Algorithm], offset: int) -> list[ScoredItem]:
    """Entries `offset` to `request.wanted` of the one long list that the chain's tiers make."""
    context, page, room = request.context, [], request.wanted
    for algorithm in chain:
        for tier in algorithm.rank(request):
            if not tier.ordered:
                tier = top(
                    tier, room, context.model.items.keys, context.gate.marks, request.low, request.high
                )
            items, scores = tier.items.tolist(), tier.values.tolist()
            if offset or len(items) > room:
                page += _entries(request, algorithm, items[offset:room], scores[offset:room])
            else:
                page += _entries(request, algorithm, items, scores)
            room, offset = room - len(items), max(offset - len(items), 0)
            if room <= 0:
                return page
            request.bar(tier.items)
    return page


def _entries(request: Request, algorithm: Algorithm, items: list[int], raw: list[float]) -> list[ScoredItem]:
    context, source = request.context, algorithm.name
    texts, described = context.model.items.texts, context.model.catalog.entries
    # Clipped only now, so that the order among ratings beyond the scale is kept.
    clipping = algorithm.lists_ratings and raw and (raw[0] > context.highest or raw[-1] < context.lowest)
    scores = [context.clip(score) for score in raw] if clipping else raw
    entries = [
        ScoredItem(texts[item], score, source, described[item].title if item in described else None)
        for item, score in zip(items, scores, strict=True)
    ]
    if request.options.explain and items:
        explainer = Explainer(request)
        for entry, score, shares in zip(entries, raw, algorithm.explain(request, items, raw), strict=True):
            entry.explanation = explainer.reasons(shares, score, entry.score)
    return entries
