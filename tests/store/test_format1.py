"""Every release must open what the first format wrote. Never write the files in format1/ again.

`keys.jsonl` is a namespace as Redis commands with base64 arguments, and `backup.bin` is its export. It has
blocks, recent segments and an entry that is not written back, all made from `events.jsonl`.
"""

import json
from base64 import b64decode
from pathlib import Path

import pytest

from streams.settings import Settings
from streams.store import Store
from streams.store.backup import restore
from streams.store.verify import verify
from tests.store.helpers import assert_holds, batch, load, rating
from tests.support import wait_until

FOLDER = Path(__file__).parent / "format1"


def lines(name):
    return [json.loads(line) for line in (FOLDER / name).read_text().splitlines()]


@pytest.mark.parametrize("source", ["keys", "backup"])
def test_the_first_format_opens_and_carries_on(redis, namespace, start_worker, source):
    if source == "keys":
        for command, key, *arguments in lines("keys.jsonl"):
            redis.execute_command(command, f"{namespace}:{{{namespace}}}:{key}", *map(b64decode, arguments))
    store = Store(redis, Settings(namespace=namespace, lease_seconds=0.4))
    if source == "backup":
        with (FOLDER / "backup.bin").open("rb") as file:
            restore(store, file)
    status = store.status()
    assert (status.max_history, status.offsets) == (15, {"ratings/0": 13})
    assert [letter.reason for letter in status.dead_letters] == ["not JSON"]
    assert verify(store).ok

    events, worker = lines("events.jsonl"), start_worker(store)
    model = worker.recommender.model
    assert_holds(model, events)
    assert model.catalog.title(model.items.numbers["i1"]) == "Première"
    assert model.catalog.hidden[model.items.numbers["i2"]]
    assert worker.figures()["learner"]["samples"] > 0

    # The first is a replay from a forgotten user.
    store.append(batch(more := [rating("user-3", "i1"), rating("user-1", "new")]))
    wait_until(lambda: store.log_bytes() == 0)
    assert_holds(load(store), events + more)
