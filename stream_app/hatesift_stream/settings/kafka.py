"""How to reach Kafka, and which topics to make and read there."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, ValidatorFunctionWrapHandler, field_validator
from pydantic_settings import NoDecode

from hatesift_stream.settings.section import COMMA_LIST, LocalPath, Section
from hatesift_stream.settings.stores import PrefixSettings, TopicName

_ADDRESS = re.compile(r"(?:kafka://)?(?P<host>[\w.-]+|\[[\da-f:]+\])(?::(?P<port>\d{1,5}))?/?", re.IGNORECASE)
_DEFAULT_PORT = 9092


class _EmbeddedAddress(str):
    """The path of the embedded broker's socket, which is no address that a user could give."""


class BrokerSettings(Section):
    broker: str | None = None
    broker_tls: bool = False
    broker_ca: LocalPath | None = None
    broker_certificate: LocalPath | None = None
    broker_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] | None = None
    broker_username: str | None = None
    broker_password: SecretStr | None = None
    broker_token_url: str | None = None
    broker_token_scope: str | None = None
    broker_token_path: LocalPath | None = None
    broker_token_extensions: dict[str, str] | None = None
    broker_aws_region: str | None = None

    def on_embedded_broker(self, address: str) -> Self:
        """A copy without the TLS and the credentials that were meant for a real broker."""
        others = type(self).model_fields.keys() - BrokerSettings.model_fields.keys()
        return self.keeping(*others).changed(broker=_EmbeddedAddress(address))

    @field_validator("broker", mode="wrap")
    @classmethod
    def _spell_out_addresses(cls, value: object, as_text: ValidatorFunctionWrapHandler) -> str | None:
        if value is None or isinstance(value, _EmbeddedAddress):
            return value
        return ",".join(_host_and_port(address) for address in re.split("[,;]", as_text(value)))


class KafkaSettings(BrokerSettings, PrefixSettings):
    input_topics: Annotated[list[TopicName], NoDecode, COMMA_LIST] = []
    start: Literal["earliest", "latest"] = "earliest"
    group: str | None = None
    partitions: int = Field(12, ge=1)
    replication: int | None = Field(None, ge=1)
    retention_days: int = Field(90, ge=1)


def _host_and_port(address: str) -> str:
    parts = _ADDRESS.fullmatch(address.strip())
    if parts is None:
        raise ValueError("give host:port, or several with commas between")
    return f"{parts['host']}:{parts['port'] or _DEFAULT_PORT}"
