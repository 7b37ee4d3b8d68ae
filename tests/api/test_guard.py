import json
import logging
import shutil
import subprocess

import pytest

from streams.api import check_exposure
from streams.errors import SlopestreamError
from streams.settings import Settings
from tests.api.support import Service, rating

WRITER, READER = "writer-secret", "reader-secret"
READS = ["GET /api/recommend/u", "POST /api/recommend", "GET /api/status", "GET /metrics"]
WRITES = ["POST /api/events", "POST /api/update", "POST /api/%75pdate"]


@pytest.fixture(scope="module")
def locked(redis_url):
    with Service(redis_url, api_key=WRITER, read_key=READER) as service:
        yield service


def statuses(service, calls, headers):
    def body(call):
        return (
            {} if call in READS else rating("u", "a") if "events" in call else {"events": [rating("u", "a")]}
        )

    return {
        service.http.request(*call.split(), json=body(call), headers=headers).status_code for call in calls
    }


@pytest.mark.parametrize(
    ("headers", "read", "write"),
    [
        ({}, 401, 401),
        ({"X-API-Key": ""}, 401, 401),
        ({"X-API-Key": WRITER[:-1]}, 401, 401),
        ({"X-API-Key": b"\xff"}, 401, 401),
        ({"X-API-Key": READER}, 200, 403),
        ({"X-API-Key": WRITER}, 200, 200),
        ({"Authorization": f"Bearer {READER}"}, 200, 403),
        ({"X-API-Key": WRITER, "Host": "recs.example"}, 200, 200),
    ],
)
def test_keys(locked, headers, read, write):
    assert statuses(locked, READS, headers) == {read}
    assert statuses(locked, WRITES, headers) == {write}


def test_only_what_holds_no_data_is_public(locked):
    for path in ("/", "/health/live", "/health/ready", "/openapi.json"):
        assert locked.http.get(path).status_code == 200
    assert locked.http.get("/api/dashboard/live").status_code == 401
    assert locked.http.get("/static/%2E%2E/api/status").status_code == 404


def test_keys_reach_no_log_or_page(locked, caplog):
    caplog.set_level(logging.DEBUG)
    paths = ["/", "/openapi.json", "/api/status", "/metrics", "/api/recommend/u?n=0", "/nowhere"]
    keys = (WRITER, READER, WRITER + "x")
    pages = "".join(locked.http.get(path, headers={"X-API-Key": key}).text for path in paths for key in keys)
    assert "-secret" not in pages + caplog.text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:3000"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "rebound.example:8000", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Host": "["}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000", "Sec-Fetch-Site": "none"}, 200),
    ],
)
def test_other_sites_can_neither_read_nor_write(scratch, headers, status):
    assert statuses(scratch, READS + WRITES, headers) == {status}


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_plain_curl_works(scratch):
    command = [
        "curl",
        "-fsS",
        "--noproxy",
        "*",
        f"{scratch.url}/api/events",
        "-d",
        json.dumps(rating("c", "a")),
    ]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["accepted"] == 1


@pytest.mark.parametrize(
    "options",
    [
        {"host": "0.0.0.0"},
        {"host": "::"},
        {"host": "0.0.0.0", "api_key": ""},
        {"api_key": "k", "read_key": "k"},
    ],
)
def test_unsafe_settings_are_refused(options):
    with pytest.raises(SlopestreamError, match="key"):
        check_exposure(Settings(**options))
    check_exposure(Settings(**options | {"api_key": "another"}))
