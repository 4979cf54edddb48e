"""`hatesift doctor`: each part that the settings name, tried once, with the remedy if it fails."""

import asyncio
import logging
import secrets
from collections.abc import Iterator
from typing import NamedTuple

from aiokafka.errors import KafkaError
from redis import RedisError

from hatesift_models.errors import HatesiftError
from hatesift_models.network.engine import resolve_device, usable_cores
from hatesift_models.storage import open_storage
from hatesift_stream.actions.platforms import platforms_of
from hatesift_stream.api.server import check_exposure
from hatesift_stream.db.database import using_database
from hatesift_stream.db.redis_client import try_writing
from hatesift_stream.db.redis_errors import remedy
from hatesift_stream.events.routing import Topic
from hatesift_stream.kafka.topics import administering
from hatesift_stream.policy.decide import AlertPolicy
from hatesift_stream.refresh.watcher import Watcher
from hatesift_stream.review import moderators
from hatesift_stream.runtime.roles import check_role_names
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings


class Diagnosis(NamedTuple):
    part: str
    is_well: bool
    finding: str


def examine() -> Iterator[Diagnosis]:
    for chatty in ("aiokafka", "hatesift_stream.db.redis_errors"):  # the findings say it once
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    try:
        settings = Settings.load()
    except HatesiftError as error:
        yield Diagnosis("settings", False, f"{error} Mend its HATESIFT_ variable or its line in hatesift.toml.")
        return
    checks = [
        _settings,
        _broker,
        _topics,
        _redis,
        _database,
        _registry,
        _device,
        _model,
    ]
    failed = set()
    for check in checks:
        part = check.__name__.lstrip("_")
        if {"topics": "broker", "model": "device"}.get(part) in failed:
            continue
        try:
            yield Diagnosis(part, True, check(settings))
        except (HatesiftError, OSError, KafkaError) as error:
            failed.add(part)
            yield Diagnosis(part, False, str(error))


def _settings(settings: Settings) -> str:
    check_exposure(settings)
    check_role_names(settings)
    AlertPolicy.of(settings)  # reads the policy file
    Watcher(settings)  # reads the schedule and the registry's address
    if not platforms_of(settings) and settings.on_verdict:
        raise HatesiftError("on_verdict needs a platform: set action_webhook, mastodon_action_token or ozone_labeler.")
    if settings.broker and not settings.redis:
        raise HatesiftError("A worker needs a Redis beside its broker: set HATESIFT_REDIS.")
    return f"Valid. Local state is in {settings.home}."


def _broker(settings: Settings) -> str:
    async def count() -> int:
        async with administering(settings) as admin:
            return len((await admin.describe_cluster())["brokers"])

    if settings.broker is None:
        return "Embedded, which serves demo, run and up. For workers, set HATESIFT_BROKER."
    return f"{settings.broker} answers for a cluster of {asyncio.run(count())}."


def _topics(settings: Settings) -> str:
    async def existing() -> set[str]:
        async with administering(settings) as admin:
            return set(await admin.list_topics())

    if settings.broker is None:
        return "Made with the embedded broker."
    found = asyncio.run(existing())
    if missing := [name for topic in Topic if (name := settings.topic_prefix + topic) not in found]:
        raise HatesiftError(f"Missing: {', '.join(missing)}. Run `hatesift topics create`.")
    if missing := [name for name in settings.input_topics if name not in found]:
        raise HatesiftError(f"Missing: {', '.join(missing)}. Check input_topics, and this user's rights to them.")
    return "All exist."


def _redis(settings: Settings) -> str:
    if settings.redis is None:
        return "In the process, which serves demo, run, up and serve. For workers, set HATESIFT_REDIS."
    try:
        try_writing(settings)
    except RedisError as error:
        raise HatesiftError(
            remedy(error)
            or f"It gave {type(error).__name__}. Check that it runs, and HATESIFT_REDIS: "
            "TLS needs rediss://, and a private authority ?ssl_ca_certs=FILE."
        ) from None
    return "It answers and takes writes."


def _database(settings: Settings) -> str:
    try:
        with using_database(settings) as engine:
            count = moderators.count(engine)
    except HatesiftError as error:
        raise HatesiftError(f"{str(error).rstrip('.')}. Check that it runs, and HATESIFT_DATABASE.") from None
    advice = "" if count else " Add one with `hatesift moderators add NAME`."
    return f"Up to date, on {engine.name}. Moderators: {count}.{advice}"


def _registry(settings: Settings) -> str:
    """Writes as a promotion does, which would otherwise first be tried at the end of a refresh."""
    storage = open_storage(settings.registry_url)
    name = f".doctor-{secrets.token_hex(8)}"
    probe = f"promotions/{name}" if storage.names("promotions") else name
    try:
        storage.create(probe, b"first")
        is_exclusive = not storage.create(probe, b"second")
        storage.remove(probe)
    except OSError as error:
        raise HatesiftError(
            f"Cannot write to {storage.name}: {error.strerror}. Refreshes and promotions must, so give this user the "
            "folder. On Kubernetes, fsGroup does not do that for most ReadWriteMany volumes."
        ) from error
    caveat = "" if is_exclusive else " It has no exclusive write, so never promote twice at once."
    return f"{storage.name} takes writes.{caveat}"


def _device(settings: Settings) -> str:
    try:
        device = resolve_device(settings.device)
    except HatesiftError as error:
        raise HatesiftError(f"{error} Check the driver with nvidia-smi, or set HATESIFT_DEVICE=cpu.") from error
    return "CUDA." if device == "cuda" else f"CPU, with {settings.threads or usable_cores()} threads."


def _model(settings: Settings) -> str:
    try:
        scorer = load_scorer(settings)
        if not scorer.is_sound():
            raise HatesiftError(f"{scorer.manifest.version} gives scores that are not numbers.")
    except HatesiftError as error:
        raise HatesiftError(f"{error} See `hatesift models list`, and `hatesift models rollback`.") from error
    return f"{scorer.manifest.version} scores on {scorer.engine.name}."
