"""The commands against real servers."""

import os
import random
import stat
from dataclasses import asdict
from pathlib import Path

import pytest
from confluent_kafka import Producer

from recsys_core.batch import Batch
from recsys_core.evaluation import evaluate
from streams.cli.backend import open_backend, wait
from streams.connection import connect
from streams.embedded import redis_for
from streams.errors import Unavailable
from streams.files.reader import EventFile
from streams.settings import Settings
from streams.store import Store
from streams.store.manifest import Manifest
from tests.support import wait_until

SLOPE_ONE = ("predict", "lucy", "a", "--algorithm", "slope_one", "--json")


def write_ratings(path, count):
    chance = random.Random(0)
    rows = (
        f"u{chance.randrange(300)},i{chance.randrange(60)},{chance.randint(1, 5)}\n" for _ in range(count)
    )
    Path(path).write_text("".join(rows))


def test_a_newcomer_needs_no_service(cli, films):
    assert "Published 10 events" in cli("publish", *films).out
    assert cli(*SLOPE_ONE).json["rating"] == pytest.approx(13 / 3)
    assert cli("pair", "a", "b", "--json").json["deviation"] == 0.5

    table = cli("recommend", "lucy", "--explain").out
    assert table.startswith("Recommended for lucy")
    assert r"[bold]Alien[/] :smile: \x1b[2J" in table

    forgotten = cli("forget", "john", "jhon")
    assert forgotten.out == "Forgot 1 user.\n"
    assert "'jhon' had no ratings" in forgotten.err and "'john'" not in forgotten.err
    assert cli("pair", "a", "b", "--json").json["count"] == 1
    assert "identical" in cli("verify").out

    cli("export", "backup")
    assert stat.S_IMODE(os.stat("backup").st_mode) == 0o600
    assert "already holds data" in cli("restore", "backup", status=1).error
    cli("restore", "backup", "--namespace", "copy")
    question = ("recommend", "lucy", "mark", "--json")
    assert cli(*question, "--namespace", "copy").json == cli(*question).json


def test_a_file_larger_than_the_log_is_published_with_nothing_running(cli, monkeypatch):
    monkeypatch.setattr("streams.files.source.BLOCK_SIZE", 20_000)
    write_ratings("many.csv", 8000)
    assert cli("publish", "many.csv", "--log-limit", "2kB", "--lease-seconds", 1, "--json").json["queryable"]
    status = cli("status", "--json").json
    assert (status["events"], status["events_written"], status["reports"]) == (8000, 8000, [])


def test_commands_ask_a_running_service(cli, films, processes, monkeypatch):
    service = processes.start("serve", api_key="secret", lease_seconds=1).wait_ready()
    monkeypatch.setattr("streams.worker.Worker", None)  # no command may load the model itself now
    assert cli("publish", *films, "--json").json["queryable"]
    assert cli(*SLOPE_ONE).json["rating"] == pytest.approx(13 / 3)
    assert f":{service.pid}:" in cli("status").out

    over_http = ("--url", service.url, "--api-key", "secret")
    Path("more.csv").write_text("ann,a,1\nann,b,5\n")
    assert "Queries see them now" in cli("publish", "more.csv", *over_http).out
    assert cli("pair", "a", "b", "--json").json["count"] == 3
    assert cli("status", "--json", *over_http).json["events"] == 12
    assert "key" in cli("recommend", "--url", service.url, status=1).error

    visitor = cli("recommend", "--ratings", "a=5", "--exclude", "c", "--json", *over_http).json
    assert [item["item_id"] for item in visitor["items"]] == ["b"]
    assert "Amélie" in cli("similar", "a", "b").out
    assert "john" in cli("similar", "--user", "mark").out
    assert "Brazil" in cli("history", "ann").out
    assert "Brazil" in cli("search", "brazil").out
    assert "Recommended for mark" in cli("recommend", "lucy", "mark").out
    assert "slope_one" in cli("predict", "a", "--ratings", "b=2", "--algorithm", "slope_one").out
    assert "algorithm" in cli("recommend", "--algorithm", "magic", status=1).error

    explained = cli("recommend", "mark", "--explain")
    assert "goes with Brazil" in explained.out and explained.err == ""
    assert cli("recommend", "mark", "makr").err == "User 'makr' has no ratings or interactions.\n"
    assert cli("similar", "a", "Brazil").err.startswith("No item has the id 'Brazil'.")
    assert "letter case" in cli("recommend", "--categories", "comedy").err
    assert (
        "Not Found: POST /api/api/status"
        in cli("status", "--url", f"{service.url}/api", "--api-key", "secret", status=1).error
    )


