"""Rebuilding the statistics from the stored ratings, which is also how `max_history` changes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from recsys_core.batch import Batch
from recsys_core.state.ledger import Ledger
from streams.errors import SlopestreamError
from streams.store import log
from streams.store.draft import Draft
from streams.store.entries import Entry
from streams.store.errors import Damaged
from streams.store.lease import Lease
from streams.store.ledger_tables import LedgerTables
from streams.store.snapshot import Snapshot
from streams.store.store import Store
from streams.store.writeback import ROUND_EVENTS


def repair(store: Store, max_history: int | None = None) -> str | None:
    """Workers answer meanwhile, and load again when it is done.

    Ratings that are themselves unreadable cannot be rebuilt. They are left out, and the answer says so.
    """
    with Lease(store.namespace, "repair", store.settings.lease_seconds).seized() as lease:
        try:
            lost = _rebuild(store, lease, max_history)
        except Damaged as error:
            raise SlopestreamError(
                f"{error.what} is damaged, and nothing can be rebuilt without it; restore a backup, "
                "or read the events again into a new namespace"
            ) from None
    store.clear_alert("damaged")
    if not lost:
        return None
    message = f"what lay in {', '.join(lost)} was unreadable; publish it again or restore a backup"
    store.alert("data_lost", message)
    return message


def _rebuild(store: Store, lease: Lease, max_history: int | None) -> list[str]:
    snapshot = Snapshot.fetch(store.namespace, pairs=False)
    lost: list[str] = []
    snapshot.skipped = lost
    manifest = snapshot.manifest
    max_history = max_history or manifest.meta.max_history
    ledger = Ledger(
        store.settings.config().model_copy(update={"max_history": max_history}), manifest.meta.salt
    )
    item_ids, forgotten = snapshot.item_ids(), snapshot.forgotten()

    draft = Draft(lease, manifest)
    draft.collect()
    tables = LedgerTables(draft, ledger)
    tables.clear()
    # Naming every item first keeps those that no history holds any more.
    tables.add(replace(Batch.of(snapshot.catalog()), items=item_ids))
    for batch in _joined(tails.batch(item_ids).take(slice(None)) for tails in snapshot.histories()):
        tables.add(batch)
        tables.compact(float("inf"))
    tables.add_forgotten(forgotten)

    for link, entry in replace(manifest.reader(store.namespace), skip_damaged=True).read_all():
        if entry is log.DAMAGED:
            lost.append("a log entry")
            log.rewrite(store.namespace, link, Entry())
    draft.commit(rebuilt=True, max_history=max_history)
    draft.collect()
    return lost


def _joined(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Large batches, since each visits most of the pairs whatever its size."""
    held: list[Batch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= ROUND_EVENTS:
            yield Batch.join(held)
            held = []
    if held:
        yield Batch.join(held)
