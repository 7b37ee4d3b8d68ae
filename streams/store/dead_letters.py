"""Messages that could not become events. All are counted, and the newest are kept."""

import re
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

import orjson

from streams.store.namespace import Namespace, Script

KEPT = 1000
MAX_TEXT = 2000
ERASED = "(erased: it named a forgotten user)"

_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
# A broken message has no fields, so every stretch between likely separators may be an id.
_STRETCHES = [re.compile(pattern) for pattern in (r"\w+", r"[\w.@+-]+", r"""[^"',;\t\n\\]+""")]

_REPLACE = Script(
    "dead",
    """
even_when_full()
for _, index in ipairs(redis.call('LPOS', dead, ARGV[1], 'COUNT', 0)) do
  redis.call('LSET', dead, index, ARGV[2])
end
""",
)


@dataclass(frozen=True, slots=True)
class DeadLetter:
    topic: str
    partition: int
    offset: int
    payload: str
    reason: str
    user_id: str | None = None  # whose message it is, if that is known
    time: float = field(default_factory=time.time)

    def encode(self) -> bytes:
        return orjson.dumps(
            asdict(self) | {"payload": self.payload[:MAX_TEXT], "reason": self.reason[:MAX_TEXT]}
        )

    @classmethod
    def decode(cls, stored: bytes) -> "DeadLetter":
        return cls(**orjson.loads(stored))


class Eraser:
    """Blanks the dead letters that name a forgotten user, whenever they arrive."""

    def __init__(self, namespace: Namespace, is_forgotten: Callable[[str], bool]) -> None:
        self._namespace = namespace
        self._is_forgotten = is_forgotten
        self._count: bytes | None = None
        self._clean: set[bytes] = set()

    def sweep(self, just_forgotten: Collection[str]) -> None:
        count = self._namespace.call("HGET", "meta", "dead_letters")
        if just_forgotten:
            self._clean.clear()
        elif count == self._count:
            return
        # While an id is still known as text, it is found even where no separator marks it.
        unusual = [user_id for user_id in just_forgotten if not user_id.isalnum()]

        def names_one(text: str) -> bool:
            return any(user_id in text for user_id in unusual) or any(map(self._is_forgotten, _ids_in(text)))

        letters = set(self._namespace.call("LRANGE", "dead", 0, -1))
        for stored in letters - self._clean:
            letter = DeadLetter.decode(stored)
            owned = letter.user_id is not None and self._is_forgotten(letter.user_id)
            if owned or (letter.payload != ERASED and names_one(letter.payload)):
                reason = ERASED if names_one(letter.reason) else letter.reason
                blank = replace(letter, payload=ERASED, reason=reason, user_id=None)
                self._namespace.run(_REPLACE, stored, blank.encode())
        self._count, self._clean = count, letters


def _ids_in(text: str) -> set[str]:
    found = {stretch for pattern in _STRETCHES for stretch in pattern.findall(text)}
    for quoted in _QUOTED.findall(text):
        with suppress(orjson.JSONDecodeError):
            found.add(orjson.loads(quoted))
    return found
