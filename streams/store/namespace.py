"""A namespace's keys and settings, and the one place where the store talks to Redis."""

import hashlib
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import orjson
from redis import exceptions

from streams.connection import REDIS_ERRORS, Connection, server_info
from streams.errors import SlopestreamError, Unavailable
from streams.line import Command, Line
from streams.store.errors import Full, reading

FORMAT = 1

_PRELUDE = """
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
-- At its memory limit Redis refuses only a script's first write. Deleting nothing counts as one.
local function even_when_full()
  redis.call('HDEL', meta, '')
end
"""


class Script:
    """Lua that sees each key it declares as a local name, and `meta` always. Further keys follow in KEYS."""

    def __init__(self, keys: str, body: str) -> None:
        self.keys = ["meta", *keys.split()]
        self.source = f"local {', '.join(self.keys)} = unpack(KEYS, 1, {len(self.keys)}){_PRELUDE}{body}"
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


_CREATE = Script(
    "",
    """
if redis.call('HEXISTS', meta, 'format') == 1 then return 0 end
even_when_full()
return redis.call('HSET', meta, unpack(ARGV))
""",
)


@dataclass(frozen=True, slots=True)
class Feed:
    """The Kafka topic through which a namespace takes its writes. It holds no secret."""

    brokers: str
    topic: str


@dataclass(frozen=True, slots=True)
class Meta:
    epoch: str  # random, and new whenever the namespace is created
    max_history: int
    salt: bytes  # of the hashes of forgotten users
    feed: Feed | None


class Namespace:
    def __init__(self, redis: Connection, name: str) -> None:
        self.redis = redis
        self.name = name

    def key(self, name: str) -> str:
        """All state shares one hash tag, so a script may touch any of it on Redis Cluster too."""
        return f"{self.name}:{{{self.name}}}:{name}"

    def call(self, command: str, key: str, *args: Any) -> Any:
        return self.send(command, self.key(key), *args)

    def fields(self, key: str) -> dict[str, bytes]:
        return {name.decode(): value for name, value in self.call("HGETALL", key).items()}

    def run(self, script: Script, *args: Any, more_keys: Sequence[str] = ()) -> Any:
        arguments = self._arguments(script, args, more_keys)
        try:
            return self.send("EVALSHA", script.sha, *arguments)
        except exceptions.NoScriptError:
            return self.send("EVAL", script.source, *arguments)

    def run_after(self, line: Line, waiting: Command, script: Script, *args: Any) -> Any:
        """Run a script as soon as a blocking command ends, with no trip between them."""
        with suppress(exceptions.NoScriptError), _explained():
            replies = line.send([waiting, ("EVALSHA", script.sha, *self._arguments(script, args, ()))])
            for reply in replies:
                if isinstance(reply, Exception):
                    raise reply
            return replies[-1]
        return self.run(script, *args)

    def _arguments(self, script: Script, args: Sequence[Any], more_keys: Sequence[str]) -> Command:
        keys = [self.key(name) for name in (*script.keys, *more_keys)]
        return len(keys), *keys, *args

    def send(self, *command: Any) -> Any:
        with _explained():
            return self.redis.execute_command(*command)  # type: ignore[no-untyped-call]

    def info(self, section: str) -> dict[str, Any]:
        """Figures of the server that has our keys; none if it will not tell."""
        with _explained(), suppress(exceptions.ResponseError):
            return server_info(self.redis, self.key("meta"), section)
        return {}

    def check_server(self) -> None:
        """It goes by INFO, since managed servers disable CONFIG."""
        version = str(self.info("server").get("redis_version", "6.2"))
        if [int(number) for number in version.split(".")[:2]] < [6, 2]:
            raise SlopestreamError(f"Redis {version} is too old; use Redis 6.2 or later, or Valkey")
        policy = self.info("memory").get("maxmemory_policy", "")
        if policy.startswith("allkeys"):
            raise SlopestreamError(
                f"Redis's maxmemory-policy is {policy}, which could drop the statistics; "
                "set it to noeviction or a volatile-* policy"
            )

    def meta(self) -> Meta | None:
        return self.parse_meta(self.fields("meta"))

    def parse_meta(self, fields: dict[str, bytes]) -> Meta | None:
        if "format" not in fields:
            return None
        with reading(f"the record of namespace {self.name}"):
            if int(fields["format"]) > FORMAT:
                raise SlopestreamError(
                    f"namespace {self.name} has format {int(fields['format'])} and this version "
                    f"reads up to {FORMAT}; upgrade Slopestream"
                )
            feed = Feed(**orjson.loads(fields["feed"])) if "feed" in fields else None
            salt = bytes.fromhex(fields["salt"].decode())
            return Meta(fields["epoch"].decode(), int(fields["max_history"]), salt, feed)

    def create(self, max_history: int, feed: Feed | None) -> None:
        """Start an empty namespace, unless there is one."""
        epoch = new_token()
        fields = {"format": FORMAT, "epoch": epoch, "max_history": max_history, "salt": secrets.token_hex(16)}
        fields |= {"head": "0-0", "head_token": epoch, "stamp": epoch}
        fields |= {"written": "0-0", "written_token": epoch, "written_bytes": 0}
        if feed:
            fields["feed"] = orjson.dumps(feed).decode()
        self.run(_CREATE, *(part for field in fields.items() for part in field))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except exceptions.NoScriptError:
        raise
    except (exceptions.AuthenticationError, exceptions.NoPermissionError) as error:
        raise SlopestreamError(f"Redis refused access: {error}") from None
    except exceptions.OutOfMemoryError:
        raise Full("Redis is out of memory; raise its maxmemory") from None
    except REDIS_ERRORS as error:
        raise Unavailable(f"Redis is unavailable: {error}") from None


def new_token() -> str:
    return secrets.token_hex(8)
