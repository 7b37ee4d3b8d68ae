import pytest

from tests.kafka.rig import Rig


@pytest.fixture
def rig(kafka_broker, redis_url, namespace, tmp_path):
    """On Apache Kafka, or the mock where there is none."""
    with Rig(kafka_broker, redis_url, namespace, tmp_path) as made:
        yield made


@pytest.fixture
def real(real_kafka, rig):
    """The same, for what the mock cannot do."""
    return rig
