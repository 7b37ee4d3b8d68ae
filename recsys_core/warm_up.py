"""Compiles or loads every kernel ahead of its first use, by running a tiny model through its paces."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from recsys_core.batch import Batch
from recsys_core.compiled import CACHE_FOLDER
from recsys_core.config import Config
from recsys_core.events import parse_event
from recsys_core.state import cells, snapshot
from recsys_core.state.changes import TASK, PairWork
from recsys_core.state.layout import Bounds
from recsys_core.state.model import Model
from recsys_core.state.pairs import PairTable

if TYPE_CHECKING:
    from recsys_core.recommender import Recommender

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
            # Where Python is embedded, the executable is some other program.
            _exercise(shared=first_ever and "python" in Path(sys.executable or "").name.lower())
        except BaseException:
            _begun = False
            raise
        if first_ever:
            log.info("Compiled the kernels in %.0f s.", time.perf_counter() - started)


def _exercise(shared: bool) -> None:
    with _second_compiler() if shared else nullcontext():
        recommender = _tiny_recommender()
        recommender.update({"user_id": 1, "item_id": 5, "rating": 5, "timestamp": 10})
        _ask(recommender, "hybrid")
        _store_and_load()
    _ask_all(recommender)


@contextmanager
def _second_compiler() -> Iterator[None]:
    """Numba compiles on one core. Another process fills the same cache with about half of the kernels."""
    command = [sys.executable, "-P", "-c", f"import {__name__} as module; module.compile_share()"]
    environment, quiet = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, subprocess.DEVNULL
    with ExitStack() as stack:
        with suppress(OSError):  # then this process compiles them all
            stack.enter_context(
                subprocess.Popen(command, env=environment, stdin=quiet, stdout=quiet, stderr=quiet)
            )
        yield


def compile_share() -> None:
    """What the second process does."""
    global _begun
    _begun = True
    # The first process comes to this kernel last of the model's, and then finds it ready.
    none, counts = np.zeros(0, np.int32), np.zeros(0, np.int64)
    work = PairWork(Bounds(), 0, none, np.zeros(1, np.int64), np.zeros(0, TASK), none, none)
    PairTable().add(work, slice(None), none, counts, counts)
    _ask_all(_tiny_recommender(), but="hybrid")


def _tiny_batch() -> Batch:
    events = [
        {"user_id": user, "item_id": item, "rating": 1 + user * item % 5, "timestamp": 1 + user + item}
        for user in range(4)
        for item in range(3 + user)
    ]
    catalog = [{"type": "item", "item_id": item, "categories": ["all"]} for item in range(6)]
    return Batch.of(map(parse_event, [*events, *catalog]))


def _tiny_recommender() -> "Recommender":
    from recsys_core.recommender import Recommender  # which imports this module

    recommender = Recommender()
    recommender.apply(_tiny_batch())
    return recommender


def _store_and_load() -> None:
    model, copy = Model(Config()), Model(Config())
    work = model.apply(_tiny_batch()).pairs
    halves = work.items < 3, work.items >= 3
    snapshot.restore(copy, model.items.texts, [], [snapshot.whole_histories(model)], {}, [])
    cells.load_cells(copy, [cells.sum_cells([cells.delta_cells(work, half) for half in halves])])


def _ask(recommender: "Recommender", algorithm: str) -> None:
    recommender.recommend("0", algorithm=algorithm, explain=True)
    recommender.recommend("0", algorithm=algorithm, categories=["all"])
    recommender.predict("0", "4", algorithm=algorithm, explain=True)


def _ask_all(recommender: "Recommender", but: str = "") -> None:
    for algorithm in sorted(recommender.context.algorithms.keys() - {but}):
        _ask(recommender, algorithm)
    recommender.similar_items(["0", "1"])
    recommender.similar_users("0")
    recommender.pair("0", "1")
