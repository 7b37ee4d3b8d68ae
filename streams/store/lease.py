"""The right to write the statistics. Every write checks it inside Redis, so a late holder harms nothing."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from streams.errors import Unavailable
from streams.store.errors import LeaseLost
from streams.store.namespace import Namespace, Script, new_token

_TAKE = Script(
    "lease",
    """
local token, lifetime, mode = unpack(ARGV)
local holder = redis.call('GET', lease)
if holder ~= token and mode ~= 'seize' and (holder or mode == 'renew') then return 0 end
even_when_full()
redis.call('SET', lease, token, 'PX', lifetime)
return 1
""",
)


def guarded(keys: str, body: str) -> Script:
    """A script for `Lease.run`. Its own arguments start at ARGV[2]."""
    return Script(f"lease {keys}", f"if redis.call('GET', lease) ~= ARGV[1] then return false end\n{body}")


_RELEASE = guarded("", "return redis.call('DEL', lease)")


class Lease:
    """One term of holding. A process that loses it starts another, with a new token."""

    def __init__(self, namespace: Namespace, holder: str, seconds: float, term: str | None = None) -> None:
        """With the `term` of another Lease of this holder, it is that one."""
        self.namespace = namespace
        self.term = term or new_token()
        self._token = f"{holder} {self.term}"
        self._milliseconds = max(1, round(seconds * 1000))

    def take(self) -> bool:
        """Take it if it is free."""
        return self._set("take")

    def renew(self) -> bool:
        return self._set("renew")

    def release(self) -> None:
        with suppress(Unavailable):  # it will run out by itself
            self.run(_RELEASE)

    def run(self, script: Script, *args: Any, more_keys: Sequence[str] = ()) -> Any:
        reply = self.namespace.run(script, self._token, *args, more_keys=more_keys)
        if reply is None:
            raise LeaseLost("another process took over the statistics; try again")
        return reply

    @contextmanager
    def seized(self) -> Iterator["Lease"]:
        """Take it from whoever has it, and keep it for the length of one job."""
        done = threading.Event()

        def keep() -> None:
            while not done.wait(self._milliseconds / 3000):
                with suppress(Unavailable):
                    self.renew()

        self._set("seize")
        threading.Thread(target=keep, name="lease", daemon=True).start()
        try:
            yield self
        finally:
            done.set()
            self.release()

    def _set(self, mode: str) -> bool:
        return bool(self.namespace.run(_TAKE, self._token, self._milliseconds, mode))
