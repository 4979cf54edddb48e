"""Apache Kafka and Redis on loopback, for as long as a `with` block lasts."""

import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import trustme
from cryptography.hazmat.primitives import serialization as formats

JARS = Path(__file__).parents[2] / ".services" / "kafka"
USER, PASSWORD = "hatesift", "a-password-that-no-log-may-show"
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{JARS}/*"]
_KAFKA = """
process.roles=broker,controller
node.id={node}
controller.quorum.voters={voters}
controller.listener.names=CONTROLLER
listeners={listeners}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
log.dirs={folder}/data{node}
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor={nodes}
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor={nodes}
transaction.state.log.min.isr=1
min.insync.replicas={majority}
message.max.bytes=4194304
log.cleaner.dedupe.buffer.size=8000000
ssl.keystore.type=PEM
ssl.keystore.location={folder}/server.pem
ssl.truststore.type=PEM
ssl.truststore.location={folder}/ca.pem
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
{jaas}oauthbearer{config}oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
{jaas}plain{config}plain.PlainLoginModule required user_{user}="{password}";
{jaas}scram-sha-256{config}scram.ScramLoginModule required;
{jaas}scram-sha-512{config}scram.ScramLoginModule required;
"""
_taken_ports = set()


def free_port():
    """Never the same twice, since a server that was stopped may come back to its own."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            if (port := probe.getsockname()[1]) not in _taken_ports:
                _taken_ports.add(port)
                return port


class Server:
    def __init__(self, command, port):
        self._command, self.port, self.process = command, port, None

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)

    def wait(self):
        deadline = time.monotonic() + 120
        while not _listens(self.port):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self._command[0]} did not start")
            time.sleep(0.1)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cluster:
    """KRaft nodes. Each also listens with TLS that wants a client's certificate, and with SASL over TLS."""

    def __init__(self, folder, nodes):
        self.folder = _with_certificates(folder)
        self._ports = [
            {name: free_port() for name in ("PLAINTEXT", "SSL", "SASL_SSL", "CONTROLLER")} for _ in range(nodes)
        ]
        self.nodes = [self._format(node) for node in range(nodes)]

    def address(self, protocol="PLAINTEXT"):
        return ",".join(f"127.0.0.1:{ports[protocol]}" for ports in self._ports)

    def _format(self, node):
        properties = self.folder / f"{node}.properties"
        properties.write_text(
            _KAFKA.format(
                node=node,
                nodes=len(self._ports),
                majority=len(self._ports) // 2 + 1,
                voters=",".join(f"{n}@127.0.0.1:{ports['CONTROLLER']}" for n, ports in enumerate(self._ports)),
                listeners=",".join(f"{name}://127.0.0.1:{port}" for name, port in self._ports[node].items()),
                folder=self.folder,
                jaas="listener.name.sasl_ssl.",
                config=".sasl.jaas.config=org.apache.kafka.common.security.",
                user=USER,
                password=PASSWORD,
            )
        )
        users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
        storage = ["kafka.tools.StorageTool", "format", "-t", "aGF0ZXNpZnQtdGVzdHMtMQ", "-c", properties, *users]
        subprocess.run([*JAVA, *storage], check=True, stdout=subprocess.DEVNULL)
        return Server([*JAVA, "kafka.Kafka", properties], self._ports[node]["PLAINTEXT"])


@contextmanager
def kafka(folder, nodes=1):
    """`make test-services` fetches the jars."""
    cluster = Cluster(folder, nodes)
    with running(cluster.nodes):
        yield cluster


@contextmanager
def redis(folder, secured=False, options=()):
    """Yields its URL and the server, which keeps its data across a restart."""
    port = free_port()
    url, command = f"redis://127.0.0.1:{port}", ["--port", str(port)]
    if secured:
        url = f"rediss://:{PASSWORD}@127.0.0.1:{port}?ssl_ca_certs={_with_certificates(folder)}/ca.pem"
        command = ["--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no", "--requirepass", PASSWORD]
        command += ["--tls-cert-file", folder / "server.pem", "--tls-key-file", folder / "server.pem"]
    command += options
    server = Server(["redis-server", "--bind", "127.0.0.1", "--dir", folder, "--appendonly", "yes", *command], port)
    with running([server]):
        yield url, server


@contextmanager
def running(servers):
    with ExitStack() as stack:
        for server in servers:
            server.start()
            stack.callback(server.kill)
        for server in servers:
            server.wait()
        yield


def _with_certificates(folder):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name in ("server", "client"):
        issued = authority.issue_cert("127.0.0.1")
        key = formats.load_pem_private_key(issued.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(formats.Encoding.PEM, formats.PrivateFormat.PKCS8, formats.NoEncryption())
        (folder / f"{name}.pem").write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())  # Java reads no other form
    return folder


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
