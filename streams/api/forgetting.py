"""Dating a request to forget, so that it covers all that is stored of the user."""

import time

import numpy as np

from recsys_core.batch import SECOND
from recsys_core.events import ForgetUser
from streams.worker import Worker

PRESENT_SECONDS = 60  # a forget_user of this age or less means "now", whoever's clock stamped it


def cover_future_events(forget: ForgetUser, worker: Worker) -> None:
    """A wrong clock or time zone dates events ahead. They have happened all the same, so they go too."""
    now = time.time()
    moment = now if forget.timestamp is None else forget.timestamp
    if moment < now - PRESENT_SECONDS or not worker.ready:
        return
    recommender = worker.recommender
    with recommender.lock:
        model = recommender.model
        if (user := model.users.numbers.get(forget.user_id)) is None:
            return
        facts, _ = model.histories.facts(np.array([user], np.int32), np.zeros(1, np.int64))
    # One that is not ahead of now may be the user's return, just after a forget_user that is being repeated.
    if (newest := int(facts["time"].max()) / SECOND) > max(now, moment):
        forget.timestamp = newest
