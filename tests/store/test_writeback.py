import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from recsys_core.state.model import Model
from streams.connection import connect
from streams.settings import Settings
from streams.store import DeadLetter, Span, Store, writeback
from streams.store.dead_letters import ERASED
from streams.store.errors import ChainBroken, LeaseLost
from streams.store.manifest import Manifest
from streams.store.namespace import new_token
from streams.store.snapshot import Snapshot
from streams.store.verify import verify
from tests.state import twin
from tests.store import helpers
from tests.store.helpers import (
    assert_holds,
    batch,
    everything_stored,
    forget,
    load,
    mixed,
    new_writer,
    rating,
    write,
)

pytestmark = pytest.mark.usefixtures("tiny_blocks")


@settings(max_examples=50, suppress_health_check=list(HealthCheck))
@given(twin.streams(), st.sampled_from([1, 4, 3000]), st.randoms(use_true_random=True))
def test_the_invariant_holds_through_store_and_reload(redis, batches, window, random):
    store = Store(redis, Settings(namespace=f"test-{new_token()}", max_history=window))
    writer, direct = new_writer(store), Model(store.config(), store.meta().salt)
    for events in batches:
        store.append(batch(events))
        direct.apply(batch(events))
        if random.random() < 20 / len(batches):
            writer.write_back()
            writer = new_writer(store) if random.random() < 0.2 else writer
    writer.write_back()

    model = load(store)
    assert_holds(model, [event for events in batches for event in events])
    assert (model.forgotten, model.clock.newest) == (direct.forgotten, direct.clock.newest)
    catalogs = [
        {m.items.texts[item]: entry for item, entry in m.catalog.entries.items()} for m in (model, direct)
    ]
    assert catalogs[0] == catalogs[1]
    assert verify(store).problems == []


def stored_segment_keys(store):
    return {key.decode().rpartition(":")[2] for key in helpers.keys(store) if b":segment:" in key}


@pytest.mark.parametrize("step", writeback.STEPS)
def test_a_writer_may_die_after_any_step(store, step):
    events = mixed(240)
    writer = write(store, events[:120], size=30)
    original = getattr(writer, step)

    def die(*arguments):
        original(*arguments)
        raise InterruptedError

    setattr(writer, step, die)
    with pytest.raises(InterruptedError):
        write(store, events[120:200], writer=writer)
    assert_holds(load(store), events[:120] if step in ("stage", "compact") else events[:200])

    write(store, events[200:])
    assert_holds(load(store), events)
    assert stored_segment_keys(store) == {segment.name for segment in helpers.segments(store)}
    assert store.namespace.call("XLEN", "log") == store.namespace.call("HLEN", "bodies") == 0


@pytest.mark.parametrize("step", writeback.STEPS)
def test_a_writer_that_resumes_after_losing_the_lease_changes_nothing(store, step):
    events = mixed(150)
    late = write(store, events[:50])
    original = getattr(late, step)

    def overtaken(*arguments):
        write(store, events[100:])
        original(*arguments)

    setattr(late, step, overtaken)
    with pytest.raises(LeaseLost):
        write(store, events[50:100], writer=late)
    assert_holds(load(store), events)


def test_a_commit_is_refused_when_redis_lost_what_it_builds_on(server):
    store, events = Store(connect(server.url), Settings()), mixed(100)
    writer = write(store, events[:50])
    server.client.save()
    store.append(batch(events[50:]))
    writer.backlog.fill()
    records = writer.backlog.take(100)
    server.restart()
    store.append(batch([]))
    writer.stage(records)
    with pytest.raises(ChainBroken, match="log changed"):
        writer.commit()
    assert_holds(load(store), events[:50])


def test_a_load_gets_through_while_segments_are_replaced(store, monkeypatch):
    events = mixed(300)
    writer, stale = write(store, events[:100]), [Manifest.read(store.namespace)]
    write(store, events[100:], size=50, writer=writer)
    assert {segment.name for segment in stale[0].segments} - stored_segment_keys(store)
    read = Manifest.read
    monkeypatch.setattr(Manifest, "read", lambda namespace: stale.pop() if stale else read(namespace))
    assert_holds(load(store), events)


