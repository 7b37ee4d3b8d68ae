"""The rules of the model, restated with dicts and loops."""

from collections import defaultdict

from hypothesis import strategies as st

from recsys_core.state.layout import STEP_WEIGHTS


def histories(events):
    """Each user's (item, rating or None, time), oldest first, from events that all have a timestamp."""
    facts, forgotten = defaultdict(dict), {}
    for arrival, event in enumerate(events):
        kind, time = event.get("type", "rating"), event["timestamp"]
        if kind == "forget_user":
            forgotten[event["user_id"]] = max(time, forgotten.get(event["user_id"], -1))
        elif kind != "item":
            own, rating = facts[event["user_id"], event["item_id"]], event.get("rating")
            if kind not in own or (time >= own[kind][0] and (time, rating) != own[kind][::2]):
                own[kind] = (time, arrival, rating)
    placed = defaultdict(list)
    for (user, item), own in facts.items():
        undone = max(forgotten.get(user, -1), own.pop("delete", (-1,))[0])
        live = {kind: fact for kind, fact in own.items() if fact[0] > undone}
        if live:
            place = max(fact[:2] for fact in live.values())
            placed[user].append((place, item, live["rating"][2] if "rating" in live else None))
    return {user: [(item, rating, at[0]) for at, item, rating in sorted(own)] for user, own in placed.items()}


def pair_sums(histories, window):
    """The nine sums of each directed pair, with ratings in thousandths."""
    sums = defaultdict(lambda: [0] * 9)
    for history in histories.values():
        recent = history[-window:]
        for i, (item_a, a, _) in enumerate(recent):
            for j, (item_b, b, _) in enumerate(recent):
                if i == j:
                    continue
                step = int(STEP_WEIGHTS[abs(i - j)]) if abs(i - j) < len(STEP_WEIGHTS) else 0
                added = [1, step * (j > i), step * (j < i)]
                if a is not None and b is not None:
                    x, y = round(a * 1000), round(b * 1000)
                    added += [1, y - x, x, x * x, y * y, x * y]
                for field, amount in enumerate(added):
                    sums[item_a, item_b][field] += amount
    return dict(sums)


SCALES = ([1, 2, 3, 4, 5], [0, 0.5, 3.5, 5], [-1000, -0.001, 0, 2, 999.999], [0], [-2, -1])


@st.composite
def streams(draw):
    """Batches of every event type, with late events, ties and duplicates."""
    random = draw(st.randoms(use_true_random=True))
    users, items = draw(st.integers(1, 12)), draw(st.sampled_from([2, 6, 30, 120]))
    times, scale = draw(st.sampled_from([3, 50, 10**6])), draw(st.sampled_from(SCALES))
    drift = draw(st.sampled_from([0, 20_000]))
    events = []
    for index in range(draw(st.sampled_from([1, 5, 40, 300]))):
        kind = random.choices(["rating", "interaction", "delete", "forget_user", "item"], [60, 20, 15, 1, 3])[
            0
        ]
        event = {"type": kind, "timestamp": random.randrange(times) + drift * index}
        if kind != "item":
            event["user_id"] = f"u{random.randrange(users)}"
        if kind != "forget_user":
            event["item_id"] = f"i{random.randrange(items)}"
        if kind == "rating":  # the unit and range of the ratings widen as they come
            event["rating"] = random.choice(scale if index > 20 else scale[3:4] or scale)
        if kind == "item":
            event |= random.choice(
                [{"title": f"t{index}"}, {"hidden": index % 2 == 0}, {"categories": ["c"]}]
            )
        events.append(random.choice(events) if events and random.random() < 0.1 else event)
    size = draw(st.sampled_from([1, 7, 60, 1000]))
    return [events[start : start + size] for start in range(0, len(events), size)]
