"""Every algorithm and similarity, restated from its formula with dicts and loops."""

import math
import random
import re
from collections import Counter, defaultdict
from functools import cache
from statistics import fmean

from recsys_core.state.ids import Ids
from recsys_core.state.layout import STEP_WEIGHTS
from tests.state.twin import histories

DAY = 86_400
SIMILARITIES = ["euclidean", "euclidean_imputed", "pearson", "tanimoto", "cosine"]


@cache
def key(text):
    ids = Ids()
    ids.add([text])
    return int(ids.keys[0])


def ranked(scores):
    """Ids by score, then by the key that breaks ties."""
    return sorted(scores, key=lambda text: (round(scores[text], 9), key(text)), reverse=True)


def rated(vector):
    return {name: rating for name, rating in vector.items() if rating is not None}


def similarity(x, y, measure, population, shrinkage=0):
    """Of two {id: rating or None}. Returns it, or None if undefined; and how many ids it rests on."""
    if measure in (None, "tanimoto"):
        n = len(x.keys() & y.keys())
        doubted = n / math.sqrt((len(x) + 10) * (len(y) + 10)) * n / (n + 10)
        value = (n / len(x.keys() | y.keys()) if measure else doubted) if n else None
    else:
        x, y = rated(x), rated(y)
        n, value = len(x.keys() & y.keys()), _of_ratings(x, y, measure, population)
    return (value * n / (n + shrinkage) if value and shrinkage else value), n


def _of_ratings(x, y, measure, population):
    if measure == "euclidean_imputed" and x and y:
        filled = ([v.get(name, fmean(v.values())) for name in population] for v in (x, y))
        return 1 / (1 + math.dist(*filled))
    a, b = ([v[name] for name in x if name in y] for v in (x, y))
    if not a:
        return None
    if measure == "euclidean":
        return 1 / (1 + math.dist(a, b) / math.sqrt(len(a)))
    if measure == "pearson":
        a, b = [r - fmean(a) for r in a], [r - fmean(b) for r in b]
    norms = (
        math.hypot(*a) * math.hypot(*b)
        if measure == "pearson"
        else math.hypot(*x.values()) * math.hypot(*y.values())
    )
    product = sum(p * q for p, q in zip(a, b, strict=True))
    return (product if abs(product) > 1e-12 else 0) / norms if norms > 1e-12 else None


def _weighted_mean(votes, neighbors):
    """Of {id: (similarity, value)}, over the most similar. Returns it, or None; and their number."""
    nearest = ranked({name: vote[0] for name, vote in votes.items() if vote[0] and vote[0] > 0})[:neighbors]
    if not nearest:
        return None, 0
    return fmean([votes[name][1] for name in nearest], [votes[name][0] for name in nearest]), len(nearest)


