from types import SimpleNamespace

import pytest

from recsys_core import Recommender
from recsys_core.algorithms import ALGORITHMS
from tests.algorithms.twin import Twin, stream

WORLDS = {
    "dense": {"users": 22, "items": 24, "count": 600, "scale": [1, 2, 3, 4, 5], "max_history": 3000},
    "sparse": {"users": 45, "items": 110, "count": 480, "scale": [-2, 0, 0.5, 3.125, 10], "max_history": 7},
}


@pytest.fixture(scope="session", params=WORLDS)
def world(request):
    """A recommender, its twin, and a `copy` that had the events in another order and so other numbers."""
    shape = dict(WORLDS[request.param])
    max_history = shape.pop("max_history")
    events = stream(1, **shape)
    rec, copy = Recommender(max_history=max_history), Recommender(max_history=max_history)
    for start in range(0, len(events), 37):
        rec.update(events[start : start + 37])
    copy.update(events[::-1])
    for each in (rec, copy):
        each.adopt(rec.learner.state())
    twin = Twin(events, max_history)
    return SimpleNamespace(rec=rec, copy=copy, twin=twin, users=sorted(twin.users)[:5], events=events)


@pytest.fixture(params=ALGORITHMS)
def algorithm(request):
    return request.param
