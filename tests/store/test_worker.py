import sys
import threading

import pytest

from recsys_core.queries import Pair, Recommend
from streams.connection import connect
from streams.errors import Unavailable
from streams.service.writer_child import ChildRounds
from streams.settings import Settings
from streams.store import Damaged, Full, Span, Store, kafka_position
from streams.store.backup import export, restore
from streams.store.entries import Entry
from streams.store.repair import repair
from streams.store.verify import verify
from streams.worker import Worker, follower, memory, slices
from streams.worker.mirror import Mirror
from tests.store.helpers import (
    assert_holds,
    batch,
    everything_stored,
    forget,
    load,
    mixed,
    rating,
    segments,
    write,
)
from tests.support import wait_until


def settle(store):
    wait_until(lambda: store.log_bytes() == 0, what="the write-back", ignoring=Unavailable)


def send(store, worker, events):
    worker.wait_for(store.append(batch(events)), 30)


def answers(worker):
    lists = [worker.ask(Recommend(f"user-{number}")) for number in range(5)]
    return [(item.item_id, round(item.score, 6)) for items in lists for item in items]


@pytest.fixture
def breakable(server):
    return Store(connect(server.url), Settings(lease_seconds=0.4))


def test_a_query_after_a_position_sees_the_write(store, start_worker):
    worker = start_worker(store)
    for number in range(1, 20):
        position = store.append(batch([rating(f"u{number}", "a"), rating(f"u{number}", "b")]))
        assert worker.ask(Pair("a", "b"), after=position).count == number
    in_kafka = kafka_position({"t/0": 8})
    with pytest.raises(Unavailable, match="not applied yet"):
        worker.wait_for(in_kafka, 0.02)
    store.append(batch([rating("k", "a"), rating("k", "b")]), [Span("t/0", None, 8)])
    assert worker.ask(Pair("a", "b"), after=in_kafka).count == 20
    assert worker.reached(in_kafka)


def test_workers_learn_once_and_rank_alike_also_from_a_backup(store, start_worker, redis, tmp_path):
    first, second = start_worker(store), start_worker(store)
    assert [worker.figures()["lease"] for worker in (first, second)] == [True, False]
    initial = first.figures()["learner"]["weights"]
    send(store, first, mixed(2000, users=40, items=120))
    second.wait_for(store.append(batch([])))
    assert first.figures()["learner"]["weights"] == second.figures()["learner"]["weights"] != initial
    settle(store)

    copy = Store(redis, Settings(namespace=f"{store.namespace.name}-copy", lease_seconds=0.4))
    restored = start_worker(copy)
    with (tmp_path / "backup").open("w+b") as file:
        export(store, file)
        file.seek(0)
        restore(copy, file)
    wait_until(lambda: restored.figures()["users"])
    assert answers(first) == answers(second) == answers(start_worker(store)) == answers(restored) != []


def test_pinning_the_weights_for_a_while_keeps_the_learnt_ones(store, start_worker, redis):
    learning = start_worker(store)
    send(store, learning, mixed(2000, users=40, items=120))
    learnt = learning.figures()["learner"]["weights"]
    learning.stop()
    pins = dict.fromkeys(learnt, 0.5)
    pinned = start_worker(Store(redis, store.settings.model_copy(update={"weights": pins})))
    send(store, pinned, mixed(2000, seed=1, users=40, items=120))
    assert pinned.figures()["learner"]["weights"] == pins
    assert start_worker(store).figures()["learner"]["weights"] == learnt


def test_another_worker_takes_over_the_writing(store, start_worker):
    events = mixed(200)
    first, second = start_worker(store), start_worker(store)
    send(store, first, events[:100])
    first.stop()
    assert store.status().events_written == 100
    send(store, second, events[100:])
    settle(store)
    assert store.status().lease_holder == second.name
    assert_holds(load(store), events)
    wait_until(lambda: [report.figures["events_applied"] for report in store.reports("worker")] == [200])


def test_a_new_worker_is_ready_only_with_the_whole_log(store, start_worker, monkeypatch):
    monkeypatch.setattr(follower, "UNASKED_EVENTS", 40)  # so that entries are also cut
    events = mixed(400)
    write(store, events[:100])
    store.namespace.call("DEL", "lease")
    store.append(batch(events[100:250]))
    store.append(batch(events[250:]))
    worker = start_worker(store)
    assert_holds(worker.recommender.model, events)
    assert worker.figures()["events_applied"] == 400


