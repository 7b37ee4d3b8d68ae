"""The state in Redis: a chained log of events, and the statistics up to some point of it.

What is exported here loads no Numba. `verify`, `repair`, `export`, `restore` and `read_pair`
need the model, and are imported from their own modules.
"""

from streams.store.boards import Alert, Report
from streams.store.dead_letters import DeadLetter
from streams.store.entries import Span, urgent_part
from streams.store.errors import Damaged, FedFromKafka, Full, LogFull, OffsetMismatch
from streams.store.namespace import Feed
from streams.store.positions import kafka_position, merge_positions
from streams.store.store import Status, Store

__all__ = [
    "Alert",
    "Damaged",
    "DeadLetter",
    "FedFromKafka",
    "Feed",
    "Full",
    "LogFull",
    "OffsetMismatch",
    "Report",
    "Span",
    "Status",
    "Store",
    "kafka_position",
    "merge_positions",
    "urgent_part",
]
