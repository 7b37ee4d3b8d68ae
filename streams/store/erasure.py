"""Telling what a forgetting covers, from the salted digests that are all that remains of it."""

import numpy as np

from recsys_core.batch import Batch
from recsys_core.state.ledger import Ledger, user_digest


def forgotten_until(user_id: str, ledger: Ledger) -> int:
    """The time up to which a user is erased, or -1."""
    return ledger.forgotten.get(user_digest(ledger.salt, user_id), -1)


def without_forgotten(batch: Batch, ledger: Ledger) -> Batch:
    """The batch less the events that a forgetting covers, itself included."""
    if not ledger.forgotten:
        return batch
    cutoffs = np.array([forgotten_until(user_id, ledger) for user_id in batch.users], np.int64)
    kept = batch.time > cutoffs[batch.user]
    return batch if kept.all() else batch.take(kept.nonzero()[0], catalog=True)
