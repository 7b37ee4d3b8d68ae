import asyncio
import threading
from unittest.mock import Mock

from streams.dashboard import monitor
from streams.dashboard.monitor import Monitor
from streams.store import Feed
from tests.support import RedisServer


async def take(watching, n):
    frames = watching.frames(threading.Event())
    return [await anext(frames) for _ in range(n)]


def test_viewers_share_one_look_and_get_each_point_once(site):
    service = site.start()
    store = Mock(wraps=service.store, settings=service.store.settings)
    watching = Monitor(service.worker, store)

    async def five_viewers():
        return await asyncio.gather(*(take(watching, 2) for _ in range(5)))

    for first, second in asyncio.run(five_viewers()):
        assert len(first["points"]) == len(second["points"]) == 1
        assert first["points"][0].time < second["points"][0].time
    assert store.status.call_count == 2


def test_unwatched_it_keeps_the_history_and_asks_the_worker_nothing(site, monkeypatch):
    monkeypatch.setattr(monitor, "UNWATCHED_EVERY", 0.6)
    service = site.start()
    worker = Mock(wraps=service.worker, recommender=service.worker.recommender)
    store = Mock(wraps=service.store, settings=service.store.settings)
    watching = Monitor(worker, store)

    async def come_late():
        recording = asyncio.create_task(watching.keep_history())
        while store.status.call_count < 2:
            await asyncio.sleep(0.05)
        assert worker.method_calls == []
        [frame] = await take(watching, 1)
        recording.cancel()
        return frame

    assert len(asyncio.run(come_late())["points"]) >= 2


def test_alerts_name_a_missing_ingest_and_a_redis_that_is_down(site, tmp_path):
    def frame():
        return asyncio.run(take(Monitor(service.worker, service.store), 1))[0]

    with RedisServer(tmp_path) as redis, site.running:
        service = site.start(redis=redis.url)
        site.send([{"user_id": "ann", "item_id": "a", "rating": 3}])
        assert frame()["alerts"] == []
        service.store.set_feed(Feed("unused:1", "clicks"))
        assert frame()["alerts"] == ["No ingest process is running, so events wait in Kafka topic clicks."]
        redis.kill()
        down = frame()
    assert "Redis" in down["alerts"][0]
    assert down["model"]["ratings"] == 1
