"""Time every feature through every interface: `python -m benchmarks.wide 1m shop ratings.csv`."""

import argparse
import gzip
import itertools
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import get_args

import duckdb
import numpy as np
import pyarrow as pa

from benchmarks import datasets, report
from benchmarks.report import median_ms, seconds
from recsys_core import Recommender
from recsys_core.queries import Similarity
from streams import Client
from streams.files.options import FileOptions
from tests.support import Processes, RedisServer, wait_until

GENERATED = {"1m": datasets.ratings, "10m": datasets.large_ratings, "shop": datasets.shop}
FORMATS = {"CSV": "csv", "JSON Lines": "jsonl", "Parquet": "parquet"}
PATIENCE = 1800


class Sample:
    """Users and items of a data set, a made-up catalogue, and events of each kind."""

    def __init__(self, table):
        self.table, self.rated = table, "rating" in table.column_names
        random = np.random.default_rng(0)
        self.events = table.take(random.choice(len(table), 2000)).to_pylist()
        self.users = [str(user) for user in random.choice(table["user_id"].unique().to_numpy(False), 1000)]
        self.items = [str(event["item_id"]) for event in self.events]
        self.newest = table["timestamp"][-1].as_py()
        ids = table["item_id"].unique().cast(pa.string())
        words = random.zipf(1.3, (len(ids), 3)) % 20_000
        self.catalog = pa.table(
            {
                "item_id": ids,
                "title": [" ".join(f"w{word}" for word in title) for title in words.tolist()],
                "categories": [f"c{category}" for category in random.integers(0, 20, len(ids)).tolist()],
            }
        )

    def catalog_events(self):
        return [row | {"type": "item", "categories": [row["categories"]]} for row in self.catalog.to_pylist()]

    def queries(self):
        """Each is a function of the library or a client, a user and an item."""
        users, items = self.users, self.items

        def top_10(**options):
            return lambda asker, user, _: asker.recommend(user, **options)

        def predict(**options):
            return lambda asker, user, item: asker.predict(user, item, **options)

        yield "Top 10, default", top_10()
        yield "Top 10, explained", top_10(explain=True)
        yield "Top 10 of a category", top_10(categories=["c3"])
        yield "Top 10 of 500 candidates", top_10(candidates=items[:500])
        yield "Top 10 without 500 items", top_10(exclude=items[:500])
        yield "Top 1,000", top_10(n=1000)
        yield "Top 10 for a visitor", lambda asker, _, item: asker.recommend(viewed=[*items[:4], item])
        yield "Top 10 for 100 users", lambda asker, *_: asker.recommend_many(users[:100])
        for name in ("content", "popular", "trending", *["top_rated", "slope_one"] * self.rated):
            yield f"Top 10, `{name}`", top_10(algorithm=name)
        for name in ("item_knn", "user_knn"):
            for measure in get_args(Similarity) if self.rated else ["tanimoto"]:
                yield f"Top 10, `{name}`, {measure}", top_10(algorithm=name, similarity=measure)
        for name in ("hybrid", "slope_one", "item_knn", "user_knn") * self.rated:
            yield f"`predict`, `{name}`", predict(algorithm=name)
        yield "`similar_items`", lambda asker, _, item: asker.similar_items(item)
        yield "`similar_items`, a cart", lambda asker, _, item: asker.similar_items([*items[:4], item])
        yield "`similar_users`", lambda asker, user, _: asker.similar_users(user)
        yield "`pair`", lambda asker, _, item: asker.pair(items[0], item)
        yield "`history`", lambda asker, user, _: asker.history(user)
        yield "`search_items`", lambda asker, *_: asker.search_items("w7")

    def writes(self, part):
        """Events of each kind. Each interface takes its own part of the sample."""
        events, clock = self.events[part::3][:400], itertools.count(self.newest + 1)
        pairs = [{"user_id": e["user_id"], "item_id": e["item_id"]} for e in events]
        kind = {"rating": self.table["rating"][0].as_py()} if self.rated else {"type": "interaction"}

        def dated(events):
            return [event | {"timestamp": next(clock)} for event in events]

        new = [pair | kind | {"item_id": item} for pair, item in zip(pairs, self.items[::-1], strict=False)]
        yield "A new event", dated(new[:100])
        yield "A late event", [e | {"timestamp": self.events[0]["timestamp"]} for e in new[100:200]]
        yield "A re-rating or repeat", dated(pair | kind for pair in pairs[200:300])
        yield "A deletion", dated(pair | {"type": "delete"} for pair in pairs[300:])
        yield "Forgetting a user", dated({"type": "forget_user", "user_id": u} for u in self.users[part:60:3])


