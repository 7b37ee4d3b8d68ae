"""Keeps the demo apart from real data, which variables and a settings file may well point at."""

import logging
import secrets
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from streams.connection import REDIS_ERRORS, connect
from streams.errors import SlopestreamError
from streams.settings import Settings

logger = logging.getLogger(__name__)


@contextmanager
def sandbox(settings: Settings, chosen: Collection[str]) -> Iterator[Settings]:
    """The settings with a throwaway folder, namespace and topic, except for those that are `chosen`."""
    name = f"demo-{secrets.token_hex(3)}"
    changes: dict[str, Any] = {"sources": []}
    with ExitStack() as cleanup:
        if "data_dir" not in chosen:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="slopestream-demo-"))
            changes["data_dir"] = Path(folder)
        if "namespace" not in chosen:
            changes["namespace"] = name
            if settings.redis:
                cleanup.callback(_remove_namespace, settings.redis.get_secret_value(), name)
        if settings.kafka and "topic" not in chosen:
            changes |= {"topic": f"slopestream-{name}", "create_topic": True}
            cleanup.callback(_remove_topic, settings, changes["topic"])
        yield settings.model_copy(update=changes)


def _remove_namespace(url: str, name: str) -> None:
    try:
        with closing(connect(url)) as redis:
            for key in redis.scan_iter(f"{name}:*", count=1000):
                redis.unlink(key)
    except (SlopestreamError, *REDIS_ERRORS) as error:
        logger.warning("The demo's keys, %s:*, may still be in Redis: %s", name, error)


def _remove_topic(settings: Settings, name: str) -> None:
    from confluent_kafka import KafkaException
    from confluent_kafka.admin import AdminClient

    from streams.kafka.security import confluent_options

    admin = AdminClient(confluent_options(settings))
    try:
        admin.delete_topics([name], request_timeout=5)[name].result()
    except KafkaException as error:
        logger.warning("The demo's topic, %s, may still be in Kafka: %s", name, error.args[0].str())
