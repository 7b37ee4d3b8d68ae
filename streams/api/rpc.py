"""JSON-RPC 2.0 over Redis lists. Workers pop from one queue, so each request goes to one of them."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import from_json

from streams.api import queue
from streams.api.dispatcher import Dispatcher, refusal_of
from streams.api.wire import Problem, Refusal, check_size, encode, parse
from streams.connection import REDIS_ERRORS, Connection
from streams.line import Command, Line

log = logging.getLogger(__name__)

MAX_REQUEST_ID_LENGTH = 200
POLL_SECONDS = 0.25  # how long a stop can go unnoticed
PAUSE_SECONDS = 0.05
RENEW_SECONDS = 5
AT_ONCE = 4  # requests that are taken in one round trip, if so many are waiting
HOLD_SECONDS = 0.001  # a reply waits no longer for those that were taken with it to begin

RequestId = str | int | None


class Reply(NamedTuple):
    id: RequestId
    text: bytes


class RpcServer:
    def __init__(
        self, dispatcher: Dispatcher, redis: Connection, namespace: str, ready: Callable[[], bool]
    ) -> None:
        self._dispatcher = dispatcher
        self._ready = ready
        self._redis = redis
        self._namespace = namespace
        self._queue = queue.queue_key(namespace)
        self._renewed: float | None = None
        self._failing = False
        self._line = Line(redis)
        self._taken: deque[bytes] = deque()
        self._running: set[bytes] = set()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="rpc", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Takes no more requests. Those that run aside are answered as the dispatcher closes."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def problem(self) -> str | None:
        ended = self._thread.ident is not None and not self._thread.is_alive()
        return "Redis RPC has ended. The log says why." if ended and not self._stopping.is_set() else None

    def _serve(self) -> None:
        while not self._stopping.is_set():
            try:
                self._attend()
            except REDIS_ERRORS as error:
                if not self._failing:
                    log.warning("Redis RPC is interrupted, and will keep trying: %s", error)
                self._failing = True
            self._stopping.wait(PAUSE_SECONDS)
        self._line.close()
        for reply in filter(None, map(self.answer, self._taken)):  # left by a failed exchange
            self._send(reply)

    def _attend(self) -> None:
        """Answers while the worker is ready. One that is loading leaves the requests to the others."""
        while True:
            replies = self._answer_taken()
            more = not self._taken and self._ready() and not self._stopping.is_set()
            if more:
                self._renew_queue()
            if more or replies:
                self._exchange(replies, more)
                self._failing = False
            if not (more or self._taken):
                return

    def _answer_taken(self) -> list[Reply]:
        replies, until = [], time.perf_counter() + HOLD_SECONDS
        while self._taken and time.perf_counter() < until:
            if reply := self.answer(self._taken.popleft()):
                replies.append(reply)
        return replies

    def _renew_queue(self) -> None:
        """The queue outlives its expiry only while a worker attends to it."""
        now = time.monotonic()
        if self._renewed is None:
            # Requests may have piled up with no worker alive, and the oldest have been given up on.
            self._redis.ltrim(self._queue, 0, queue.MAX_WAITING - 1)
        elif now - self._renewed < RENEW_SECONDS:
            return
        self._redis.expire(self._queue, queue.QUEUE_SECONDS)
        self._renewed = now

    def _exchange(self, replies: list[Reply], more: bool) -> None:
        """Sends replies and, in the same round trip, waits for `more` requests."""
        commands = [*map(self._push, replies)]
        if more:
            commands.append(("BRPOP", self._queue, POLL_SECONDS))
            # In a failover, a Cluster's pipeline sends all again if anything follows a blocking command.
            if not self._line.on_cluster:
                commands.append(("RPOP", self._queue, AT_ONCE - 1))
        # A reply that cannot be stored must not cost the requests that came back with it.
        popped = self._line.send(commands)[len(replies) :]
        for found, start in zip(popped, (1, 0), strict=False):  # BRPOP names the key first
            if found and not isinstance(found, Exception):
                self._taken += found[start:]
        if popped and isinstance(popped[0], Exception):
            raise popped[0]

    def _push(self, reply: Reply) -> Command:
        return "EVAL", queue.REPLY, 1, queue.reply_key(self._namespace, reply.id), reply.text

    def _send(self, reply: Reply) -> None:
        with suppress(*REDIS_ERRORS):  # The caller asks again.
            self._redis.execute_command(*self._push(reply))  # type: ignore[no-untyped-call]

    def answer(self, text: bytes) -> Reply | None:
        """The reply to any bytes; None for a notification, and for a call that sends its own reply later."""
        if text in self._running:
            return None  # A client's repeat of a slow call.
        try:
            request = _read(text)
        except Refusal as refusal:
            return _failure(_salvage_id(text), refusal)
        try:
            result = self._dispatcher.call(request["method"], request.get("params", {}))
            if isinstance(result, Future):
                if "id" in request:
                    self._running.add(text)
                result.add_done_callback(lambda done: self._finish(text, request, done))
                return None
            reply = _success(request.get("id"), result)
        except Exception as error:
            reply = _failure(request.get("id"), error)
        return reply if "id" in request else None

    def _finish(self, text: bytes, request: dict[str, Any], done: Future[object]) -> None:
        try:
            reply = _success(request.get("id"), done.result())
        except Exception as error:
            reply = _failure(request.get("id"), error)
        self._running.discard(text)
        if "id" in request:
            self._send(reply)


def _read(text: bytes) -> dict[str, Any]:
    check_size(len(text))
    request = parse(text)
    if not isinstance(request, dict):
        raise Refusal(Problem.REQUEST, "A request is one JSON object. Push several for a batch.")
    if not _is_id(request.get("id")):
        rule = f"text of at most {MAX_REQUEST_ID_LENGTH} characters, or a 64-bit integer"
        raise Refusal(Problem.REQUEST, f"id: must be {rule}")
    if request.get("jsonrpc") != "2.0":
        raise Refusal(Problem.REQUEST, 'jsonrpc: must be "2.0"')
    if not isinstance(request.get("method"), str):
        raise Refusal(Problem.REQUEST, "method: must be text")
    return request


def _is_id(value: object) -> bool:
    if isinstance(value, str):
        return len(value) <= MAX_REQUEST_ID_LENGTH
    return value is None or (type(value) is int and -(2**63) <= value < 2**64)


def _salvage_id(text: bytes) -> RequestId:
    """The id at the start of a broken request, so that the error goes where the caller is waiting."""
    with suppress(ValueError):
        start = from_json(text[:2048].partition(b'"params"')[0], allow_partial=True)
        if isinstance(start, dict) and _is_id(start.get("id")):
            return start.get("id")
    return None


def _success(request_id: RequestId, result: object) -> Reply:
    return Reply(request_id, encode({"jsonrpc": "2.0", "id": request_id, "result": result}))


def _failure(request_id: RequestId, error: Exception) -> Reply:
    return Reply(request_id, encode({"jsonrpc": "2.0", "id": request_id, "error": refusal_of(error).error}))
