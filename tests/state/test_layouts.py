"""Rows keep their sums as they pass from one size of cell to the next."""

import pytest

from recsys_core.config import Config
from recsys_core.state.layout import HALF_WORD, WORDS, Bounds, make_layout
from recsys_core.state.model import Model
from tests.state.test_invariant import batch_of, check


@pytest.mark.parametrize(("raters", "words"), [(7, 1), (15, 1.5), (63, 1.5), (64, 2), (1023, 2), (1024, 3)])
def test_the_words_of_a_dense_cell_of_whole_stars(raters, words):
    layout = make_layout(Bounds(1000, 1000, 5000), raters.bit_length(), raters.bit_length(), 0, False)
    assert layout[WORDS] - (layout.view(int)[HALF_WORD] >= 0) / 2 == words


@pytest.mark.parametrize("others", [0, 40], ids=["dense", "hashed"])
@pytest.mark.parametrize("extremes", [(5, 5, 5, 5), (1, 5, 1, 5), (-5, 5, 5, -5)], ids=str)
def test_extreme_sums_survive_growing_and_shrinking_through_each_size(others, extremes):
    model = Model(Config())
    events = [
        {"type": "interaction", "user_id": f"o{n}", "item_id": f"o{n}", "timestamp": 1} for n in range(others)
    ]
    model.apply(batch_of(events))
    rated = [
        [
            {"user_id": f"u{user}", "item_id": f"i{at}", "rating": r, "timestamp": 1 + at}
            for at, r in enumerate(extremes)
        ]
        for user in range(70)
    ]
    gone = [[event | {"type": "delete", "timestamp": 9} for event in own] for own in rated]
    for own in rated + gone:
        events += own
        model.apply(batch_of(own))
        check(model, events)
