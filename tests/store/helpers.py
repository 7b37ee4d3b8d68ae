import random

import numpy as np

from recsys_core.batch import Batch
from recsys_core.events import parse_event
from recsys_core.state.model import Model
from streams.store.codec import unpack
from streams.store.lease import Lease
from streams.store.manifest import Manifest
from streams.store.snapshot import Snapshot
from streams.store.writeback import Writer
from tests.state import twin


def batch(events):
    return Batch.of(map(parse_event, events))


def rating(user, item, value=4, time=1000):
    return {"user_id": user, "item_id": item, "rating": value, "timestamp": time}


def forget(user, time=10**6):
    return {"type": "forget_user", "user_id": user, "timestamp": time}


def mixed(count, seed=0, users=12, items=25):
    """Ratings, re-ratings, views and deletions, each at its own time."""
    rng, events = random.Random(seed), []
    for time in rng.sample(range(1, 10**5), count):
        event = rating(
            f"user-{rng.randrange(users)}", f"i{rng.randrange(items)}", rng.randint(1, 10) / 2, time
        )
        kind = rng.choices(["rating", "interaction", "delete"], [8, 1, 1])[0]
        events.append({**event, "type": kind})
    return [
        {k: v for k, v in event.items() if k != "rating" or event["type"] == "rating"} for event in events
    ]


def new_writer(store, keep_seconds=0):
    """A writer that has taken the lease from whoever held it."""
    store.namespace.call("DEL", "lease")
    lease = Lease(store.namespace, "test", 600)
    assert lease.take()
    return Writer(lease, store.config(), keep_seconds)


def write(store, events, size=10**6, writer=None):
    writer = writer or new_writer(store)
    for start in range(0, len(events), size):
        store.append(batch(events[start : start + size]))
        writer.write_back()
    return writer


def load(store):
    return Snapshot.fetch(store.namespace).model(store.config())


def segments(store, kind=None):
    return [found for found in Manifest.read(store.namespace).segments if kind in (None, found.kind)]


def pairs_of(model: Model):
    ids = model.items.texts
    cells = {
        (ids[a], ids[b]): model.pairs.cell(a, b).tolist() for a in range(len(ids)) for b in range(len(ids))
    }
    return {pair: cell for pair, cell in cells.items() if any(cell)}


def assert_holds(model, events):
    """The model has the histories and pairs that a batch computation over the events gives."""
    expected = twin.histories(events)
    found = {
        user_id: [model.items.texts[item] for item in model.histories.entries(user)["item"]]
        for user_id, user in model.users.numbers.items()
    }
    assert {user: own for user, own in found.items() if own} == {
        user: [item for item, _, _ in own] for user, own in expected.items()
    }
    sums = twin.pair_sums(expected, model.config.max_history)
    assert pairs_of(model) == {pair: np.array(cell, float).tolist() for pair, cell in sums.items()}


def keys(store):
    return sorted(store.redis.scan_iter(f"{store.namespace.name}:*", count=1000))


def everything_stored(store):
    """Every key and value of the namespace as text, unpacked where it is packed."""
    redis, found = store.redis, []
    read = {
        b"string": lambda key: [redis.get(key) or b""],
        b"hash": lambda key: [part for field in redis.hgetall(key).items() for part in field],
        b"list": lambda key: redis.lrange(key, 0, -1),
        b"set": redis.smembers,
        b"stream": lambda key: [repr(redis.xrange(key)).encode()],
        b"none": lambda key: [],
    }
    for key in keys(store):
        for value in [key, *read[redis.type(key)](key)]:
            found.append(repr(unpack(value) if value[4:8] == b"\x28\xb5\x2f\xfd" else value))
    return "\n".join(found)
