"""The whole way on real ratings: from a Kafka topic to an answer, one more rating, and kill -9."""

import csv
import json
import shutil
import subprocess
import time

import numpy as np
import pytest

from streams import Client
from streams.connection import connect
from streams.settings import Settings
from streams.store import Store
from streams.store.manifest import Manifest
from tests.support import Processes, wait_until

USERS = ["1", "53", "414", "610"]  # with 232, 20, 2,698 and 1,302 ratings
SLOPE_ONE = {"algorithm": "slope_one", "min_support": 1}


class Ratings:
    """The same ratings as a matrix, with Slope One straight from its definition."""

    def __init__(self, path):
        with path.open() as file:
            users, items, ratings, _ = zip(*list(csv.reader(file))[1:], strict=True)
        (self.users, user), (self.items, item) = (
            np.unique(ids, return_inverse=True) for ids in (users, items)
        )
        self.matrix = np.full((len(self.users), len(self.items)), np.nan)
        self.matrix[user, item] = np.array(ratings, float)

    def __setitem__(self, ids, rating):
        self.matrix[self.users == ids[0], self.items == ids[1]] = rating

    def slope_one(self, user_id):
        """The prediction for each item that the user has not rated and that has one."""
        rated, values = 1.0 * ~np.isnan(self.matrix), np.nan_to_num(self.matrix)
        (user,) = np.flatnonzero(self.users == user_id)
        shared = rated @ rated[user]  # how many items each user shares with this one
        offsets = rated @ values[user] - values @ rated[user]  # and how much higher this one rated them
        totals, counts = shared @ values + offsets @ rated, shared @ rated
        known = (counts > 0) & (rated[user] == 0)
        return dict(
            zip(self.items[known].tolist(), (totals[known] / counts[known]).clip(0.5, 5), strict=True)
        )


class Site:
    def __init__(self, processes, kafka, ratings_file):
        self.processes, self.ratings = processes, Ratings(ratings_file)
        self.socket = processes.folder / ".slopestream" / "redis.sock"
        self.service = processes.start(
            "serve", kafka=kafka, topic="movielens", create_topic=True
        ).wait_ready()
        processes.run("publish", ratings_file, kafka=kafka, topic="movielens")
        self.client = Client(f"unix://{self.socket}", timeout=60)
        self.store = Store(connect(f"unix://{self.socket}"), Settings())
        self.wait_until_stored(100_836)

    def wait_until_stored(self, events):
        """And until compaction has finished, which also writes."""
        wait_until(
            lambda: self.store.status().events_written == events, 120, what="the write-back", interval=0.2
        )
        last = None
        while last != (last := Manifest.read(self.store.namespace).generation):
            time.sleep(1.5)

    def stored_count(self, *items):
        return json.loads(self.processes.run("pair", *items, "--json").stdout)["count"]

    def answers(self):
        queries = [{}, SLOPE_ONE, {"algorithm": "item_knn", "similarity": "pearson"}]
        return [self.client.recommend(user, **query) for user in USERS for query in queries]


@pytest.fixture(scope="module")
def site(tmp_path_factory, data_folder, real_kafka):
    with Processes(tmp_path_factory.mktemp("ml")) as processes:
        yield Site(processes, real_kafka.address, data_folder / "ml-latest-small" / "ratings.csv")
    print(processes.logs())


def test_redis_cli_alone_can_ask_for_a_top_10(site):
    if not (program := shutil.which("redis-cli") or shutil.which("valkey-cli")):
        pytest.skip("redis-cli is not installed")
    request = {"jsonrpc": "2.0", "id": "a1", "method": "recommend", "params": {"user_id": "1"}}
    cli = [program, "-s", site.socket]
    subprocess.run([*cli, "LPUSH", "slopestream:rpc", json.dumps(request)], check=True)
    _, reply = subprocess.check_output([*cli, "BLPOP", "slopestream:reply:a1", "30"]).splitlines()
    listed = [entry["item_id"] for entry in json.loads(reply)["result"]["items"]]
    assert len(listed) == 10
    assert listed == [entry.item_id for entry in site.client.recommend("1")]


@pytest.mark.parametrize("user", USERS)
def test_slope_one_equals_the_batch_computation(site, user):
    expected = site.ratings.slope_one(user)
    items = list(expected)
    for start in range(0, len(items), 1000):
        part = items[start : start + 1000]
        listed = site.client.recommend(user, n=1000, candidates=part, **SLOPE_ONE)
        scores = {entry.item_id: entry.score for entry in listed}
        assert scores == pytest.approx({item: expected[item] for item in part}, abs=1e-5)
    top = [entry.score for entry in site.client.recommend(user, **SLOPE_ONE)]
    assert top == pytest.approx(sorted(expected.values(), reverse=True)[:10], abs=1e-5)


@pytest.mark.parametrize(("user", "history", "shared"), [("53", 20, "203"), ("414", 2698, "1")])
def test_one_more_rating_changes_another_answer_and_writes_little(site, user, history, shared):
    item, other = "100068", "474"  # The item has one rating. The other user has not rated it.
    before = site.client.predict(other, item, algorithm="slope_one").rating
    count, status, manifest = (
        site.stored_count(item, shared),
        site.store.status(),
        Manifest.read(site.store.namespace),
    )

    site.client.update({"user_id": user, "item_id": item, "rating": 1})
    site.ratings[user, item] = 1
    after = site.client.predict(other, item, algorithm="slope_one").rating
    assert after == pytest.approx(site.ratings.slope_one(other)[item], abs=1e-5)
    assert after < before

    site.wait_until_stored(status.events + 1)
    assert site.stored_count(item, shared) == count + 1
    written = set(Manifest.read(site.store.namespace).segments) - set(manifest.segments)
    assert 0 < sum(segment.bytes for segment in written) < 2000 + 10 * history < status.stored_bytes / 100
    assert [report.figures["reloads"] for report in site.store.reports("worker")] == [0]


def test_after_kill_9_a_worker_without_kafka_gives_the_same_answers(site, real_kafka):
    answers, count = site.answers(), site.client.pair("1", "3").count
    site.service.kill_all()
    real_kafka.kill()
    try:
        assert site.stored_count("1", "3") == count > 0
        site.processes.start("worker").wait_ready()
        assert site.answers() == answers
        assert site.store.status().log_bytes == 0  # so it had them from the statistics, not from the log
    finally:
        real_kafka.start()
