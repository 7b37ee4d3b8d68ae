"""The stored statistics as of one manifest, and the way from them to a model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import orjson

from recsys_core.config import Config
from recsys_core.events import Item, trusted_item
from recsys_core.state.cells import load_cells
from recsys_core.state.ledger import Ledger
from recsys_core.state.model import Model
from recsys_core.state.snapshot import Tails, restore
from streams.store.errors import Damaged, reading
from streams.store.kinds import CATALOG, FORGOTTEN, HISTORIES, ITEMS, PAIRS, Kind, Part
from streams.store.manifest import Manifest, Segment
from streams.store.namespace import Namespace
from streams.store.segments import Values, decode_segment, fetch_stored
from streams.store.tables import Table


@dataclass(slots=True)
class Snapshot:
    """Each segment is let go as it is read, so each table can be read once."""

    manifest: Manifest
    values: Values
    # If this is a list, damaged histories and catalogue entries are skipped and named in it.
    skipped: list[str] | None = None

    @classmethod
    def fetch(cls, namespace: Namespace, pairs: bool = True) -> "Snapshot":
        def choose(manifest: Manifest) -> list[Segment]:
            return [segment for segment in manifest.segments if pairs or segment.kind != PAIRS.name]

        return cls(*fetch_stored(namespace, choose))

    def blocks(self, kind: Kind[Part], only: int | None = None) -> Iterator[Part]:
        """A table's rows in the order of their keys, a block at a time; or only the block with this key."""
        table = Table(kind, self.manifest.segments)
        recent = self._decode(kind, table.recent)
        shares = dict(table.shares(kind.merge(recent, whole=False))) if recent else {}
        del recent
        for low in sorted({*table.blocks, *shares}) if only is None else [table.block_of(only)]:
            parts = self._decode(kind, table.blocks.get(low, []))
            if low in shares:
                parts.append(shares.pop(low))
            if parts:
                yield kind.merge(parts, whole=True)

    def item_ids(self) -> list[str]:
        return [item_id for block in self.blocks(ITEMS) for item_id in block.values()]

    def catalog(self) -> list[Item]:
        texts = (text for block in self.blocks(CATALOG) for text in block.values())
        return [trusted_item(fields) for text in texts for fields in orjson.loads(text)]

    def histories(self) -> Iterator[Tails]:
        for tails in self.blocks(HISTORIES):
            # After a skipped segment some histories lack their beginning.
            yield tails if self.skipped is None else replace(tails, keep=0 * tails.keep)

    def forgotten(self) -> dict[bytes, int]:
        return {
            digest: time
            for block in self.blocks(FORGOTTEN)
            for digest, time in FORGOTTEN.to_times(block).items()
        }

    def ledger(self, config: Config) -> Ledger:
        ledger = Ledger(*self._settings(config))
        self._restore(ledger)
        return ledger

    def model(self, config: Config, pairs: bool = True) -> Model:
        model = Model(*self._settings(config))
        self._restore(model)
        if pairs:
            with reading("the table of pairs"):
                load_cells(model, self.blocks(PAIRS))
        return model

    def _settings(self, config: Config) -> tuple[Config, bytes]:
        meta = self.manifest.meta
        return config.model_copy(update={"max_history": meta.max_history}), meta.salt

    def _restore(self, ledger: Ledger) -> None:
        with reading("the table of histories"):
            restore(
                ledger,
                self.item_ids(),
                self.catalog(),
                self.histories(),
                self.forgotten(),
                self.manifest.clock,
            )

    def _decode(self, kind: Kind[Part], segments: list[Segment]) -> list[Part]:
        parts = []
        for segment in segments:
            try:
                parts.append(decode_segment(kind, segment, self.values.pop(segment.name, None)))
            except Damaged as error:
                if self.skipped is None or kind.name not in (HISTORIES.name, CATALOG.name):
                    raise
                self.skipped.append(error.what)
        return parts
