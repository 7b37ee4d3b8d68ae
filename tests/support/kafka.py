"""A Kafka broker on loopback: Apache Kafka where Java and Maven exist, else librdkafka's mock."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient
from filelock import FileLock
from platformdirs import user_cache_path

VERSION = "4.1.1"
USER, PASSWORD = "reader", "reader-secret"  # for the SASL listeners; has no rights until given ACLs

POM = f"""<project>
  <modelVersion>4.0.0</modelVersion><groupId>local</groupId><artifactId>kafka</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>"""

PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://{plain},SASL_SSL://{sasl},SSL://{tls},CONTROLLER://{controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT
log.dirs={folder}/data
auto.create.topics.enable={auto_create}

offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.heartbeat.interval.ms=300
broker.session.timeout.ms=3000
controller.quorum.election.timeout.ms=200
num.network.threads=1
num.io.threads=2
log.cleaner.dedupe.buffer.size=4194304

ssl.keystore.type=PEM
ssl.keystore.location={folder}/keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location={folder}/cert.pem
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=\\
  org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\\
  org.apache.kafka.common.security.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:CN=localhost
"""


def real_kafka_available():
    """Under CI the answer is always yes, so that a missing Java fails in place of skipping."""
    if os.environ.get("CI") == "true":
        return True
    # macOS has a `java` that only offers to install one; Maven's own check runs the real thing.
    return bool(shutil.which("java") and shutil.which("mvn") and shutil.which("openssl")) and (
        _libraries_folder().exists() or subprocess.run(["mvn", "-v"], capture_output=True).returncode == 0
    )


def broker(folder):
    """The best broker that this machine can run. Use it as a context manager."""
    return Kafka(folder) if real_kafka_available() else MockKafka()


class Kafka:
    """One KRaft node. It keeps its ports and data from `stop` or `kill` to the next `start`.

    `address` is plain, `sasl_address` is SASL over TLS, and `tls_address` wants a client certificate.
    `cert_file` is the CA and, with `key_file`, that client certificate.
    """

    real = True

    def __init__(self, folder, port=None, heap="512m", auto_create=True, long_run=False):
        self.folder = Path(folder).resolve()
        plain, sasl, tls, controller = _free_ports(4)
        self.address = f"127.0.0.1:{port or plain}"
        self.sasl_address, self.tls_address = f"127.0.0.1:{sasl}", f"127.0.0.1:{tls}"
        self.cert_file, self.key_file = self.folder / "cert.pem", self.folder / "key.pem"
        self.log_file = self.folder / "kafka.log"
        self.process = None
        # The first compiler alone starts sooner; the second makes a broker that runs for long much quicker.
        self._jvm = [f"-Xmx{heap}", "-XX:+UseSerialGC", f"-XX:TieredStopAtLevel={4 if long_run else 1}"]
        self._properties = PROPERTIES.format(
            plain=self.address,
            sasl=self.sasl_address,
            tls=self.tls_address,
            controller=f"127.0.0.1:{controller}",
            folder=self.folder,
            auto_create=str(auto_create).lower(),
            user=USER,
            password=PASSWORD,
        )

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        config = self.folder / "server.properties"
        config.write_text(self._properties)
        java = ["java", *self._jvm]
        java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{_libraries()}/*"]
        if not (self.folder / "data").exists():
            self._make_certificate()
            scram = f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"
            _run(*java, "kafka.tools.StorageTool", "format", "-t", "slopestream", "-c", config, "-S", scram)
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen([*java, "kafka.Kafka", config], stdout=log, stderr=log)
        try:
            self._wait_until_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    __enter__ = start

    def __exit__(self, *error):
        self.kill()

    def _make_certificate(self):
        _run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "3650"),
            *("-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", self.key_file, "-out", self.cert_file),
        )
        (self.folder / "keystore.pem").write_text(self.key_file.read_text() + self.cert_file.read_text())

    def _wait_until_ready(self):
        quick = {"reconnect.backoff.max.ms": 100, "log_level": 0}
        admin = AdminClient({"bootstrap.servers": self.address, **quick})
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if admin.list_topics(timeout=1).brokers:
                    return
            except KafkaException:
                continue
        raise RuntimeError(f"Kafka did not start:\n{self.log_file.read_text()[-3000:]}")


class MockKafka:
    """librdkafka's mock. It makes a topic when first asked for it, and cannot be restarted."""

    real = False

    def start(self):
        self._owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (node,) = self._owner.list_topics(timeout=10).brokers.values()
        self.address = f"{node.host}:{node.port}"
        return self

    __enter__ = start

    def __exit__(self, *error):
        del self._owner


def _libraries_folder():
    return user_cache_path("slopestream") / f"kafka-{VERSION}"


def _libraries():
    """The broker's jars, fetched with Maven on first use."""
    folder = _libraries_folder()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as work:
                Path(work, "pom.xml").write_text(POM)
                _run("mvn", "-B", "-q", "dependency:copy-dependencies", "-DoutputDirectory=jars", cwd=work)
                Path(work, "jars").rename(folder)
    return folder


def _run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-3000:]}")


def _free_ports(count):
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]