@pytest.mark.parametrize("kept", [0, 100], ids=["emptied", "older copy"])
def test_a_worker_follows_redis_back_and_says_so(server, breakable, start_worker, kept):
    events, worker = mixed(300), start_worker(breakable)
    send(breakable, worker, events[:100])
    if kept:
        server.client.save()
    lost = breakable.append(batch(events[100:200]))
    worker.wait_for(lost)
    server.restart()
    wait_until(lambda: worker.figures()["reloads"])
    worker.wait_for(lost)
    send(breakable, worker, events[200:])
    settle(breakable)
    for model in (worker.recommender.model, load(breakable)):
        assert_holds(model, events[:kept] + events[200:])
    assert [alert.name for alert in breakable.alerts()] == ["data_lost"]


def test_without_redis_a_worker_answers_and_fails_its_health_check(server, breakable, start_worker):
    worker = start_worker(breakable)
    send(breakable, worker, mixed(100))
    before = answers(worker)
    assert worker.problem() is None
    server.client.save()
    server.kill()
    assert "Redis is unavailable" in wait_until(worker.problem)
    assert answers(worker) == before
    server.start()
    wait_until(lambda: worker.problem() is None and worker.figures()["lease"])
    assert (worker.figures()["reloads"], breakable.alerts()) == (0, [])


def test_a_follower_that_hangs_is_a_problem_and_gives_up_the_lease(store, start_worker, monkeypatch):
    monkeypatch.setattr(follower, "APPLY_SECONDS", 0.2)
    worker = start_worker(store)
    monkeypatch.setattr(worker.recommender, "apply", lambda *_, **__: wait_until(lambda: released))
    released = False
    store.append(batch(mixed(5)))
    assert "stalled" in wait_until(worker.problem)
    wait_until(lambda: store.status().lease_holder is None)
    released = True


@pytest.mark.parametrize("room", [True, False])
def test_the_old_model_answers_during_a_load_if_two_fit(store, start_worker, monkeypatch, room):
    worker, loading, go_on = start_worker(store), threading.Event(), threading.Event()
    send(store, worker, mixed(100))
    before = answers(worker)

    def slow_mirror(*arguments):
        loading.set()
        go_on.wait(30)
        return Mirror(*arguments)

    monkeypatch.setattr(follower, "Mirror", slow_mirror)
    monkeypatch.setattr(memory.Memory, "room_for_second_model", lambda _: room)
    repair(store)
    assert loading.wait(30)
    assert worker.ready == room
    assert not room or answers(worker) == before
    go_on.set()
    wait_until(lambda: worker.figures()["reloads"])
    assert answers(worker) == before


def test_damage_stops_a_new_worker_until_it_is_repaired(store, start_worker):
    events, old = mixed(200), start_worker(store)
    send(store, old, events)
    settle(store)
    store.namespace.call("SETRANGE", segments(store, "pairs")[0].key, 20, b"spoilt")
    new = start_worker(store, wait=False)
    with pytest.raises(Damaged, match="--repair"):
        new.wait_ready(30)
    repair(store, max_history=5)
    wait_until(lambda: new.ready and old.figures()["reloads"])
    for worker in (old, new):
        assert worker.recommender.model.config.max_history == 5
        assert_holds(worker.recommender.model, events)
    wait_until(lambda: not store.alerts())


