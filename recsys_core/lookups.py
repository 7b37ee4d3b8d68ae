"""The queries that read the model with no algorithm."""

from itertools import islice, takewhile

import numpy as np
from sortedcontainers import SortedList

from recsys_core import queries
from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION, RATING_UNIT, SECOND, UNDATED
from recsys_core.ranking.context import Context
from recsys_core.ranking.features import words_of
from recsys_core.ranking.leaders import leaderboard
from recsys_core.ranking.reasons import rounded
from recsys_core.ranking.top import Scores, top
from recsys_core.results import HistoryEntry, ItemInfo, PairStats, UserInfo
from recsys_core.state import layout
from recsys_core.state.catalog import CatalogEntry
from recsys_core.state.histories import ENTRIES, FACTS
from recsys_core.state.ledger import Changes
from recsys_core.state.model import Model
from recsys_core.state.sums import COUNT, RATED, TOTAL


def pair(context: Context, query: queries.Pair) -> PairStats:
    numbers = context.numbers([query.item_a, query.item_b]).tolist()
    return pair_stats(context.model.pairs.cell(*numbers) if len(numbers) == 2 else np.zeros(layout.FIELDS))


def pair_stats(cell: Array) -> PairStats:
    """From the nine sums of b in the row of a, with ratings in thousandths."""
    users, after, before, raters, gap, own, own_squares, other_squares, products = cell.tolist()
    return PairStats(
        users=int(users),
        count=int(raters),
        deviation=rounded(-gap / raters / RATING_UNIT) if raters else None,
        sum_a=own / RATING_UNIT,
        sum_b=(own + gap) / RATING_UNIT,
        sum_aa=own_squares / RATING_UNIT**2,
        sum_bb=other_squares / RATING_UNIT**2,
        sum_ab=products / RATING_UNIT**2,
        sequence=after + before / 2,
    )


def history(context: Context, query: queries.History) -> list[HistoryEntry]:
    model = context.model
    if query.user_id not in model.users.numbers:
        return []
    newest = model.histories.entries(model.users.numbers[query.user_id])[::-1]
    return [
        HistoryEntry(
            model.items.texts[item],
            None if value == INTERACTION else value / RATING_UNIT,
            None if time == UNDATED else time / SECOND,
            model.catalog.title(item),
        )
        for item, value, time in newest[query.offset : query.offset + query.n].tolist()
    ]


def search_items(context: Context, query: queries.SearchItems) -> list[ItemInfo]:
    """Hidden items are found too, since this is how an operator looks at them."""
    model = context.model
    if not query.text.strip():
        return [_item_info(model, item) for item in leaderboard(context, "popular").best(query.n).tolist()]
    matches = _titled(context, query.text)
    counts = Scores(np.arange(len(matches), dtype=np.int32), model.sums.items[matches, COUNT].astype(float))
    best = top(counts, query.n, model.items.keys[matches], np.zeros(len(matches), np.int64), 0, 1).items
    exact = context.numbers([query.text])
    exact = exact[model.catalog.known[exact] | (model.sums.items[exact, COUNT] > 0)]
    found = dict.fromkeys([*exact.tolist(), *matches[best].tolist()])
    return [_item_info(model, item) for item in islice(found, query.n)]


def _titled(context: Context, text: str) -> Array:
    """The items whose title has, for each word of the text, one that starts with it."""
    matches = np.zeros(0, np.int32)
    for index, word in enumerate(set(words_of(text))):
        items, _ = context.tally.distinct(context.features.with_word(word))
        matches = np.intersect1d(matches, items, assume_unique=True) if index else items
        if not len(matches):
            break
    return matches


def _item_info(model: Model, item: int) -> ItemInfo:
    entry, sums = model.catalog.entries.get(item) or CatalogEntry(), model.sums.items[item].tolist()
    return ItemInfo(
        item_id=model.items.texts[item],
        title=entry.title,
        categories=list(entry.categories),
        tags=list(entry.tags),
        hidden=entry.hidden,
        users=sums[COUNT],
        raters=sums[RATED],
        mean_rating=rounded(sums[TOTAL] / sums[RATED] / RATING_UNIT) if sums[RATED] else None,
    )


class UserDirectory:
    """The ids of all users, in order, for finding them by their start."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._ids = SortedList(model.users.numbers)

    def apply(self, changes: Changes) -> None:
        had, has = changes.facts_before > 0, self._model.histories.table[changes.users, FACTS] > 0
        for index in (had & ~has).nonzero()[0].tolist():
            self._ids.remove(changes.user_ids[index])
        self._ids.update(changes.user_ids[index] for index in (has & ~had).nonzero()[0].tolist())

    def search(self, query: queries.SearchUsers) -> list[UserInfo]:
        numbers, table = self._model.users.numbers, self._model.histories.table
        ids = takewhile(lambda text: text.startswith(query.text), self._ids.irange(query.text))
        found = (UserInfo(text, int(table[numbers[text], ENTRIES])) for text in ids)
        return list(islice((user for user in found if user.items), query.n))
