"""A Kafka broker inside this process: librdkafka's mock cluster.

It keeps about 5 MiB per partition and silently drops older records, so whoever feeds it must wait for
its readers. confluent-kafka ships the library but has no Python calls for this part of it.
"""

import ctypes
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Self

from confluent_kafka import cimpl

from hatesift_stream.kafka.unix_sockets import let_clients_dial_paths, replace_port

_PRODUCER = 0
_NODE = 1
_OPTIONS = {b"log_level": b"3", b"enable.metrics.push": b"false"}
# A socket's whole path may have about 100 bytes, and brokers' addresses are split at commas and colons.
_FIT_FOR_A_SOCKET = re.compile(r"/[\w./-]{1,70}", re.ASCII)
_library = ctypes.CDLL(cimpl.__file__)  # symbols resolve through it to the librdkafka that it links


def _call(name: str, *arguments: object, returns: type[Any] = c_int) -> Any:
    function = getattr(_library, f"rd_kafka_{name}")
    function.restype = returns
    return function(*arguments)


@contextmanager
def private_broker(topics: Iterable[str]) -> Iterator[str]:
    """Yields the address of a broker that has no port, only a socket in a folder that no other user can enter."""
    parent = tempfile.gettempdir() if _FIT_FOR_A_SOCKET.fullmatch(tempfile.gettempdir()) else "/tmp"
    with tempfile.TemporaryDirectory(prefix="hatesift-", dir=parent) as folder, EmbeddedBroker([]) as broker:
        broker.move_to(Path(folder, "broker"))
        broker.create_topics(topics)
        yield broker.address


class EmbeddedBroker:
    """It knows no authentication, and starts on a loopback port. Users' posts belong in a `private_broker`."""

    def __init__(self, topics: Iterable[str], partitions: int = 1) -> None:
        config = c_void_p(_call("conf_new", returns=c_void_p))
        error = ctypes.create_string_buffer(256)
        for name, value in _OPTIONS.items():
            _call("conf_set", config, name, value, error, c_size_t(len(error)))
        self._client = c_void_p(_call("new", _PRODUCER, config, error, c_size_t(len(error)), returns=c_void_p))
        self._cluster = c_void_p(self._client.value and _call("mock_cluster_new", self._client, 1, returns=c_void_p))
        if not self._cluster:
            raise OSError(f"the embedded broker did not start: {error.value.decode()}")
        self.address: str = _call("mock_cluster_bootstraps", self._cluster, returns=c_char_p).decode()
        self.control("group_initial_rebalance_delay_ms", 0)
        self.create_topics(topics, partitions)

    def create_topics(self, topics: Iterable[str], partitions: int = 1) -> None:
        for topic in topics:
            if self.control("topic_create", topic.encode(), partitions, 1):
                raise OSError(f"the embedded broker has a topic {topic} already")

    def move_to(self, path: Path) -> None:
        """Going down drops whoever has connected, and leaves the port bound for the `listen` of coming up."""
        port = int(self.address.rpartition(":")[2])
        self.control("broker_set_down", _NODE)
        replace_port(port, path)
        self.control("broker_set_host_port", _NODE, bytes(path), port)
        self.control("broker_set_up", _NODE)
        let_clients_dial_paths()
        self.address = f"{path}:{port}"

    def control(self, action: str, *arguments: object) -> int:
        """Calls `rd_kafka_mock_<action>`, as declared in rdkafka_mock.h. Most of them give an error code, or 0."""
        return int(_call(f"mock_{action}", self._cluster, *arguments))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.control("cluster_destroy")
        _call("destroy", self._client)
