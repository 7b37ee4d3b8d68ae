"""The statistics equal a batch computation over the current histories."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys_core.batch import INTERACTION, SECOND, Batch
from recsys_core.config import Config
from recsys_core.events import parse_event
from recsys_core.state import snapshot
from recsys_core.state.audiences import LENGTH
from recsys_core.state.cells import delta_cells, load_cells, sum_cells
from recsys_core.state.ledger import Ledger
from recsys_core.state.model import Model
from recsys_core.state.trends import HALF_LIVES
from tests.state import twin

windows = st.sampled_from([1, 3, 14, 3000])
seeded = settings(max_examples=120, derandomize=True, deadline=None)


def batch_of(events):
    return Batch.of(map(parse_event, events))


def totals(ratings):
    rated = [round(rating * 1000) for rating in ratings if rating is not None]
    return [len(ratings), len(rated), sum(rated), sum(rating * rating for rating in rated)]


def check(model, events):
    histories, window = twin.histories(events), model.config.max_history
    texts, numbers = model.items.texts, model.items.numbers
    found = {
        user: [
            (texts[item], None if value == INTERACTION else value / 1000, time / SECOND)
            for item, value, time in model.histories.entries(number).tolist()
        ]
        for user, number in model.users.numbers.items()
    }
    assert {user: history for user, history in found.items() if history} == histories

    pairs = twin.pair_sums(histories, window)
    assert model.pairs.size == len(pairs)
    for a, b in [*pairs, *((a, b) for a in texts[:8] for b in texts)]:
        assert model.pairs.cell(numbers[a], numbers[b]).tolist() == pairs.get((a, b), [0] * 9)

    entries = [entry for history in histories.values() for entry in history]
    recent = [entry for history in histories.values() for entry in history[-window:]]
    for item, number in numbers.items():
        assert model.sums.items[number].tolist() == totals([r for i, r, _ in entries if i == item])
        in_window = [r for i, r, _ in recent if i == item]
        assert model.sums.item_windows[number].tolist() == totals(in_window)
        assert model.audiences.table[number, LENGTH] == len(in_window)
        ages = np.array([max(model.clock.now - t * SECOND, 0) for i, _, t in entries if i == item and t])
        decayed = np.exp2(-ages[:, None] / HALF_LIVES).sum(axis=0)
        assert model.trends.counts(np.array([number]))[0] == pytest.approx(decayed, abs=2e-9)
    for user, history in histories.items():
        own = totals([rating for _, rating, _ in history[-window:]])
        assert model.sums.user_windows[model.users.numbers[user]].tolist() == own
    ratings = [round(r * 1000) for _, r, _ in entries if r is not None]
    assert model.sums.rating_range == ((min(ratings), max(ratings)) if ratings else None)
    assert model.sums.rated_items == len({i for i, r, _ in recent if r is not None})


@seeded
@given(twin.streams(), windows)
def test_any_stream_in_any_batches(batches, window):
    model, at_once = Model(Config(max_history=window)), Model(Config(max_history=window))
    for events in batches:
        model.apply(batch_of(events))
    events = [event for batch in batches for event in batch]
    check(model, events)
    at_once.apply(Batch.join([*map(batch_of, batches)]))
    assert at_once.clock.now == model.clock.now


@seeded
@given(twin.streams(), windows, st.floats(0, 1))
def test_a_restored_model_carries_on(batches, window, share):
    ledger, tails, cells, catalog = Ledger(Config(max_history=window)), [], [], []
    stored = max(1, int(len(batches) * share))
    for events in batches[:stored]:
        changes = ledger.apply(batch_of(events))
        tails.append(snapshot.changed_tails(ledger, changes))
        catalog += snapshot.catalog_events(ledger, changes.catalog)
        even = changes.pairs.items % 2 == 0
        cells += [delta_cells(changes.pairs, even), delta_cells(changes.pairs, ~even)]

    model = Model(ledger.config, ledger.salt)
    later = snapshot.join_tails(tails[len(tails) // 2 :], whole=False)
    histories = [snapshot.join_tails([*tails[: len(tails) // 2], later])]
    snapshot.restore(model, ledger.items.texts, catalog, histories, ledger.forgotten, ledger.clock.newest)
    load_cells(model, [sum_cells(cells)])
    assert model.catalog.entries == ledger.catalog.entries
    assert model.clock.now == ledger.clock.now
    for events in batches[stored:]:
        model.apply(batch_of(events))
    check(model, [event for batch in batches for event in batch])
