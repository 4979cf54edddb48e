"""Apache Kafka and Redis on loopback, for as long as a `with` block lasts."""

import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

JARS = Path(__file__).parents[2] / ".services" / "kafka"
_KAFKA = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}
log.dirs={folder}/data
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
message.max.bytes=4194304
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def kafka(folder):
    """One KRaft node. `make test-services` fetches the jars."""
    port, properties = free_port(), folder / "server.properties"
    properties.write_text(_KAFKA.format(port=port, controller=free_port(), folder=folder))
    java = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{JARS}/*"]
    format_storage = ["kafka.tools.StorageTool", "format", "-t", "aGF0ZXNpZnQtdGVzdHMtMQ", "-c", properties]
    subprocess.run([*java, *format_storage], check=True)
    with _serving([*java, "kafka.Kafka", properties], port):
        yield f"127.0.0.1:{port}"


@contextmanager
def redis(folder):
    port = free_port()
    with _serving(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--dir", folder], port) as process:
        yield f"redis://127.0.0.1:{port}", process


@contextmanager
def _serving(command, port):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 90
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start")
                time.sleep(0.1)
            yield process
        finally:
            process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
