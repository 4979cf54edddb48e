import re
import shutil
import stat
import subprocess
from urllib.parse import urlsplit

import pytest
import yaml

from hatesift_models.errors import HatesiftError
from hatesift_stream.api.server import check_exposure
from hatesift_stream.kafka.topics import create_topics
from hatesift_stream.settings import Settings
from tests.deploy.files import DEPLOY, DEPLOY_FILES, copy, load, output
from tests.services import servers

SERVICES = load("compose.yaml")["services"]


@pytest.fixture
def prepared(tmp_path):
    folder = copy(DEPLOY_FILES, tmp_path) / "deploy"
    output(folder / "make-secrets")
    return folder


def secrets_in(folder):
    return {path.name: path.read_text().strip() for path in (folder / "secrets").iterdir()}


def test_secrets_are_random_private_and_made_once(prepared):
    first = secrets_in(prepared)
    assert {f"secrets/{name}" for name in first} == {each["file"] for each in load("compose.yaml")["secrets"].values()}
    assert stat.S_IMODE((prepared / "secrets").stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in (prepared / "secrets").iterdir()} == {0o644}
    output(prepared / "make-secrets")
    assert secrets_in(prepared) == first

    shutil.rmtree(prepared / "secrets")
    output(prepared / "make-secrets")
    assert set(secrets_in(prepared).values()).isdisjoint(first.values())
    assert all(re.search(r"[0-9a-f]{48}", value) for value in first.values())


def test_secrets_that_are_missing_are_added_to_the_others(prepared):
    for path in (prepared / "secrets").glob("kafka_*"):
        path.unlink()
    old = secrets_in(prepared)
    output(prepared / "make-secrets")
    new = secrets_in(prepared)
    assert old.items() <= new.items()
    assert new["kafka_password"] in new["kafka_jaas"]


def test_the_settings_lead_to_the_servers(prepared, monkeypatch):
    for name, value in SERVICES["worker"]["environment"].items():
        monkeypatch.setenv(name, value.replace("/run", str(prepared)))
    settings, secrets = Settings.load(host="0.0.0.0"), secrets_in(prepared)
    check_exposure(settings)
    database, redis = (urlsplit(url.get_secret_value()) for url in (settings.database, settings.redis))
    assert {database.hostname, redis.hostname} <= SERVICES.keys()
    assert database.username == SERVICES["postgres"]["environment"]["POSTGRES_USER"]
    assert database.password == secrets["postgres_password"]
    assert secrets["redis_conf"] == f"requirepass {redis.password}"
    assert f"INSIDE://{settings.broker}," in SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]

    worker, desk = load("prometheus/prometheus.yml")["scrape_configs"]
    assert worker["dns_sd_configs"][0]["port"] == settings.metrics_port
    assert desk["static_configs"][0]["targets"] == [f"desk:{settings.port}"]
    assert f":{settings.metrics_port}/healthz" in SERVICES["worker"]["healthcheck"]["test"][-1]
    assert f":{settings.port}/healthz" in SERVICES["desk"]["healthcheck"]["test"][-1]


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_stays_on_loopback_and_has_what_it_reads(name):
    service = SERVICES[name]
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    assert all(key.endswith("_FILE") for key in service.get("environment", {}) if re.search("PASSWORD|TOKEN", key))
    assert all((DEPLOY / volume.split(":")[0]).exists() for volume in service["volumes"] if volume.startswith("."))
    configuration = str(load("prometheus/prometheus.yml") if name == "prometheus" else service)
    assert set(re.findall(r"/run/secrets/(\w+)", configuration)) == set(service.get("secrets", []))


@pytest.mark.services
def test_compose_accepts_the_file(prepared):
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    services = yaml.safe_load(output(*compose, "config", cwd=prepared))["services"]
    assert services.keys() == {"kafka", "redis", "postgres", "worker", "desk", "refresher", "prometheus", "grafana"}
    assert services["refresher"]["build"]["args"] == {"TRAIN": "yes"}
    assert "args" not in services["worker"]["build"]
    assert services["refresher"]["environment"] == services["desk"]["environment"]


@pytest.mark.services
async def test_kafka_wants_its_password_wherever_it_listens_beyond_its_container(prepared, tmp_path, monkeypatch):
    """Apache Kafka with the container's settings, on free loopback ports."""
    variables = dict(SERVICES["kafka"]["environment"])
    shared = re.findall(r"\w+://:(\d+)", variables["KAFKA_LISTENERS"])
    ports = {port: str(servers.free_port()) for port in re.findall(r":(\d+)", variables["KAFKA_LISTENERS"])}
    login = variables.pop("KAFKA_OPTS").replace("/run", str(prepared))
    variables["KAFKA_LOG_DIRS"] = tmp_path / "data"
    lines = [f"{name.removeprefix('KAFKA_').lower().replace('_', '.')}={value}" for name, value in variables.items()]
    text = re.sub(r"(?<=[/@])[\w.]*:(\d+)", lambda address: f"127.0.0.1:{ports[address[1]]}", "\n".join(lines))
    properties = tmp_path / "server.properties"
    properties.write_text(text)
    subprocess.run([*servers.JAVA, "kafka.tools.StorageTool", "format", "-t", "a" * 22, "-c", properties], check=True)

    assert shared == ["19092", "9092"]
    with servers.running([servers.Server([*servers.JAVA, login, "kafka.Kafka", properties], int(ports["9092"]))]):
        for port in shared:
            with pytest.raises(HatesiftError, match="TLS and SASL"):
                await create_topics(Settings.load(broker=f"127.0.0.1:{ports[port]}"))
        for name, value in SERVICES["worker"]["environment"].items():
            monkeypatch.setenv(name, value.replace("/run", str(prepared)))
        for port in shared:
            assert await create_topics(Settings.load(broker=f"127.0.0.1:{ports[port]}", topic_prefix=f"{port}."))
