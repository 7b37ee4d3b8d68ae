import subprocess
import sys

import psutil
import pytest

from streams import Client
from streams.errors import SlopestreamError
from streams.service.ingest_child import supervised_ingest
from streams.service.lifetime import watching_threads
from streams.settings import Settings
from tests.support import ended, wait_until

RATING = {"user_id": "tim", "item_id": "titanic", "rating": 3}

SIGNAL = """
import signal, sys, time
from streams.service.lifetime import until_signalled

signal.signal(signal.SIGHUP, signal.SIG_DFL)
with until_signalled():
    signal.raise_signal(signal.Signals[sys.argv[1]])
    time.sleep(60)
print("left")
"""

CRASH = """
import threading, time
from streams.service.lifetime import watching_threads

with watching_threads(grace=0.1):
    threading.Thread(target=lambda: 1 / 0, name="doomed").start()
    time.sleep(60)
"""


def ingest_of(service):
    def found():
        return [child for child in service.descendants() if "ingest" in child.cmdline()[-1]]

    return wait_until(found, ignoring=(psutil.Error, IndexError))[0]


def test_serve_refuses_a_second_shares_its_redis_and_leaves_nothing_after_ctrl_c(processes):
    service = processes.start("serve").wait_ready()
    with Client(service.url) as client:
        client.update(RATING)

    second = processes.run("serve", port=0, check=False)
    assert second.returncode == 1
    assert "already serving" in second.stderr
    assert "titanic" in processes.run("history", "tim").stdout
    assert service.health("ready") == 200

    family = service.descendants()
    assert service.interrupt() == 0
    assert family
    assert all(map(ended, family))
    assert f"Ready at {service.url}" in service.output
    assert "Traceback" not in service.output


def test_serve_restarts_its_ingest_which_dies_with_it(processes, kafka_broker, namespace):
    options = {"namespace": namespace, "topic": namespace, "create_topic": True, "api_key": "hunter2"}
    options["kafka_session_timeout"] = 2 if kafka_broker.real else 5
    service = processes.start("serve", kafka=kafka_broker.address, **options).wait_ready()
    ingest_of(service).kill()
    with Client(service.url, api_key="hunter2", timeout=60) as client:
        assert namespace in client.update(RATING).position  # It went through the topic.
        assert [entry.rating for entry in client.history("tim")] == [3]
    assert "starts again" in service.output

    family = service.descendants()
    assert ingest_of(service) in family
    assert not any("hunter2" in " ".join(process.cmdline()) for process in family)
    service.kill()
    wait_until(lambda: all(map(ended, family)), what="every child to end")


def test_what_ingest_refuses_ends_the_service(real_kafka, redis_url, namespace):
    settings = Settings(kafka=real_kafka.address, topic=namespace, namespace=namespace)
    with (
        pytest.raises(SlopestreamError, match=f"has no topic {namespace}"),
        watching_threads(grace=60) as failure,
        supervised_ingest(settings, lambda: redis_url),
    ):
        failure.wait(60)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_the_block_in_good_order(name):
    done = subprocess.run([sys.executable, "-c", SIGNAL, name], capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stdout) == (0, "left\n")


def test_a_crashed_thread_ends_a_process_that_is_stuck():
    done = subprocess.run([sys.executable, "-c", CRASH], capture_output=True, text=True, timeout=30)
    assert done.returncode == 1
    assert "ZeroDivisionError" in done.stderr
    assert "doomed crashed" in done.stderr


@pytest.mark.parametrize(
    ("module", "unwanted"), [("streams.service.assembly", "faust"), ("streams.kafka.ingest", "numba")]
)
def test_a_process_loads_only_its_own_libraries(module, unwanted):
    code = f"import sys, streams.service, {module}; print({unwanted!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_worker_restarts_its_writer_which_gives_way_and_dies_with_it(processes, redis_url, namespace):
    worker = processes.start("worker", redis=redis_url, namespace=namespace).wait_ready()
    with Client(redis_url, namespace=namespace) as client:
        for count in (1, 2):
            (writer,) = wait_until(worker.descendants)
            client.update(RATING | {"rating": count})
            wait_until(lambda count=count: client.status()["events_written"] == count, 60)
            assert writer.nice() > psutil.Process(worker.pid).nice()
            if count == 1:
                writer.kill()
                wait_until(lambda writer=writer: not writer.is_running())
    assert "the writer's process ended" in worker.output
    assert worker.health("live") == 200
    worker.kill()
    wait_until(lambda: ended(writer), what="the writer to end")
