"""Every fault once, one after another, on three ingest processes and three workers."""

import random

import pytest

from tests.faults.deployment import Deployment, ProxiedRedis
from tests.faults.table import FAULTS, inflict


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory, real_kafka):
    folder = tmp_path_factory.mktemp("faults")
    with ProxiedRedis(folder) as redis, Deployment(folder, real_kafka, redis) as site:
        yield site


@pytest.fixture
def site(shared_site, request):
    """A failure may leave the service in pieces, and each later test would only wait for it."""
    assert not getattr(shared_site, "broken", False), "an earlier fault broke the service"
    failures = request.session.testsfailed
    yield shared_site
    if request.session.testsfailed > failures:
        shared_site.broken = True
        print(shared_site.processes.logs())


def test_three_ingest_processes_share_the_topic(site):
    def shares(status):
        return [report.figures["partitions"] for report in status.reports if report.role == "ingest"]

    site.wait(lambda status: shares(status) == [2, 2, 2], "equal shares")
    site.send(2000)
    site.check()


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
def test_nothing_is_lost_or_counted_twice(site, fault):
    inflict(fault, site, random.Random(1))
    site.check()
