import io
from dataclasses import asdict

import pytest

from recsys_core import Recommender, recompute
from streams.errors import SlopestreamError
from streams.settings import Settings
from streams.store import Damaged, DeadLetter, Span, Store
from streams.store.backup import export, restore
from streams.store.codec import pack, unpack
from streams.store.pairs import read_pair
from streams.store.repair import repair
from streams.store.verify import verify
from tests.store.helpers import (
    assert_holds,
    batch,
    forget,
    keys,
    load,
    mixed,
    new_writer,
    pairs_of,
    rating,
    segments,
    write,
)

pytestmark = pytest.mark.usefixtures("tiny_blocks")
EVENTS = [
    {"type": "item", "item_id": "unrated", "title": "New", "timestamp": 5},
    *mixed(400),
    forget("user-3"),
]


@pytest.fixture
def filled(store, tiny_blocks):
    write(store, EVENTS, size=67)
    return store


@pytest.fixture
def empty(redis, namespace):
    return Store(redis, Settings(namespace=f"{namespace}-copy"))


def spoil(store, segment):
    store.namespace.call("SETRANGE", segment.key, 20, b"spoilt")


def test_a_pair_read_from_redis_is_the_librarys(filled):
    write(filled, more := [rating("new", "i3"), rating("new", "i20", 1, 1001)])
    library = Recommender()
    library.update(EVENTS + more)
    for a, b in [
        ("i3", "i20"),
        ("i20", "i3"),
        ("i1", "i2"),
        ("i24", "i0"),
        ("i1", "unrated"),
        ("i1", "?"),
        ("i1", "i1"),
    ]:
        assert asdict(read_pair(filled, a, b)) == pytest.approx(asdict(library.pair(a, b)))
    assert read_pair(filled, "i3", "i20").count > 1


def test_verify_counts_what_it_checked(filled, monkeypatch):
    monkeypatch.setattr(recompute, "PIECE", 100)
    filled.append(batch([rating("late", "i1")]))
    verdict, model = verify(filled), load(filled)
    assert verdict.ok
    assert (verdict.users, verdict.items, verdict.events_waiting) == (11, 26, 1)
    assert (verdict.ratings, verdict.pairs) == (model.sums.ratings, len(pairs_of(model)))


def test_a_wrong_sum_under_a_right_checksum_is_found_and_repaired(filled):
    writer = new_writer(filled)
    segment = segments(filled, "pairs")[0]
    columns = unpack(filled.namespace.call("GET", segment.key))
    columns["8"][0] ^= 1
    writer._draft.put("pairs", segment.block, segment.weight, pack(columns))
    writer._draft.drop([segment])
    writer.commit()
    assert "the sums of 1 pairs differ" in verify(filled).problems[0]
    assert repair(filled) is None
    assert verify(filled).ok


@pytest.mark.parametrize("harm", [spoil, lambda store, segment: store.namespace.call("DEL", segment.key)])
def test_a_damaged_block_is_detected_and_repaired(filled, harm):
    segment = segments(filled, "pairs")[-1]
    harm(filled, segment)
    with pytest.raises(Damaged, match=f"{segment.name}.*--repair"):
        load(filled)
    with pytest.raises(Damaged):
        export(filled, io.BytesIO())
    assert segment.name in verify(filled).problems[0]
    assert repair(filled) is None
    write(filled, replay := [rating("user-3", "i1")])
    assert_holds(model := load(filled), EVENTS + replay)
    assert model.catalog.title(model.items.numbers["unrated"]) == "New"


def test_repair_keeps_what_is_readable_and_says_what_is_not(filled):
    spoil(filled, segment := segments(filled, "histories")[0])
    filled.append(batch([rating("ann", "a")]))
    filled.namespace.call("HSET", "bodies", filled.namespace.call("HGET", "meta", "head_token"), b"spoilt")
    assert f"{segment.name} of the histories, a log entry" in repair(filled)
    assert [alert.name for alert in filled.alerts()] == ["data_lost"]
    assert verify(filled).ok
    write(filled, EVENTS)
    assert_holds(load(filled), EVENTS)


def test_repair_without_the_item_ids_changes_nothing(filled):
    spoil(filled, segments(filled, "items")[0])
    before = segments(filled)
    with pytest.raises(SlopestreamError, match="restore a backup"):
        repair(filled)
    assert segments(filled) == before


def test_repair_changes_max_history(filled):
    repair(filled, max_history=3)
    model = load(filled)
    assert model.config.max_history == 3
    assert_holds(model, EVENTS)


def exported(store):
    export(store, file := io.BytesIO())
    return file.getvalue()


def test_a_backup_holds_everything(filled, empty):
    repair(filled, max_history=9)
    filled.append_weights({"samples": 1})
    new_writer(filled).write_back()
    filled.append(
        batch(late := mixed(30, seed=1)), [Span("t/0", None, 31)], [DeadLetter("t", 0, 4, "{", "bad")]
    )
    assert restore(empty, io.BytesIO(exported(filled))).events == len(EVENTS + late)

    for name in ("events", "offsets", "dead_letters", "dead_letter_count", "max_history"):
        assert getattr(empty.status(), name) == getattr(filled.status(), name)
    writer = write(empty, [rating("user-3", "i1")])
    assert (writer.manifest.progress.weights, writer.manifest.progress.offsets) == (
        {"samples": 1},
        {"t/0": 31},
    )
    assert_holds(load(empty), EVENTS + late)


def test_a_broken_backup_restores_nothing(filled, empty):
    sound, before = exported(filled), keys(empty)
    flipped = [
        sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in range(0, len(sound), len(sound) // 20)
    ]
    for broken in [b"", sound[:-1], sound[: len(sound) // 2], *flipped]:
        with pytest.raises(SlopestreamError, match=r"damaged|not a file"):
            restore(empty, io.BytesIO(broken))
        assert keys(empty) == before
    with pytest.raises(SlopestreamError, match="already holds data"):
        restore(filled, io.BytesIO(sound))
