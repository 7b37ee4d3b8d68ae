"""A connection of its own for a loop that talks to Redis thousands of times a second."""

from collections.abc import Sequence
from typing import Any

import redis
from redis.exceptions import ReadOnlyError, ResponseError

from streams.connection import Connection

Command = tuple[Any, ...]


class Line:
    """For one thread. It costs half of what a client's own pipeline does, which borrows from the pool."""

    def __init__(self, client: Connection) -> None:
        self._client = client
        self._socket: Any = None
        self.on_cluster = isinstance(client, redis.RedisCluster)

    def send(self, commands: Sequence[Command]) -> list[Any]:
        """The reply to each command, or its error, in one round trip. Those to one server run in order."""
        if self.on_cluster:  # only its pipeline knows where each key is
            pipeline = self._client.pipeline()
            for command in commands:
                pipeline.execute_command(*command)  # type: ignore[no-untyped-call]
            return list(pipeline.execute(raise_on_error=False))
        pool = self._client.connection_pool
        # What the pool would check: Sentinel has named another primary, or the server has asked us to move.
        if self._socket and (self._socket.should_reconnect() or not pool.owns_connection(self._socket)):
            self.close()
        socket = self._socket = self._socket or pool.get_connection()
        try:
            socket.send_packed_command(socket.pack_commands(commands))
            return [_reply(socket) for _ in commands]
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """No reply is left unread, and the next `send` connects to whichever server is the primary then."""
        if socket := self._socket:
            self._socket = None
            socket.disconnect()
            self._client.connection_pool.release(socket)


def _reply(socket: Any) -> Any:
    try:
        return socket.read_response()
    except ReadOnlyError:
        raise
    except ResponseError as error:
        return error
