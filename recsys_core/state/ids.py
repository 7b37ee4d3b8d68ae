"""Users' ids, and the array positions that stand for them."""

from itertools import repeat
from zlib import crc32

import numpy as np

from recsys_core.arrays import Array, grown


class Ids:
    """Numbers differ between processes, so ties are broken by `keys`, a hash of the id."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.texts: list[str] = []  # empty where the number is free
        self.keys: Array = np.zeros(0, np.int64)
        self._free: list[int] = []

    def __len__(self) -> int:
        """How many numbers have been handed out, free ones included."""
        return len(self.texts)

    def find(self, ids: list[str]) -> Array:
        """Their numbers, or -1."""
        return np.fromiter(map(self.numbers.get, ids, repeat(-1)), np.int32, len(ids))

    def add(self, ids: list[str]) -> Array:
        """The numbers of distinct ids, new or known."""
        if ids is self.texts:
            return np.arange(len(ids), dtype=np.int32)
        numbers = self.find(ids)
        unknown = (numbers < 0).nonzero()[0]
        if len(unknown):
            numbers[unknown] = self._register([*map(ids.__getitem__, unknown.tolist())])
        return numbers

    def remove(self, number: int) -> None:
        del self.numbers[self.texts[number]]
        self.texts[number] = ""
        self.keys[number] = 0
        self._free.append(number)

    def _register(self, ids: list[str]) -> list[int]:
        numbers = [self._free.pop() for _ in range(min(len(ids), len(self._free)))]
        for number, text in zip(numbers, ids, strict=False):
            self.texts[number] = text
        appended = ids[len(numbers) :]
        numbers += range(len(self.texts), len(self.texts) + len(appended))
        self.texts += appended
        self.numbers.update(zip(ids, numbers, strict=True))
        self.keys = grown(self.keys, len(self.texts))
        # Two hashes, since half a million ids would collide in one.
        self.keys[numbers] = [crc32(raw) << 31 ^ crc32(raw[::-1]) for raw in map(str.encode, ids)]
        return numbers
