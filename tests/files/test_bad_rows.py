"""Every row becomes an event or is reported by its line."""

import csv
import io
import random

import pytest

from streams.files.reader import EventFile
from tests.files.support import bad_lines, values


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (",i,1,1", "user_id: is missing"),
        ("NA,i,1,1", "user_id: is missing"),
        ("u," + "i" * 513 + ",1,1", "item_id: must be text"),
        ("u,1.23457E+11,1,1", "item_id: was rounded"),
        ("u,i,,1", "rating: Field required"),
        ("u,i,good,1", "rating: is not a number"),
        ("u,i,inf,1", "rating: Input should be"),
        ("u,i,6,1", "rating: must be within the scale"),
        ("u,i,1,soon", "timestamp: is not a time"),
        ("u,i,1,inf", "timestamp: is more than a day"),
        ("u,i,1,2999-01-01", "timestamp: is more than a day"),
        ("u,i,4,5,1", "more than 4 cells"),
        ("u,4,1", "fewer than 4 cells"),
        ('u,"i,1,1', "a quote is not closed"),
        ("user,item,rating,time", "it repeats the header"),
    ],
)
def test_a_bad_row_takes_no_neighbour_with_it(read, row, reason):
    events, file = read(f"user,item,rating,time\na,x,1,1\n\n{row}\nb,y,2,2\n", scale=(1, 5))
    assert values(events) == [("a", "x", 1, 1), ("b", "y", 2, 2)]
    (problem,) = file.tally.problems.values()
    assert problem.reason.startswith(reason)
    assert (problem.count, problem.lines) == (1, [4])


def test_options_make_text_of_quotes_and_of_na(read):
    events, _ = read('NA\t"Big" day\t1\n', quotes=False, missing=[""])
    assert values(events) == [("NA", '"Big" day', 1, 0)]


@pytest.mark.parametrize("block_size", [50, 400, 2**21])
def test_lines_stay_right_across_blocks_blank_lines_and_quoted_line_breaks(tmp_path, monkeypatch, block_size):
    monkeypatch.setattr("streams.files.source.BLOCK_SIZE", block_size)
    chance, text = random.Random(block_size), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["user", "item", "rating", "review"])
    good, bad, found = [], [], []
    for row in range(300):
        text.write("\n" * (chance.random() < 0.1))
        rating = "?" if chance.random() < 0.2 else 3
        bad.append(text.getvalue().count("\n") + 1) if rating == "?" else good.append(str(row))
        writer.writerow([row, "i", rating, chance.choice(["", "", "fine", 'so "so"', "long,\n\n" * 15])])
    (tmp_path / "reviews.csv").write_text(text.getvalue())

    file = EventFile(tmp_path / "reviews.csv", on_bad=lambda lines, _reason: found.extend(lines))
    assert [event.user_id for batch in file for event in batch.events()] == good
    assert found == bad
    assert (file.tally.bad, bad_lines(file)) == (len(bad), bad[:5])


def test_bad_json_lines_are_reported_by_line(read):
    good = '{"user_id": 123456789012345678901234567890, "item_id": " NA", "rating": 1}\n'
    events, file = read(good + '{"user_id": \n\n[1]\n{"user_id": true, "item_id": 1, "rating": 1}\n' + good)
    assert values(events) == [("123456789012345678901234567890", " NA", 1, 0)] * 2
    assert bad_lines(file) == [2, 4, 5]


def test_rows_above_a_misplaced_header_are_reported(read):
    events, file = read("1,2,3\nuser,item,rating\n4,5,1\n")
    assert (values(events), bad_lines(file)) == ([("4", "5", 1, 0)], [1])
