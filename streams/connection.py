"""From a URL to a Redis client: plain, TLS, Unix socket, Sentinel, or a Cluster, which is found by asking.

Replies are bytes. No command is ever sent twice, since a write whose reply was lost may have been applied:
the caller knows what is safe to repeat.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeAlias, cast
from urllib.parse import unquote, urlsplit

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import AuthenticationError, ReadOnlyError, RedisClusterException, ResponseError

from streams.errors import SlopestreamError, Unavailable

# A Cluster client stands in for these: it has the same commands, but shares no base class.
Connection: TypeAlias = redis.Redis
AsyncConnection: TypeAlias = redis.asyncio.Redis
# All that a command can raise. Some of Cluster's errors are no RedisError.
REDIS_ERRORS = (redis.RedisError, RedisClusterException)

# Seconds to wait for a reply. A blocking command must ask for less.
TIMEOUT = 10.0

_SENTINEL_PORT = 26379
_URL_HELP = (
    "The Redis URL is not valid. Write redis://[USER:PASSWORD@]HOST[:PORT][/DB] (rediss:// for TLS), "
    "unix:///PATH or redis+sentinel://HOST:PORT,HOST:PORT/NAME, and percent-encode the password."
)


def connect(url: str, timeout: float = TIMEOUT) -> Connection:
    """A client that has reached its server. Raises Unavailable if there is none yet."""
    target = _Target.parse(url, timeout)
    with _explained(target):
        client = target.client(redis)
        try:
            client.execute_command("CLUSTER SLOTS")
        except ResponseError:
            client.ping()  # The refusal may have been about something else, such as the database number.
            return cast(Connection, client)
        client.close()
        return cast(Connection, target.cluster(redis))


async def connect_async(url: str, timeout: float = TIMEOUT) -> AsyncConnection:
    """The same for asyncio."""
    target = _Target.parse(url, timeout)
    with _explained(target):
        client = target.client(redis.asyncio)
        try:
            await client.execute_command("CLUSTER SLOTS")
        except ResponseError:
            await client.ping()
            return cast(AsyncConnection, client)
        await client.aclose()
        return cast(AsyncConnection, await target.cluster(redis.asyncio).initialize())


def describe(url: str) -> str:
    """The URL without its credentials and options, for messages."""
    return _Target.parse(url, TIMEOUT).name


def live_url(url: str, connection: Connection, key: str) -> str:
    """The URL for a further process. On a Cluster it names the key's node, as the given one may be gone."""
    client: Any = connection
    with suppress(*REDIS_ERRORS):
        if isinstance(connection, redis.RedisCluster) and (node := client.get_node_from_key(key)):
            parts, host = urlsplit(url), f"[{node.host}]" if ":" in node.host else node.host
            login, at, _ = parts.netloc.rpartition("@")
            return parts._replace(netloc=f"{login}{at}{host}:{node.port}").geturl()
    return url


def server_info(connection: Connection, key: str | bytes, section: str) -> dict[str, Any]:
    """A section of INFO, from the server that holds `key`."""
    client: Any = connection
    on_cluster = isinstance(connection, redis.RedisCluster)
    where = {"target_nodes": client.get_node_from_key(key)} if on_cluster else {}
    return dict(client.info(section, **where))


@dataclass(frozen=True, repr=False)
class _Target:
    """A parsed URL. It builds clients from `redis` or `redis.asyncio`, which use the same names."""

    name: str
    options: dict[str, Any]
    sentinels: list[tuple[str, int]]
    service: str

    @classmethod
    def parse(cls, url: str, timeout: float) -> "_Target":
        try:
            parts = urlsplit(url)
            scheme, by_sentinel = parts.scheme.removesuffix("+sentinel"), parts.scheme.endswith("+sentinel")
            if scheme != "unix" and "@" in parts.path + parts.query + parts.fragment:
                raise ValueError("part of the password would pass for the address")
            login, at, hosts = parts.netloc.rpartition("@")
            name = f"{parts.scheme}://{hosts}{parts.path}"
            sentinels, service = [], ""
            if by_sentinel:
                service, _, db = parts.path.strip("/").partition("/")
                addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
                sentinels = [(each.hostname or "", each.port or _SENTINEL_PORT) for each in addresses]
                if not service or not all(host for host, _ in sentinels):
                    raise ValueError("no sentinel or no name")
                url = f"{scheme}://{login}{at}/{db}?{parts.query}"
            options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
        except ValueError:
            raise SlopestreamError(_URL_HELP) from None  # The cause may quote the password.

        options.pop("connection_class", None)
        if scheme == "rediss":
            options["ssl"] = True
        if scheme == "unix":
            options["unix_socket_path"] = options.pop("path", "")
        # Each waiting caller holds a connection, and the pool would refuse the 101st.
        defaults = {"socket_timeout": timeout, "socket_connect_timeout": timeout, "max_connections": 10_000}
        return cls(name, defaults | options, sentinels, unquote(service))

    def client(self, library: ModuleType) -> Any:
        # Naming ReadOnlyError drops the connection, so that the next one finds the new primary.
        once = {"retry": library.retry.Retry(NoBackoff(), 0), "retry_on_error": [ReadOnlyError]}
        if not self.sentinels:
            return library.Redis(**self.options, **once)
        own = {key: value for key, value in self.options.items() if not key.startswith("sentinel_")}
        theirs = {key: value for key, value in own.items() if key.startswith(("ssl", "socket_"))}
        theirs |= {key: self.options.get(f"sentinel_{key}") for key in ("username", "password")}
        sentinel = library.Sentinel(self.sentinels, sentinel_kwargs=theirs)
        return sentinel.master_for(self.service, **own, **once)

    def cluster(self, library: ModuleType) -> Any:
        options = {key: value for key, value in self.options.items() if key != "db"}
        # A namespace needs only its own shards to be up.
        return library.RedisCluster(
            **options, retry=library.retry.Retry(NoBackoff(), 0), require_full_coverage=False
        )


@contextmanager
def _explained(target: _Target) -> Iterator[None]:
    try:
        yield
    except AuthenticationError:
        raise SlopestreamError(
            f"Redis at {target.name} refused the login. Check the user and password in the URL."
        ) from None
    except TypeError as error:
        raise SlopestreamError(f"The URL of {target.name} has an unknown option: {error}") from None
    except ResponseError as error:
        raise SlopestreamError(f"Redis at {target.name} refused the connection: {error}") from None
    except REDIS_ERRORS as error:
        # Sentinel's error prints whole client objects.
        reason = "no sentinel knows a live primary" if "No master found" in str(error) else error
        raise Unavailable(f"Cannot reach Redis at {target.name}: {reason}") from None