def test_a_shared_redis_keeps_events_for_a_worker(cli, films, redis_url, namespace):
    shared = ("--redis", redis_url, "--namespace", namespace)
    assert "holds nothing" in cli("status", *shared, status=1).error
    assert cli("publish", *films, *shared, "--json").json["queryable"] is False
    assert "start `slopestream worker`" in cli("recommend", *shared, status=1).error
    assert "10 events behind" in cli("pair", "a", "b", *shared).err


def test_a_wait_lasts_while_the_service_is_well_and_else_names_the_cause(redis_url, namespace, monkeypatch):
    monkeypatch.setattr("streams.cli.backend.TROUBLE_SECONDS", 0)
    settings = Settings(redis=redis_url, namespace=namespace)
    with open_backend(settings, create=True) as backend:

        def wait_a_while(**options):
            wait(iter([False, False, False, True]).__next__, backend.status, **options)

        with pytest.raises(Unavailable, match="no worker process is running"):
            wait_a_while()
        backend.store.report("worker", "busy", {"problem": None}, 60)
        wait_a_while()
        with pytest.raises(Unavailable, match="no ingest process is running"):
            wait_a_while(ingest=True)
        backend.store.report("worker", "busy", {"problem": "write-back has stalled"}, 60)
        with pytest.raises(Unavailable, match="write-back has stalled"):
            wait_a_while()
        backend.store.block("memory is short", 60)
        with pytest.raises(Unavailable, match="memory is short"):
            wait_a_while()


def test_verify_finds_damage_and_repairs_it(cli, films):
    with redis_for(Settings()) as url, connect(url) as redis:
        cli("publish", *films)
        cli("export", "backup")
        backup = Path("backup").read_bytes()
        stored = Store(redis, Settings()).namespace
        pairs = next(segment for segment in Manifest.read(stored).segments if segment.kind == "pairs")
        stored.call("SET", pairs.key, b"rubbish")
        assert "verify --repair" in cli("verify", status=1).error
        cli("export", "backup", status=1)
        assert Path("backup").read_bytes() == backup

        assert cli("verify", "--repair", "--max-history", 50, "--json").json["ok"]
        assert cli("status", "--json").json["max_history"] == 50
        assert cli("pair", "a", "b", "--json").json["count"] == 2


def test_evaluate_gives_a_table_or_json(cli):
    write_ratings("many.csv", 2000)
    options = ("many.csv", "--algorithm", "popular", "--algorithm", "slope_one", "--samples", 20, "-n", 5)
    assert "hit rate at 5" in cli("evaluate", *options).out
    report = cli("evaluate", *options, "--method", "holdout", "--json").json
    batch = Batch.join(list(EventFile("many.csv")))
    assert report == asdict(
        evaluate(batch, algorithms=["popular", "slope_one"], method="holdout", samples=20, n=5)
    )


def test_a_dry_run_of_ingest_shows_what_was_published_to_kafka(cli, films, kafka, namespace):
    topic = ("--kafka", kafka, "--topic", namespace, "--create-topic")
    assert f"to topic {namespace}" in cli("publish", "ratings.csv", *topic).out
    producer = Producer({"bootstrap.servers": kafka})
    producer.produce(namespace, b'{"user_id": "\x1b[2J"}')
    assert producer.flush(10) == 0

    outcome = cli("ingest", "--dry-run", *topic)
    assert len(outcome.out.splitlines()) == 7
    assert "8 messages gave 7 events; 1 invalid" in outcome.err
    assert "\x1b" not in outcome.err
    assert not Path(".slopestream").exists()


def test_publish_goes_through_the_topic_that_feeds_the_namespace(cli, films, processes, kafka, namespace):
    service = processes.start("serve", kafka=kafka, topic=namespace, create_topic=True).wait_ready()
    sent = cli("publish", *films, "--json").json
    assert (sent["destination"], sent["queryable"]) == (f"topic {namespace}", True)
    assert cli(*SLOPE_ONE).json["rating"] == pytest.approx(13 / 3)

    producer = Producer({"bootstrap.servers": kafka})
    producer.produce(namespace, b'{"user_id": "[red]\\u001b", "item_id": 1}')
    assert producer.flush(10) == 0
    wait_until(lambda: "rating: Field required" in cli("status").out, 30)
    assert "Ingest has" in cli("ingest", "--check").out
    assert service.stop() == 0
