import zlib
from contextlib import suppress

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from recsys_core.errors import InvalidQuery
from streams.store import Damaged, kafka_position, merge_positions
from streams.store.codec import pack, unpack
from streams.store.positions import Position
from streams.store.snapshot import Snapshot
from tests.store.helpers import forget, mixed, write


@settings(max_examples=150)
@given(
    arrays.arrays(
        st.sampled_from(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f8"]), st.integers(0, 700)
    )
)
def test_any_column_comes_back(column):
    back = unpack(pack({"column": column, "texts": ["é", ""]}))
    assert back["texts"] == ["é", ""]
    assert back["column"].dtype == column.dtype
    np.testing.assert_array_equal(back["column"], column)


def test_one_odd_value_among_round_ones_is_kept():
    column = np.arange(10_000) * 500
    column[4_321] += 1
    np.testing.assert_array_equal(unpack(pack({"column": column}))["column"], column)


def test_every_flipped_bit_and_every_cut_is_noticed():
    value = pack({"column": np.arange(100) ** 2, "texts": ["a", "b"]})
    flipped = [
        bytes([*value[:i], value[i] ^ 1 << bit, *value[i + 1 :]])
        for i in range(len(value))
        for bit in range(8)
    ]
    for broken in [*flipped, *(value[:length] for length in range(len(value)))]:
        with pytest.raises(Damaged):
            unpack(broken)


def test_nonsense_under_a_right_checksum_is_damage_and_never_a_crash(store):
    write(store, [*mixed(300), forget("user-1"), {"type": "item", "item_id": "i1", "title": "One"}])
    sound, rng, refused = Snapshot.fetch(store.namespace), np.random.default_rng(0), 400
    for attempt in range(400):
        index = attempt % len(sound.manifest.segments)
        segment = sound.manifest.segments[index]
        content = bytearray(zstandard.decompress(sound.values[segment.name][4:]))
        for place in rng.integers(0, len(content), rng.integers(1, 4)):
            content[place] = rng.choice([rng.integers(256), ord("9"), ord("-")])
        packed = zstandard.compress(bytes(content))
        value = zlib.crc32(packed).to_bytes(4, "little") + packed
        sound.manifest.segments[index] = segment._replace(bytes=len(value))
        with suppress(Damaged):
            Snapshot(sound.manifest, sound.values | {segment.name: value}).model(store.config())
            refused -= 1
        sound.manifest.segments[index] = segment
    assert refused > 200


def test_positions_merge_to_the_furthest():
    merged = merge_positions("5-1", kafka_position({"t/0": 7, "t/1": 2}), None, "12-0", "t/0:3")
    assert merged == "12-0,t/0:7,t/1:2"
    assert Position.parse(merged).covers(Position.parse("9-9,t/0:7"))
    assert not Position.parse(merged).covers(Position.parse("t/2:1"))
    with pytest.raises(InvalidQuery, match="after"):
        Position.parse("yesterday")
