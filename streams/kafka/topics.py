"""Asking the brokers about topics, and creating our own."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

from streams.errors import SlopestreamError, Unavailable
from streams.kafka.security import confluent_options
from streams.settings import Settings

logger = logging.getLogger(__name__)

DEFAULT_TOPIC = Settings.model_fields["topic"].default
PARTITIONS = 6
RETENTION_DAYS = 30

_NOT_ALLOWED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.CLUSTER_AUTHORIZATION_FAILED)


class MissingTopic(SlopestreamError):
    """The brokers know no topic of that name."""


class Topic(NamedTuple):
    name: str
    id: str  # the start of Kafka's own, which is new when a topic is recreated
    partitions: int

    def key(self, partition: int) -> str:
        """A partition's name in offsets and positions. A deleted topic's never pass for a new one's."""
        return f"{self.name}@{self.id}/{partition}"


def topic_names(settings: Settings) -> list[str]:
    """Our own topic, then the sources."""
    names = [settings.topic, *(source.topic for source in settings.sources)]
    if names.count(settings.topic) > 1:
        raise SlopestreamError(
            f"Topic {settings.topic} is a source, which is never written to. "
            "Give Slopestream a topic of its own with --topic NAME --create-topic."
        )
    return list(dict.fromkeys(names))


class Topics:
    """Raises Unavailable when no broker answers within `timeout`, and SlopestreamError when one refuses."""

    def __init__(self, settings: Settings, timeout: float = 5) -> None:
        if not settings.kafka:
            raise SlopestreamError("No Kafka broker is set. Give --kafka HOST:PORT.")
        self._settings = settings
        self._timeout = timeout
        self.may_create = settings.topic == DEFAULT_TOPIC or settings.create_topic  # our own topic
        self._is_mock: bool | None = None
        self._errors: list[KafkaError] = []
        options: dict[str, Any] = confluent_options(settings) | {"error_cb": self._errors.append}
        self._admin = AdminClient(options)

    def describe(self, name: str) -> Topic:
        with self._explained(name):
            if self._is_mock is None:
                cluster = self._admin.list_topics(name, self._timeout).cluster_id
                self._is_mock = str(cluster).startswith("mockCluster")
            if self._is_mock:
                return self._describe_on_mock(name)
            asked = self._admin.describe_topics(TopicCollection([name]), request_timeout=self._timeout)
            found = asked[name].result()
        short_id = found.topic_id.get_most_significant_bits() >> 32 & 0xFFFFFFFF
        return Topic(name, f"{short_id:08x}", len(found.partitions))

    def own(self) -> Topic:
        """Our own topic. Looking comes first, so that an existing one needs no right to create."""
        name = topic_names(self._settings)[0]
        try:
            return self.describe(name)
        except MissingTopic:
            if not self.may_create:
                raise
        self._create(name)
        deadline = time.monotonic() + self._timeout
        while time.monotonic() < deadline:
            with suppress(MissingTopic):  # the news takes a moment to reach every broker
                return self.describe(name)
            time.sleep(0.05)
        raise Unavailable(f"Topic {name} was created, but Kafka does not list it yet.")

    def ends(self, partitions: Iterable[tuple[str, int]]) -> dict[tuple[str, int], int]:
        """Where each partition's committed messages end. Those without an answer are left out."""
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        wanted = {TopicPartition(*partition): latest for partition in partitions}
        if not wanted:
            return {}
        answers = self._admin.list_offsets(
            wanted, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=self._timeout
        )
        return {
            (asked.topic, asked.partition): answer.result().offset
            for asked, answer in answers.items()
            if not answer.exception()
        }

    def is_compacted(self, name: str) -> bool:
        """False too when the broker will not tell, since reading a topic's settings is a right of its own."""
        if self._is_mock:
            return False
        resource = ConfigResource(ResourceType.TOPIC, name)
        answer = self._admin.describe_configs([resource], request_timeout=self._timeout)[resource]
        policy = None if answer.exception() else answer.result().get("cleanup.policy")
        return policy is not None and "compact" in (policy.value or "")

    def _describe_on_mock(self, name: str) -> Topic:
        """librdkafka's mock, which stands in where there is no Java, has no controller to ask."""
        found = self._admin.list_topics(name, self._timeout).topics[name]
        if found.error:
            raise KafkaException(found.error)
        return Topic(name, "mock", len(found.partitions))

    def _create(self, name: str) -> None:
        if self._is_mock:
            creator = AdminClient(confluent_options(self._settings) | {"allow.auto.create.topics": True})
            creator.list_topics(name, self._timeout)
            return
        config = {"cleanup.policy": "delete", "retention.ms": str(RETENTION_DAYS * 86_400_000)}
        topic = NewTopic(name, PARTITIONS, config=config)
        with self._explained(name, "create"):
            try:
                self._admin.create_topics([topic], request_timeout=self._timeout)[name].result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise
            else:
                logger.info(
                    "Created topic %s with %d partitions and %d days of retention.",
                    *(name, PARTITIONS, RETENTION_DAYS),
                )

    @contextmanager
    def _explained(self, name: str, action: str = "use") -> Iterator[None]:
        self._take_errors()
        try:
            yield
        except KafkaException as failure:
            raise self._explain(failure.args[0], name, action) from None

    def _take_errors(self) -> list[KafkaError]:
        """A failed request only times out. Why connections failed is told apart, through a callback."""
        self._admin.poll(0)
        errors = [error for error in self._errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
        self._errors.clear()
        return errors

    def _explain(self, error: KafkaError, name: str, action: str) -> SlopestreamError:
        kafka = f"Kafka at {self._settings.kafka}"
        if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            advice = ", or add --create-topic" if name == self._settings.topic else ""
            return MissingTopic(f"{kafka} has no topic {name}. Check the name{advice}.")
        if error.code() in _NOT_ALLOWED:
            return SlopestreamError(f"{kafka} does not let this user {action} topic {name}. Check its ACLs.")
        if error.code() > 0 and error.code() != KafkaError.REQUEST_TIMED_OUT and action == "create":
            return SlopestreamError(f"{kafka} would not create topic {name}: {error.str()}")
        if error.code() == KafkaError.TOPIC_EXCEPTION:
            return SlopestreamError(f"{name!r} is no topic name. Use letters, digits, '.', '_' and '-'.")
        causes = self._take_errors()
        for cause in causes:
            # A broker that goes down in the middle of a login gives the same code.
            if cause.code() == KafkaError._AUTHENTICATION and "transport failure" not in cause.str():
                return SlopestreamError(f"{kafka} refused the login: {cause.str()}")
            if cause.code() == KafkaError._SSL and "verif" in cause.str():
                return SlopestreamError(
                    f"{kafka} has a certificate that is not trusted. Check --kafka-ca-file."
                )
        return Unavailable(f"Cannot reach {kafka}: {(causes[-1] if causes else error).str()}")


def prepare(settings: Settings) -> dict[str, Topic]:
    """Every topic that ingest reads, by name, with our own created if it may be."""
    topics = Topics(settings)
    found = {name: topics.describe(name) for name in topic_names(settings)[1:]}
    return {settings.topic: topics.own(), **found}
