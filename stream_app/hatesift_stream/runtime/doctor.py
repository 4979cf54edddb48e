"""`hatesift doctor`: each part that the settings name, tried once, with the remedy if it fails."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Iterator
from typing import NamedTuple

from aiokafka.errors import KafkaError
from redis import RedisError

from hatesift_files.extras import lacking_extra
from hatesift_models.errors import HatesiftError
from hatesift_models.network.engine import load_engine, resolve_device, usable_cores, why_gpu_is_unused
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
from hatesift_stream.runtime.gpu_check import BATCH_SIZES, largest_gap
from hatesift_stream.runtime.roles import ROLES, check_role_names
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings
from hatesift_stream.sources.reader import Reader


class Diagnosis(NamedTuple):
    part: str
    is_well: bool
    finding: str


class Examination(NamedTuple):
    """`run` gives its finding, or None if the part is not in use. It raises `HatesiftError` with the remedy."""

    part: str
    run: Callable[[Settings], str | None]
    needs: str | None = None  # An earlier part. If that one is not well, this one is left out.


def examine() -> Iterator[Diagnosis]:
    for chatty in ("aiokafka", "hatesift_stream.db.redis_errors", "hatesift_models.network.engine"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)  # The findings say the same, and only once.
    try:
        settings = Settings.load()
    except HatesiftError as error:
        yield Diagnosis("settings", False, f"{error} Mend its HATESIFT_ variable or its line in hatesift.toml.")
        return
    well = set()
    for examination in EXAMINATIONS:
        if examination.needs and examination.needs not in well:
            continue
        try:
            finding = examination.run(settings)
        except (HatesiftError, OSError, KafkaError) as error:
            yield Diagnosis(examination.part, False, str(error))
        else:
            well.add(examination.part)
            if finding:
                yield Diagnosis(examination.part, True, finding)


def _settings(settings: Settings) -> str:
    check_exposure(settings)
    check_role_names(settings)
    AlertPolicy.of(settings)  # It reads the policy file.
    Watcher(settings)  # It reads the schedule and the registry's address.
    if not platforms_of(settings) and settings.on_verdict:
        raise HatesiftError("on_verdict needs a platform: set action_webhook, mastodon_action_token or ozone_labeler.")
    if settings.broker and not settings.redis:
        raise HatesiftError("A worker needs a Redis beside its broker: set HATESIFT_REDIS.")
    return f"Valid. Local state is in {settings.home}."


def _actions(settings: Settings) -> str | None:
    """Nothing is sent, since a trial request could change something on the platform."""
    acting = [kind.name for kind in ROLES if kind.acts and kind.is_wanted(settings)]
    return f"These roles are set to act outside Hatesift: {', '.join(acting)}. None was tried." if acting else None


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
    own = [settings.topic_prefix + topic for topic in Topic]
    missing = [name for name in own if name not in found]
    if missing:
        raise HatesiftError(f"Missing: {', '.join(missing)}. Run `hatesift topics create`.")
    missing = [name for name in settings.input_topics if name not in found]
    if missing:
        raise HatesiftError(f"Missing: {', '.join(missing)}. Check input_topics, and this user's rights to them.")
    return "All exist."


def _schemas(settings: Settings) -> str | None:
    registry = Reader.of(settings).registry
    if registry is None:
        return None
    registry.check()
    return "The Schema Registry answers."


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
    if device == "cuda":
        return "CUDA."
    finding = f"CPU, with {settings.threads or usable_cores()} threads."
    obstacle = why_gpu_is_unused()
    return f"{finding} The GPU is not used, since {obstacle}." if obstacle else finding


def _model(settings: Settings) -> str:
    try:
        scorer = load_scorer(settings)
        if not scorer.is_sound():
            raise HatesiftError(f"{scorer.manifest.version} gives scores that are not numbers.")
    except HatesiftError as error:
        raise HatesiftError(f"{error} See `hatesift models list`, and `hatesift models rollback`.") from error
    return f"{scorer.manifest.version} scores on {scorer.engine.name}."


def _gpu(settings: Settings) -> str | None:
    if resolve_device(settings.device) != "cuda":
        return None
    gpu = load_scorer(settings)
    gap = largest_gap(gpu, load_engine(gpu.bundle, "cpu", settings.threads, settings.cache_dir))
    return f"Its scores are within {gap:.4f} of the CPU's, in batches of {BATCH_SIZES[0]} to {BATCH_SIZES[-1]} posts."


def _refresh(_: Settings) -> str:
    """A lack is no failure, since workers and the desk are installed without the extra on purpose."""
    return lacking_extra("train", "A refresh") or "All that it needs is installed."


EXAMINATIONS = [
    Examination("settings", _settings),
    Examination("actions", _actions, needs="settings"),
    Examination("broker", _broker),
    Examination("topics", _topics, needs="broker"),
    Examination("schemas", _schemas),
    Examination("redis", _redis),
    Examination("database", _database),
    Examination("registry", _registry),
    Examination("device", _device),
    Examination("model", _model, needs="device"),
    Examination("gpu", _gpu, needs="model"),
    Examination("refresh", _refresh),
]
