"""`evaluate`: how well each algorithm does on a file."""

from dataclasses import asdict
from typing import Any

import click

from streams.cli.options import given
from streams.cli.output import json_option, print_json, print_table, progress_bar
from streams.cli.reading import Files, file_options
from streams.cli.settings import MODEL, command
from streams.settings import Settings


@command(*MODEL)
@click.argument("file")
@click.option(
    "--method",
    type=click.Choice(["replay", "holdout"]),
    help="Test on the latest events, each before it is learnt, or on a random share. [default: replay]",
)
@click.option(
    "--algorithm", "algorithms", multiple=True, metavar="NAME", help="Only this one. Repeat for more."
)
@click.option(
    "--test-share",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="Share of the events to test on. [default: 0.1 in a replay, 0.2 in a holdout]",
)
@click.option("--samples", type=click.IntRange(1), metavar="N", help="Events to test. [default: 1000]")
@click.option("-n", type=click.IntRange(1), metavar="N", help="Length of the lists. [default: 10]")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Seed of the sample. [default: 0]")
@json_option
@file_options
def evaluate(settings: Settings, files: Files, file: str, as_json: bool, **options: Any) -> None:
    """Measure each algorithm on a file. Needs no server and stores nothing."""
    from recsys_core.batch import Batch

    batch = Batch.join(list(files.batches(file)))

    from recsys_core import evaluation

    with progress_bar("Evaluating") as show:
        report = evaluation.evaluate(
            batch,
            config=settings.config(),
            progress=lambda done, total: show(done / total, ""),
            **given(options),
        )
    if as_json:
        print_json(asdict(report))
        return
    rows = [
        {
            "algorithm": algorithm,
            f"hit rate at {report.n}": accuracy.hit_rate,
            "nDCG": accuracy.ndcg,
            "coverage": accuracy.coverage,
            "RMSE": accuracy.rmse,
            "MAE": accuracy.mae,
            "lists": accuracy.lists or None,
            "predictions": accuracy.predictions or None,
        }
        for algorithm, accuracy in report.scores.items()
    ]
    split = f"{report.train_events:,} events to learn from, {report.test_events:,} to test on"
    print_table(f"Accuracy by {report.method}: {split}", rows)
