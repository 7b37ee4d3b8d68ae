import subprocess
import sys

import pytest

from streams.connection import connect
from streams.errors import SlopestreamError
from streams.settings import Settings
from streams.store import DeadLetter, FedFromKafka, Feed, LogFull, OffsetMismatch, Span, Store, urgent_part
from streams.store import store as store_module
from streams.store.errors import ChainBroken
from streams.store.manifest import Manifest
from tests.store.helpers import batch, forget, mixed, rating, write
from tests.support import RedisServer, wait_until
from tests.support.proxy import Proxy

ONE = batch([rating("ann", "a")])


def logged(store):
    return [entry for _, entry in Manifest.read(store.namespace).reader(store.namespace).read_all()]


def test_events_come_back_as_they_went_in_however_they_are_cut(store, monkeypatch):
    monkeypatch.setattr(store_module, "ENTRY_ROWS", 70)
    sent = batch([{"type": "item", "item_id": "é", "tags": [], "hidden": False}, *mixed(200), forget("x")])
    store.append(sent)
    assert [event for entry in logged(store) for event in entry.batch.events()] == list(sent.events())


def test_offsets_move_with_their_events_or_not_at_all(store):
    store.append(ONE, [Span("t/0", None, 5), Span("t/1", None, 2**60)])
    with pytest.raises(OffsetMismatch):
        store.append(ONE, [Span("t/0", 5, 9), Span("t/1", 1, 3)], [DeadLetter("t", 0, 6, "{", "bad")])
    status = store.status()
    assert (status.offsets, status.events, status.dead_letter_count) == ({"t/0": 5, "t/1": 2**60}, 1, 0)
    store.append(batch([]), [Span("t/0", 5, 0)])
    assert store.offsets()["t/0"] == 0


@pytest.mark.parametrize("spans", [[], [Span("t/0", None, 1)]])
def test_an_append_whose_reply_was_lost_counts_once(server, spans):
    with Proxy(server.port) as proxy:
        store = Store(connect(proxy.url), Settings())
        store.append(ONE)
        lost = proxy.lose_reply_to(b"receipt")
        store.append(ONE, spans, [DeadLetter("t", 0, 0, "{", "bad")])
        assert lost.is_set()
        assert (len(logged(store)), store.status().dead_letter_count) == (2, 1)


def test_dead_letters_are_all_counted_and_the_newest_kept(store):
    letters = [DeadLetter("t", 0, offset, "x" * 5000, "bad") for offset in range(1500)]
    store.append(ONE, [Span("t/0", None, 1200)], letters[:1200])
    store.append(ONE, [Span("t/0", 1200, 1500)], letters[1200:])
    kept = store.dead_letters(5000)
    assert store.status().dead_letter_count == 1500
    assert [letter.offset for letter in kept] == list(range(1499, 499, -1))
    assert len(kept[0].payload) == 2000


def test_a_full_log_makes_writers_wait_but_lets_forgetting_through(redis, namespace):
    store = Store(redis, Settings(namespace=namespace, log_limit=100))
    store.append(ONE)
    with pytest.raises(LogFull, match="worker"):
        store.append(ONE, timeout=0.05)
    assert "worker" in store.blocked()
    store.append(batch([forget("bob")]))
    write(store, []).write_back()
    assert store.blocked() is None
    store.append(ONE, timeout=0)


def test_a_namespace_fed_from_kafka_takes_only_urgent_direct_writes(store):
    store.set_feed(Feed("broker:9092", "ratings"))
    events = batch(
        [rating("ann", "a"), forget("bob"), {"type": "item", "item_id": "a", "title": "A", "hidden": True}]
    )
    with pytest.raises(FedFromKafka):
        store.append(events)
    store.append(urgent_part(events))
    hide, forgetting = logged(store)[0].batch.events()
    assert (hide.hidden, hide.title, forgetting.user_id) == (True, None, "bob")


def test_a_reader_notices_that_what_it_had_not_read_was_trimmed(store):
    reader = Manifest.read(store.namespace).reader(store.namespace)
    write(store, mixed(10))
    with pytest.raises(ChainBroken, match="trimmed") as broken:
        reader.read()
    assert not broken.value.lost


def test_settings_must_match_unless_they_are_left_out(redis, namespace):
    Store(redis, Settings(namespace=namespace, max_history=7))
    assert Store(redis, Settings(namespace=namespace)).config().max_history == 7
    with pytest.raises(SlopestreamError, match="--repair --max-history 3000"):
        Store(redis, Settings(namespace=namespace, max_history=3000))


def test_a_newer_format_and_a_missing_namespace_are_refused(store, redis):
    store.namespace.call("HSET", "meta", "format", 2)
    with pytest.raises(SlopestreamError, match="upgrade"):
        Store(redis, store.settings)
    with pytest.raises(SlopestreamError, match="holds nothing"):
        Store(redis, Settings(namespace=store.settings.namespace + "-typo"), create=False)


def test_eviction_is_checked_with_config_disabled(tmp_path):
    def open_under(policy):
        with RedisServer(tmp_path / policy, maxmemory_policy=policy, rename_command='CONFIG ""') as server:
            return Store(connect(server.url), Settings()).append(ONE)

    assert open_under("volatile-lru")
    with pytest.raises(SlopestreamError, match="allkeys-lru"):
        open_under("allkeys-lru")


@pytest.mark.parametrize("feed", [None, Feed("broker:9092", "ratings")])
def test_an_emptied_redis_is_an_alert_unless_kafka_can_fill_it(server, feed):
    store = Store(connect(server.url), Settings())
    if feed:
        store.set_feed(feed)
    store.append(ONE, [Span("t/0", None, 5)])
    server.client.flushall()
    with pytest.raises(OffsetMismatch):
        store.append(ONE, [Span("t/0", 5, 6)])
    assert (store.offsets(), store.feed()) == ({}, feed)
    assert [alert.name for alert in store.alerts()] == ([] if feed else ["data_lost"])


def test_reports_expire(store):
    store.report("ingest", "host one", {"lag": 3})
    store.report("worker", "gone", {}, seconds=0.02)
    wait_until(lambda: not store.reports("worker"))
    assert [(report.name, report.figures) for report in store.status().reports] == [("host one", {"lag": 3})]


def test_writing_events_needs_no_numba():
    subprocess.run(
        [sys.executable, "-c", "import sys, streams.store; assert 'numba' not in sys.modules"], check=True
    )