def _time_calls(asker, sample, part):
    inputs = list(zip(sample.users, sample.items, strict=False))
    for name, query in sample.queries():
        yield name, median_ms(lambda pair, query=query: query(asker, *pair), inputs, most_seconds=0.5)
    for name, events in sample.writes(part):
        # The query waits until the write shows.
        yield name, median_ms(lambda event: (asker.update([event]), asker.history("nobody")), events, 2)


def _library(sample):
    recommender = Recommender()
    yield "Absorb everything", 1000 * seconds(lambda: recommender.update(sample.table))
    recommender.update(sample.catalog_events())
    yield from _time_calls(recommender, sample, 0)


def _write_files(sample, folder):
    events = sample.table.drop_columns([] if sample.rated else ["type"])
    for suffix in FORMATS.values():
        duckdb.from_arrow(events).query("events", f"COPY events TO '{folder}/events.{suffix}'")
    duckdb.from_arrow(sample.catalog).write_csv(f"{folder}/items.csv")
    with (folder / "events.csv").open("rb") as plain, gzip.open(folder / "events.csv.gz", "wb", 1) as packed:
        shutil.copyfileobj(plain, packed)


def _service(sample, folder):
    _write_files(sample, folder)
    implicit = [] if sample.rated else ["--implicit"]
    with (
        RedisServer(folder / "redis") as redis,
        Processes(folder, redis=redis.url) as run,
    ):

        def command(name, *arguments, **options):
            return "Command", name, 1000 * seconds(lambda: run.run(*arguments, timeout=PATIENCE, **options))

        for name, suffix in (FORMATS | {"gzip": "csv.gz"}).items():
            alone = {"namespace": suffix, "log_limit": "4GB"}
            yield command(f"`publish` {name} to the log", "publish", f"events.{suffix}", *implicit, **alone)
        redis.client.flushall()
        worker = run.start("worker").wait_ready()
        yield command("Absorb everything", "publish", "events.csv", *implicit)
        yield command("`publish --items`", "publish", "--items", "items.csv")
        with Client(redis.url) as client:
            wait_until(lambda: client.status()["log_bytes"] == 0, PATIENCE, interval=0.5)
        yield command("Top 10, default", "recommend", sample.users[-1])
        yield command("`similar_items`", "similar", sample.items[0])
        yield command("`pair`", "pair", *sample.items[:2])
        yield command("`status`", "status")
        yield command("`verify`", "verify")
        yield command("`export`", "export", "backup")
        for part, (interface, url) in enumerate({"RPC": redis.url, "HTTP": worker.url}.items(), 1):
            with Client(url, timeout=60) as client:
                yield from ((interface, *timing) for timing in _time_calls(client, sample, part))
        worker.stop()
        yield "Command", "Start a worker", 1000 * seconds(lambda: worker.start().wait_ready(PATIENCE))
        worker.kill()
        yield command("`evaluate`", "evaluate", "events.parquet", *implicit)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", help=f"a file, or one of {', '.join(GENERATED)}")
    parser.add_argument("--implicit", action="store_true", help="take the files' rows as interactions")
    parser.add_argument("--library", action="store_true", help="time the library alone")
    arguments = parser.parse_args()
    options = FileOptions(implicit=arguments.implicit)
    for data in arguments.data:
        sample = Sample(GENERATED[data]() if data in GENERATED else datasets.from_file(data, options))
        times = defaultdict(dict)
        with tempfile.TemporaryDirectory() as folder:
            library = (("Library", *timing) for timing in _library(sample))
            service = () if arguments.library else _service(sample, Path(folder))
            for interface, name, milliseconds in itertools.chain(library, service):
                times[name][interface] = report.figure(milliseconds)
                print(interface, name, times[name][interface], sep="  ", file=sys.stderr)
        interfaces = ["Library", "RPC", "HTTP", "Command"]
        lines = [[name, *(row.get(each, "") for each in interfaces)] for name, row in times.items()]
        print(report.table([f"{Path(data).name}, in ms", *interfaces], lines), end="\n\n")


if __name__ == "__main__":
    main()
