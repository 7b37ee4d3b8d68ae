"""python -m benchmarks.quality DATA_FOLDER: prints the tables of docs/quality.md."""

import argparse
import json
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.quality import peers
from benchmarks.quality.data import DATA_SETS, load, ranking_test
from recsys_core.batch import RATING_UNIT
from recsys_core.evaluation.runs import before_each, trained
from recsys_core.evaluation.splits import Split

N = 10


def our_lists(split, rows):
    recommender, events = trained(split), split.events
    return [
        [entry.item_id for entry in recommender.recommend(events.users[events.user[row]], N)]
        for row in before_each(rows, split, recommender)
    ]


def without_catalog(split):
    return Split(split.events.take(slice(None)), split.cut, split.replay)


def hit_rates(batch, name, options):
    """{group of events: {recommender: hit rate}}. A peer gets the best of its settings for each group."""
    split, groups = ranking_test(batch, name, options.test_share, options.samples, options.seed)
    rows, events = np.union1d(*groups.values()), split.events
    lists = {}
    if not options.no_peers:
        key = f"{name}-{options.test_share}-{options.samples}-{options.seed}.json"
        lists = _kept(options.cache and options.cache / key, lambda: peers.peer_lists(split, rows, N))
    lists["Slopestream, no catalogue"] = {"": our_lists(without_catalog(split), rows)}
    lists["**Slopestream**"] = {"": our_lists(split, rows)}

    def hit_rate(listed, group):
        return np.mean([events.items[events.item[row]] in listed[rows.searchsorted(row)] for row in group])

    return {
        label: {"Events tested": len(group)}
        | {
            who: max(hit_rate(listed, group) for listed in settings.values())
            for who, settings in lists.items()
        }
        for label, group in groups.items()
    }


def errors(batch, options):
    """{recommender: RMSE} with every fifth rating held out."""
    split = Split.holding_out(batch, np.arange(len(batch.user)) % 5 == options.seed % 5)
    rows, events = split.rating_rows(), split.events
    asked = [(events.users[events.user[row]], events.items[events.item[row]]) for row in rows]
    predictions = {} if options.no_peers else peers.peer_predictions(split, rows)
    for who, ours in (("Slopestream, no catalogue", without_catalog(split)), ("**Slopestream**", split)):
        recommender = trained(ours)
        predictions[who] = [recommender.predict(user, item).rating for user, item in asked]
    actual = events.value[rows] / RATING_UNIT
    return {who: np.sqrt(np.mean((np.array(ratings) - actual) ** 2)) for who, ratings in predictions.items()}


def _kept(path, compute):
    if path and path.exists():
        return json.loads(path.read_text())
    lists = compute()
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(lists))
    return lists


def print_table(title, columns):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for who in next(iter(columns.values())):
        cells = (column[who] for column in columns.values())
        print(
            f"| {who} | {' | '.join(f'{x:,}' if isinstance(x, int) else f'{x:.3f}' for x in cells)} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds {', '.join(DATA_SETS)}")
    parser.add_argument("--data", nargs="+", choices=DATA_SETS, default=list(DATA_SETS))
    parser.add_argument("--only", choices=["lists", "predictions"])
    parser.add_argument("--seed", type=int, default=1, help="shuffles ties, and picks samples and the fifth")
    parser.add_argument("--test-share", type=float, default=0.1)
    parser.add_argument("--samples", type=int, default=3000)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' lists between runs")
    options = parser.parse_args()

    batches = {name: load(options.folder, name) for name in options.data}
    if options.only != "predictions":
        rates = {name: hit_rates(batch, name, options) for name, batch in batches.items()}
        print_table("Hit rate at 10", {name: groups["all"] for name, groups in rates.items()})
        print_table("Opening a visit", {name: groups["openers"] for name, groups in rates.items()})
    rated = [name for name in batches if DATA_SETS[name].liked]
    if options.only != "lists" and rated:
        print_table("RMSE", {name: errors(batches[name], options) for name in rated})


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
