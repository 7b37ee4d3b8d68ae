"""Users' ids, and the array positions that stand for them."""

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

    def add(self, ids: list[str]) -> Array:
        """The numbers of distinct ids, new or known."""
        find = self.numbers.get
        numbers = np.array([find(text, -1) for text in ids], np.int32)
        unknown = (numbers < 0).nonzero()[0]
        if len(unknown):
            numbers[unknown] = self._register([ids[position] for position in unknown.tolist()])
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
