"""Real Redis or Valkey on loopback: one server, a Cluster, or a pair under Sentinel.

Each is a context manager with a `url`, and keeps its files in the folder that it is given.
"""

import subprocess
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import redis

from streams.connection import REDIS_ERRORS
from streams.embedded import server_program
from tests.support.waiting import free_port, wait_until


class RedisServer:
    """A server that can be killed and started again on the same port and files.

    Options are those of redis.conf: `RedisServer(folder, appendonly="yes", maxmemory="2mb")`.
    """

    def __init__(self, folder, *arguments, **options):
        self.folder = Path(folder)
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, password=options.get("requirepass"))
        self.arguments = arguments
        self.options = {"bind": "127.0.0.1", "port": self.port, "save": '""', "repl_diskless_sync_delay": 0}
        self.options |= options
        self.process = None

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        log, config = self.folder / "server.log", self.folder / "server.conf"
        config.write_text(self.config())
        with log.open("ab") as output:
            command = [server_program(), config.resolve(), *self.arguments]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=output, stderr=output)

        def answers():
            assert self.process.poll() is None, log.read_text()
            return self.client.ping()

        wait_until(answers, ignoring=REDIS_ERRORS)
        return self

    def config(self):
        return "".join(f"{name.replace('_', '-')} {value}\n" for name, value in self.options.items())

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.client.connection_pool.disconnect()

    def restart(self):
        self.kill()
        self.start()

    @property
    def running(self):
        return self.process.poll() is None

    def replication(self):
        return self.client.info("replication")

    def wait_for_primary(self):
        """Wait until this replica has had its first full copy."""
        wait_until(lambda: self.replication().get("master_link_status") == "up", what="replication")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class RedisTls(RedisServer):
    """A server whose `url` is TLS, under a certificate made on the spot."""

    def __init__(self, folder, **options):
        folder, port = Path(folder).resolve(), free_port()
        folder.mkdir(parents=True, exist_ok=True)
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
        command = ["openssl", *request.split(), "-keyout", "key.pem", "-out", "cert.pem"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        files = {"tls_cert_file": "cert.pem", "tls_key_file": "key.pem"}
        super().__init__(folder, tls_port=port, tls_auth_clients="no", **files, **options)
        self.url = f"rediss://127.0.0.1:{port}?ssl_ca_certs={quote(str(folder / 'cert.pem'))}"


class _Group:
    """Servers that start and end together."""

    servers: list[RedisServer]

    def __enter__(self):
        with ExitStack() as stack:
            for server in self.servers:
                stack.enter_context(server)
            self._form()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()


class RedisCluster(_Group):
    """Three shards, each with a replica if `replicas` is set, which failing over needs."""

    SHARDS = 3
    SLOTS = 16384

    def __init__(self, folder, replicas=False, **options):
        options = {"cluster_enabled": "yes", "cluster_node_timeout": 1500 if replicas else 15000} | options
        self.servers = [
            RedisServer(Path(folder) / f"node{number}", cluster_port=free_port(), **options)
            for number in range(self.SHARDS * (2 if replicas else 1))
        ]

    @property
    def url(self):
        return next(server.url for server in self.servers if server.running)

    def _form(self):
        primaries, replicas = self.servers[: self.SHARDS], self.servers[self.SHARDS :]
        for shard, server in enumerate(primaries):
            first, end = (self.SLOTS * edge // self.SHARDS for edge in (shard, shard + 1))
            server.client.execute_command("CLUSTER ADDSLOTSRANGE", first, end - 1)
            server.client.execute_command("CLUSTER SET-CONFIG-EPOCH", shard + 1)
        for number, server in enumerate(self.servers):
            for other in self.servers[:number]:
                address = ("127.0.0.1", other.port, other.options["cluster_port"])
                server.client.execute_command("CLUSTER MEET", *address)
        for primary, replica in zip(primaries, replicas, strict=False):
            command = ("CLUSTER REPLICATE", primary.client.execute_command("CLUSTER MYID"))
            wait_until(lambda r=replica, c=command: r.client.execute_command(*c), ignoring=REDIS_ERRORS)
        self.wait_until_whole()

    def wait_until_whole(self):
        """Wait until every node serves, has its copy, and knows the role of every other."""

        def whole():
            return all(
                server.client.execute_command("CLUSTER INFO")["cluster_state"] == "ok"
                and server.replication().get("master_link_status", "up") == "up"
                and sum(len(shard[2:]) for shard in self._slots(server)) == len(self.servers)
                for server in self.servers
            )

        for server in self.servers:
            # A replica is listed in CLUSTER SLOTS only once something has been replicated to it.
            server.client.config_set("repl-ping-replica-period", 1)
        wait_until(whole, ignoring=REDIS_ERRORS)

    def shard(self, key):
        """The live servers that hold `key`, the primary first."""
        asked = next(server for server in self.servers if server.running)
        slot = redis.crc.key_slot(key.encode())
        nodes = next(shard[2:] for shard in self._slots(asked) if shard[0] <= slot <= shard[1])
        return [server for node in nodes for server in self.servers if server.port == node[1]]

    @staticmethod
    def _slots(server):
        return server.client.execute_command("CLUSTER", "SLOTS")


class _Sentinel(RedisServer):
    def __init__(self, folder, name, primary):
        super().__init__(folder, "--sentinel")
        self.rules = [
            f"monitor {name} 127.0.0.1 {primary.port} 1",
            f"down-after-milliseconds {name} 1500",
            f"failover-timeout {name} 3000",
        ]

    def config(self):
        return f"bind 127.0.0.1\nport {self.port}\n" + "".join(f"sentinel {rule}\n" for rule in self.rules)


class RedisSentinel(_Group):
    """A primary, a replica and the sentinel that watches them."""

    NAME = "main"

    def __init__(self, folder, **options):
        folder = Path(folder)
        self.primary = RedisServer(folder / "primary", **options)
        self.replica = RedisServer(folder / "replica", replicaof=f"127.0.0.1 {self.primary.port}", **options)
        self.sentinel = _Sentinel(folder / "sentinel", self.NAME, self.primary)
        self.servers = [self.primary, self.replica]
        self.url = f"redis+sentinel://127.0.0.1:{self.sentinel.port}/{self.NAME}"

    def __enter__(self):
        super().__enter__()
        self._stack.enter_context(self.sentinel)
        wait_until(self._knows_the_replica)
        return self

    def _form(self):
        # The sentinel starts later, as it asks for new replicas only every ten seconds.
        self.replica.wait_for_primary()

    def _knows_the_replica(self):
        replicas = self.sentinel.client.sentinel_slaves(self.NAME)
        return any(replica["master-link-status"] == "ok" for replica in replicas)
