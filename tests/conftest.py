import json
import os
import secrets

import pytest
from hypothesis import settings as hypothesis_settings

from hatesift_stream.kafka.topics import create_topics
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings
from tests import tiny
from tests.command import hatesift
from tests.services import servers

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long-chaos", action="store_true", help="200,000 posts and outages of a minute")


def pytest_make_parametrize_id(val, argname):
    """Parallel workers must agree on each test's name, and the bytes of a packed file can hold the time."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """Keeps the developer's own settings, registry and cache out of the tests."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("HATESIFT_")]:
            patch.delenv(name)
        patch.setenv("HATESIFT_HOME", str(folder))
        patch.setenv("HATESIFT_CACHE_DIR", str(folder / "cache"))
        patch.setenv("HATESIFT_DEVICE", "cpu")
        patch.chdir(folder)
        yield folder


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    return tiny.save_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="session")
def tiny_model(home, tiny_backbone):
    """The version of a bundle that `hatesift train` put into the registry."""
    (home / "recipe.toml").write_text(tiny.recipe(tiny_backbone))
    rows = (json.dumps({"text": text, "label": label}) for text, label in tiny.posts(900))
    (home / "posts.jsonl").write_text("\n".join(rows))
    return hatesift("train", home / "posts.jsonl", "--recipe", home / "recipe.toml").stdout.strip()


@pytest.fixture(scope="session")
def settings(tiny_model):
    return Settings.load(model=tiny_model)


@pytest.fixture(scope="session")
def scorer(settings):
    return load_scorer(settings)


@pytest.fixture(scope="session")
def starter():
    return load_scorer(Settings.load())


@pytest.fixture
async def kafka(settings, cluster):
    """Settings with fresh topics on Apache Kafka."""
    changes = {"broker": cluster.address(), "topic_prefix": f"test-{secrets.token_hex(4)}.", "partitions": 4}
    await create_topics(settings := settings.model_copy(update=changes))
    return settings


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with servers.kafka(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster
