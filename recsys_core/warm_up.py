"""Compiles or loads every kernel ahead of its first use, by running a tiny model through its paces."""

import logging
import threading
import time

from recsys_core.batch import Batch
from recsys_core.compiled import CACHE_FOLDER
from recsys_core.config import Config
from recsys_core.events import parse_event
from recsys_core.state import cells, snapshot
from recsys_core.state.model import Model

log = logging.getLogger(__name__)
_lock = threading.RLock()
_begun = False


def warm_up() -> None:
    """Does its work once a process. Other threads wait for it to end."""
    global _begun
    with _lock:
        if _begun:  # done, or this is the tiny model asking
            return
        _begun, started = True, time.perf_counter()
        first_ever = not any(CACHE_FOLDER.rglob("*.nbc"))
        if first_ever:
            log.warning("Compiling Slopestream's kernels. This takes up to 20 seconds, the first time only.")
        try:
            _exercise()
        except BaseException:
            _begun = False
            raise
        if first_ever:
            log.info("Compiled the kernels in %.0f s.", time.perf_counter() - started)


def _exercise() -> None:
    from recsys_core.recommender import Recommender  # which imports this module

    events = [
        {"user_id": user, "item_id": item, "rating": 1 + user * item % 5, "timestamp": 1 + user + item}
        for user in range(4)
        for item in range(3 + user)
    ]
    catalog = [{"type": "item", "item_id": item, "categories": ["all"]} for item in range(6)]
    model, copy = Model(Config()), Model(Config())
    changes = model.apply(Batch.of(map(parse_event, [*events, *catalog])))
    halves = changes.pairs.items < 3, changes.pairs.items >= 3
    snapshot.restore(copy, model.items.texts, [], [snapshot.whole_histories(model)], {}, [])
    cells.load_cells(copy, [cells.sum_cells([cells.delta_cells(changes.pairs, half) for half in halves])])

    recommender = Recommender.of(model)
    recommender.update({"user_id": 1, "item_id": 5, "rating": 5, "timestamp": 10})
    for algorithm in recommender.context.algorithms:
        recommender.recommend("0", algorithm=algorithm, explain=True)
        recommender.recommend("0", algorithm=algorithm, categories=["all"])
        recommender.predict("0", "4", algorithm=algorithm, explain=True)
    recommender.similar_items(["0", "1"])
    recommender.similar_users("0")
    recommender.pair("0", "1")
