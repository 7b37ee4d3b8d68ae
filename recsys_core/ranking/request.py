"""A query in the model's terms: what the user did, and which items may be listed."""

import numpy as np

from recsys_core.arrays import Array
from recsys_core.batch import INTERACTION, RATING_UNIT, SECOND, UNDATED
from recsys_core.errors import InvalidQuery
from recsys_core.queries import Filters, Listing, Scoring, Visitor
from recsys_core.ranking.context import Context
from recsys_core.ranking.gate import UNLISTED, bar_entries
from recsys_core.state.histories import RECORD

_NO_ENTRIES = np.zeros(0, RECORD)


class Request:
    """An item is admitted if `low <= context.gate.marks[item] < high`. Valid until the next request."""

    __slots__ = ("context", "entries", "high", "low", "min_support", "options", "pool", "user", "wanted")

    def __init__(self, context: Context, options: Scoring, user_id: str | None = None) -> None:
        self.context = context
        self.options = options
        self.user = -1 if user_id is None else context.model.users.numbers.get(user_id, -1)
        self.entries = context.model.histories.entries(self.user) if self.user >= 0 else _NO_ENTRIES
        self.low, self.high = 0, UNLISTED
        self.pool: Array | None = None  # if set, no other item is admitted
        self.wanted = 0  # entries, up to the end of the page
        self.min_support: int | None = None

    @property
    def window(self) -> Array:
        """The newest entries, which alone form pairs."""
        return self.entries[-self.context.model.config.max_history :]

    def ratings(self) -> tuple[Array, Array]:
        """The rated items of the window, and their ratings in thousandths."""
        window = self.window
        rated = window["value"] != INTERACTION
        return window["item"][rated], window["value"][rated].astype(np.float64)

    def liked(self) -> Array:
        """The items of the window that the user interacted with, or rated well."""
        window = self.window
        liked: Array = window["item"][window["value"] >= self.context.liked_from]
        return liked

    def admits(self, items: Array) -> Array:
        marks = self.context.gate.marks.take(items)
        admitted: Array = (marks >= self.low) & (marks < self.high)
        return admitted

    def add_visit(self, visitor: Visitor) -> None:
        """Put inline ratings, and then views, at the end of the history. Unknown items are passed over."""
        numbers, scale = self.context.model.items.numbers, self.context.model.config.scale
        stored = dict(zip(self.entries["item"].tolist(), self.entries["value"].tolist(), strict=True))
        rated = (visitor.ratings or {}).items()
        if scale and not all(scale[0] <= rating <= scale[1] for _, rating in rated):
            raise InvalidQuery(f"ratings: must be within the scale, {scale[0]:g} to {scale[1]:g}")
        added = {numbers[text]: round(rating * RATING_UNIT) for text, rating in rated if text in numbers}
        for item in self.context.numbers(visitor.viewed or []).tolist():
            added[item] = added.pop(item, stored.get(item, INTERACTION))
        now = self._now()
        kept = self.entries[np.array([item not in added for item in stored], np.bool_)]
        self.entries = np.append(kept, np.array([(*entry, now) for entry in added.items()], RECORD))

    def filter(self, filters: Filters, n: int) -> None:
        context, gate = self.context, self.context.gate
        self.wanted = filters.offset + n
        if filters.categories:
            self._keep(context.features.in_categories(filters.categories))
        if filters.candidates is not None:
            self._keep(context.numbers(filters.candidates))
        self.high = gate.fresh_mark()
        if filters.exclude:
            self.bar(context.numbers(filters.exclude))

    def bar(self, items: Array) -> None:
        self.context.gate.lift(items, self.low, self.high)

    def bar_seen(self, listing: Listing) -> None:
        if listing.exclude_seen != "none":
            highest_value = INTERACTION - (listing.exclude_seen == "rated")
            within = listing.seen_within
            since = UNDATED if within is None else int(max(self._now() - within * SECOND, UNDATED))
            bar_entries(self.context.gate.marks, self.entries, self.high, highest_value, since)

    def _keep(self, items: Array) -> None:
        mark = self.context.gate.fresh_mark()
        self.pool, self.low = self.context.gate.lift(items, self.low, mark), mark

    def _now(self) -> int:
        """The stream's time, or that of the user's last event if it is later."""
        now = self.context.model.clock.now
        return max(now, int(self.entries["time"][-1])) if len(self.entries) else now
