"""Kafka: reading topics into Redis, and writing to our own. Only `ingest` and `driver` load Faust."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streams.kafka.preview import dry_run

__all__ = ["dry_run"]


def __getattr__(name: str) -> Any:
    # Imported on use, so that a publisher loads no decoder.
    if name == "dry_run":
        from streams.kafka.preview import dry_run

        return dry_run
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
