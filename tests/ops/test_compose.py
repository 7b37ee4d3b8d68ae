"""docker-compose.yml without an engine: its configuration, and its commands run as plain processes."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from streams import Client
from tests.support import RedisServer, wait_until
from tests.support.processes import ROOT

KEY = "a-key"


@pytest.fixture(scope="module")
def services():
    if not (program := shutil.which("docker-compose")):
        pytest.skip("docker-compose is not installed")
    command = [program, "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, env=os.environ | {"SLOPESTREAM_API_KEY": KEY}))[
        "services"
    ]


def test_ports_are_on_loopback_data_is_kept_and_all_are_checked(services):
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", [])} == {"127.0.0.1"}
    assert all(service["healthcheck"]["test"] for service in services.values())
    assert all(services[name]["volumes"][0]["type"] == "volume" for name in ("kafka", "redis"))
    for name in ("ingest", "worker"):  # Either would forbid --scale.
        assert not {"ports", "container_name"} & set(services[name])


def test_the_commands_and_health_checks_work(services, processes, kafka, namespace):
    def start(name):
        variables = services[name]["environment"].items()
        options = {variable.removeprefix("SLOPESTREAM_").lower(): value for variable, value in variables}
        return processes.start(*services[name]["command"], **options | addresses)

    def healthy(name, process):
        _, program, *arguments = services[name]["healthcheck"]["test"]
        if program == "slopestream":
            return processes.run(*arguments, check=False, **addresses).returncode == 0
        arguments = [argument.replace(":8000", f":{process.port}") for argument in arguments]
        return subprocess.run([sys.executable, *arguments], capture_output=True).returncode == 0

    with RedisServer(processes.folder / "redis", *services["redis"]["command"][1:]) as redis:
        addresses = {"redis": redis.url, "kafka": kafka, "host": "127.0.0.1"}
        addresses |= {"namespace": namespace, "topic": namespace, "create_topic": True}
        started = {name: start(name) for name in ("ingest", "web")}
        for name, process in started.items():
            wait_until(lambda n=name, p=process: healthy(n, p), 120, what=f"{name}'s check", interval=1)
        with Client(started["web"].url, api_key=KEY, timeout=60) as client:
            client.update({"user_id": "tim", "item_id": "titanic", "rating": 3})
            assert [entry.item_id for entry in client.history("tim")] == ["titanic"]
        for name, process in started.items():
            assert process.stop() == 0
            assert not healthy(name, process)
