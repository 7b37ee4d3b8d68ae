import pytest

from tests.api.support import Service, sample_events


@pytest.fixture(scope="session")
def loaded(redis_url):
    """Holds the sample events. Tests only read it."""
    with Service(redis_url) as service:
        service.worker.wait_for(service.http.post("/api/events", json=sample_events()).json()["position"], 60)
        yield service


@pytest.fixture(scope="session")
def scratch(redis_url):
    """For tests that write, each under ids of its own."""
    with Service(redis_url, scale=(1, 5)) as service:
        yield service


@pytest.fixture
def fresh(redis_url):
    with Service(redis_url) as service:
        yield service
