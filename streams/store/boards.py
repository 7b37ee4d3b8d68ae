"""Notices that expire by Redis's clock: the reports of running processes, and alerts."""

from dataclasses import dataclass
from typing import Any

import orjson

from streams.store.namespace import Namespace, Script

_PUT = Script(
    "",
    """
even_when_full()
local name, lifetime, content = unpack(ARGV)
redis.call('HSET', KEYS[2], name, string.format('%d %d ', now(), now() + lifetime) .. content)
""",
)

_READ = Script(
    "",
    """
local time, live, all = now(), {}, redis.call('HGETALL', KEYS[2])
for i = 1, #all, 2 do
  local posted, expires, content = string.match(all[i + 1], '^(%d+) (%d+) (.*)$')
  if tonumber(expires) > time then
    table.insert(live, {all[i], time - posted, content})
  else
    redis.call('HDEL', KEYS[2], all[i])
  end
end
return live
""",
)


@dataclass(frozen=True, slots=True)
class Report:
    """A process's latest heartbeat."""

    role: str
    name: str
    age: float  # seconds
    figures: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Alert:
    """Something that an operator must know."""

    name: str
    age: float  # seconds
    message: str


class Board:
    def __init__(self, namespace: Namespace, key: str) -> None:
        self._namespace = namespace
        self._key = key

    def put(self, name: str, content: Any, seconds: float) -> None:
        text = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
        self._namespace.run(_PUT, name, round(seconds * 1000), text, more_keys=[self._key])

    def drop(self, name: str) -> None:
        self._namespace.call("HDEL", self._key, name)

    def read(self) -> list[tuple[str, float, Any]]:
        """Each notice's name, age in seconds and content, by name."""
        live = sorted(self._namespace.run(_READ, more_keys=[self._key]))
        return [(name.decode(), age / 1000, orjson.loads(content)) for name, age, content in live]
