"""The model behind one object: events in, answers out."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self, TypeVar, cast

import numpy as np
from pydantic import BaseModel, ValidationError

from recsys_core import answers, lookups, queries
from recsys_core.algorithms import ALGORITHMS
from recsys_core.algorithms.hybrid.blend import Blend
from recsys_core.algorithms.hybrid.scorer import Hybrid
from recsys_core.batch import Batch
from recsys_core.config import Config
from recsys_core.errors import InvalidEvent, describe
from recsys_core.events import Event, Scale, parse_event
from recsys_core.learning.learner import Learner
from recsys_core.methods import Queries
from recsys_core.ranking.context import Context
from recsys_core.results import UserList
from recsys_core.state import snapshot
from recsys_core.state.model import Model
from recsys_core.tables import batch_of_table, is_table
from recsys_core.warm_up import warm_up

__all__ = ["Recommender", "warm_up"]

R = TypeVar("R")
LARGEST_BATCH = 2_000_000  # events; this bounds the memory of applying them

_ANSWERS: dict[str, Callable[[Context, Any], Any]] = {
    "recommend": answers.recommend,
    "predict": answers.predict,
    "similar_items": answers.similar_items,
    "similar_users": answers.similar_users,
    "pair": lookups.pair,
    "history": lookups.history,
    "search_items": lookups.search_items,
}


class Recommender(Queries):
    """A recommender in memory. Any thread may call it; hold `lock` to read `model` directly.

    The options are those of `Config`.
    """

    def __init__(
        self,
        *,
        max_history: int = Config().max_history,
        scale: Scale = None,
        catalog_only: bool = False,
        weights: dict[str, float] | None = None,
    ) -> None:
        try:
            config = Config(max_history=max_history, scale=scale, catalog_only=catalog_only, weights=weights)
        except ValidationError as error:
            raise ValueError(describe(error)) from None
        self._serve(Model(config))

    @classmethod
    def of(cls, model: Model) -> Self:
        """A recommender over a filled model, which from now on must change only through it."""
        recommender = cls.__new__(cls)
        recommender._serve(model)
        return recommender

    def _serve(self, model: Model) -> None:
        warm_up()
        model.apply(Batch.of([]))  # gives every array its size
        self.model = model
        self.lock = threading.RLock()
        self.asked_at = -math.inf  # the monotonic time at which the last query came
        self.context = Context(model)
        self.context.algorithms.update({name: kind(self.context) for name, kind in ALGORITHMS.items()})
        self.context.apply(np.arange(len(model.items), dtype=np.int32), list(model.catalog.entries))
        self._directory = lookups.UserDirectory(model)
        self._hybrid = cast(Hybrid, self.context.algorithms[Hybrid.name])
        self.learner = Learner(self._hybrid)

    def update(self, events: Any) -> None:
        """Take in an event, any iterable of events, or a pandas, Polars or Arrow table.

        If any event is invalid, InvalidEvent says which and why, and none is applied.
        """
        batch = events if isinstance(events, Batch) else _batch_of(events, self.model.config.scale)
        for piece in self.learner.pieces(batch):
            self.apply(piece, learn=True)
        with self.lock:
            self._hybrid.blend = self.learner.blend

    def adopt(self, state: Mapping[str, Any]) -> None:
        """Rank with the weights in a `learner.state()`, unless the weights are pinned."""
        if self.model.config.weights is None:
            with self.lock:
                self._hybrid.blend = Blend.of(state)

    def apply(self, batch: Batch, learn: bool = False) -> None:
        """Take in valid events as one step: no query sees a part of them. It changes no weights."""
        if learn:
            self.learn(batch)
        with self.lock:
            for part in _parts(batch):
                self._take_in(part)
        self.model.give_back_memory()

    def learn(self, batch: Batch) -> None:
        """Show the learner a batch that is about to be applied."""
        with self.lock:
            self.learner.observe(batch)
        self.learner.tune()

    def _take_in(self, batch: Batch) -> None:
        changes = self.model.apply(batch)
        new = np.arange(changes.first_new_item, len(self.model.items), dtype=np.int32)
        items = np.concatenate((changes.moves["item"], new, np.array(changes.catalog, np.int32)))
        self.context.apply(items, changes.catalog)
        self._directory.apply(changes)

    def ask(self, query: queries.Query[R]) -> R:
        answer: Any
        self.asked_at = time.monotonic()
        if isinstance(query, queries.RecommendMany):
            answers.algorithm_of(self.context, query)
            answer = [self._one_of_many(query, user_id) for user_id in query.user_ids]
        else:
            with self.lock:
                if isinstance(query, queries.SearchUsers):
                    answer = self._directory.search(query)
                else:
                    answer = _ANSWERS[query.method](self.context, query)
        return answer  # type: ignore[no-any-return]

    def _one_of_many(self, query: queries.RecommendMany, user_id: str) -> UserList:
        with self.lock:  # for one user at a time, so that a campaign does not hold up other callers
            return answers.recommend_one_of_many(self.context, query, user_id)

    def __getstate__(self) -> dict[str, Any]:
        with self.lock:
            model = self.model
            return {
                "config": model.config,
                "salt": model.salt,
                "items": list(model.items.texts),
                "catalog": snapshot.catalog_events(model, model.catalog.entries),
                "histories": snapshot.whole_histories(model),
                "forgotten": dict(model.forgotten),
                "clock": list(model.clock.newest),
                "learner": self.learner.state(),
                "blend": self._hybrid.blend.state(),
            }

    def __setstate__(self, state: dict[str, Any]) -> None:
        warm_up()
        model = Model(state["config"], state["salt"])
        snapshot.restore(model, state["items"], state["catalog"], [], {}, state["clock"])
        for part in _parts(state["histories"].batch(state["items"])):
            model.apply(part)
        model.forgotten = state["forgotten"]
        self._serve(model)
        self.learner.load(state["learner"])
        self.adopt(state["blend"])


def _batch_of(events: Any, scale: Scale) -> Batch:
    if is_table(events):
        return batch_of_table(events, scale)
    if isinstance(events, Mapping | BaseModel | bytes):
        return Batch.of([parse_event(events, scale)])
    if isinstance(events, str) or not isinstance(events, Iterable):
        raise InvalidEvent("expected an event, an iterable of events or a table")
    return Batch.of(_parse(position, event, scale) for position, event in enumerate(events))


def _parse(position: int, event: object, scale: Scale) -> Event:
    try:
        return parse_event(event, scale)
    except InvalidEvent as error:
        raise InvalidEvent(f"event {position}: {error}") from None


def _parts(batch: Batch) -> Iterable[Batch]:
    if len(batch.user) <= LARGEST_BATCH:
        return [batch]
    starts = range(0, len(batch.user), LARGEST_BATCH)
    return (batch.take(slice(start, start + LARGEST_BATCH), catalog=not start) for start in starts)