class Twin:
    """Each algorithm's method gives (score or None, support) for a user and an item."""

    def __init__(self, events, max_history):
        self.histories = histories(events)
        self.users = {u: {i: r for i, r, _ in h[-max_history:]} for u, h in self.histories.items()}
        self.items, self.entries, self.catalog = defaultdict(dict), defaultdict(list), defaultdict(dict)
        for user, history in self.histories.items():
            for item, rating in self.users[user].items():
                self.items[item][user] = rating
            for item, rating, time in history:
                self.entries[item].append((rating, time))
        for event in sorted((e for e in events if e.get("type") == "item"), key=lambda e: e["timestamp"]):
            self.catalog[event["item_id"]] |= event
        self.listed = {i for i in (*self.entries, *self.catalog) if not self.catalog.get(i, {}).get("hidden")}
        self.raters = [user for user, own in self.users.items() if rated(own)]
        self.rated_items = [item for item, own in self.items.items() if rated(own)]
        self.ratings = [r for own in self.entries.values() for r, _ in own if r is not None]
        activity = {
            (e["timestamp"], e["user_id"], e["item_id"])
            for e in events
            if e.get("type", "rating") in ("rating", "interaction")
        }
        self.now = sorted(activity)[-3][0]
        self.item_similarity, self.user_similarity = cache(self.item_similarity), cache(self.user_similarity)
        self.terms = {item: terms for item, entry in self.catalog.items() if (terms := _terms(entry))}
        self.frequency = Counter(term for terms in self.terms.values() for term in terms)

    def clip(self, rating):
        return min(max(rating, min(self.ratings)), max(self.ratings)) if len(self.ratings) >= 100 else rating

    def liked(self, user):
        least = min(fmean(self.ratings), 0.7 * max(self.ratings) + 0.3 * min(0, *self.ratings))
        return [item for item, rating in self.users[user].items() if rating is None or rating >= least]

    def item_similarity(self, a, b, measure, shrinkage=0):
        value, n = similarity(self.items[a], self.items[b], measure, self.raters, shrinkage)
        if measure is None and n:
            orders = (list(self.users[user]) for user in self.items[a].keys() & self.items[b].keys())
            steps = (abs(order.index(a) - order.index(b)) for order in orders)
            near = sum(STEP_WEIGHTS[step] for step in steps if step < len(STEP_WEIGHTS)) / 12
            value *= 1 + 3 * near * (n - 1) / n**2
        return value, n

    def user_similarity(self, a, b, measure, shrinkage=0):
        return similarity(self.users[a], self.users[b], measure, self.rated_items, shrinkage)

    def slope_one(self, user, item, variant="weighted"):
        votes, counts, theirs = [], [], rated(self.items[item])
        for own, rating in rated(self.users[user]).items():
            gaps = [theirs[other] - r for other, r in rated(self.items[own]).items() if other in theirs]
            if gaps and own != item:
                votes.append(rating + fmean(gaps))
                counts.append(len(gaps))
        return fmean(votes, counts if variant == "weighted" else None) if votes else None, sum(counts)

    def item_knn(self, user, item, similarity="euclidean", neighbors=40, centered=False, shrinkage=0):
        def mean(item):
            return fmean(rated(self.items[item]).values()) if centered else 0

        if centered and not rated(self.items[item]):
            return None, 0
        votes, support = {}, 0
        for own, rating in rated(self.users[user]).items():
            if own != item:
                weight, n = self.item_similarity(own, item, similarity, shrinkage)
                votes[own], support = (weight, rating - mean(own)), support + n
        offset, _ = _weighted_mean(votes, neighbors)
        return None if offset is None else mean(item) + offset, support

    def user_knn(self, user, item, similarity="euclidean", neighbors=40, centered=False, shrinkage=0):
        def mean(user):
            return fmean(rated(self.users[user]).values()) if centered else 0

        if centered and not rated(self.users[user]):
            return None, 0
        votes = {
            other: (self.user_similarity(user, other, similarity, shrinkage)[0], rating - mean(other))
            for other, rating in rated(self.items[item]).items()
            if other != user
        }
        offset, support = _weighted_mean(votes, neighbors)
        return None if offset is None else mean(user) + offset, support

    def content(self, user, item):
        vector, liked = self._vector(item), self.liked(user)
        total = sum(
            weight * vector.get(term, 0) for own in liked for term, weight in self._vector(own).items()
        )
        return total / len(liked) if total else None, 0

    def popular(self, user, item):
        return len(self.entries.get(item, ())), 0

    def trending(self, user, item):
        times = [time for _, time in self.entries.get(item, ()) if time]
        count = sum(0.5 ** (max(self.now - time, 0) / (3 * DAY)) for time in times)
        return count if count >= 1e-9 else None, 0

    def top_rated(self, user, item):
        own = [rating for rating, _ in self.entries.get(item, ()) if rating is not None]
        return (sum(own) + 10 * fmean(self.ratings)) / (len(own) + 10) if own else None, len(own)

    def _vector(self, item):
        def quarters(count):
            return round(4 * math.log2(count)) / 4

        weights = {
            term: emphasis * (1 + quarters(len(self.terms)) - quarters(self.frequency[term]))
            for term, emphasis in self.terms.get(item, {}).items()
        }
        return {term: weight / math.hypot(*weights.values()) for term, weight in weights.items()}


def _terms(entry):
    return {
        **{("category", name): 2 for name in entry.get("categories", [])},
        **{("tag", name.lower()): 2 for name in entry.get("tags", [])},
        **{("word", word): 1 for word in re.findall(r"\w+", entry.get("title", "").lower())},
    }


def stream(seed, users, items, count, scale):
    """Events of every type, with distinct times and a long tail of items."""
    draw, events = random.Random(seed), []
    words = ["Red", "red", "Night", "River", "of", "the", "Zoë", "7"]
    for time in draw.sample(range(1, 40 * DAY), count):
        kind = draw.choices(["rating", "interaction", "delete", "forget_user", "item"], [70, 12, 6, 0.2, 14])[
            0
        ]
        item = draw.randrange(items + 5) if kind == "item" else int(items * draw.random() ** 2)
        event = {
            "type": kind,
            "timestamp": time,
            "user_id": f"u{draw.randrange(users)}",
            "item_id": f"i{item}",
        }
        if kind == "rating":
            event["rating"] = draw.choice(scale)
        if kind == "item":
            fields = {
                "title": " ".join(draw.sample(words, draw.randrange(4))),
                "categories": draw.sample("abcd", draw.randrange(3)),
                "tags": draw.sample(["a", "Slow", "slow", "loud"], draw.randrange(3)),
                "hidden": draw.random() < 0.1,
            }
            event |= dict(draw.sample(sorted(fields.items()), 3))
        events.append(event)
    return events
