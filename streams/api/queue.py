"""The Redis lists of the RPC, and what keeps them from growing.

Nothing here compares clocks. The queue expires unless a worker keeps renewing it, a client takes back a
request that it has given up on, and replies expire.
"""

from streams.connection import Connection

MAX_WAITING = 10_000
QUEUE_SECONDS = 30
REPLY_SECONDS = 30
SMALL_BYTES = 16 * 1024

# Scripts are sent whole. They are short, and so a restart or failover cannot find one missing.

_EXPIRE_UNATTENDED = (
    f"if redis.call('TTL', KEYS[1]) == -1 then redis.call('EXPIRE', KEYS[1], {QUEUE_SECONDS}) end"
)

# Out of memory, Redis refuses only a script's first write, and trimming nothing counts as one. So small
# messages get through, and with them queries and forgetting.
_EVEN_WHEN_FULL = f"if #ARGV[1] <= {SMALL_BYTES} then redis.call('LTRIM', KEYS[1], 0, -1) end"

# Queues ARGV[1], or returns 0 if the queue is full. ARGV[2] marks a repeat, which may still be waiting.
OFFER = f"""
if ARGV[2] == '1' and redis.call('LPOS', KEYS[1], ARGV[1]) then return 1 end
if redis.call('LLEN', KEYS[1]) >= {MAX_WAITING} then return 0 end
{_EVEN_WHEN_FULL}
redis.call('LPUSH', KEYS[1], ARGV[1])
{_EXPIRE_UNATTENDED}
return 1
"""

# The newest reply comes first, so a caller who uses an id again is not handed an old one that it never read.
REPLY = f"""
{_EVEN_WHEN_FULL}
if redis.call('LPUSH', KEYS[1], ARGV[1]) > {MAX_WAITING} then redis.call('RPOP', KEYS[1]) end
redis.call('EXPIRE', KEYS[1], {REPLY_SECONDS})
"""


def queue_key(namespace: str) -> str:
    return f"{namespace}:rpc"


def reply_key(namespace: str, request_id: str | int | None) -> str:
    """Whatever the id holds, it only ever follows this prefix, and no namespace has a colon."""
    return f"{namespace}:reply:{'null' if request_id is None else request_id}"


def expire_unattended(redis: Connection, namespace: str) -> None:
    """Starts the clock on requests that were pushed with a bare LPUSH, in case no worker is alive."""
    redis.eval(_EXPIRE_UNATTENDED, 1, queue_key(namespace))
