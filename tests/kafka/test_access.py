"""Logins, certificates, rights and missing topics."""

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from recsys_core.batch import Batch
from recsys_core.events import parse_event
from streams.errors import SlopestreamError, Unavailable
from streams.kafka.topics import Topics, prepare
from streams.publisher import Publisher
from tests.kafka.rig import rating
from tests.support.kafka import PASSWORD, USER

ONE = Batch.of([parse_event(rating("a"))])


def login(rig, **options):
    where = {"kafka": rig.broker.sasl_address, "kafka_ca_file": str(rig.broker.cert_file)}
    return where | {"kafka_username": USER, "kafka_password": PASSWORD} | options


def allow(rig, kind, operation):
    rule = AclBinding(
        kind, rig.topic, ResourcePatternType.LITERAL, f"User:{USER}", "*", operation, AclPermissionType.ALLOW
    )
    rig.admin.create_acls([rule])[rule].result()


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_sasl_over_tls_with_no_right_but_to_read_and_write(real, mechanism):
    real.create()
    allow(real, ResourceType.GROUP, AclOperation.READ)
    allow(real, ResourceType.TOPIC, AclOperation.READ)
    allow(real, ResourceType.TOPIC, AclOperation.WRITE)
    options = login(real, kafka_sasl_mechanism=mechanism, create_topic=True)
    process = real.start(**options)
    Publisher(real.settings(**options)).publish(ONE)
    real.wait_for_users("a")
    assert PASSWORD not in process.output + repr(real.store.status())


def test_tls_with_a_client_certificate(real):
    certificate, key = str(real.broker.cert_file), str(real.broker.key_file)
    files = {"kafka_ca_file": certificate, "kafka_cert_file": certificate, "kafka_key_file": key}
    options = {"kafka": real.broker.tls_address, "create_topic": True, **files}
    real.start(**options)
    Publisher(real.settings(**options)).publish(ONE)
    real.wait_for_users("a")


def test_a_missing_right_is_an_error_and_no_hang(real):
    real.create()
    with pytest.raises(SlopestreamError, match="does not let this user use topic"):
        prepare(real.settings(**login(real)))
    allow(real, ResourceType.TOPIC, AclOperation.READ)
    process = real.start(**login(real))
    with pytest.raises(SlopestreamError, match="authorization failed") as refusal:
        Publisher(real.settings(**login(real))).publish(ONE)
    assert not isinstance(refusal.value, Unavailable)
    assert process.wait() == 1
    assert "GroupAuthorizationFailed" in process.output and "Traceback" not in process.output


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"kafka_password": "not-the-password"}, "refused the login"),
        ({"kafka_password": None}, "needs both"),
        ({"kafka_ca_file": None, "kafka_tls": True}, "not trusted"),
        ({"kafka_ca_file": "absent.pem"}, "Cannot load"),
    ],
)
def test_a_bad_login_says_what_is_wrong(real, wrong, words):
    with pytest.raises(SlopestreamError, match=words) as refusal:
        Topics(real.settings(**login(real, **wrong)), timeout=1).own()
    assert not isinstance(refusal.value, Unavailable) and "not-the-password" not in str(refusal.value)


def test_only_our_own_topic_is_created_and_only_when_asked(real):
    source = f"{real.topic}-source"
    with pytest.raises(SlopestreamError, match="add --create-topic"):
        prepare(real.settings())
    with pytest.raises(SlopestreamError, match=f"has no topic {source}"):
        prepare(real.settings(create_topic=True, sources=[{"topic": source}]))
    with pytest.raises(SlopestreamError, match="never written to"):
        Publisher(real.settings(create_topic=True, sources=[{"topic": real.topic}])).publish(ONE)
    with pytest.raises(SlopestreamError, match="no topic name"):
        prepare(real.settings(topic="a b", create_topic=True))
    assert not real.exists(real.topic) and not real.exists(source)
    assert prepare(real.settings(create_topic=True))[real.topic].partitions == 6
