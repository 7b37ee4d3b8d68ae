"""What the blend measures of a candidate (signals) and of the user (contexts).

docs/quality.md has the formulas.
"""

from typing import Literal, NamedTuple

import numpy as np

RECENT, VISIT = 20, 40  # the newest entries that the signals look at: always, and if in the latest visit
WIDTH = 128  # candidates that are measured at once

Family = Literal["popularity", "rating", "together", "taste", "content", "habit"]


class Signal(NamedTuple):
    """The signals of a family overlap and offset each other, so an explanation gives their sum."""

    name: str
    family: Family
    start: float  # the weight before anything has been learnt
    meaning: str


SIGNALS = (
    Signal("users", "popularity", -0.25, "How many users have the item"),
    Signal("trend_6h", "popularity", 0.0, "Its users in the last hours"),
    Signal("trend_3d", "popularity", 0.15, "Its users in the last days"),
    Signal("trend_30d", "popularity", 0.0, "Its users in the last months"),
    Signal("trend_365d", "popularity", 0.1, "Its users in the last years"),
    Signal("mean_rating", "rating", 0.8, "How well it is rated"),
    Signal("follows", "together", 0.2, "How often it comes after the user's last few items"),
    Signal("beside_last", "together", 0.05, "How often it comes just before or after the very last item"),
    Signal("beside_visit", "together", 0.35, "The same, for the items of the latest visit"),
    Signal("beside_many", "together", 0.3, "The same, for many of the recent items"),
    Signal("beside_best", "together", 0.0, "The same, for the closest of the recent items"),
    Signal("closeness", "together", 0.35, "How near it lies to the recent items in histories that have both"),
    Signal("shared_last", "together", 0.1, "Users shared with the last few items"),
    Signal("shared_visit", "together", 0.25, "Users shared with the items of the latest visit"),
    Signal("shared_best", "together", 0.9, "Users shared with the closest of the recent items"),
    Signal("opinion", "taste", 0.15, "How the user rated the items that share its users"),
    Signal("agreement", "taste", 0.4, "Whether its ratings go with those of items that the user liked"),
    Signal("content_last", "content", 0.1, "Words and categories shared with the very last item"),
    Signal("content_few", "content", 0.2, "The same, with the last few items"),
    Signal("content_many", "content", 0.1, "The same, with all the recent items"),
    Signal("content_best", "content", 0.35, "The same, with the closest of the recent items"),
    Signal("like_fame", "habit", 0.3, "Whether it is as well known as the user's recent items"),
    Signal("like_freshness", "habit", 0.0, "Whether it is as much of the moment as they are"),
    Signal("like_acclaim", "habit", 0.4, "Whether it is as well rated as they are"),
)
N_SIGNALS = len(SIGNALS)
(
    POPULARITY,
    TREND,  # the first of four
    _,
    _,
    _,
    MEAN_RATING,
    FOLLOWS,
    BESIDE_LAST,
    BESIDE_VISIT,
    BESIDE_MANY,
    BESIDE_BEST,
    CLOSENESS,
    SHARED_LAST,
    SHARED_VISIT,
    SHARED_BEST,
    OPINION,
    AGREEMENT,
    CONTENT_LAST,
    CONTENT_FEW,
    CONTENT_MANY,
    CONTENT_BEST,
    LIKE_FAME,
    LIKE_FRESHNESS,
    LIKE_ACCLAIM,
) = np.arange(N_SIGNALS)

# Each context shifts every weight. They run from about 0 to 1, and `always` is 1.
CONTEXTS = ("always", "away", "newcomer", "long_visit", "mainstream", "on_a_path", "one_theme")
ALWAYS, AWAY, NEWCOMER, LONG_VISIT, MAINSTREAM, ON_A_PATH, ONE_THEME = np.arange(len(CONTEXTS))
