"""The signals that compare a candidate's terms with those of the user's recent items."""

import numpy as np

from recsys_core.algorithms.hybrid.recent import FEW, ITEM, MANY, TRUST, log
from recsys_core.algorithms.hybrid.signals import (
    CONTENT_BEST,
    CONTENT_FEW,
    CONTENT_LAST,
    CONTENT_MANY,
    ONE_THEME,
)
from recsys_core.arrays import Array
from recsys_core.compiled import helper, kernel, wide
from recsys_core.ranking.tally import list_of

PROFILES = 4  # of the last entry, the last few, all the recent ones, and the best of them for each term


@helper
def _length(moments: Array, item: int, top: int) -> float:
    return float(
        np.sqrt(max((moments[item, 0] * top - 2 * moments[item, 1]) * top + moments[item, 2], 1) + 0.0)
    )


@kernel
def measure_content(
    recent: Array,
    items: Array,
    terms_of: Array,
    emphasis: Array,
    levels: Array,
    moments: Array,
    top: int,
    profiles: Array,
    context: Array,
    signals: Array,
) -> None:
    """Fill in the content signals and the ONE_THEME context. `profiles` is left all zero."""
    few = many = 0.0
    for back in range(len(recent)):
        item = wide(recent[back, ITEM])
        few, many = few + FEW[back], many + MANY[back]
        terms, n_terms = list_of(terms_of, item)
        unit = recent[back, TRUST] / _length(moments, item, top)
        for index in range(n_terms):
            term = np.uint32(terms[index])
            amount = unit * (emphasis[term] * (top - levels[term])) ** 2
            profiles[term, 0] += amount * (back == 0)
            profiles[term, 1] += amount * FEW[back]
            profiles[term, 2] += amount * MANY[back]
            profiles[term, 3] = max(profiles[term, 3], amount * MANY[back])

    for place in range(len(items)):
        terms, n_terms = list_of(terms_of, wide(items[place]))
        with_last = with_few = with_many = with_best = 0.0
        for index in range(n_terms):
            term = np.uint32(terms[index])
            with_last += profiles[term, 0]
            with_few += profiles[term, 1]
            with_many += profiles[term, 2]
            with_best += profiles[term, 3]
        if with_many:
            unit = 1 / _length(moments, wide(items[place]), top)
            signals[CONTENT_LAST, place] = 3 * unit * with_last
            signals[CONTENT_FEW, place] = log(1 + 30 * unit * with_few / few)
            signals[CONTENT_MANY, place] = log(1 + 50 * unit * with_many / many)
            signals[CONTENT_BEST, place] = 3 * unit * with_best

    theme = 0.0
    for back in range(len(recent)):
        terms, n_terms = list_of(terms_of, wide(recent[back, ITEM]))
        for index in range(n_terms):
            term = np.uint32(terms[index])
            theme += (profiles[term, 1] / (few * emphasis[term] * (top - levels[term]))) ** 2
            for profile in range(PROFILES):
                profiles[term, profile] = 0
    context[ONE_THEME] = min(3 * theme, 1.5) if len(recent) > 3 else 0.0