def test_near_the_memory_limit_only_forgetting_deleting_and_hiding_go_on(store, start_worker, monkeypatch):
    first, held = [*mixed(100), rating("secret", "i1")], [rating("secret", "i2"), rating("late", "i1")]
    worker = start_worker(store)
    send(store, worker, first)
    settle(store)
    with monkeypatch.context() as patch:
        patch.setattr(memory, "FULL_FROM", 0)
        patch.setattr(memory, "FULL_UNTIL", 0)
        assert "memory limit" in wait_until(store.blocked)
        with pytest.raises(Full, match="memory limit"):
            store.append(batch(held), timeout=0)
        store._append(Entry(batch(held)), (), urgent=True, timeout=0)  # as if it had just slipped in

        top = worker.ask(Recommend("nobody"))[0].item_id
        urgent = [forget("secret"), {"type": "item", "item_id": top, "hidden": True, "timestamp": 1}]
        position = store.append(batch(urgent))
        assert top not in [item.item_id for item in worker.ask(Recommend("nobody"), after=position)]
        for model in (worker.recommender.model, start_worker(store).recommender.model):
            assert_holds(model, first + urgent)
        wait_until(lambda: "secret" not in everything_stored(store), interval=0.1)
        assert [alert.name for alert in store.alerts()] == ["memory_full"]
    settle(store)
    assert_holds(worker.recommender.model, first + urgent + held)
    assert_holds(load(store), first + urgent + held)


def test_a_full_redis_loses_nothing_and_still_forgets(server, breakable, start_worker):
    events, worker = [*mixed(200), rating("secret", "i1")], start_worker(breakable)
    send(breakable, worker, events[100:])
    settle(breakable)
    worker.stop()
    breakable.append(batch(events[:100]))
    server.client.config_set("maxmemory", 1)
    with pytest.raises(Full, match="out of memory"):
        breakable.append(batch(events), timeout=0)
    worker = start_worker(breakable)
    send(breakable, worker, [forget("secret")])
    wait_until(lambda: "redis_full" in [alert.name for alert in breakable.alerts()])
    wait_until(lambda: "secret" not in everything_stored(breakable), interval=0.1)
    server.client.config_set("maxmemory", 0)
    settle(breakable)
    assert_holds(load(breakable), events[:200])
    assert verify(breakable).ok


def test_the_latest_events_name_no_forgotten_user(store, start_worker):
    worker = start_worker(store)
    send(store, worker, [*mixed(100), rating("secret", "a"), rating("ann", "b")])
    assert [event["user_id"] for event in worker.latest_events()[:2]] == ["ann", "secret"]
    send(store, worker, [forget("secret"), rating("secret", "a")])
    assert worker.latest_events()[0]["user_id"] == "ann"
    assert "secret" not in repr([worker.latest_events(), worker.figures()])


@pytest.mark.parametrize(("users", "whole"), [(400, True), (1, False)], ids=["short histories", "one long"])
def test_a_backlog_goes_in_one_batch_only_if_its_pairs_fit(store, users, whole):
    events = [rating(f"u{number % users}", f"i{number}") for number in range(800)]
    store.append(batch(events))
    mirror, room = Mirror(store.namespace, store.config()), 100 * store.config().max_history
    assert mirror.apply_next(10**6, room, learn=False) == (800 if whole else 100)
    assert mirror.recommender.model.pairs.size <= 2 * room
    while mirror.apply_next(10**6, room, learn=False):
        pass
    assert_holds(mirror.recommender.model, events)
    assert mirror.progress.events == 800


@pytest.mark.parametrize("asked", [True, False])
def test_a_batch_is_sliced_only_while_queries_come_and_ends_the_same(store, monkeypatch, asked):
    monkeypatch.setattr(slices, "BUSY_SECONDS", 600)
    events, mirror, sizes = mixed(300), Mirror(store.namespace, store.config()), []
    apply = mirror.recommender.apply
    monkeypatch.setattr(mirror.recommender, "apply", lambda part: (sizes.append(len(part)), apply(part)))
    if asked:
        mirror.recommender.recommend("nobody")
    store.append(batch(events))
    mirror.backlog.fill()
    mirror.apply_next(10**6, 10**9, learn=False)
    assert (len(sizes), sum(sizes)) == (slices.MOST_SLICES if asked else 1, 300)
    assert_holds(mirror.recommender.model, events)


def test_a_worker_whose_writer_cannot_start_answers_fails_its_check_and_resigns(store, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    worker = Worker(store, store.settings, lambda: ChildRounds(store.settings, lambda: "redis://unused"))
    worker.start()
    try:
        assert "the writer's process cannot start" in wait_until(worker.problem)
        wait_until(lambda: store.status().lease_holder is None)
        send(store, worker, mixed(100))
        assert answers(worker)
    finally:
        worker.stop()
