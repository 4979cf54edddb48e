import re
from pathlib import Path

import aiohttp
import pytest

from hatesift_models.errors import HatesiftError
from hatesift_stream.api.health import Health, monitoring_app
from hatesift_stream.api.server import bind, check_exposure, serving
from hatesift_stream.runtime.modes import demo_settings
from hatesift_stream.settings import Settings


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hatesift.toml").write_text("threads = 1\npartitions = 1\ncache_size = 1\n")
    monkeypatch.setenv("HATESIFT_THREADS", "2")
    monkeypatch.setenv("HATESIFT_PARTITIONS", "2")
    monkeypatch.setenv("HATESIFT_INPUT_TOPICS", "one, two")
    settings = Settings.load(threads=3, partitions=None)
    assert (settings.threads, settings.partitions, settings.cache_size) == (3, 2, 1)
    assert settings.input_topics == ["one", "two"]


def test_a_misspelt_key_in_the_file_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hatesift.toml").write_text('brokr = "localhost"\n')
    with pytest.raises(HatesiftError, match="brokr"):
        Settings.load()


@pytest.mark.parametrize("broker", ["a:9092,b:1", "kafka://a;kafka://b:1", "a, b:1"])
def test_broker_spellings(broker):
    assert Settings.load(broker=broker).broker == "a:9092,b:1"


def test_a_webhooks_url_may_hold_commas_and_brackets():
    urls = ["http://[::1]:9000/hook?a=1,2", "https://example.org/b"]
    assert [url.get_secret_value() for url in Settings.load(webhooks=",".join(urls)).webhooks] == urls


def test_an_error_never_repeats_a_password():
    with pytest.raises(HatesiftError, match="broker") as error:
        Settings.load(broker="kafka://me:hunter2@localhost")
    assert "hunter2" not in str(error.value)


def test_secrets_come_from_files_and_are_never_shown(tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("hunter2\n")
    for name in ("TOKEN", "BROKER_PASSWORD", "WEBHOOKS"):
        monkeypatch.setenv(f"HATESIFT_{name}_FILE", str(tmp_path / "secret"))
    settings = Settings.load()
    assert {each.get_secret_value() for each in (settings.token, settings.broker_password, *settings.webhooks)} == {
        "hunter2"
    }
    assert "hunter2" not in repr(settings)
    (tmp_path / "secret").write_text("")  # or the token would silently be off
    with pytest.raises(HatesiftError, match="is empty"):
        Settings.load()


def test_listening_beyond_loopback_needs_a_token():
    with pytest.raises(HatesiftError, match="HATESIFT_TOKEN"):
        check_exposure(Settings.load(host="0.0.0.0"))


async def test_the_token_guards_metrics_but_not_health():
    settings = Settings.load(token="s3cret")
    async with (
        serving(monitoring_app(settings, Health(is_ready=lambda: False)), bind(settings, 0)) as address,
        aiohttp.ClientSession(address) as client,
    ):
        assert [(await client.get(path)).status for path in ("/metrics", "/healthz", "/readyz")] == [401, 200, 503]
        assert (await client.get("/metrics", headers={"Authorization": "Bearer s3cret"})).status == 200


def test_a_copy_is_validated_and_ignores_the_environment(monkeypatch):
    settings = Settings.load(threads=3, webhooks="http://127.0.0.1:1/hook", broker="a")
    monkeypatch.setenv("HATESIFT_REDIS", "redis://127.0.0.1:1")
    assert settings.changed() == settings
    assert settings.changed(broker="b").broker == "b:9092"
    assert settings.keeping("threads", "port").given() == {"threads": 3}
    for changes in ({"threads": 0}, {"treads": 1}):
        with pytest.raises(HatesiftError, match="Bad setting t"):
            settings.changed(**changes)


def test_the_demo_keeps_no_secret_but_those_of_its_own_port_and_topics(tmp_path):
    settings = Settings.load(threads=3).model_copy(update=dict.fromkeys(Settings.secret_names(), "http://127.0.0.1:1"))
    demo = demo_settings(settings, tmp_path)
    assert {name for name in Settings.secret_names() if getattr(demo, name)} == {"token", "broker_password"}
    assert (demo.threads, demo.home, demo.registry_url) == (3, tmp_path, settings.registry_url)


def documented_settings():
    """For each name in the page's tables, whether it is marked as a secret, and the default that the page gives."""
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    for row in re.findall(r"^\| `.*", page, re.MULTILINE):
        cells = row.strip("| ").split(" | ")
        names = re.findall(r"`(\w+)`(†?)", cells[0])
        defaults = cells[1].split(", ") if len(cells) == 3 else []
        if len(defaults) != len(names):
            defaults = [cells[1]] * len(names)
        for (name, mark), default in zip(names, defaults, strict=True):
            yield name, bool(mark), default


def test_the_page_names_every_setting_once_and_marks_the_secrets():
    documented = list(documented_settings())
    assert sorted(name for name, _, _ in documented) == sorted(Settings.model_fields)
    assert {name for name, is_secret, _ in documented if is_secret} == set(Settings.secret_names())


def test_the_page_gives_the_real_defaults():
    for name, _, shown in documented_settings():
        default = Settings.model_fields[name].default
        if isinstance(default, bool):
            assert shown == str(default).lower(), name
        elif isinstance(default, int | float):
            assert float(shown.replace(",", "")) == default, name
        elif isinstance(default, str):
            assert shown == f"`{default}`", name