def test_bytes_written_follow_the_change_and_not_the_model(store, monkeypatch):
    monkeypatch.undo()
    writer = write(store, mixed(20_000, users=200, items=600))
    before = helpers.segments(store)
    write(store, [rating("user-1", "new", time=10**6)], writer=writer)
    added = sum(segment.bytes for segment in helpers.segments(store) if segment not in before)
    assert 0 < added < 2_000 < sum(segment.bytes for segment in before) / 100


def test_segments_stay_few_and_bounded(store):
    write(store, mixed(1500, users=30, items=40), size=15)
    pairs = helpers.segments(store, "pairs")
    assert max(segment.weight for segment in pairs) <= 40 * 39 / 2
    assert sum(segment.weight for segment in pairs) < 3 * 40 * 39 / 2
    assert 3 < len({segment.block for segment in pairs}) < 12


ODD_IDS = ["secret-agent", 'Zoë "Z" O\'Neil, jr', "4711000"]


@pytest.mark.parametrize("user", ODD_IDS)
def test_forgetting_leaves_no_trace_and_a_replay_brings_none_back(store, user):
    trace = max(user.split(), key=len)[:6].strip(",").split("'")[-1]
    own = [rating(user, f"i{number}", time=number + 1) for number in range(10)]
    others = mixed(300)
    letters = [
        DeadLetter("t", 0, 0, json.dumps({"user_id": user, "rating": "lots"}), "rating: bad"),
        DeadLetter("t", 0, 1, "not JSON, and hers", "bad", user_id=user),
        DeadLetter("t", 0, 2, '{"user_id": "user-1"', "bad"),
    ]
    writer = write(store, [*own[:5], *others, *own[5:]], size=35)
    store.append(batch([]), [Span("t/0", None, 3)], letters)
    assert trace in everything_stored(store)

    write(store, [forget(user)], writer=writer)
    assert trace not in everything_stored(store)
    store.append(batch(own), [Span("t/0", 3, 6)], letters)
    new_writer(store).write_back()
    assert trace not in everything_stored(store)
    assert [letter.payload for letter in store.dead_letters()] == [letters[2].payload, ERASED, ERASED] * 2
    assert_holds(load(store), others)


def test_redis_shrinks_when_everyone_is_forgotten(store):
    writer = write(store, mixed(3000, users=20, items=150), size=1000)
    before = store.status().stored_bytes
    write(store, [forget(f"user-{number}") for number in range(20)], size=7, writer=writer)
    assert {segment.kind for segment in helpers.segments(store)} == {"items", "forgotten"}
    assert store.status().stored_bytes < before / 20


def test_urgent_events_are_stored_ahead_of_a_backlog(store):
    first = [*mixed(100), rating("secret", "i1")]
    backlog = [*mixed(100, seed=1), rating("secret", "i2"), forget("secret"), rating("secret", "i3")]
    writer, unread = write(store, first), Manifest.read(store.namespace).reader(store.namespace)
    for event in backlog:
        store.append(batch([event]))
    writer.write_urgent()
    assert "secret" not in everything_stored(store)
    assert_holds(
        load(store), first + [event for event in backlog if event.get("type") in ("delete", "forget_user")]
    )
    with pytest.raises(ChainBroken, match="erased"):
        unread.read()

    new_writer(store).write_back()
    assert_holds(load(store), first + backlog)
    assert store.status().events_written == store.status().events == len(first + backlog)


def test_weights_and_offsets_reach_the_manifest(store):
    store.append(batch(mixed(5)), [Span("t/0", None, 5)])
    store.append_weights({"weights": {"count": 0.25}})
    new_writer(store).write_back()
    write(store, [rating("ann", "a")])
    progress = Snapshot.fetch(store.namespace).manifest.progress
    assert (progress.offsets, progress.weights) == ({"t/0": 5}, {"weights": {"count": 0.25}})
