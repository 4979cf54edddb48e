"""What every connection to the broker has in common."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer

from hatesift_models.errors import HatesiftError
from hatesift_stream.settings.kafka import BrokerSettings

FETCH_WAIT_MS = 50  # the embedded broker always waits it out


def client_options(settings: BrokerSettings) -> dict[str, Any]:
    if settings.broker is None:
        raise HatesiftError("This needs a Kafka broker: give --broker or HATESIFT_BROKER. `hatesift run` needs none.")
    tls = settings.broker_tls or settings.broker_ca or settings.broker_certificate or settings.broker_aws_region
    return {
        "bootstrap_servers": settings.broker,
        "client_id": "hatesift",
        "security_protocol": ("SASL_" if settings.broker_sasl else "") + ("SSL" if tls else "PLAINTEXT"),
        "ssl_context": _tls(settings) if tls else None,
        **_sasl(settings),
    }


def new_consumer(settings: BrokerSettings, **options: Any) -> AIOKafkaConsumer:
    """It commits only when told to, and never sees what a transaction took back."""
    defaults = {
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
        "fetch_max_wait_ms": FETCH_WAIT_MS,
        "session_timeout_ms": 10_000,  # how long a killed worker's partitions wait
        "heartbeat_interval_ms": 1000,
    }
    return AIOKafkaConsumer(**client_options(settings) | defaults | options)


@asynccontextmanager
async def consuming(settings: BrokerSettings, **options: Any) -> AsyncIterator[AIOKafkaConsumer]:
    consumer = new_consumer(settings, **options)
    try:
        await consumer.start()
        yield consumer
    finally:
        await consumer.stop()  # also when cancelled halfway through its start


def _sasl(settings: BrokerSettings) -> dict[str, Any]:
    if settings.broker_sasl == "OAUTHBEARER":
        from hatesift_stream.kafka.tokens import token_provider  # others start sooner without its HTTP client

        return {"sasl_mechanism": settings.broker_sasl, "sasl_oauth_token_provider": token_provider(settings)}
    if settings.broker_token_url or settings.broker_token_path or settings.broker_aws_region:
        raise HatesiftError("A token for the broker needs the setting broker_sasl to be OAUTHBEARER.")
    if not (settings.broker_sasl or settings.broker_username or settings.broker_password):
        return {}
    if not (settings.broker_sasl and settings.broker_username and settings.broker_password):
        raise HatesiftError("SASL needs all of the settings broker_sasl, broker_username and broker_password.")
    return {
        "sasl_mechanism": settings.broker_sasl,
        "sasl_plain_username": settings.broker_username,
        "sasl_plain_password": settings.broker_password.get_secret_value(),
    }


def _tls(settings: BrokerSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.broker_ca)
        if settings.broker_certificate:
            context.load_cert_chain(settings.broker_certificate)
    except OSError as error:
        raise HatesiftError(f"Cannot read broker_ca or broker_certificate as a PEM file: {error}") from error
    return context
