"""Live accuracy: the algorithms take turns to answer for an event just before it is applied."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from recsys_core import answers
from recsys_core.batch import INTERACTION, RATING_UNIT, Batch
from recsys_core.learning.accuracy import Accuracy, Tally
from recsys_core.queries import Predict, Recommend
from recsys_core.ranking.algorithm import Algorithm
from recsys_core.ranking.context import Context

MEMORY = 1000  # outcomes of each algorithm
# The budget is in rough microseconds that are reckoned and not measured, so that runs repeat exactly.
PER_BATCH, PER_EVENT = 100, 0.1
_SEARCHED = 20  # of a batch's first events


def predicts(algorithm: Algorithm) -> bool:
    return type(algorithm).estimate is not Algorithm.estimate


class Probes:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._names = list(context.algorithms)
        self._tallies = {name: Tally(MEMORY) for name in self._names}
        self._credit = 0.0
        self._turn = 0

    def observe(self, batch: Batch) -> bool:
        """Returns whether any figure changed."""
        model = self._context.model
        cost = 100 + model.pairs.size / 3_000 + len(model.items) / 100
        self._credit = min(self._credit + PER_BATCH + PER_EVENT * len(batch.user), cost * len(self._names))
        event = self._first_new(batch) if self._credit >= cost else None
        while event and self._credit >= cost:
            self._credit -= cost
            self._probe(self._names[self._turn % len(self._names)], *event)
            self._turn += 1
        return event is not None

    def state(self) -> dict[str, Any]:
        n_items = len(self._context.model.items)
        return {name: asdict(tally.accuracy(n_items)) for name, tally in self._tallies.items()}

    def load(self, state: Mapping[str, Any]) -> None:
        self._tallies = {name: Tally(MEMORY, Accuracy(**state.get(name, {}))) for name in self._names}

    def _first_new(self, batch: Batch) -> tuple[str, str, int] | None:
        """An event whose item is new to a known user, and whose user has no earlier event in the batch."""
        model, passed = self._context.model, set()
        columns = (column[:_SEARCHED].tolist() for column in (batch.user, batch.item, batch.value))
        for user, item, value in zip(*columns, strict=True):
            number = model.users.numbers.get(batch.users[user])
            if number is not None and user not in passed and value <= INTERACTION:
                had = model.histories.entries(number)["item"]
                if len(had) and model.items.numbers.get(batch.items[item], -1) not in had:
                    return batch.users[user], batch.items[item], value
            passed.add(user)
        return None

    def _probe(self, name: str, user_id: str, item_id: str, value: int) -> None:
        context, tally = self._context, self._tallies[name]
        if value >= context.liked_from:
            listed = answers.recommend(context, Recommend(user_id, algorithm=name))
            tally.add_list([entry.item_id for entry in listed], item_id)
        if value < INTERACTION and predicts(context.algorithms[name]):
            rating = answers.predict(context, Predict(user_id, item_id, algorithm=name)).rating
            if rating is not None:
                tally.add_prediction(rating, value / RATING_UNIT)
