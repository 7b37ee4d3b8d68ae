"""The blend's signals and the default predictor, restated from the events with dicts and loops."""

import math
import random
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import fmean, pstdev

STEPS = dict(enumerate([12, 8, 6, 4, 3, 3, 2, 2, 1, 1], 1))
DAY = 86_400


def stream(seed, users, items, longest):
    """Ratings and interactions in visits, with no repeats; then a catalogue that lacks some items."""
    rng, events = random.Random(seed), []
    for user in range(users):
        time = 1e9 + rng.uniform(0, 40 * DAY)
        for item in rng.sample(range(items), rng.randint(1, longest)):
            time += rng.choice([DAY / 2] + [60] * (5 if user % 2 else 99)) + rng.random()
            kind = {"rating": rng.randint(1, 5)} if rng.random() < 0.8 else {"type": "interaction"}
            events.append({"user_id": f"u{user}", "item_id": f"i{item}", "timestamp": time, **kind})
    catalog = [
        {"type": "item", "item_id": f"i{item}", "tags": [f"t{tag}" for tag in rng.sample(range(30), 3)]}
        for item in range(3, items + 5)
    ]
    return sorted(events, key=lambda event: event["timestamp"]) + catalog


class Twin:
    def __init__(self, events):
        self.histories, self.audiences, tags = defaultdict(list), defaultdict(dict), {}
        for event in events:
            if event.get("type") == "item":
                tags[event["item_id"]] = event["tags"]
                continue
            history, rating, time = self.histories[event["user_id"]], event.get("rating"), event["timestamp"]
            self.audiences[event["item_id"]][event["user_id"]] = (len(history), rating, time)
            history.append((event["item_id"], rating, time))
        entries = [entry for history in self.histories.values() for entry in history]
        ratings = [rating for _, rating, _ in entries if rating is not None]
        self.mean, self.spread = fmean(ratings), pstdev(ratings)
        self.now = sorted(time for *_, time in entries)[-3]
        self.having = Counter(tag for own in tags.values() for tag in own)
        self.vectors = defaultdict(dict)
        for item, own in tags.items():
            vector = {tag: _quarters(len(tags)) + 4 - _quarters(self.having[tag]) for tag in own}
            self.vectors[item] = {tag: x / math.hypot(*vector.values()) for tag, x in vector.items()}

    def users(self, item):
        return len(self.audiences[item])

    def ratings(self, item):
        return {user: rating for user, (_, rating, _) in self.audiences[item].items() if rating is not None}

    def trend(self, item, days):
        return sum(2 ** (min(t - self.now, 0) / (days * DAY)) for *_, t in self.audiences[item].values())

    def offset(self, item, damping):
        ratings = self.ratings(item).values()
        return sum(rating - self.mean for rating in ratings) / (len(ratings) + damping)

    def link(self, a, b):
        """Shared users, and the sequence weights of b after a and of b on either side."""
        ours, theirs = self.audiences[a], self.audiences[b]
        gaps = [theirs[user][0] - ours[user][0] for user in ours if user in theirs and a != b]
        return len(gaps), sum(STEPS.get(gap, 0) for gap in gaps), sum(STEPS.get(abs(gap), 0) for gap in gaps)

    def moments(self, a, b):
        """Over those who rated both: their number, and the centred sums of products and of squares."""
        ours, theirs = self.ratings(a), self.ratings(b)
        x, y = ([side[user] for user in ours if user in theirs] for side in (ours, theirs))
        x, y = [r - fmean(x) for r in x], [r - fmean(y) for r in y]
        return len(x), _dot(x, y), _dot(x, x), _dot(y, y)

    def cosine(self, a, b):
        return sum(x * self.vectors[b].get(tag, 0) for tag, x in self.vectors[a].items())

    def recent(self, user):
        """The items newest first, with their trust and feeling; and the length of the latest visit."""
        history, visit = self.histories[user][::-1][:40], 1
        while visit < len(history) and history[visit - 1][2] - history[visit][2] <= 1800:
            visit += 1
        items, ratings, _ = zip(*history[: max(visit, 20)], strict=True)
        own_mean = fmean([self.mean] * 3 + [r for r in ratings if r is not None])
        trust = [1 if r is None or r >= min(self.mean, 3.5) else 0.5 for r in ratings]
        feeling = [0 if r is None else min(max((r - own_mean) / self.spread, -2), 2) for r in ratings]
        return items, trust, feeling, visit

    def context(self, user):
        (items, trust, _, visit), history = self.recent(user), self.histories[user]
        few, theme = _fading(len(items), 2), Counter()
        for item, weight, share in zip(items, trust, few, strict=True):
            theme.update({tag: weight * share * x for tag, x in self.vectors[item].items()})
        steps = [
            max(self.link(a, b)[2] / 12 - 1, 0) / math.sqrt((self.users(a) + 1) * (self.users(b) + 1))
            for a, b in pairwise(items[:6])
        ]
        most_users = max(map(len, self.audiences.values()))
        return {
            "always": 1,
            "away": min(math.log1p(max(self.now - history[-1][2], 0) / 60) / 8, 1.25),
            "newcomer": 2 / (1 + math.sqrt(len(history))),
            "long_visit": math.log(visit) / 4,
            "mainstream": _dot(few, map(self.fame, items)) / math.log(most_users + 2),
            "on_a_path": min(sum(map(math.sqrt, steps)), 1.5),
            "one_theme": min(3 * sum(x * x for x in theme.values()), 1.5) * (len(items) > 3),
        }

    def fame(self, item):
        return math.log1p(self.users(item))

    def freshness(self, item):
        return math.log1p(self.trend(item, 30) / 0.3) - self.fame(item)

    def signals(self, user, b):
        items, trust, feeling, visit = self.recent(user)
        few, some, many = (_fading(len(items), steps) for steps in (2, 6, 20))
        last, in_visit = [1], [1 / visit] * visit
        both, after, near = zip(*(self.link(a, b) for a in items), strict=True)
        norms = [math.sqrt((self.users(a) + 1) * (self.users(b) + 1)) for a in items]
        shared = [x / norm for x, norm in zip(both, norms, strict=True)]
        beside = [x / 12 / norm for x, norm in zip(near, norms, strict=True)]
        content = [self.cosine(a, b) for a in items]

        def mean(weights, values):
            return sum(w * t * x for w, t, x in zip(weights, trust, values, strict=False))

        def logged(gain, weights, values):
            return math.log1p(gain * mean(weights, values))

        def best_weight(tag):
            return max(trust[k] * 2 ** (-k / 20) * self.vectors[a].get(tag, 0) for k, a in enumerate(items))

        def likeness(a):
            return 1 / (
                1 + 4 * (self.fame(a) - self.fame(b)) ** 2 + (self.freshness(a) - self.freshness(b)) ** 2
            )

        strong = [(f, *self.moments(a, b)[:2]) for a, f in zip(items, feeling, strict=True) if abs(f) > 0.5][
            :4
        ]
        agreement = sum(f * products / (n + 10) for f, n, products in strong) / self.spread**2
        felt = [f * x for f, x in zip(feeling, shared, strict=True)]
        acclaim = self.offset(b, 5) / self.spread
        lives = {"trend_6h": 0.25, "trend_3d": 3, "trend_30d": 30, "trend_365d": 365}
        return {
            "users": self.fame(b),
            **{name: math.log1p(self.trend(b, days) / 0.3) for name, days in lives.items()},
            "mean_rating": acclaim,
            "follows": logged(
                300, few, [x / 12 / (self.users(a) + 1) for x, a in zip(after, items, strict=True)]
            ),
            "beside_last": logged(100, last, beside),
            "beside_visit": logged(300, in_visit, beside),
            "beside_many": 2 * logged(10, some, map(math.sqrt, beside)),
            "beside_best": logged(1e5, many, [x**2 for x in beside]) / 2,
            "closeness": logged(100, many, [x / 12 / (n + 3) for x, n in zip(near, both, strict=True)]),
            "shared_last": logged(50, few, shared),
            "shared_visit": logged(50, in_visit, shared),
            "shared_best": logged(1e5, many, [x**4 for x in shared]) / 4,
            "opinion": 5 * _dot(many, felt) / (mean(many, shared) + 0.05),
            "agreement": 2 * agreement / math.sqrt(len(strong) + 1),
            "content_last": 3 * mean(last, content),
            "content_few": logged(30, few, content),
            "content_many": logged(50, many, content),
            "content_best": 3 * sum(x * best_weight(tag) for tag, x in self.vectors[b].items()),
            "like_fame": 3 * _dot(some, map(likeness, items)),
            "like_freshness": -abs(self.freshness(b) - _dot(some, map(self.freshness, items))),
            "like_acclaim": 3 * acclaim * _dot(some, [self.offset(a, 5) / self.spread for a in items]),
        }

    def grade(self, user, b, crowd_share):
        """The first stage's, for rows too small to have faint links."""
        items, trust, _, visit = self.recent(user)
        lift = crowd_share * (3 if self.now - self.histories[user][-1][2] > 1800 else 0.3)
        for back, a in enumerate(items[: min(max(visit, 5), 12)]):
            both, _, near = self.link(a, b)
            lift += 0.9**back * trust[back] * (near + 0.4 * both) / (84 * (self.users(a) + 3))
        for back, a in enumerate(items[:3]):
            common = [tag for tag in self.vectors[a] if tag in self.vectors[b] and self.having[tag] <= 100]
            lift += sum(0.06 * trust[back] / ((back + 1) * (self.having[tag] + 3)) for tag in common)
        return lift / (self.users(b) + 3) ** 0.25

    def predict(self, user, b):
        residuals = {
            a: r - self.mean - self.offset(a, 4) for a, r, _ in self.histories[user] if r is not None
        }
        own, noise = sum(residuals.values()) / (len(residuals) + 3), 0.15 * self.spread**2
        total, weights = 0, 0.015
        for a in residuals.keys() - {b}:
            n, products, ours, theirs = self.moments(a, b)
            closeness = products / math.sqrt((ours + noise) * (theirs + noise)) * n / (n + 60)
            closeness += 0.65 * n / math.sqrt(max(len(self.ratings(a)) * len(self.ratings(b)), 1))
            weight = max(closeness + 0.6 * self.cosine(a, b), 0) ** 5
            total, weights = total + weight * (residuals[a] - own), weights + weight
        return min(max(self.mean + self.offset(b, 4) + own + total / weights, 1), 5)


def _quarters(count):
    return round(4 * math.log2(count))


def _fading(length, half_life):
    weights = [2 ** (-back / half_life) for back in range(length)]
    return [weight / sum(weights) for weight in weights]


def _dot(xs, ys):
    return sum(x * y for x, y in zip(xs, ys, strict=True))
