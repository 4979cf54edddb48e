"""A Kafka broker inside this process, on loopback: librdkafka's mock cluster.

It keeps about 5 MiB per partition and silently drops older records, so whoever feeds it must wait for
its readers. confluent-kafka ships the library but has no Python calls for this part of it.
"""

import ctypes
from collections.abc import Iterable
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from typing import Any, Self

from confluent_kafka import cimpl

_PRODUCER = 0
_library = ctypes.CDLL(cimpl.__file__)  # symbols resolve through it to the librdkafka that it links


def _call(name: str, *arguments: object, returns: type[Any] = c_int) -> Any:
    function = getattr(_library, f"rd_kafka_{name}")
    function.restype = returns
    return function(*arguments)


class EmbeddedBroker:
    def __init__(self, topics: Iterable[str], partitions: int = 1) -> None:
        config = c_void_p(_call("conf_new", returns=c_void_p))
        error = ctypes.create_string_buffer(256)
        _call("conf_set", config, b"log_level", b"3", error, c_size_t(len(error)))
        self._client = c_void_p(_call("new", _PRODUCER, config, error, c_size_t(len(error)), returns=c_void_p))
        self._cluster = c_void_p(self._client.value and _call("mock_cluster_new", self._client, 1, returns=c_void_p))
        if not self._cluster:
            raise OSError(f"the embedded broker did not start: {error.value.decode()}")
        self.address: str = _call("mock_cluster_bootstraps", self._cluster, returns=c_char_p).decode()
        self.control("group_initial_rebalance_delay_ms", 0)
        for topic in topics:
            self.control("topic_create", topic.encode(), partitions, 1)

    def control(self, action: str, *arguments: object) -> None:
        """Calls `rd_kafka_mock_<action>`, as declared in rdkafka_mock.h."""
        _call(f"mock_{action}", self._cluster, *arguments)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.control("cluster_destroy")
        _call("destroy", self._client)
