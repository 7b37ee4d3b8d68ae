"""The pacer, on a clock of our own."""

import pytest

from streams.pacing import Pacer


def pauses(pacer, rate, seconds, start=100.0):
    """The pause after each turn, when events come evenly and a turn waits for at least one."""
    now, gap = start, 0
    while now < start + seconds:
        gap = max(gap, 1 / rate)
        now += gap
        yield (gap := pacer.pause_after(round(gap * rate), now))


def test_sparse_events_and_short_bursts_never_wait():
    assert not any(pauses(Pacer(), 15, seconds=60))
    assert not any(pauses(Pacer(), 1000, seconds=0.015))


@pytest.mark.parametrize(("rate", "longest"), [(100, 0.05), (800, 0), (50_000, 0.02)])
def test_the_pause_in_a_steady_stream(rate, longest):
    assert list(pauses(Pacer(), rate, seconds=10))[-20:] == pytest.approx([longest] * 20)


def test_a_quiet_second_ends_the_pacing():
    pacer = Pacer()
    assert any(list(pauses(pacer, 100, seconds=10)))
    assert not any(pauses(pacer, 1000, seconds=0.015, start=111.5))
